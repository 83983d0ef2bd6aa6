"""A fitted model: transform, rule and published ids. It labels rows for `run`, `predict` and Python alike."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ...clustering.core.method import NOISE, UNLABELLED, Assignment, Rule
from ...errors import InputError
from ..table.frames import as_polars
from ..table.segments import segment_positions
from ..table.table import require_columns
from .features import Feature
from .output_names import Names
from .transform import Scaled, Transform, source_columns


class Status(IntEnum):
    OK = 0
    IMPUTED = 1
    CORE = 2
    BORDER = 3
    NOISE = 4
    MISSING_FEATURES = 5
    NO_MODEL_FOR_SEGMENT = 6
    WILD_VALUE = 7


_STATUS_TEXT = [status.name.lower().replace("_", " ") for status in Status]
_STATUSES = pl.Series(_STATUS_TEXT, dtype=pl.Enum(_STATUS_TEXT))
_MOST_CODED_NAMES = 255  # every piece of a coded column carries them all


@dataclass(frozen=True)
class SegmentModel:
    """The model of a whole table, or of one value of `--per`.

    The rule numbers clusters from 0. Its cluster i is published as `ids[i]`, is called `names[i]`, and had `sizes[i]`
    rows. A row is an outlier if it is noise, or farther than `reach[i]` from `centroids[i]`. These are empty until a
    run has filled them in.
    """

    transform: Transform
    rule: Rule
    params: Mapping[str, Any] = field(default_factory=dict)
    ids: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    sizes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    centroids: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    reach: np.ndarray = field(default_factory=lambda: np.empty(0))
    names: tuple[str, ...] = ()

    def assign(self, scaled: Scaled, known: tuple[np.ndarray, Assignment] | None = None) -> pl.DataFrame:
        """Draft labels, in the rule's numbering. `known` gives some rows' positions and what the fit said of them."""
        labelled = scaled.labelled
        asked = labelled.copy()
        if known:
            asked[known[0]] = False
        if asked.all():
            draft = _draft(self.rule.assign(scaled.X, memberships=True))
        else:
            pieces = [(np.flatnonzero(~labelled), unlabelled(int((~labelled).sum()), Status.MISSING_FEATURES))]
            if known:
                pieces.append((known[0], _draft(known[1])))
            if asked.any():
                pieces.append((np.flatnonzero(asked), _draft(self.rule.assign(scaled.X[asked], memberships=True))))
            draft = _in_row_order(pieces)
            if self.rule.is_soft and "p0" not in draft.columns:
                draft = draft.with_columns(pl.lit(None, pl.Float64).alias(f"p{i}") for i in range(self.rule.n_clusters))
        for status, flagged in ((Status.IMPUTED, scaled.n_missing > 0), (Status.WILD_VALUE, scaled.wild)):
            if (flagged := flagged & labelled).any():
                draft = draft.with_columns(status=np.where(flagged, np.uint8(status), draft["status"].to_numpy()))
        if not len(self.ids):
            return draft
        outliers = self._outliers(scaled.X, draft["cluster"].to_numpy())
        return draft.with_columns(outlier=outliers | (scaled.wild & labelled))

    def label(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Draft labels for any number of rows."""
        chunks = list(self.transform.in_chunks(rows, lambda scaled, _: self.assign(scaled)))
        return pl.concat(chunks) if chunks else unlabelled(0, Status.OK)

    def published(self, clusters: np.ndarray) -> np.ndarray:
        """Published ids for clusters in the rule's numbering."""
        return np.concatenate([self.ids, [UNLABELLED, NOISE]]).astype(np.int32)[clusters]

    def _outliers(self, X: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        own = np.maximum(clusters, 0)
        offsets = self.centroids.T.take(own, axis=1)  # a feature to a row, as X is laid out
        offsets -= self.rule.metric.prepare(X).T
        return np.where(clusters < 0, clusters == NOISE, np.einsum("ji,ji->i", offsets, offsets) > self.reach[own] ** 2)


@dataclass(frozen=True)
class Model:
    """What model.json holds. `segments` is keyed by the `per` column's value as text, or by None alone."""

    algorithm: str
    features: tuple[Feature, ...]
    segments: Mapping[str | None, SegmentModel]
    names: Names
    key: tuple[str, ...] = ()
    per: str | None = None
    name_column: str | None = None  # None if the labels carry no names

    @property
    def columns(self) -> list[str]:
        """The source columns that it needs."""
        return [*source_columns(self.features), *filter(None, [self.per])]

    def predict(self, source: Any) -> pl.DataFrame:
        """Label a frame (Polars, pandas, Arrow, DuckDB) with the saved transform: its columns, then the labels'."""
        from ..sources import frame_table

        table = frame_table(source)
        require_columns("The frame", table.column_names, self.columns, "the model needs it")
        rows = as_polars(table)
        groups = segment_positions(rows, self.per)
        if rows.height:
            self.require_a_segment(groups)
        pieces = []
        for value, positions in groups.items():
            model, chosen = self.segments.get(value), rows if len(groups) == 1 else rows[positions]
            draft = model.label(chosen) if model else unlabelled(len(positions), Status.NO_MODEL_FOR_SEGMENT)
            columns = self.label_columns(draft.columns, [value], self.names, flag_outliers=True)
            pieces.append((positions, draft.select(column.alias(name) for name, column in columns.items())))
        labels = _in_row_order(pieces).with_columns(pl.selectors.enum().cast(pl.String))
        if self.name_column and self.name_column.lower() in map(str.lower, rows.columns):
            labels = labels.drop(self.name_column)
        self.names.refuse_clash(rows.columns, labels.columns)
        return rows.hstack(labels)

    def require_a_segment(self, values: Iterable[str | None]) -> None:
        if self.segments.keys().isdisjoint(values):
            known = ", ".join(map(str, list(self.segments)[:5]))
            raise InputError(f'No value of "{self.per}" has a model. Spell them as in the fitted table: {known}.')

    @cached_property
    def _soft_ids(self) -> list[int]:
        return sorted({int(each) for model in self.segments.values() if model.rule.is_soft for each in model.ids})

    @cached_property
    def _name_type(self) -> pl.DataType:
        names = list(dict.fromkeys(name for model in self.segments.values() for name in model.names))
        return pl.Enum(names) if 0 < len(names) <= _MOST_CODED_NAMES else pl.String()

    def label_columns(
        self, drafted: Sequence[str], segments: Sequence[str | None], names: Names, flag_outliers: bool
    ) -> dict[str, pl.Expr]:
        """How each column that users see follows from the `drafted` ones. Every segment gets the same columns.

        The drafts number the clusters through all the `segments`, of which there is one if they have memberships.
        Statuses and names may be coded, at a byte for each row, until they leave the product.
        """
        models, cluster = [self.segments[each] for each in segments if each in self.segments], pl.col("cluster")
        ids = np.concatenate([[UNLABELLED, NOISE], *(model.ids for model in models)]).astype(np.int32)
        place = (cluster - UNLABELLED).cast(pl.UInt32)
        columns = {
            names.label: pl.lit(pl.Series(ids)).gather(place),
            names.status: pl.lit(_STATUSES).gather(pl.col("status")),
            names.distance: pl.col("distance").fill_nan(None),
            names.confidence: pl.col("confidence").fill_nan(None),
        }
        if self.name_column:
            texts = pl.Series([None, None, *(name for model in models for name in model.names)], dtype=self._name_type)
            columns[self.name_column] = pl.lit(texts).gather(place)
        if flag_outliers:
            columns[names.outlier] = pl.col("outlier") if "outlier" in drafted else cluster == NOISE
        own = {each: f"p{index}" for index, each in enumerate(ids[2:].tolist())} if self._soft_ids else {}
        absent = pl.when(cluster != UNLABELLED).then(pl.lit(0.0, pl.Float64))
        for each in self._soft_ids:
            columns[names.membership(each)] = pl.col(own[each]) if own.get(each) in drafted else absent
        return columns


def unlabelled(n_rows: int, status: Status) -> pl.DataFrame:
    nothing = np.full(n_rows, np.nan)
    draft = _draft(Assignment(np.full(n_rows, UNLABELLED), nothing, nothing))
    return draft.with_columns(status=np.full(n_rows, status, np.uint8))


def _draft(assignment: Assignment) -> pl.DataFrame:
    status = np.full(len(assignment.labels), Status.OK if assignment.core is None else Status.BORDER, np.uint8)
    if assignment.core is not None:
        status[assignment.core] = Status.CORE
    status[assignment.labels == NOISE] = Status.NOISE
    memberships = () if assignment.memberships is None else assignment.memberships.T
    measures = {"distance": assignment.distance, "confidence": assignment.confidence}
    measures |= {f"p{cluster}": column for cluster, column in enumerate(memberships)}
    columns: dict[str, np.ndarray] = {"cluster": assignment.labels.astype(np.int32, copy=False), "status": status}
    columns |= {name: np.ascontiguousarray(column, np.float64) for name, column in measures.items()}
    return pl.DataFrame(list(map(pl.Series, columns, columns.values())))


def _in_row_order(pieces: Sequence[tuple[np.ndarray, pl.DataFrame]]) -> pl.DataFrame:
    """One frame from frames that each cover the rows at some ascending positions."""
    rows = pl.concat([frame for _, frame in pieces], how="diagonal")
    if sum(1 for positions, _ in pieces if len(positions)) <= 1:
        return rows
    order = np.empty(rows.height, np.int64)
    order[np.concatenate([positions for positions, _ in pieces])] = np.arange(rows.height)
    return rows[order]
