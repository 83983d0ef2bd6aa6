"""The one pass over all the rows: each stratum's counts and sums, and the rows that each rule selects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from operator import add, and_

import numpy as np
import polars as pl

from ...clustering.jit.threads import parallel_ranges
from ...sql.text import template
from ..model.row_weights import row_weights, with_weight
from ..table.frames import as_polars
from ..table.queries import as_rows, query
from ..table.workers import Workers
from .attributes import Attribute
from .rules import Condition
from .strata import Batch, ClusterStrata, read, strata_of

_CHUNK_VALUES = 2**21


@dataclass(frozen=True)
class Tally:
    """Arrays with a row for each stratum. All but the last two count a row by its weight."""

    mass: np.ndarray
    counts: np.ndarray  # (strata, attributes that are numbers): values that are not missing
    sums: np.ndarray
    levels: np.ndarray  # (strata, levels of all the other attributes, each followed by one for the rest)
    selected: np.ndarray  # rows that the stratum's rule selects
    hits: np.ndarray  # those of them that are in the stratum

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(add, vars(self).values(), vars(other).values()))


def tally(
    strata: ClusterStrata,
    attributes: Sequence[Attribute],
    rules: Mapping[int, Sequence[Condition]],
    weight: str | None,
    workers: Workers,
) -> Tally:
    """`rules` are by stratum, and on some of the `attributes`."""
    total = _empty(len(strata.sizes), attributes)
    if not attributes:
        return total
    count = partial(_tally_batch, attributes, weight)
    own = [{each: rules[each] for each in _span(batch) if each in rules} for batch in strata.batches]
    for batch, found in zip(strata.batches, workers.map(count, strata.batches, own), strict=True):
        for whole, part in zip(vars(total).values(), vars(found).values(), strict=True):
            whole[_span(batch).start : _span(batch).stop] += part
    return total


def level_starts(attributes: Sequence[Attribute]) -> np.ndarray:
    """Where the levels of each attribute that has some begin in `Tally.levels`, and then how many there are."""
    return np.cumsum([0, *(len(each.levels) + 1 for each in attributes if each.has_levels)])


def _span(batch: Batch) -> range:
    return range(batch[0].strata.start, batch[-1].strata.stop)


def _empty(n_strata: int, attributes: Sequence[Attribute]) -> Tally:
    n_numbers, n_levels = sum(not each.has_levels for each in attributes), level_starts(attributes)[-1]
    shapes = (), (n_numbers,), (n_numbers,), (n_levels,), (), ()
    return Tally(*(np.zeros((n_strata, *shape)) for shape in shapes))


def _tally_batch(
    attributes: Sequence[Attribute], weight: str | None, batch: Batch, rules: Mapping[int, Sequence[Condition]]
) -> Tally:
    span = _span(batch)
    rows = read(batch, with_weight(list(dict.fromkeys(each.column for each in attributes)), weight))
    strata, edges = strata_of(batch) - span.start, np.cumsum([0, *(piece.part.n_rows for piece in batch)])

    def tally_chunk(start: int, stop: int) -> Tally:
        chunk, own = as_polars(rows[start:stop]), strata[start:stop]
        numbers = {each.name: each.numbers(chunk) for each in attributes}
        found = _totals(attributes, chunk, numbers, own, row_weights(chunk, weight), len(span))
        bounds = (edges - start).clip(0, stop - start).tolist()
        for piece, within in zip(batch, map(slice, bounds, bounds[1:]), strict=True):
            for stratum in filter(rules.__contains__, piece.strata):
                tests = [each.holds(numbers[each.attribute.name][within]) for each in rules[stratum]]
                chosen = reduce(and_, tests) if tests else np.ones(within.stop - within.start, bool)
                found.selected[stratum - span.start] += np.count_nonzero(chosen)
                found.hits[stratum - span.start] += np.count_nonzero(chosen & (own[within] == stratum - span.start))
        return found

    return reduce(add, parallel_ranges(tally_chunk, rows.num_rows, max(_CHUNK_VALUES // len(attributes), 2**14)))


def _totals(
    attributes: Sequence[Attribute],
    rows: pl.DataFrame,
    numbers: Mapping[str, np.ndarray],
    strata: np.ndarray,
    weights: np.ndarray | None,
    n_strata: int,
) -> Tally:
    found, is_weighted = _empty(n_strata, attributes), weights is not None
    found.mass[:] = np.bincount(strata, weights, n_strata)
    shared = {"stratum": strata} | ({} if weights is None else {"w": weights})
    if measured := [each.measured(rows, numbers[each.name]) for each in attributes if not each.has_levels]:
        count = "sum(w * (COLUMNS('^x') IS NOT NULL)::INTEGER)" if is_weighted else "count(COLUMNS('^x'))"
        text = template("profiles/totals.sql").format(count=count, weighted=" * w" * is_weighted)
        present, *figures = (column.to_numpy() for column in query(text, as_rows(measured, **shared)))
        found.counts[present], found.sums[present] = np.hsplit(np.nan_to_num(np.column_stack(figures)), 2)
    # Unpivoting these in DuckDB would take seven times as long. A missing level is counted in a spare place.
    categories = (numbers[each.name] for each in attributes if each.has_levels)
    for levels, (start, stop) in zip(categories, pairwise(level_starts(attributes)), strict=True):
        width = stop - start + 1
        places = np.fmin(levels, width - 1).astype(np.intp) + strata * width
        found.levels[:, start:stop] = np.bincount(places, weights, n_strata * width).reshape(n_strata, width)[:, :-1]
    return found
