"""Reads the common log format."""

import re

from pystorm import Bolt, Tuple  # type: ignore[import-not-found]

REQUEST = re.compile(
    r'"[A-Z]+ (?P<page>[^ ?]+)\S* [^"]*" (?P<status>\d{3}) (?P<size>\d+|-)'
)


class Parse(Bolt):  # type: ignore[misc]
    def process(self, tup: Tuple) -> None:
        request = REQUEST.search(tup.values.line)
        if request is None:
            self.report_metric("unreadable-lines", 1)
            return
        size = 0 if request["size"] == "-" else int(request["size"])
        self.emit([request["page"], int(request["status"]), size])


if __name__ == "__main__":
    Parse().run()
