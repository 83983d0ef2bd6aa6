"""A shuffle that needs no sort and no other block of rows: a row's fold follows from its rank in its stratum."""

import numpy as np

from ..core.blocks import read_only
from ..jit.compiler import kernel
from ..jit.threads import parallel_map, thread_count

ROUNDS = 4  # the fewest for which a Feistel network is a strong pseudo-random permutation
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 / golden ratio: odd, with well-spread bits
_HALF = np.uint64(32)
_SHARE_ROWS = 2**16  # fewer are not worth another thread


def deal(stratum: np.ndarray, quotas: np.ndarray, ranks: np.ndarray, seed: int, folds: np.ndarray) -> None:
    """Set `folds` for the rows whose `stratum` is not negative, at random but meeting `quotas` (strata, folds).

    `ranks` counts each stratum's rows in earlier blocks.
    """
    starts = np.column_stack([np.zeros(len(quotas), np.int64), np.cumsum(quotas, axis=1)])
    width = np.maximum(np.ceil(np.sqrt(starts[:, -1])), 1)
    sides = np.column_stack([width, np.ceil(starts[:, -1] / width)])
    keys = np.random.default_rng(seed).integers(2**64, size=(len(quotas), ROUNDS), dtype=np.uint64)
    starts, sides = (np.array(array, np.uint64, order="C") for array in (starts, sides))
    n_shares = min(thread_count(), 1 + len(stratum) // _SHARE_ROWS)
    strata, results = (np.array_split(rows, n_shares) for rows in (stratum.astype(np.int32, copy=False), folds))
    counts = parallel_map(lambda share: stratum_sizes(share, len(quotas)), strata[:-1])
    # Padded, so that no two threads count in one cache line.
    firsts = np.pad(np.cumsum([ranks, *counts], axis=0), ((0, 0), (0, 16))).astype(np.uint64)
    parallel_map(lambda i: _deal(read_only(strata[i]), starts, sides, keys, firsts[i], results[i]), range(n_shares))


def stratum_sizes(stratum: np.ndarray, n_strata: int) -> np.ndarray:
    """How many rows each stratum has. Those of stratum −1 take no part."""
    return np.bincount(np.add(stratum, 1, dtype=np.intp), minlength=n_strata + 1)[1:]


@kernel
def _deal(
    stratum: np.ndarray, starts: np.ndarray, sides: np.ndarray, keys: np.ndarray, ranks: np.ndarray, folds: np.ndarray
) -> None:
    """Permute each row's rank, and find the fold f with starts[s, f] ≤ permuted rank < starts[s, f + 1].

    The permutation is a Feistel network on a rectangle of `sides` (strata, 2) that just covers the stratum, applied
    again if it lands outside (Black and Rogaway 2002, "Ciphers with arbitrary finite domains").
    """
    n_folds = starts.shape[1] - 1
    for row in range(len(stratum)):
        if stratum[row] < 0:
            continue
        s = np.uint64(stratum[row])
        place = ranks[s]
        ranks[s] = place + np.uint64(1)
        width, height = sides[s, 0], sides[s, 1]
        while True:
            left, right = place % width, place // width
            for step in range(ROUNDS):
                noise = (right + keys[s, step]) * _MIXER
                noise = ((noise ^ (noise >> _HALF)) * _MIXER) >> _HALF
                left += (noise * width) >> _HALF
                left, right = right, min(left, left - width)  # unsigned, so this is left mod width
                width, height = height, width
            place = right * width + left
            if place < starts[s, n_folds]:
                break
        fold = 0
        for later in range(1, n_folds):  # counting has no branch to mispredict, so it beats a binary search
            fold += starts[s, np.uint64(later)] <= place
        folds[row] = fold
