"""The files in a run's folder. docs/output.md describes the format."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from ...errors import InputError
from ...job import Job
from ..location import Location
from ..model.output_names import Names
from .manifest import check_run
from .partitions import damaged, opened, read_partitions

FORMAT_VERSION = 2


@dataclass(frozen=True)
class StoredRun:
    folder: Location

    @property
    def id(self) -> str:
        return self.record["run_id"]

    @cached_property
    def record(self) -> dict[str, Any]:
        """The contents of run.json."""
        return self.read_json("run.json")

    @property
    def is_readable(self) -> bool:
        try:
            return bool(self.record)
        except InputError:
            return False

    @property
    def previous_id(self) -> str | None:
        """The run that was published when this one was made, if its record can be read."""
        return self.record["previous_run"] if self.is_readable else None

    def check(self) -> None:
        """Raise InputError, naming the file, unless the run has everything that it was written with."""
        if "checked" not in vars(self):
            check_run(self.folder, self.record)
            vars(self)["checked"] = True

    @cached_property
    def job(self) -> Job:
        return Job(**self.record["job"])

    @property
    def names(self) -> Names:
        return Names(**self.record["names"])

    def read_json(self, name: str) -> dict[str, Any]:
        location = self.folder / name
        try:
            content = json.loads(location.read_bytes())
            version = content["format_version"]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise damaged(location, "is missing or damaged") from None
        if version > FORMAT_VERSION:
            raise InputError(f"{location} has format {version}, from a newer clusterflow. Upgrade to read it.")
        return content

    def read_table(self, name: str) -> pa.Table:
        with opened(self.folder / name) as file:
            return file.read()

    def labels(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The published rows, a file at a time, with partition columns restored to their own types."""
        self.check()
        return read_partitions(self.folder / "labels", columns)


def write_json(content: Any, location: Location) -> None:
    # With an indent, the standard library takes ten times the time and memory, which shows with thousands of segments.
    location.write_bytes(TypeAdapter(Any).dump_json(plain_json(content), indent=1) + b"\n")


def write_table(rows: pl.DataFrame | pa.Table, location: Location) -> None:
    with location.create() as file:
        pq.write_table(
            rows.to_arrow() if isinstance(rows, pl.DataFrame) else rows,
            file,
            use_dictionary=False,
            write_page_checksum=True,
        )


def plain_json(value: Any) -> Any:
    """`value` as strict JSON has it: no NumPy types, no tuples, and null for NaN and infinity."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, dict):
        return {str(name): plain_json(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain_json(entry) for entry in value]
    if hasattr(value, "tolist"):
        return plain_json(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
