"""From each row's fold to the rows that train and are tested in each split."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..jit.threads import parallel_map


class Splits(NamedTuple):
    """One repeat's splits.

    folds: each row's fold, or −1 if it is in no split.
    buffers: for each row, a bit for each fold that it may not train for.
    past_only: folds are blocks of time, and each trains on the earlier ones alone.
    """

    folds: np.ndarray
    buffers: np.ndarray | None = None
    past_only: bool = False

    @property
    def present(self) -> list[int]:
        """The folds that have rows."""
        return np.flatnonzero(np.bincount(self.folds[self.folds >= 0])).tolist()

    def training(self, fold: int) -> np.ndarray:
        """Which rows train for `fold`."""
        chosen = self.folds < fold if self.past_only else self.folds != fold
        chosen &= self.folds >= 0
        return chosen if self.buffers is None else chosen & (self.buffers >> fold & 1 == 0)

    def pairs(self, tested: list[int] | range) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(training positions, test positions) for each of the `tested` folds."""
        narrow = self._replace(folds=self.folds.astype(np.min_scalar_type(-1 - int(self.folds.max())), copy=False))
        for fold in tested:
            train_rows, test_rows = parallel_map(np.flatnonzero, [narrow.training(fold), narrow.folds == fold])
            yield train_rows, test_rows
