"""What every estimator shares: scikit-learn's protocol, without importing it, and input checks."""

import inspect
import sys
from typing import Any, Self

import numpy as np

from ...errors import InputError, suggestion
from .inputs import DEFAULT_SEED, as_matrix, random_generator, suits_float32  # noqa: F401

_SCORED_ROWS = 10_000  # a silhouette is quadratic, and on this many its standard error is about 0.002


class NotFittedError(InputError, AttributeError):
    """An estimator was asked for a result before `fit`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _not_fitted, self.args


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


def _column_names(X: Any) -> list[str] | None:
    """A data frame's column names, if they are all text."""
    names = list(getattr(X, "column_names", getattr(X, "columns", ())))
    return names if names and all(isinstance(name, str) for name in names) else None
