"""What every estimator shares: scikit-learn's protocol, without importing it, and input checks."""

import inspect
import os
import sys
import warnings
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np

from ...errors import InputError, suggestion
from ..jit.threads import thread_count, thread_limit
from .blocks import sample_indices
from .checks import check_count
from .inputs import as_csr, as_matrix, is_sparse, random_generator, stays_sparse
from .method import Method, Sweep

Function = TypeVar("Function", bound=Callable[..., Any])

_SWEPT_VALUES = 2**21  # rows × features from which a number of clusters is chosen


class NotFittedError(InputError, AttributeError):
    """An estimator was asked for a result before `fit`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _not_fitted, self.args


def _not_fitted(message: str) -> NotFittedError:
    """An error that is scikit-learn's too, if that is loaded and so might be caught."""
    if theirs := sys.modules.get("sklearn.exceptions"):
        return type("NotFittedError", (NotFittedError, theirs.NotFittedError), {})(message)
    return NotFittedError(message)


class ConvergenceWarning(UserWarning):
    """A fit stopped at `max_iter`. Where scikit-learn is loaded, its class of this name is used instead."""


def warn_unconverged(message: str) -> None:
    warnings.warn(message, getattr(sys.modules.get("sklearn.exceptions"), "ConvergenceWarning", ConvergenceWarning), 4)


def threaded(method: Function) -> Function:
    """Make an estimator's method keep to its `n_jobs`, and to the limit that scikit-learn's own would obey."""

    @wraps(method)
    def limited(self: Any, *arguments: Any, **options: Any) -> Any:
        n_jobs, available = getattr(self, "n_jobs", None), min(thread_count(), _openmp_limit() or sys.maxsize)
        if isinstance(n_jobs, int) and n_jobs < 0:
            n_jobs = max(available + 1 + n_jobs, 1)
        with thread_limit(available if n_jobs is None else min(check_count("n_jobs", n_jobs), available)):
            return method(self, *arguments, **options)

    return cast(Function, limited)


def _openmp_limit() -> int | None:
    """What threadpoolctl or OMP_NUM_THREADS allows. Joblib sets the second in its workers."""
    if "threadpoolctl" in sys.modules and (runtimes := _openmp_runtimes("sklearn" in sys.modules)):
        return min(runtime.num_threads for runtime in runtimes)
    return int(given) if (given := os.environ.get("OMP_NUM_THREADS", "")).isdigit() else None


@cache
def _openmp_runtimes(_with_sklearn: bool) -> list[Any]:
    """Finding them takes milliseconds, so they are looked for again only once scikit-learn has brought its own."""
    return sys.modules["threadpoolctl"].ThreadpoolController().select(user_api="openmp").lib_controllers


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

    _takes_nan: ClassVar[bool] = False

    def fit(self, X: Any, y: Any = None) -> Self:
        raise NotImplementedError

    def fit_predict(self, X: Any, y: Any = None, **fit_params: Any) -> np.ndarray:
        """Fit X, with `sample_weight` if `fit` takes it, and return its labels."""
        return self.fit(X, **fit_params).labels_

    def predict(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _rows_to_fit(self, X: Any, sparse: bool = False) -> Any:
        """X as a matrix, or with `sparse` in compressed rows where that is better. Its columns are remembered."""
        names, X = column_names(X), self._as_rows(X, sparse)
        self._remember_columns(names, X.shape[1])
        return X

    def _as_rows(self, X: Any, sparse: bool) -> Any:
        if is_sparse(X) and self._is_dense_only:
            raise InputError(f"X is sparse, and {type(self).__name__} needs it dense. Use TruncatedSVD or X.toarray().")
        return as_csr(X) if sparse and stays_sparse(X) else as_matrix(X, not self._takes_nan)

    @property
    def _is_dense_only(self) -> bool:
        """Memberships are all alike among many sparse features, so the soft methods refuse them."""
        return hasattr(self, "predict_proba")

    def _remember_columns(self, names: list[str] | None, count: int) -> None:
        self.n_features_in_ = count
        vars(self).pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, object)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise _not_fitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _rows_to_predict(self, X: Any, sparse: bool = False) -> Any:
        self._check_fitted()
        names, fitted = column_names(X), list(getattr(self, "feature_names_in_", ()))
        if names and fitted and names != fitted:
            raise InputError(f"X has the columns {names}, but the fit had {fitted}. Pass those, in that order.")
        X = self._as_rows(X, sparse)
        self._check_width(X.shape[1])
        return X

    def _check_width(self, count: int) -> None:
        if count != self.n_features_in_:
            raise InputError(
                f"X has {count} features, but {type(self).__name__} is expecting {self.n_features_in_} features "
                "as input. Pass the columns that it was fitted on."
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type="clusterer",
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags() if hasattr(self, "transform") else None,
            input_tags=InputTags(
                sparse=not self._is_dense_only,
                allow_nan=self._takes_nan,
                pairwise=getattr(self, "metric", None) == "precomputed",
            ),
        )


def column_names(X: Any) -> list[str] | None:
    """A data frame's column names, if they are all text."""
    names = list(getattr(X, "column_names", None) or getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def count_or_auto(name: str, value: Any, least: int = 1) -> int | None:
    """A whole number, or None for "auto"."""
    return None if value == "auto" else check_count(name, value, least)


def seed_of(random_state: Any) -> int:
    """A `Method`'s seed. A generator gives another each time."""
    return int(random_generator(random_state).integers(2**32))


def swept(method: Method, X: np.ndarray, weights: np.ndarray | None) -> Sweep:
    """The method's sweep of a sample of the prepared rows."""
    rows = sample_indices(len(X), max(_SWEPT_VALUES // X.shape[1], 2**14), np.random.default_rng(method.seed))
    return method.weighted(None if weights is None else weights[rows]).sweep(X[rows].astype(np.float64), len(X))


def weighted_rows(X: Any, weights: np.ndarray | None) -> tuple[Any, np.ndarray | None]:
    """The rows whose weight is above 0, and their weights."""
    return (X, weights) if weights is None or weights.min() > 0 else (X[weights > 0], weights[weights > 0])


def report_progress(verbose: int, name: str, history: list[float], converged: bool, interval: int = 1) -> None:
    if verbose:
        for number in range(0, len(history), interval):
            print(f"Iteration {number}, {name} {history[number]:.10g}")
        print(f"{'Converged' if converged else 'Stopped'} after {len(history)} iteration(s).")
