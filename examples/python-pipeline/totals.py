"""Adds up each page's requests, and logs the pages that changed at every tick.

The totals live in this process, so a new child counts from zero.
"""

from collections import Counter, defaultdict
from typing import Any

from pystorm import Bolt, Tuple  # type: ignore[import-not-found]


class Totals(Bolt):  # type: ignore[misc]
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.pages: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.changed: set[str] = set()

    def process(self, tup: Tuple) -> None:
        page, status, size = tup.values
        self.pages[page].update(requests=1, errors=int(status >= 500), bytes=size)
        self.changed.add(page)

    def process_tick(self, tup: Tuple) -> None:
        for page in sorted(self.changed):
            totals = " ".join(
                f"{name}={total}" for name, total in self.pages[page].items()
            )
            self.log(f"{page} {totals}")
        self.changed.clear()


if __name__ == "__main__":
    Totals().run()
