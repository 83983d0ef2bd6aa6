"""One model and its labels, from the choice of its parameter to its description."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from ...clustering.core.method import Fit, Method, Previous, Sweep
from ...clustering.core.moments import Moments
from ...clustering.selection.candidates import Judged
from ...clustering.selection.stability import Stability
from ..model.model import SegmentModel
from ..model.transform import Transform
from ..table.table import Table
from .dataset import Rows
from .precedent import Precedent
from .record import CandidateRecord
from .run import Segment


@dataclass(frozen=True)
class Choice:
    """An algorithm with its main parameter chosen, ready to be fitted."""

    algorithm: str
    method: Method
    sweep: Sweep
    rows: Rows  # those that the sweep saw
    previous: Previous | None  # the continued model, in today's scaled units
    candidates: tuple[Judged, ...] = ()  # those that `auto` tried, with this one first


@dataclass(frozen=True)
class Fitted:
    """A fitted model that has yet to label the rows."""

    algorithm: str
    sweep: Sweep
    fit: Fit
    transform: Transform  # the dataset's, or the published model's if that is kept
    positions: np.ndarray | None  # in the table, of the rows that `fit.assignment` speaks of
    stability: Stability | None = None  # in the rule's numbering
    candidates: tuple[CandidateRecord, ...] = ()
    precedent: Precedent | None = None  # until `align` has used it
    refit_waits: bool = False  # a better fit was found, but would have moved too many rows


@dataclass(frozen=True)
class ClusterTotals:
    """What some rows contribute to each cluster, in the rule's numbering."""

    original: Moments
    scaled: Moments
    nearest: np.ndarray  # (2, clusters): the least distance of any row to its centre or exemplar, and its position
    counts: np.ndarray  # rows that are imputed, noise and unlabelled
    sizes: np.ndarray  # rows, whatever their weights; the moments count each row by its weight
    wild: int  # rows that hold a wild value

    def __add__(self, other: "ClusterTotals") -> "ClusterTotals":
        nearest = np.where(other.nearest[0] < self.nearest[0], other.nearest, self.nearest)
        moments = self.original + other.original, self.scaled + other.scaled
        return ClusterTotals(
            *moments, nearest, self.counts + other.counts, self.sizes + other.sizes, self.wild + other.wild
        )


class Churn(NamedTuple):
    """How the clusters differ from those of the published run."""

    compared: int = 0  # rows that had a cluster before
    moved: int = 0
    changes: dict[str, Any] | None = None
    by_model: int = 0  # of those moved, the rows that the previous model would have left where they were


@dataclass(frozen=True)
class LabelledSample:
    """A seeded sample of the rows, with at least one of every cluster. It is all the rows of a small table."""

    X: np.ndarray  # scaled
    original: np.ndarray  # in original units, a column for each of the features' `dimensions`; NaN where missing
    clusters: np.ndarray  # published ids, noise and unlabelled rows included
    confidence: np.ndarray
    silhouette: np.ndarray  # NaN for a row in no cluster, and with fewer than two clusters
    keys: pl.DataFrame


@dataclass(frozen=True)
class Description:
    """The clusters in original units, and the evidence for the report."""

    model: SegmentModel  # complete with what it needs to flag outliers
    clusters: pl.DataFrame  # a row for each, by id
    metrics: dict[str, Any]
    standardised: np.ndarray  # (clusters by id, encoded width): mean less the table's, in the table's deviations
    sample: LabelledSample


@dataclass(frozen=True)
class Clustering:
    """A segment's model and labels. `label` makes it, `align` gives it ids, and `describe` finishes it."""

    segment: Segment
    inputs: Table  # where its features are read from
    drafts: Table  # SegmentModel.assign's columns, in the same parts as the rows
    model: SegmentModel | None  # this and `totals` are None if the rows are left unlabelled
    totals: ClusterTotals | None
    fitted: Fitted | None = None  # None if another run fitted the model
    leaves: pa.Table | None = None  # the keys of a hierarchy's rows, in the order that its tree numbers them
    churn: Churn = field(default_factory=Churn)
    description: Description | None = None
    lost: tuple[str, ...] = ()  # features that its previous model had, and it has lost
