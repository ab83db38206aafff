"""Splits sentences into words, on the released pystorm."""

from typing import Any

from pystorm import Bolt, Tuple  # type: ignore[import-not-found]


class Split(Bolt):  # type: ignore[misc]
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.need_task_ids = conf["split.task.ids"]

    def process(self, sentence: Tuple) -> None:
        for word in sentence.values[0].split(" "):
            self.emit([word], need_task_ids=self.need_task_ids)


if __name__ == "__main__":
    Split().run()
