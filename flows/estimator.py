"""The whole automatic path as one scikit-learn estimator."""

import sys
from typing import Any, Self

import numpy as np
import polars as pl

from ..clustering.core.estimator import Estimator, column_names, count_or_auto, seed_of, threaded
from ..clustering.core.inputs import as_weights, is_sparse
from ..clustering.core.method import UNLABELLED
from ..clustering.jit.threads import thread_count
from ..clustering.scores.silhouette import SCORED_ROWS, mean_silhouette
from ..data.sources import frame_table
from ..data.table.frames import as_polars
from ..errors import InputError
from .api import run

_LABEL, _WEIGHT = "clusterflow_label", "clusterflow_weight"  # names that none of the caller's columns will have
# The estimator sets these itself, or they would give labels that are not one id for each row, in order.
_OWN_OPTIONS = ("source", "key", "per", "out", "keep", "label_name", "folds")


class AutoClustering(Estimator):
    """Choose and prepare the columns of a mixed frame, the algorithm and the number of clusters, as `run` does.

    X may hold numbers, categories, booleans, dates, vectors and nulls. Ids and free text are left out.

    Parameters
    ----------
    n_clusters : int or "auto"
    algorithm : str, optional
        Any that `Job` takes. By default it is chosen.
    features, exclude : column names, optional
        The columns to use, or to leave out.
    min_size : int, optional
        The fewest rows in a cluster.
    options : dict, optional
        Other fields of `Job`, such as `{"k_max": 6, "null": {"age": -1}}`.
    random_state : int, Generator or RandomState, optional
        None is a fixed seed.
    n_jobs : int, optional
        The most threads to use: by default, and with −1, all that are allowed.

    Attributes
    ----------
    labels_ : (rows,) array. The largest cluster is 0, noise is −1, and a row that lacks too many features is −2.
    n_clusters_, algorithm_ : what was chosen.
    clusters_ : a Polars frame with a row for each cluster: its size, profile and description.
    record_ : what a run writes to run.json, with the verdict and every decision about the columns.
    model_ : the `Model`, whose `predict` also gives distances, confidences and outliers.
    result_ : the `Result`, with the report. It holds the rows, so it is not pickled.

    Examples
    --------
    >>> frame = pl.DataFrame({"plan": ["free", "pro"] * 50, "spend": [i % 7 + 90.0 * (i % 2) for i in range(100)]})
    >>> AutoClustering(2).fit(frame).clusters_["size"].to_list()
    [50, 50]
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        algorithm: str | None = None,
        features: Any = None,
        exclude: Any = None,
        min_size: int | None = None,
        options: dict[str, Any] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters, self.algorithm, self.features, self.exclude = n_clusters, algorithm, features, exclude
        self.min_size, self.options, self.random_state, self.n_jobs = min_size, options, random_state, n_jobs

    @threaded
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster a frame (pandas, Polars, Arrow, DuckDB) or an array. A `sample_weight` of 3 is as three copies."""
        frame, options = _as_frame(X), self._job_options()
        self._remember_columns(column_names(X), frame.width)
        self._columns = frame.columns
        if (weights := as_weights(sample_weight, frame.height)) is not None:
            frame, options["row_weight"] = frame.with_columns(pl.Series(_WEIGHT, weights)), _WEIGHT
        self.result_ = result = run(frame, **options, label_name=_LABEL, folds=0)
        assert result.model is not None
        self.model_, self.clusters_, self.record_ = result.model, result.clusters, result.record
        self.n_clusters_, self.algorithm_ = result.record["k"], result.model.algorithm
        self.labels_ = _labels(result.labels)
        return self

    @threaded
    def predict(self, X: Any) -> np.ndarray:
        """Label rows with the fitted preparation and model. A frame needs only the columns that were used."""
        frame = self._frame_to_predict(X)
        return _labels(self.model_.predict(frame))

    @threaded
    def score(self, X: Any, y: Any = None) -> float:
        """The mean silhouette of X's labels on the prepared features. Noise counts as 0, as does a single cluster."""
        frame, (model,) = self._frame_to_predict(X), self.model_.segments.values()
        frame = frame.sample(min(frame.height, SCORED_ROWS), seed=0)
        return mean_silhouette(model.transform.apply(frame).X, self.predict(frame), metric=model.rule.metric)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "result_"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _job_options(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("algorithm", "features", "exclude", "min_size")}
        own |= {name: list(own[name]) for name in ("features", "exclude") if not isinstance(own[name], str | None)}
        seed = self.random_state
        own["seed"] = seed if isinstance(seed, int | None) else seed_of(seed)
        own["k"] = count_or_auto("n_clusters", self.n_clusters)
        own = {name: value for name, value in own.items() if value is not None}
        if clashes := (self.options or {}).keys() & {*own, *_OWN_OPTIONS}:
            raise InputError(f'The estimator sets "{min(clashes)}" itself. Take it out of options, or call run.')
        return own | (self.options or {}) | {"threads": thread_count()}

    def _frame_to_predict(self, X: Any) -> pl.DataFrame:
        self._check_fitted()
        frame = _as_frame(X)
        if not column_names(X):
            self._check_width(frame.width)
            frame.columns = self._columns
        return frame[:, [name in self.model_.columns for name in frame.columns]]


def _as_frame(X: Any) -> pl.DataFrame:
    """X with its columns typed. A pandas index is no column here, as everywhere in scikit-learn."""
    if is_sparse(X):
        raise InputError("X is sparse, and AutoClustering takes a table. Use clusterflow.clustering.KMeans.")
    if (pandas := sys.modules.get("pandas")) and isinstance(X, pandas.DataFrame):
        X = X.reset_index(drop=True)
    elif not hasattr(X, "columns"):
        if (X := np.asarray(X)).ndim != 2:
            raise InputError(f"X has shape {X.shape}. Reshape your data to a table of rows by columns.")
        if X.dtype == object:
            X = pl.DataFrame([column.tolist() for column in X.T], strict=False)
    return as_polars(frame_table(X))


def _labels(rows: pl.DataFrame) -> np.ndarray:
    return rows[_LABEL].fill_null(UNLABELLED).to_numpy(writable=True)
