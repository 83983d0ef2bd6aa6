"""Turn a warehouse table into trustworthy clusters and cross-validation folds."""

from .lazy import lazy_names

__version__ = "0.1.0"

_MODULES = {
    **dict.fromkeys(["run", "sweep", "predict", "folds"], ".flows.api"),
    **dict.fromkeys(["runs", "rollback", "load_model", "to_sql"], ".flows.history"),
    **dict.fromkeys(["ClusterflowError", "InputError", "GateError", "TransientError"], ".errors"),
    "Job": ".job",
    "Model": ".data.model.model",
    "PublishedFolds": ".data.store.published_folds",
    "Result": ".data.run.result",
}
__all__ = list(_MODULES)
__getattr__ = lazy_names(__name__, _MODULES)
