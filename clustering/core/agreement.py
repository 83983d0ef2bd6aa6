"""Whether two partitions of the same rows are all but the same."""

import numpy as np

_CLOSE = 0.02  # of the rows: about what a night's new rows and new scaling move in any case


def agree_closely(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether few rows lie outside their cluster's counterpart, seen from either side. Noise counts as a cluster."""
    width = int(second.max()) + 2
    pairs, counts = np.unique((first.astype(np.int64) + 1) * width + second + 1, return_counts=True)
    for clusters in np.divmod(pairs, width):
        shared = np.zeros(clusters.max() + 1, np.int64)
        np.maximum.at(shared, clusters, counts)
        if shared.sum() < (1 - _CLOSE) * len(first):
            return False
    return True
