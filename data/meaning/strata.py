"""The labelled rows of every segment as one table of strata, read in batches and sampled by stratum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from ...clustering.conditions.sample import segment_totals
from ...clustering.jit.threads import parallel_ranges
from ..model.row_weights import row_weights, with_weight
from ..run.clustering import Clustering
from ..table.frames import as_polars
from ..table.gather import Gather
from ..table.parts import CHUNK_ROWS, Part
from ..table.workers import Workers

_BATCH_ROWS = 2**16  # parts are read together up to this many rows, since a call costs more than a small segment does
_GOLDEN, _SILVER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0x6A09E667F3BCC909)  # 2⁶⁴ times two irrational numbers
_MOST_COPIES = 8  # of an average row, in a sample that stands for weights by copies


class Piece(NamedTuple):
    """Some consecutive rows of one segment."""

    part: Part
    draft: Part
    start: int  # in the segment
    strata: range  # the segment's: first its rows in no cluster, then its clusters in the rule's numbering


Batch = list[Piece]


class Drawn(NamedTuple):
    """A sample in order of its segments. A row with a large --row-weight is in it several times."""

    rows: pl.DataFrame
    strata: np.ndarray
    weights: np.ndarray  # what each row stands for
    lots: np.ndarray  # from 0 to 1; the rows below any one value are a sample too


@dataclass(frozen=True)
class ClusterStrata:
    """A stratum is a cluster, or the rows of a segment that are in none."""

    clusterings: Sequence[Clustering]  # those that have a model

    @cached_property
    def firsts(self) -> np.ndarray:
        """Each segment's first stratum, and then the number of strata."""
        return np.cumsum([0, *(len(each.totals.sizes) + 1 for each in self.clusterings if each.totals)])

    @cached_property
    def segment_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.clusterings)), np.diff(self.firsts))

    @cached_property
    def ids(self) -> np.ndarray:
        """The published id of each, or −1."""
        return np.concatenate([part for each in self.clusterings if each.model for part in ([-1], each.model.ids)])

    @cached_property
    def clusters(self) -> np.ndarray:
        """The strata that are clusters, in the order of clusters.parquet."""
        order = np.lexsort((self.ids, self.segment_of))
        return order[self.ids[order] >= 0]

    @cached_property
    def sizes(self) -> np.ndarray:
        totals = [(each.segment.table.n_rows, each.totals.sizes) for each in self.clusterings if each.totals]
        return np.concatenate([part for n_rows, sizes in totals for part in ([n_rows - sizes.sum()], sizes)])

    @cached_property
    def batches(self) -> list[Batch]:
        batches: list[Batch] = []
        held = _BATCH_ROWS
        for segment, each in enumerate(self.clusterings):
            table, strata = each.segment.table, range(*self.firsts[segment : segment + 2])
            for part, draft, start in zip(table.parts, each.drafts.parts, table.starts, strict=True):
                if start or (held := held + part.n_rows) > _BATCH_ROWS:
                    batches.append([])
                    held = part.n_rows
                batches[-1].append(Piece(part, draft, start, strata))
        return batches

    def totals(self, figures: np.ndarray) -> np.ndarray:
        """For each stratum, the sum of `figures` over its segment."""
        return segment_totals(figures, self.segment_of)

    def draw(self, columns: Sequence[str], quota: int, weight: str | None, workers: Workers) -> Drawn:
        """About `quota` rows of each stratum, or all of a smaller one. How the table is cut into parts has no say."""
        mass = sum(workers.map(partial(_mass, weight, len(self.sizes)), self.batches)) if weight else self.sizes
        is_whole = not weight or np.array_equal(mass, np.round(mass))
        wanted = np.minimum(quota, mass if is_whole else _MOST_COPIES * self.sizes)
        rates = np.divide(wanted, mass, out=np.ones(len(wanted)), where=mass > 0)
        tables, strata, lots = zip(*workers.map(partial(_draw, columns, weight, rates), self.batches), strict=True)
        stratum = np.concatenate(strata)
        return Drawn(as_polars(pa.concat_tables(tables)).rechunk(), stratum, 1 / rates[stratum], np.concatenate(lots))


def read(batch: Batch, columns: Sequence[str]) -> pa.Table:
    rows = pa.concat_tables([piece.part.read(columns) for piece in batch])
    return rows.combine_chunks() if len(batch) > 1 else rows


def strata_of(batch: Batch) -> np.ndarray:
    clusters = as_polars(pa.concat_tables([piece.draft.read(["cluster"]) for piece in batch])).to_series().to_numpy()
    firsts = np.array([each.strata.start + 1 for each in batch], np.int32)
    strata = np.maximum(clusters, -1)
    strata += firsts if len(batch) == 1 else firsts.repeat([each.part.n_rows for each in batch])
    return strata


def _weights(batch: Batch, weight: str | None) -> np.ndarray | None:
    return row_weights(as_polars(read(batch, with_weight([], weight))), weight) if weight else None


def _mass(weight: str, n_strata: int, batch: Batch) -> np.ndarray:
    return np.bincount(strata_of(batch), _weights(batch, weight), n_strata)


def _draw(
    columns: Sequence[str], weight: str | None, rates: np.ndarray, batch: Batch
) -> tuple[pa.Table, np.ndarray, np.ndarray]:
    """Multiples of an irrational number, modulo 1, spread evenly over any run of rows and fall in with no period."""
    strata, weights = strata_of(batch), _weights(batch, weight)
    edges = np.cumsum([0, *(each.part.n_rows for each in batch)])
    shifts = np.array([each.start for each in batch]) - edges[:-1]  # from a place in the batch to one in its segment

    def draw_chunk(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        positions = np.arange(start, stop) + np.repeat(shifts, np.diff(edges.clip(start, stop)))
        expected = rates.take(strata[start:stop]) * (1 if weights is None else weights[start:stop])
        surplus = expected - _lots(positions, _GOLDEN)
        drawn = np.flatnonzero(surplus > 0)
        drawn = drawn.repeat(np.ceil(surplus[drawn]).astype(int))
        return start + drawn, positions[drawn]

    chosen, positions = map(np.concatenate, zip(*parallel_ranges(draw_chunk, len(strata), CHUNK_ROWS), strict=True))
    rows = Gather(read(batch, columns)).detached(chosen)
    return rows, strata[chosen], _lots(positions, _SILVER)


def _lots(positions: np.ndarray, multiplier: np.uint64) -> np.ndarray:
    return ((positions.view(np.uint64) * multiplier) >> np.uint64(11)).view(np.int64) * 2.0**-53
