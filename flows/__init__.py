"""Prefect flows: call them, deploy them or nest them. Each takes a `Job`."""

import os

from ..lazy import lazy_names

# Prefect reports usage unless told not to, and clusterflow contacts only what the user names.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")

__all__ = ["cluster_flow", "folds_flow", "predict_flow", "sweep_flow"]
__getattr__ = lazy_names(__name__, dict.fromkeys(__all__, ".tracked"))
