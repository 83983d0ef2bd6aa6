"""The arrays and frames that callers hand to a splitter, as numbers and integer codes."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from ...errors import InputError
from ..core.distinct import distinct_rows
from ..core.inputs import as_matrix
from .strata import Labels, are_indicators, quantile_edges, quantile_of, target_sample

MOST_LEVELS = 20  # of a category; each is a dimension, and rarer ones could not carry a cluster


def row_count(X: Any) -> int:
    """How many rows a matrix, a frame or a list has."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def z_scores(X: Any) -> np.ndarray:
    """X with every varying number at mean 0 and deviation 1, and at the mean where it is missing or infinite.

    A column of anything else is a category: a 0/1 column for each common level, with a variance of 1 in all.
    """
    if hasattr(X, "toarray") or np.ndim(X) != 2 or 0 in np.shape(X):
        X = as_matrix(X)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return _standardised(X.astype(np.float64))
    columns = list(_frame_columns(X))
    numbers = [_as_numbers(column) for column in columns]
    blocks = [_one_hot(codes(column)) for column, found in zip(columns, numbers, strict=True) if found is None]
    if numeric := [found for found in numbers if found is not None]:
        blocks.insert(0, _standardised(np.column_stack(numeric)))
    return np.hstack(blocks)


def of_length(values: Any, n_rows: int, name: str) -> np.ndarray:
    """`values` as a vector or a matrix with `n_rows` rows. Lists of unequal length stay lists, in a vector."""
    values = values.toarray() if hasattr(values, "toarray") else values
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.fromiter(values, object)
    # NumPy would turn a list of text and NaN into text, and so hide the nulls.
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        array = np.array(values, object)
    if array.ndim not in (1, 2) or len(array) != n_rows or not array.size:
        raise InputError(f"{name} has shape {array.shape}, and X has {n_rows} rows. Pass one value for each row.")
    return array[:, 0] if array.shape[1:] == (1,) else array


def codes(values: np.ndarray) -> np.ndarray:
    """Integers from 0 with no gaps, equal where `values` are: or whole rows of them, if it is a matrix."""
    if values.ndim == 2:
        values = distinct_rows(np.column_stack([codes(column) for column in values.T])).inverse
    elif values.dtype == object:
        seen: dict[Any, int] = {}
        pairs = zip(values, _is_null(values), strict=True)
        values = np.array([-1 if null else seen.setdefault(value, len(seen)) for value, null in pairs])
    if values.dtype.kind != "i" or int(values.max()) - int(low := values.min()) > len(values):
        return np.unique(values, return_inverse=True)[1].astype(np.int32)
    offsets = np.subtract(values, low, dtype=np.intp)
    return (np.cumsum(np.bincount(offsets) > 0, dtype=np.int32) - 1).take(offsets)


def examples(row_codes: np.ndarray) -> np.ndarray:
    """For each code, a row that has it."""
    example = np.empty(row_codes.max() + 1, np.intp)
    example[row_codes] = np.arange(len(row_codes))
    return example


def group_codes(groups: np.ndarray) -> np.ndarray:
    """Like `codes`, but −1 where the group is null in every column."""
    return np.where(_is_null(groups).reshape(len(groups), -1).all(axis=1), -1, codes(groups))


def target_codes(y: np.ndarray) -> tuple[np.ndarray, Labels | None]:
    """Each row's class or decile. For several targets or lists of labels: its combination, and each one's labels."""
    if (
        y.ndim == 1
        and y.dtype == object
        and any(isinstance(value, list | tuple | set | np.ndarray) for value in y[:99])
    ):
        return _label_sets(y)
    if y.ndim == 1:
        return _classes(y), None
    if are_indicators(y):
        combination = _bit_codes(bits := y != 0)
        return combination, Labels.of_indicators(bits[examples(combination)])
    classes = np.column_stack([_classes(column) for column in y.T])
    combination = codes(classes)
    labels = classes[examples(combination)] + np.cumsum([0, *classes.max(axis=0)[:-1] + 1])
    return combination, Labels.of(np.arange(labels.size) // y.shape[1], labels.ravel(), len(labels))


def _classes(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind in "iufmM":
        numbers = np.where(_is_null(y), np.nan, y.astype(np.float64))
        if (edges := quantile_edges(numbers[target_sample(len(y))])) is not None:
            return quantile_of(numbers, edges)
    return codes(y)


def _label_sets(y: np.ndarray) -> tuple[np.ndarray, Labels | None]:
    lists = np.fromiter((tuple(labels) if np.iterable(labels) else () for labels in y), object)
    combination = codes(lists)
    distinct = lists[examples(combination)]
    lengths, labels = np.fromiter(map(len, distinct), int), np.fromiter(chain.from_iterable(distinct), object)
    if not len(labels):
        return combination, None
    if not np.ptp(lengths) and are_indicators(matrix := np.array(distinct.tolist())):
        return combination, Labels.of_indicators(matrix != 0)
    return combination, Labels.of(np.repeat(np.arange(len(distinct)), lengths), codes(labels), len(distinct))


def _bit_codes(bits: np.ndarray) -> np.ndarray:
    """The `codes` of a Boolean matrix, 64 columns at a time."""
    padded = np.zeros((len(bits), -(-bits.shape[1] // 64) * 64), bool)
    padded[:, : bits.shape[1]] = bits
    words = np.packbits(padded, bitorder="little").view(np.int64).reshape(len(bits), -1)
    return codes(words[:, 0]) if words.shape[1] == 1 else distinct_rows(words).inverse


def _is_null(values: np.ndarray) -> np.ndarray:
    if values.dtype != object:
        return values != values
    # pandas' NA compares to neither True nor False.
    return np.frompyfunc(lambda value: value is None or str(value == value) != "True", 1, 1)(values).astype(bool)


def _frame_columns(X: Any) -> Iterator[np.ndarray]:
    if hasattr(X, "iloc"):
        return (np.asarray(X.iloc[:, index]) for index in range(X.shape[1]))
    if names := getattr(X, "column_names", getattr(X, "columns", None)):
        return (np.asarray(X[name]) for name in names)
    return iter(np.asarray(X, object).T)


def _as_numbers(column: np.ndarray) -> np.ndarray | None:
    """A column as floats with NaN for null, or None if it holds something else."""
    null = _is_null(column)
    try:
        numbers = column[~null].astype(np.float64)
    except (TypeError, ValueError):
        return None
    result = np.full(len(column), np.nan)
    result[~null] = numbers
    return result


def _one_hot(level: np.ndarray) -> np.ndarray:
    counts = np.bincount(level)
    common = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    shares = counts / len(level)
    return ((level[:, None] == common) - shares[common]) / np.sqrt(1 - shares @ shares or 1)


def _standardised(X: np.ndarray) -> np.ndarray:
    missing = ~np.isfinite(X)
    X = as_matrix(np.where(missing, 0, X))
    present = np.maximum(len(X) - missing.sum(axis=0), 1)
    # Subtracting one of a feature's own values makes a constant exactly zero, however it rounds.
    X = np.where(missing, 0, X - X[missing.argmin(axis=0), np.arange(X.shape[1])])
    X = np.where(missing, 0, X - X.sum(axis=0) / present)
    spread = np.sqrt(np.einsum("ij,ij->j", X, X) / np.maximum(present - 1, 1))
    return X / np.where(spread > 0, spread, 1)
