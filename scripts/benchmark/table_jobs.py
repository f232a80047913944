"""Work on tables, which the peers cannot do."""

import json
from pathlib import Path

from .data import Files
from .errors import FailedError
from .jobs import SOURCE, TARGET, Job
from .tools import OURS, Place, Tool, Transfer
from .units import Figures


class Entities(Files):
    """`size` is the length of each one's text, and a folder is a partition."""

    def __str__(self) -> str:
        partitions = f"partitions of {self.per_folder}" if self.per_folder else "one partition"
        return f"{self.count:,} entities in {partitions}"


class TableExport(Job):
    title = "exported"

    def prepare(self) -> None:
        assert isinstance(self.data, Entities)
        count, size, per_partition = self.data.count, self.data.size, self.data.per_folder
        self.server.control("seed", container=SOURCE, service="table", count=count, size=size, per_folder=per_partition)
        self.expected = {f"order-{index:07}": (size, index) for index in range(count)}
        self.transfer = Transfer(Place("table", SOURCE), Place("local", str(self.site.tmpfs / TARGET), "export.jsonl"))

    def check(self) -> Figures:
        with Path(self.transfer.target.path).open() as lines:
            arrived = sorted((it["RowKey"], (len(it["text"]), int(it["index"]))) for it in map(json.loads, lines))
        if arrived != sorted(self.expected.items()):
            raise FailedError("wrong result: an entity is missing, repeated or changed")
        return {}


class TableImport(Job):
    title = "imported"

    def prepare(self) -> None:
        assert isinstance(self.data, Entities)
        count, size, per_partition = self.data.count, self.data.size, self.data.per_folder or self.data.count
        self.entities = [
            {"PartitionKey": f"p{index // per_partition:07}", "RowKey": f"r{index:07}", "text": "x" * size}
            for index in range(count)
        ]
        self.expected = {str(index): (size, 0) for index in range(count)}
        lines = self.site.tmpfs / "entities.jsonl"
        lines.write_text("".join(f"{json.dumps(entity)}\n" for entity in self.entities))
        self.transfer = Transfer(Place("local", str(lines.parent), lines.name), Place("table", TARGET))

    def reset(self, tool: Tool) -> None:
        self.server.control("drop")

    def check(self) -> Figures:
        export = Place("local", str(self.site.tmpfs), "export.jsonl")
        command = OURS.command(Transfer(Place("table", TARGET), export), self.site.setup)
        self.site.launcher.measure(command, self.site.limit)
        with open(export.path) as lines:
            arrived = sorted([it[key] for key in self.entities[0]] for it in map(json.loads, lines))
        if arrived != [list(entity.values()) for entity in self.entities]:
            raise FailedError("wrong result: an entity is missing, repeated or changed")
        return {}
