"""Fit: the model at the chosen parameter."""

from ..clustering.core.method import BlockMethod, Fit, Previous, Sweep, WholeMethod
from .stage import stage
from .training import Training, training_blocks
from .workspace import Workspace


@stage("fit")
def fit(space: Workspace, training: Training, choice: Sweep, previous: Previous | None) -> Fit:
    """Fit all the rows, from the previous model if there is one."""
    method = training.method
    if isinstance(method, WholeMethod):
        return method.fit(training.X, choice, previous)
    assert isinstance(method, BlockMethod)
    return method.fit(training_blocks(space, training), choice, previous)
