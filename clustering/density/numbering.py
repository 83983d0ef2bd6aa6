"""Cluster numbers that depend on the partition alone."""

import numpy as np

from ..core.method import NOISE
from ..jit.compiler import kernel


def number_by_first_row(groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Labels from 0 in order of first appearance, for ids below `count` or NOISE, and the label of each id.

    The second array has a spare NOISE at its end, so NOISE may index it.
    """
    labels, numbers = np.empty(len(groups), np.int32), np.full(count + 1, NOISE, np.int32)
    _number(groups, numbers, labels)
    return labels, numbers


@kernel
def _number(groups: np.ndarray, numbers: np.ndarray, labels: np.ndarray) -> None:
    seen = 0
    for row in range(len(groups)):
        if groups[row] != NOISE and numbers[groups[row]] == NOISE:
            numbers[groups[row]] = seen
            seen += 1
        labels[row] = numbers[groups[row]]
