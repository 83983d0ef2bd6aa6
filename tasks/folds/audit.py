"""The leakage audit: what would make a score on these folds look better than the model is, and the flag to mend it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...clustering.folds.splits import Splits
from ...clustering.folds.twins import Twins, find_twins
from ...data.model.output_names import Names, buffer_of
from ...data.table.table import Table
from ...job import Job
from .space import SAMPLE_ROWS, Space, placed, random_positions
from .suspects import Finding

_PROBES = 1024  # and half as many where the rows are a sample already
_NOTABLE = 0.005  # of the test rows; with fewer twins than this, a score hardly moves
_FEWEST_TWINS = 3


class Neighbourhood(NamedTuple):
    """A search for twins among the table's rows at `positions`, from those of them at `probes`."""

    positions: np.ndarray
    probes: np.ndarray
    twins: Twins


@dataclass(frozen=True)
class Audit:
    """Looks at a sample of one table in one `space`."""

    space: Space
    found: Neighbourhood | None

    @classmethod
    def of(cls, table: Table, space: Space) -> "Audit":
        """Search for twins, which needs no folds yet."""
        positions = space.neighbourhoods(table)
        X, usable = placed(space.encode(table.take(positions, space.columns)))
        probes = random_positions(len(X), _PROBES if table.n_rows <= SAMPLE_ROWS else _PROBES // 2)
        twins = find_twins(X, probes, space.metric, space.embedded) if len(X) else None
        return cls(space, Neighbourhood(positions[usable], probes, twins) if twins else None)

    @property
    def radius(self) -> float:
        """What `--near auto` stands for. With nothing to judge by, only equal rows are near."""
        return self.found.twins.radius if self.found else 0.0

    def nearness(self, table: Table, job: Job, names: Names) -> tuple[dict[str, Any], list[Finding]]:
        """How near the test rows are to their training rows, and how many have twins there. `table` has its folds."""
        if not self.found:
            return {}, []
        positions, probes, (lengths, reach, radius, stretch) = self.found
        fold, trains = _splits(table, positions, job, names)
        to_training = np.full(len(probes), np.inf)
        for tested, training in trains.items():
            rows = np.flatnonzero(fold[probes] == tested)
            to_training[rows] = (lengths[rows] + np.where(training, 0, np.inf)).min(axis=1, initial=np.inf)
        if not (is_tested := np.isfinite(to_training)).any():
            return {}, []
        # --near has tied every row within its own radius, and that is the user's word on what a twin is.
        across = (to_training <= reach) & (job.near is None)
        share, scale = float(across.sum() / is_tested.sum()), table.n_rows / len(probes)
        distances = {
            name: float(f"{self.space.metric.distance_at(stretch * np.median(values[is_tested])):.4g}")
            for name, values in (("to_training", to_training), ("to_any_row", lengths.min(axis=1)))
        }
        twins = {"rows": round(np.count_nonzero(reach >= 0) * scale), "across": round(across.sum() * scale)}
        twins |= {"radius": radius}
        record = {"rows": len(positions), "probes": len(probes), "distance": distances, "twins": twins}
        if share < _NOTABLE or across.sum() < _FEWEST_TWINS:
            return record, []
        about = "" if len(probes) == table.n_rows else "About "
        message = f"{about}{twins['across']:,} test rows ({share:.1%}) have a near-duplicate among their training rows."
        return record, [Finding("twins", (), share, message, "--near auto")]


def _splits(table: Table, positions: np.ndarray, job: Job, names: Names) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """The fold of the rows at `positions`, and for each fold and the holdout (−1), which of them it trains on."""
    buffers = [buffer_of(name) for name in (names.fold, *[names.holdout] * bool(job.test_share)) if job.has_buffers]
    rows = table.take(positions, [names.fold, *buffers])
    fold, *marks = (column.to_numpy() for column in rows)
    splits = Splits(fold, marks[0] if marks else None, job.fold_scheme == "time")
    trains = {tested: splits.training(tested) for tested in splits.present}
    return fold, trains | {-1: (fold >= 0) & ~marks[1] if marks[1:] else fold >= 0}
