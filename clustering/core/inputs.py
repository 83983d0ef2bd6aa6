"""What callers pass for rows and seeds, in the forms that the algorithms take."""

from typing import Any

import numpy as np

from ...errors import InputError

DEFAULT_SEED = 0
# Their squares are well inside float32's range, which leaves room for tight clusters and for sums over many rows.
_LEAST_FLOAT32, _MOST_FLOAT32 = 1e-13, 1e15


class NotNumericError(InputError, TypeError):
    """X holds something other than numbers."""


def as_matrix(X: Any) -> np.ndarray:
    """X as a finite, C-ordered matrix: float32 if it was and `suits_float32`, else float64."""
    if hasattr(X, "toarray"):
        raise InputError("X is sparse, and clustering needs a dense matrix. Pass X.toarray().")
    X = np.asarray(X)
    if X.ndim != 2:
        raise InputError(f"X has shape {X.shape}. Reshape your data to a matrix of rows by features.")
    if 0 in X.shape:
        lacking = "feature" if len(X) else "sample"
        raise InputError(f"X has 0 {lacking}(s) (shape={X.shape}) while a minimum of 1 is required. Pass some data.")
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass the real and imaginary parts as features of their own.")
    if X.dtype == np.float32 and suits_float32(X := np.ascontiguousarray(X)):
        return X
    try:
        X = np.ascontiguousarray(X, np.float64)
    except (TypeError, ValueError) as error:
        raise NotNumericError(f"X holds a value that is not a number ({error}). Encode or drop its column.") from None
    if not np.isfinite(_sum_of_squares(X)):
        if not np.isfinite(X).all():
            row, feature = np.argwhere(~np.isfinite(X))[0]
            raise InputError(f"X[{row}, {feature}] is NaN or inf. Impute it or drop the row.")
        raise InputError("X holds values too large to square. Scale it first.")
    return X


def suits_float32(X: np.ndarray) -> bool:
    """Whether squared distances between the rows of a matrix neither overflow nor underflow in float32."""
    if not _LEAST_FLOAT32**2 < _sum_of_squares(X) < _MOST_FLOAT32**2:
        return False
    ranges = np.ptp(X[:: max(1, len(X) // 256)], axis=0)
    return not ((ranges > 0) & (ranges < _LEAST_FLOAT32)).any()


def _sum_of_squares(X: np.ndarray) -> float:
    flat = X.reshape(-1)
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.einsum("i,i", flat, flat))


def random_generator(random_state: Any) -> np.random.Generator:
    """A generator from a seed, a generator or a RandomState. None is the fixed default seed."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(DEFAULT_SEED if random_state is None else random_state)
