"""scikit-learn's protocol for the output of `transform`: named columns, in an array or a frame."""

import sys
from importlib import import_module
from typing import Any, Self

import numpy as np

from ...errors import InputError
from .checks import check_option
from .estimator import Estimator


class Transformer(Estimator):
    """A clusterer whose `transform` gives a column for each cluster."""

    n_clusters_: int

    def transform(self, X: Any) -> Any:
        raise NotImplementedError

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit X, with `sample_weight` if given, and transform it."""
        return self.fit(X, **fit_params).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The class's name in lower case, with each cluster's number. `input_features` are only checked."""
        self._check_fitted()
        if input_features is not None:
            given = list(input_features)
            if given != list(getattr(self, "feature_names_in_", given)):
                raise InputError("input_features is not equal to feature_names_in_. Pass those, or None.")
            if len(given) != self.n_features_in_:
                raise InputError(f"input_features should have length equal to {self.n_features_in_}, not {len(given)}.")
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(self.n_clusters_)], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` give an array ("default"), or a "pandas" or "polars" frame. None changes nothing."""
        if transform is not None:
            check_option("output", transform, ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": transform}  # the name under which `clone` copies it
        return self

    def _output(self, values: np.ndarray, X: Any) -> Any:
        """The values in the chosen container, or else in that of scikit-learn's configuration, if it is loaded."""
        configured = sys.modules["sklearn"].get_config()["transform_output"] if "sklearn" in sys.modules else "default"
        kind = getattr(self, "_sklearn_output_config", {}).get("transform", configured)
        if kind == "default":
            return values
        library, names = import_module(kind), self.get_feature_names_out().tolist()
        if kind == "polars":
            return library.DataFrame(values, names, orient="row")
        return library.DataFrame(values, X.index if isinstance(X, library.DataFrame) else None, names, copy=False)
