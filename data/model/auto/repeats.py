"""Finds columns that say the same thing: exactly, nearly, or as the 0/1 columns of one category."""

from collections.abc import Mapping

import numpy as np

NEARLY_THE_SAME = (0.7, 0.95)  # between these rank correlations, two columns go from counting twice to counting once

_THE_SAME = 0.999
_FEWEST_ROWS = 20  # fewer could agree by chance
_ROWS_PER_LEVEL = 10
_UNLIKELY_OVERLAP = 5  # independent flags would have been set together this often


def ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from 0 to 1, with ties at their mean and missing values in the middle."""
    present = ~np.isnan(values)
    _, position, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    found = np.full(len(values), 0.5, np.float32)
    found[present] = ((np.cumsum(counts) - counts / 2) / max(present.sum(), 1))[position]
    return found


def correlations(rows: np.ndarray) -> np.ndarray:
    """The absolute correlation between each two rows of a matrix; 0 for one that does not vary."""
    centred = rows - rows.mean(1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    centred /= np.where(lengths > 1e-4, lengths, np.inf)
    return abs(centred @ centred.T)


def repeated_columns(numbers: Mapping[str, np.ndarray], ordinal: set[str]) -> dict[str, str]:
    """For each column that repeats an earlier one, that one. A category's numbers are its levels' positions.

    A repeat has the same order of rows, if both are `ordinal`, as other units or a logarithm do; or it parts the rows
    into the same few groups, as a code and its label do.
    """
    names = [name for name in numbers if name in ordinal]
    if not numbers or len(next(iter(numbers.values()))) < _FEWEST_ROWS:
        return {}
    repeats: dict[str, str] = {}
    if len(names) > 1:
        alike = np.tril(correlations(np.array([ranks(numbers[name]) for name in names])) >= _THE_SAME, -1)
        for later, earlier in ((names[i], names[j]) for i, j in np.argwhere(alike)):
            if not {later, earlier} & repeats.keys() and _agree_off_the_pile(numbers[later], numbers[earlier]):
                repeats[later] = earlier
    partitions: dict[bytes, str] = {}
    for name, values in numbers.items():
        if name not in repeats and (key := _partition(values)) and partitions.setdefault(key, name) != name:
            repeats[name] = partitions[key]
    return {name: repeats.get(first, first) for name, first in repeats.items()}


def exclusive_flags(flags: Mapping[str, np.ndarray]) -> list[list[str]]:
    """Runs of neighbouring 0/1 columns of which no row has two, where chance would have given it some."""
    runs: list[list[str]] = []
    taken = np.empty(0, bool)
    for name, values in flags.items():
        is_set = values == 1
        if runs and not (taken & is_set).any():
            runs[-1].append(name)
            taken |= is_set
        else:
            runs.append([name])
            taken = is_set

    def expected_overlap(run: list[str]) -> float:
        counts = np.array([(flags[name] == 1).sum() for name in run], float)
        return float(counts.sum() ** 2 - counts @ counts) / (2 * len(taken))

    return [run for run in runs if expected_overlap(run) >= _UNLIKELY_OVERLAP]


def likeness(rows: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """From 0 to 1, how far each two rows of ranks or indicators count as one; 0 within the variable that owns them."""
    low, high = NEARLY_THE_SAME
    alike = np.clip((correlations(rows) - low) / (high - low), 0, 1)
    return alike * (owners[:, None] != owners) * (rows.shape[1] >= _FEWEST_ROWS)


def _agree_off_the_pile(one: np.ndarray, other: np.ndarray) -> bool:
    """Two amounts that are 0 in the same 95 % of rows have nearly the same ranks, whatever the other rows hold."""
    if (np.isnan(one) != np.isnan(other)).mean() > 1 - _THE_SAME:
        return False
    both = ~np.isnan(one + other)
    rest = both & (one != np.median(one[both]))
    if np.ptp(one[rest]) == 0 == np.ptp(other[rest]):
        return bool(rest.sum() >= _ROWS_PER_LEVEL)
    return bool(correlations(np.array([ranks(one[rest]), ranks(other[rest])]))[0, 1] >= 0.99)


def _partition(values: np.ndarray) -> bytes | None:
    """The same bytes for columns that part the rows alike, if that is into few groups that chance would not match."""
    if len(np.unique(values[:256])) > 64:
        return None
    _, first, position, counts = np.unique(values, return_index=True, return_inverse=True, return_counts=True)
    if (
        len(values) < _ROWS_PER_LEVEL * len(counts)
        or np.median(counts) < 3
        or len(values) - counts.max() < _ROWS_PER_LEVEL
    ):
        return None
    return first[position].tobytes()
