"""What callers pass for rows and seeds, in the forms that the algorithms take."""

from typing import Any

import numpy as np

from ...errors import InputError

DEFAULT_SEED = 0
# Their squares are well inside float32's range, which leaves room for tight clusters and for sums over many rows.
_LEAST_FLOAT32, _MOST_FLOAT32 = 1e-13, 1e15
_SMALL_DENSE, _MAX_DENSE = 2**22, 2**28  # values: 32 MB and 2 GB


class NotNumericError(InputError, TypeError):
    """X holds something other than numbers."""


def as_matrix(X: Any, finite: bool = True) -> np.ndarray:
    """X as a C-ordered matrix: float32 if it was and `suits_float32`, else float64. `finite` refuses NaN and inf."""
    if is_sparse(X):
        if stays_sparse(X) and (size := X.shape[0] * X.shape[1]) > _MAX_DENSE:
            raise InputError(
                f"X is sparse, and this method needs it dense, which would take {8e-9 * size:,.0f} GB. Reduce its "
                "columns first, as with TruncatedSVD, or use KMeans or DBSCAN with the euclidean or cosine metric."
            )
        X = X.toarray()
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
            if not finite:
                return X
            row, feature = np.argwhere(~np.isfinite(X))[0]
            raise InputError(f"X[{row}, {feature}] is NaN or inf. Impute it or drop the row.")
        raise InputError("X holds values too large to square. Scale it first.")
    return X


def is_sparse(X: Any) -> bool:
    """Whether X is one of SciPy's sparse matrices or arrays."""
    return hasattr(X, "tocsr")


def stays_sparse(X: Any) -> bool:
    """Whether X is sparse, and so wide and empty that a dense copy would be both large and slower."""
    if not is_sparse(X) or X.ndim != 2:
        return False
    return X.shape[1] > 64 and X.shape[0] * X.shape[1] > max(_SMALL_DENSE, 8 * X.nnz)


def as_csr(X: Any) -> Any:
    """A sparse X as finite float64 in compressed rows, with each entry once. X itself is left as it is."""
    csr = X.tocsr().astype(np.float64, copy=False)
    if not csr.has_canonical_format:
        (csr := csr.copy()).sum_duplicates()
    if not np.isfinite(_sum_of_squares(csr.data)):
        raise InputError("X holds NaN, inf or values too large to square. Impute them or drop their rows.")
    return csr


def as_weights(sample_weight: Any, n_rows: int, signed: bool = False) -> np.ndarray | None:
    """A float64 weight for each row, or None if all are 1. Only `signed` weights may be negative."""
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight).astype(np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight holds a value that is not a number. Give a number for each row.") from None
    if weights.shape not in ((), (n_rows,)):
        raise InputError(f"sample_weight has shape {weights.shape}, and X has {n_rows} rows. Give one for each row.")
    if not np.isfinite(weights).all() or (weights.min() < 0 and not signed):
        raise InputError("sample_weight holds a negative number, NaN or inf. Give finite weights of 0 or more.")
    if weights.max() <= 0:
        raise InputError("No sample_weight is above zero. Give some row a weight.")
    return None if (weights == 1).all() else np.full(n_rows, weights)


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
