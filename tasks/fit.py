"""Fit: the model at the chosen parameter."""

from dataclasses import replace

from ..clustering.algorithms import ALGORITHMS
from ..clustering.core.method import BlockMethod, SampleMethod, WholeMethod
from ..data.run.clustering import Choice, Fitted
from ..data.run.dataset import Dataset
from ..data.run.run import Run
from .stage import stage


@stage("fit", lambda fitted: f"{fitted.algorithm} has {fitted.fit.rule.n_clusters:,} cluster(s).")
def fit(run: Run, data: Dataset, choice: Choice) -> Fitted:
    """Fit all the rows, starting from the continued model if there is one."""
    method, rows = choice.method, choice.rows
    if isinstance(method, WholeMethod):
        found, positions = method.fit(rows.X, choice.sweep, choice.previous), rows.positions
    elif isinstance(method, SampleMethod):
        found, positions = method.fit(rows.X, choice.sweep, choice.previous), None
    else:
        assert isinstance(method, BlockMethod)
        max_missing = data.transform.max_missing if ALGORITHMS[choice.algorithm].fits_imputed_rows else rows.max_missing
        found, positions = method.fit(data.blocks(max_missing), choice.sweep, choice.previous), None
    run.note(*found.notes)
    return Fitted(choice.algorithm, replace(choice.sweep, start=None), found, positions)
