"""What every estimator shares: scikit-learn's protocol, without importing it, and input checks."""

import inspect
import sys
from typing import Any, Self

import numpy as np

from ...errors import InputError, suggestion

DEFAULT_SEED = 0
# Their squares are well inside float32's range, which leaves room for tight clusters and for sums over many rows.
_LEAST_FLOAT32, _MOST_FLOAT32 = 1e-13, 1e15
_SCORED_ROWS = 10_000  # a silhouette is quadratic, and on this many its standard error is about 0.002


class NotFittedError(InputError, AttributeError):
    """An estimator was asked for a result before `fit`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _not_fitted, self.args


class NotNumericError(InputError, TypeError):
    """X holds something other than numbers."""


def _not_fitted(message: str) -> NotFittedError:
    """An error that is scikit-learn's too, if that is loaded and so might be caught."""
    if theirs := sys.modules.get("sklearn.exceptions"):
        return type("NotFittedError", (NotFittedError, theirs.NotFittedError), {})(message)
    return NotFittedError(message)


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

    def predict(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def score(self, X: Any, y: Any = None) -> float:
        """The mean silhouette of X's predicted labels. Noise counts as 0, as does a single cluster."""
        from ..scores.silhouette import silhouette_score

        metric, p = getattr(self, "metric", "euclidean"), getattr(self, "p", None)
        if metric == "precomputed":
            raise InputError("A score needs distances among X's own rows. Use silhouette_score on those instead.")
        labels = self.predict(X)
        taken = labels >= 0
        if not 1 < len(np.unique(labels[taken])) < taken.sum():
            return 0.0
        mean = silhouette_score(as_matrix(X)[taken], labels[taken], metric=metric, p=p, sample_size=_SCORED_ROWS)
        return float(mean * taken.mean())

    def _rows_to_fit(self, X: Any) -> np.ndarray:
        names, X = _column_names(X), as_matrix(X)
        self.n_features_in_ = X.shape[1]
        vars(self).pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, object)
        return X

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise _not_fitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _rows_to_predict(self, X: Any) -> np.ndarray:
        self._check_fitted()
        names, fitted = _column_names(X), list(getattr(self, "feature_names_in_", ()))
        if names and fitted and names != fitted:
            raise InputError(f"X has the columns {names}, but the fit had {fitted}. Pass those, in that order.")
        X = as_matrix(X)
        if X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} features "
                "as input. Pass the columns that it was fitted on."
            )
        return X

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type="clusterer",
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags() if hasattr(self, "transform") else None,
            input_tags=InputTags(pairwise=getattr(self, "metric", None) == "precomputed"),
        )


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


def _column_names(X: Any) -> list[str] | None:
    """A data frame's column names, if they are all text."""
    names = list(getattr(X, "column_names", getattr(X, "columns", ())))
    return names if names and all(isinstance(name, str) for name in names) else None


def random_generator(random_state: Any) -> np.random.Generator:
    """A generator from a seed, a generator or a RandomState. None is the fixed default seed."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(DEFAULT_SEED if random_state is None else random_state)
