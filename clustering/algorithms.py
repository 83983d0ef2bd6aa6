"""The list of algorithms. It imports none of them, so that checking a job loads neither NumPy nor Numba."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from .density import EPS_CRITERIA
from .selection import K_CRITERIA

if TYPE_CHECKING:
    from .core.method import Method, Rule


class Parameter(NamedTuple):
    """A positive number that one algorithm takes. It becomes a flag, a job key and a field of Prefect's form."""

    name: str
    kind: type[int] | type[float]
    description: str


class Algorithm(NamedTuple):
    method: str  # "module:class" of its Method, within this package
    metrics: tuple[str, ...]
    shared: tuple[str, ...] = ()  # the fields of Job that it takes
    own: tuple[Parameter, ...] = ()
    criteria: tuple[str, ...] = K_CRITERIA  # what --choose may name, if it takes that
    fits_imputed_rows: bool = False  # False: it fits complete rows, and the others are assigned afterwards

    @property
    def parameters(self) -> tuple[str, ...]:
        """The options that it takes, which are the Method's fields too."""
        return (*self.shared, *(parameter.name for parameter in self.own))

    def load(self) -> type[Method]:
        return _load(self.method)


_VECTOR_METRICS = ("euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "haversine")
_ANY_METRIC = (*_VECTOR_METRICS, "precomputed")
_K = ("k", "k_min", "k_max", "choose")
_ITERATIVE = (*_K, "init", "n_init", "max_iter", "tol", "min_size")

ALGORITHMS = {
    "kmeans": Algorithm(
        "kmeans.method:KMeansMethod",
        ("euclidean", "manhattan", "minkowski", "cosine", "haversine"),
        _ITERATIVE,
        fits_imputed_rows=True,
    ),
    "soft-kmeans": Algorithm(
        "soft.method:SoftKMeansMethod",
        ("euclidean",),
        (*_ITERATIVE, "stiffness", "learning_rate", "update", "distance"),
        fits_imputed_rows=True,
    ),
    "fuzzy-cmeans": Algorithm(
        "soft.method:FuzzyCMeansMethod", ("euclidean",), (*_ITERATIVE, "fuzziness"), fits_imputed_rows=True
    ),
    "gmm": Algorithm("mixture.method:MixtureMethod", ("euclidean",), (*_ITERATIVE, "covariance")),
    "dbscan": Algorithm(
        "density.method:DBSCANMethod", _ANY_METRIC, ("eps", "min_samples", "choose"), criteria=EPS_CRITERIA
    ),
    "hdbscan": Algorithm("density.method:HDBSCANMethod", _ANY_METRIC, ("min_size", "min_samples")),
    "spanning-tree": Algorithm(
        "spanning_tree.method:SpanningTreeMethod", _VECTOR_METRICS, ("k", "k_min", "k_max", "min_size")
    ),
    "graph": Algorithm(
        "graph.method:GraphMethod",
        ("euclidean", "cosine"),
        ("k", "k_min", "k_max", "min_size"),
        (Parameter("n_neighbors", int, "How many nearest rows each row is joined to."),),
    ),
    "qt": Algorithm(
        "quality_threshold.method:QualityMethod", _ANY_METRIC, ("threshold", "min_size", "variant", "leftovers")
    ),
    "agglomerative": Algorithm("hierarchy.method:AgglomerativeMethod", _ANY_METRIC, (*_K, "height", "linkage")),
    "divisive": Algorithm("hierarchy.method:DivisiveMethod", _ANY_METRIC, (*_K, "height", "splitter")),
}

_CONTENDERS = ("kmeans", "gmm", "spanning-tree", "graph")
_SHARED_BY_CONTENDERS = {"k", "k_min", "k_max", "min_size"}


def contenders(metric: str, parameters: set[str]) -> tuple[str, ...]:
    """The algorithms among which `auto` chooses, given the parameters that are set. Any other is k-means' own."""
    if metric not in ALGORITHMS["kmeans"].metrics:
        return ("agglomerative",)
    if parameters - _SHARED_BY_CONTENDERS:
        return ("kmeans",)
    return tuple(name for name in _CONTENDERS if metric in ALGORITHMS[name].metrics)


_RULES = {
    "nearest-centre": "rules.centre:NearestCentre",
    "gaussian-score": "rules.gaussian:GaussianScore",
    "nearest-exemplar": "rules.exemplar:NearestExemplar",
}


def rule_class(kind: str) -> type[Rule]:
    """The class of a stored rule."""
    return _load(_RULES[kind])


def _load(path: str) -> Any:
    module, name = path.split(":")
    return getattr(import_module(f".{module}", __package__), name)
