"""What every estimator shares: scikit-learn's protocol, without importing it, and input checks."""

import inspect
from typing import Any, Self

import numpy as np

from ..errors import InputError, suggestion

DEFAULT_SEED = 0


class NotFittedError(InputError, AttributeError):
    """An estimator was asked for a result before `fit`."""


class Parameters:
    """`get_params`, `set_params` and a repr, all read off the constructor's signature."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise InputError(f'{type(self).__name__} has no parameter "{name}". {suggestion(name, known)}')
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = (f"{n}={v!r}" for n, v in self.get_params().items() if repr(v) != repr(defaults[n].default))
        return f"{type(self).__name__}({', '.join(changed)})"


class Estimator(Parameters):
    """A clusterer. A subclass stores its parameters untouched in `__init__` and sets `labels_` in `fit`."""

    labels_: np.ndarray
    n_features_in_: int

    def fit(self, X: Any, y: Any = None) -> Self:
        raise NotImplementedError

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).labels_

    def _rows_to_fit(self, X: Any) -> np.ndarray:
        X = as_matrix(X)
        self.n_features_in_ = X.shape[1]
        return X

    def _rows_to_predict(self, X: Any) -> np.ndarray:
        if not hasattr(self, "labels_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        X = as_matrix(X)
        if X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} features "
                "as input. Pass the columns that it was fitted on."
            )
        return X

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type="clusterer",
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags() if hasattr(self, "transform") else None,
            input_tags=InputTags(pairwise=getattr(self, "metric", None) == "precomputed"),
        )


def as_matrix(X: Any) -> np.ndarray:
    """X as a finite, C-ordered matrix: float32 if it was, else float64."""
    if hasattr(X, "toarray"):
        raise InputError("X is sparse, and clustering needs a dense matrix. Pass X.toarray().")
    X = np.asarray(X)
    if X.ndim != 2 or 0 in X.shape:
        raise InputError(f"X has shape {X.shape}. Pass a matrix with at least one row and one feature.")
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass the real and imaginary parts as features of their own.")
    try:
        X = np.ascontiguousarray(X, np.float32 if X.dtype == np.float32 else np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"X holds a value that is not a number ({error}). Encode or drop its column.") from None
    flat = X.reshape(-1)
    with np.errstate(over="ignore", invalid="ignore"):
        squares_are_finite = np.isfinite(np.einsum("i,i", flat, flat))
    if not squares_are_finite:
        if not np.isfinite(flat).all():
            row, feature = np.argwhere(~np.isfinite(X))[0]
            raise InputError(f"X[{row}, {feature}] is NaN or inf. Impute it or drop the row.")
        if X.dtype == np.float32:
            return X.astype(np.float64)
        raise InputError("X holds values too large to square. Scale it first.")
    return X


def random_generator(random_state: Any) -> np.random.Generator:
    """A generator from a seed, a generator or a RandomState. None is the fixed default seed."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(DEFAULT_SEED if random_state is None else random_state)
