"""Prefect flows: call them, deploy them or nest them. Each takes a `Job`."""

from typing import TYPE_CHECKING

from ..environment import no_usage_reports
from ..lazy import lazy_names

if TYPE_CHECKING:
    from .tracked import cluster_flow as cluster_flow
    from .tracked import compare_flow as compare_flow
    from .tracked import folds_flow as folds_flow
    from .tracked import predict_flow as predict_flow
    from .tracked import sweep_flow as sweep_flow
else:
    __all__, __getattr__, __dir__ = lazy_names(__name__, __file__)
    __getattr__ = no_usage_reports()(__getattr__)  # which imports Prefect
