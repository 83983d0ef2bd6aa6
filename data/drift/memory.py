"""drift.json: what a run hands on to the next, so that no night has to read the folder's whole history."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..location import Location
from ..store.stored_run import FORMAT_VERSION, StoredRun
from .limits import Usual
from .sketch import ColumnSketch, Shape, Sketch

_FILE = "drift.json"


@dataclass(frozen=True)
class Memory:
    """A run's sketch, its folder's usual movement, and a `timeline` of the clusters' sizes, the newest run last."""

    sketch: Sketch | None = None
    usual: Usual = field(default_factory=Usual)
    timeline: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def read(cls, run: StoredRun | None) -> "Memory":
        """Empty for a run that stored none."""
        if run is None or not (run.folder / _FILE).exists():
            return cls()
        content = run.read_json(_FILE)
        if sketch := content["sketch"]:
            columns = {
                name: ColumnSketch(**column | {"shape": column["shape"] and Shape(**column["shape"])})
                for name, column in sketch["columns"].items()
            }
            sketch = Sketch(**sketch | {"columns": columns})
        return cls(sketch, Usual(content["usual"]), content["timeline"])

    def write(self, folder: Location) -> None:
        sketch = self.sketch and vars(self.sketch) | {"columns": dict(map(_plain, self.sketch.columns.items()))}
        content = {"sketch": sketch, "usual": self.usual.sizes, "timeline": self.timeline}
        text = json.dumps({"format_version": FORMAT_VERSION} | content, separators=(",", ":"))
        (folder / _FILE).write_bytes(text.encode() + b"\n")


def cluster_sizes(summary: Mapping[str, Any]) -> list[tuple[str | None, int, int]]:
    """The value of --per, the id and the size of each cluster in a run's record."""
    return [
        (segment.get("value"), each, size)
        for segment in summary["segments"] or [summary]
        for each, size in zip(segment["cluster_ids"], segment["sizes"], strict=True)
    ]


def _plain(named: tuple[str, ColumnSketch]) -> tuple[str, dict[str, Any]]:
    name, column = named
    return name, vars(column) | {"shape": column.shape and vars(column.shape)}
