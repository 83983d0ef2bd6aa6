"""Turn a warehouse table into trustworthy clusters and cross-validation folds."""

from typing import TYPE_CHECKING

from .lazy import lazy_names

__version__ = "0.1.0"

if TYPE_CHECKING:
    from .data.model.model import Model as Model
    from .data.run.result import Result as Result
    from .data.store.published_folds import PublishedFolds as PublishedFolds
    from .errors import ClusterflowError as ClusterflowError
    from .errors import GateError as GateError
    from .errors import InputError as InputError
    from .errors import TransientError as TransientError
    from .flows.api import compare as compare
    from .flows.api import folds as folds
    from .flows.api import predict as predict
    from .flows.api import run as run
    from .flows.api import sweep as sweep
    from .flows.estimator import AutoClustering as AutoClustering
    from .flows.history import load_model as load_model
    from .flows.history import rollback as rollback
    from .flows.history import runs as runs
    from .flows.history import to_sql as to_sql
    from .job import Job as Job
else:
    __all__, __getattr__, __dir__ = lazy_names(__name__, __file__)
