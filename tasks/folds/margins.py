"""--near and --buffer: rows that must share a fold, and rows that are too close to a test fold to train for it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from ...clustering.folds.near import Nearness, Ties
from ...clustering.folds.twins import NEIGHBOURS
from ...data.model.output_names import buffer_of
from ...data.table.table import Table
from ...errors import InputError
from .coding import CodedPart, read_array
from .deciding import Decision
from .history import FIRST_REPEAT, SIDE
from .space import Space

_CHAINED = 0.05  # of the rows; a larger set is a dense region, not the copies of one row


def tie_near_rows(
    table: Table, space: Space, radii: Sequence[float], parts: list[CodedPart], n_groups: int
) -> tuple[list[CodedPart], Ties, dict[str, Any]]:
    """The parts with units for their groups, what those are, and their entry in run.json.

    Of the `radii`, it takes the first that does not chain a large share of the rows together, or else the last.
    """
    X, positions = space.matrix(table, "--near")
    near = np.full(table.n_rows, -1)
    for radius in radii:
        near[positions] = Nearness(X, radius, space.metric, table.scratch.memory_limit).sets()
        sizes = np.bincount(near[near >= 0])
        found = {"radius": radius, "sets": len(sizes), "rows": int(sizes.sum()), "largest": int(sizes.max(initial=0))}
        if found["largest"] <= max(_CHAINED * table.n_rows, NEIGHBOURS):
            break
    groups = [read_array(coded.codes, "group") for coded in parts] if n_groups else [np.full(table.n_rows, -1)]
    ties = Ties.of(near, np.concatenate(groups), n_groups)
    if ties.n_units:
        parts = [
            CodedPart.of(coded.part, pl.DataFrame({"stratum": coded.stratum, "group": ties.of_row[cut]}), table.scratch)
            for coded, cut in zip(parts, _cuts(table), strict=True)
        ]
    return parts, ties, found


def with_buffers(
    table: Table, space: Space, radius: float, parts: list[CodedPart], decisions: Mapping[str, Decision]
) -> tuple[list[CodedPart], list[int]]:
    """The parts with a buffer column for each decision, and how many rows each fold of the first repeat loses."""
    X, positions = space.matrix(table, "--buffer")
    nearness, columns, lost = Nearness(X, radius, space.metric, table.scratch.memory_limit), {}, []
    for name, decision in decisions.items():
        decided = np.concatenate([read_array(coded.part, decision.column) for coded in parts])
        marks, own = np.zeros(table.n_rows, bool if name == SIDE else np.int64), decided[positions]
        if name == SIDE:
            marks[positions] = nearness.reached(own, ~own)
        for fold in range(0 if name == SIDE else decided.max() + 1):
            reached = positions[nearness.reached(own == fold, (own != fold) & (own >= 0))]
            if len(reached) == np.count_nonzero((decided != fold) & (decided >= 0)):
                raise InputError(
                    f"--buffer {radius:g} leaves fold {fold} nothing to train on. Pass a smaller one, or make folds "
                    "that lie apart, with --fold-scheme leave-cluster-out or --group."
                )
            marks[reached] |= 1 << fold
            lost += [len(reached)] if name == FIRST_REPEAT else []
        columns[buffer_of(decision.column)] = marks
    pieces = ({name: marks[cut] for name, marks in columns.items()} for cut in _cuts(table))
    return [coded.beside(piece, table.scratch) for coded, piece in zip(parts, pieces, strict=True)], lost


def _cuts(table: Table) -> Iterator[slice]:
    return (slice(start, start + part.n_rows) for part, start in zip(table.parts, table.starts, strict=True))
