"""Follows a growing file, and replays each line until it is acked.

It saves no position: a new child reads the file from its start, and a rotation is not
noticed.
"""

from collections import deque
from typing import Any

from pystorm import Spout  # type: ignore[import-not-found]


class Lines(Spout):  # type: ignore[misc]
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.file = open(conf["log.path"], "rb")  # noqa: SIM115
        self.end = 0
        self.failed: deque[int] = deque()

    def next_tuple(self) -> None:
        # A line's id is its place in the file, so a replay needs no copy of it.
        start = self.failed.popleft() if self.failed else self.end
        self.file.seek(start)
        line = self.file.readline()
        if line.endswith(b"\n"):
            self.end = max(self.end, start + len(line))
            self.emit([line.decode(errors="replace").rstrip()], tup_id=start)

    def fail(self, tup_id: int) -> None:
        self.failed.append(tup_id)


if __name__ == "__main__":
    Lines().run()
