"""Prefect flows: call them, deploy them or nest them. Each takes a `Job`."""

import os
from typing import TYPE_CHECKING

from ..lazy import lazy_names

# Prefect reports usage unless told not to, and clusterflow contacts only what the user names.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")

if TYPE_CHECKING:
    from .tracked import cluster_flow as cluster_flow
    from .tracked import folds_flow as folds_flow
    from .tracked import predict_flow as predict_flow
    from .tracked import sweep_flow as sweep_flow
else:
    __all__, __getattr__, __dir__ = lazy_names(__name__, __file__)
