"""A run's folder, for reading. docs/output.md describes the format."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError
from ..job import Job
from .columns import Names
from .location import Location
from .partitions import read_partitions

FORMAT_VERSION = 1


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
            raise InputError(
                f"{location} is missing or damaged. Restore it, roll back, or pass --fresh to start again."
            ) from None
        if version > FORMAT_VERSION:
            raise InputError(f"{location} has format {version}, from a newer clusterflow. Upgrade to read it.")
        return content

    def read_table(self, name: str) -> pa.Table:
        with (self.folder / name).open() as file:
            return pq.ParquetFile(file).read()

    def labels(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The published rows, a file at a time, with partition columns restored to their own types."""
        return read_partitions(self.folder / "labels", columns)

    def lookup(self, keys: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        """This run's `columns` for each row of `keys`, in that order; null where it did not have the key."""
        first = keys.columns[0]
        bounds = (first, keys[first].min(), keys[first].max()) if keys[first].dtype != pl.Categorical else None
        wanted = list(dict.fromkeys([*keys.columns, *columns]))
        pieces = [pl.DataFrame(piece) for piece in read_partitions(self.folder / "labels", wanted, bounds)]
        known = pl.concat(pieces).cast(dict(keys.schema), strict=False).unique(keys.columns, keep="first")
        return keys.join(known, on=keys.columns, how="left", maintain_order="left").select(pl.col(columns))
