"""What Python callers get back."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl
import pyarrow as pa

from ...errors import InputError
from ..model.model import Model
from ..model.model_file import load_model
from ..store.stored_run import StoredRun
from ..table.frames import as_polars, comparable
from ..table.parts import MemoryPart
from .findings import Findings

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class ResultViews(Protocol):
    """What draws a result."""

    @property
    def page(self) -> bytes: ...

    def summary(self) -> str: ...

    def figure(self, kind: str, segment: Any) -> "Figure": ...


class Result:
    """A run's outcome. Tables are Polars frames, read on first use.

    `record` is run.json, and `run` the folder that holds it, unless nothing was published. If the input and the job
    were those of an earlier run, this is that run, and `unchanged` is a sentence that says so.
    """

    def __init__(
        self,
        findings: Findings,
        record: Mapping[str, Any],
        run: StoredRun | None,
        views: ResultViews,
        unchanged: str | None = None,
    ) -> None:
        self.run, self.unchanged, self.record, self._views = run, unchanged, dict(record), views
        self.flow_run: str | None = None  # the name of the Prefect flow run, if it was tracked
        self.warehouse: list[str] = []  # sentences that say what was written back
        self._findings, table = findings, findings.table
        # Parts on disk go with the run's scratch space.
        self._rows = None
        if table and (run is None or all(isinstance(part, MemoryPart) for part in table.parts)):
            self._rows = pa.concat_tables([part.read(findings.columns) for part in table.parts])

    def __repr__(self) -> str:
        return f"<Result of run {self.record['run_id']}: {self.record['rows']:,} rows, {self.record['k']} clusters>"

    def _repr_html_(self) -> str:
        return self._views.summary()

    def report(self, path: str | os.PathLike[str] = "report.html") -> Path:
        """Write the report as one HTML file, and return its path. The run needs no `out`.

        Parameters
        ----------
        path : the file, or a folder that exists and is to hold report.html.
        """
        file = Path(path).expanduser()
        file = file / "report.html" if file.is_dir() else file
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(self._views.page)
        except OSError as error:
            raise InputError(f"Cannot write the report to {file}: {error.strerror}. Name another file.") from None
        return file

    def plot(self, kind: str = "map", segment: Any = None) -> "Figure":
        """One of the report's charts, as a plotly figure. The run needs no `out`.

        Parameters
        ----------
        kind : "map", "profiles", "silhouettes", "pairs", "sweep", or any other chart's title in lower case
            with hyphens, such as "dendrogram" or "who-moved".
        segment : with `per`, the value whose chart it is. By default that with the most rows.
        """
        return self._views.figure(kind, segment)

    @cached_property
    def labels(self) -> pl.DataFrame:
        """A row for each source row: in the source's order if the table fitted in memory, else in key order."""
        if self._rows is None and (self.run is None or not self.record["added_columns"]):
            raise InputError("This run labelled no rows. Call clusterflow.run for labels.")
        rows = as_polars(self._rows if self._rows is not None else pa.concat_tables(self.run.labels()))  # type: ignore[union-attr]
        rows = self._findings.decoded(rows)
        keys, wanted = comparable(rows[list(self.record["key"])]), self._findings.source.keys_as_given
        if wanted is not None and (wanted.height, wanted.schema) == (keys.height, keys.schema):
            if keys.equals(wanted):
                return rows
            order = wanted.join(keys.with_row_index(), on=keys.columns, maintain_order="left")["index"]
            if len(order) == rows.height:  # else these are another night's rows, as after a rollback
                return rows[order]
        return rows[keys.select(pl.arg_sort_by(keys.columns)).to_series()]

    @cached_property
    def clusters(self) -> pl.DataFrame | None:
        return self._table(self._findings.clusters, "clusters.parquet")

    @cached_property
    def profiles(self) -> pl.DataFrame | None:
        return self._table(self._findings.profiles, "profiles.parquet")

    @cached_property
    def sweep(self) -> pl.DataFrame | None:
        return self._table(self._findings.sweep, "sweep.parquet")

    @cached_property
    def comparison(self) -> pl.DataFrame | None:
        """Of `compare`: a row for each setting."""
        return self._table(self._findings.comparison, "compare.parquet")

    @cached_property
    def model(self) -> Model | None:
        stored = self.run is not None and (self.run.folder / "model.json").exists()
        return self._findings.model or (load_model(self.run) if self.run and stored else None)

    def _table(self, held: pl.DataFrame | None, file_name: str) -> pl.DataFrame | None:
        if held is None and self.run and (self.run.folder / file_name).exists():
            return as_polars(self.run.read_table(file_name))
        return held
