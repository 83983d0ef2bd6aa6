"""Sweep: try values of K, eps or the threshold, and choose one."""

from ..clustering.core.method import Previous, Sweep
from .stage import stage
from .training import Training
from .workspace import Workspace


@stage("sweep")
def sweep(space: Workspace, training: Training, previous: Previous | None) -> Sweep:
    """Choose the algorithm's main parameter."""
    choice = training.method.sweep(training.X, training.n_rows, previous, survey=space.command == "sweep")
    if len(training.X) < training.n_rows and len(choice.curve[choice.parameter]) > 1:
        space.notes.append(f"The sweep used a sample of {len(training.X):,} rows; the fit used them all.")
    return choice
