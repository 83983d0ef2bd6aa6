"""What folds balance in a --target column: its classes, its deciles, or the labels in its lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ...clustering.folds.strata import Labels, are_indicators, quantile_edges, quantile_of, target_sample
from ...data.table.key_identity import spelling
from ...data.table.lookup import positions_in
from ...data.table.table import Table


@dataclass(frozen=True)
class Target:
    """A target column. `edges` are those of its deciles, unless it holds classes or labels."""

    name: str
    edges: np.ndarray | None = None

    @classmethod
    def of(cls, table: Table, name: str) -> "Target":
        """Judged on a sample of the table."""
        dtype = table.type_of(name)
        if not (dtype.is_numeric() or dtype.is_temporal()):
            return cls(name)
        sample = table.take(target_sample(table.n_rows), [name])
        return cls(name, quantile_edges(as_numbers(sample.to_series())))

    def classes(self, values: pl.Series) -> pl.Series:
        """Each value's class, decile or list of labels."""
        if isinstance(values.dtype, pl.List | pl.Array):
            inner = values.dtype.inner
            return values.cast(pl.List(pl.String if inner in (pl.Categorical, pl.Enum) else inner))
        return values if self.edges is None else pl.Series(quantile_of(as_numbers(values), self.edges))


class Classes(NamedTuple):
    """One target's classes or labels: their `names`, and which of them each stratum has."""

    target: Target
    names: list[str]
    labels: Labels
    is_multilabel: bool

    @classmethod
    def of(cls, target: Target, values: pl.Series) -> "Classes":
        """From each stratum's value, as `Target.classes` gives it."""
        n_strata, stratum = len(values), np.arange(len(values))
        if is_multilabel := isinstance(values.dtype, pl.List):
            stratum, values = _listed_labels(values)
        distinct = values.unique().sort()
        labels = Labels.of(stratum, positions_in(values.to_frame(), distinct.to_frame()), n_strata)
        shown = distinct.cast(pl.String) if distinct.dtype == pl.Boolean else spelling(distinct)
        return cls(target, shown.fill_null("null").to_list(), labels, is_multilabel)


def all_labels(targets: Sequence[Classes]) -> Labels:
    """The labels of all the targets together. Of two classes the second will do, since folds have equal sizes."""
    strata, pairs, offset = np.arange(len(targets[0].labels.first) - 1), [], 0
    for each in targets:
        stratum, label = each.labels.pairs(strata)
        implied = len(each.names) == 2 and not each.is_multilabel
        pairs.append(np.stack([stratum, label + offset - implied])[:, label >= implied])
        offset += each.labels.count - implied
    stratum, label = np.concatenate(pairs, axis=1)
    return Labels.of(stratum, label, len(strata))


def as_numbers(values: pl.Series) -> np.ndarray:
    """Numbers, dates or times as floats in the same order, with NaN for null."""
    values = values.alias("values")  # Polars would take some names for patterns
    return (values.to_physical() if values.dtype.is_temporal() else values).cast(pl.Float64).to_numpy()


def _listed_labels(lists: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """For each label in some lists: its list's position, and the label. In lists of 0 and 1, that is where a 1 is."""
    lengths = lists.list.len().fill_null(0).to_numpy().astype(np.int64)
    position, labels = np.repeat(np.arange(len(lists)), lengths), lists.filter(lengths > 0).explode()
    widths = np.unique(lengths[lengths > 0])
    if len(widths) == 1 and widths[0] > 1 and are_indicators(marks := labels.to_numpy()):
        return position[marks != 0], pl.Series(np.flatnonzero(marks) % widths[0])
    return position, labels
