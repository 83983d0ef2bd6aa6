"""What a run works with: its job, the published run that it follows, and the rows that it has read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl
import pyarrow as pa

from ...job import Job
from ..model.column_profile import ColumnProfile
from ..model.features import Feature
from ..model.model import Model, SegmentModel
from ..model.output_names import Names
from ..store.store import Store
from ..store.stored_run import StoredRun
from ..table.table import Table
from ..table.workers import Workers

EXPLORING = ("sweep", "compare")  # the commands that publish nothing


@dataclass(frozen=True)
class Run:
    """One execution of a job. Every stage takes it as its first argument."""

    job: Job
    command: str
    id: str
    store: Store | None  # None if nothing is to be written
    workers: Workers
    notes: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # by stage
    algorithm: str | None = None  # what `auto` stands for, once that is settled for every value of --per
    assesses: bool = True  # whether stability is measured, which costs too much for many values of --per
    where: str = ""  # such as "region is north", while the stages work on one value of --per

    @property
    def publishes(self) -> bool:
        """Whether it labels the rows and moves `latest`. A sweep or a comparison does neither."""
        return self.command not in EXPLORING

    def within(self, segment: "Segment") -> "Run":
        """The same run, whose notes and task names say which segment they are about."""
        return replace(self, where=f"{self.job.per} is {segment.value}") if self.job.per else self

    def note(self, *notes: str) -> None:
        """Tell the user something, in the summary, the report and run.json."""
        self.notes.extend(f"Where {self.where}: {note}" if self.where else note for note in notes)


@dataclass(frozen=True)
class Baseline:
    """The published run, read once."""

    published: StoredRun | None = None  # None on a first run, and with --fresh. Folds carry over from it
    model: Model | None = None  # its model, if this run continues it
    earlier: Model | None = None  # its model, continued or not, if today's clusters can be matched to it
    comparable: StoredRun | None = None  # the published run, if it has today's key, and so holds the same table
    rolled_back: tuple[StoredRun, ...] = ()  # runs that were published after it
    next_id: int = 0  # no run since the last fresh start has used an id this high
    first_id: int = 0  # where a model with no forerunner starts its ids

    @property
    def continued(self) -> StoredRun | None:
        """The published run, if this one continues its clusters."""
        return self.published if self.model else None

    def model_of(self, segment: "Segment") -> SegmentModel | None:
        return self.model.segments.get(segment.value) if self.model else None

    def earlier_of(self, segment: "Segment") -> SegmentModel | None:
        return self.earlier.segments.get(segment.value) if self.earlier else None


@dataclass(frozen=True)
class Source:
    """The rows that were read, in key order."""

    table: Table  # the columns that the job needs
    schema: pa.Schema  # all the source's columns
    key: tuple[str, ...]
    names: Names
    published_columns: list[str]  # those of `table` that are published beside the labels
    fingerprint: str | None
    keys_as_given: pl.DataFrame | None  # in the source's own row order, if it is held in memory

    def frame(self) -> pl.DataFrame:
        """The rows as one Polars frame."""
        return self.table.frame([name for name in self.table.schema.names if name in self.schema.names])

    @property
    def own_key(self) -> tuple[str, ...]:
        """The key, unless it is only our numbering of the rows."""
        return () if self.key == (self.names.row_number,) else self.key


@dataclass(frozen=True)
class Segment:
    """The rows that share a model: those with one value of --per, or else all of them."""

    source: Source
    value: str | None
    table: Table  # with what the published run said of each key


@dataclass(frozen=True)
class Features:
    """The columns to cluster on, and what is in them."""

    selected: tuple[Feature, ...]  # may be empty
    profiles: Mapping[str, ColumnProfile] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)  # why each other column is not a feature
    sample: pl.DataFrame = field(default_factory=pl.DataFrame)  # seeded rows; all the rows of a small table
    lost: tuple[str, ...] = ()  # what has become of each feature that the continued model needs and cannot have
