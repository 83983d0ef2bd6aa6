"""Sweep: try values of K, eps or the threshold, and choose one."""

from ..clustering.method import Previous, Sweep
from .stage import stage
from .training import Training


@stage("sweep")
def sweep(training: Training, previous: Previous | None, survey: bool) -> Sweep:
    """Choose the algorithm's main parameter."""
    return training.method.sweep(training.X, training.n_rows, previous, survey)
