"""Folds that are consecutive blocks of time, each tested after training on the earlier ones alone."""

from typing import NamedTuple

import numpy as np

from ...errors import InputError

OVERGROWN = 2  # a block with this many times its share of the rows is no longer worth keeping as it is


class Periods(NamedTuple):
    """Block b runs from starts[b − 1] up to starts[b], and the held-out rows from `holdout_start` on.

    Times are floats in any unit. NaN is an unknown time, which goes to block 0: that one is never tested.
    """

    starts: np.ndarray  # (folds − 1,) ascending
    holdout_start: float = np.inf

    def blocks(self, times: np.ndarray) -> np.ndarray:
        """Each time's block, if it is not held out."""
        return np.where(np.isnan(times), 0, np.searchsorted(self.starts, times, "right")).astype(np.int32)

    def suit(self, times: np.ndarray) -> bool:
        """Whether the blocks are still of use for training rows with these `times`."""
        sizes = np.bincount(self.blocks(times), minlength=len(self.starts) + 1)
        return bool(sizes.all() and sizes.max() <= OVERGROWN * sizes.mean())

    def too_late(self, times: np.ndarray, blocks: np.ndarray, gap: float) -> np.ndarray:
        """For each row, a bit for each later block that starts within `gap` of its time, or before it."""
        last = np.searchsorted(self.starts, times + gap, "right")  # NaN sorts last
        return np.where(blocks < 0, 0, (2 << np.maximum(last, blocks)) - (2 << blocks.astype(np.int64).clip(0)))


def latest_start(times: np.ndarray, share: float) -> float:
    """The time from which on about `share` of the rows lie. Rows of one time are never split."""
    return float(_cuts(times, np.array([1 - share]), "A holdout needs")[0])


def block_starts(times: np.ndarray, n_folds: int) -> np.ndarray:
    """The starts of all but the first of `n_folds` blocks, as equal in size as ties allow."""
    return _cuts(times, np.arange(1, n_folds) / n_folds, f"{n_folds} folds need")


def _cuts(times: np.ndarray, shares: np.ndarray, subject: str) -> np.ndarray:
    """Distinct times, with as nearly as possible each of the ascending `shares` of the rows before it."""
    values, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(values) <= len(shares):
        raise InputError(f"{subject} at least {len(shares) + 1} different times, and there are only {len(values)}.")
    middles = (np.cumsum(counts) - counts / 2) / counts.sum()
    # Less its rank, a cut must not fall, and must leave a time for each of the other blocks.
    rank = np.arange(len(shares))
    lowered = np.clip(np.searchsorted(middles, shares) - rank, 1, len(values) - len(shares))
    return values[np.maximum.accumulate(lowered) + rank]
