"""Sweep: try values of K, eps or the threshold, and choose one."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ..clustering.algorithms import ALGORITHMS
from ..clustering.core.method import Method, Previous, SampleMethod, Sweep, WholeMethod
from ..clustering.core.metrics import Metric
from ..clustering.selection.candidates import Judged
from ..clustering.selection.choose_algorithm import Contest, mixture_options
from ..data.model.transform import Transform
from ..data.run.clustering import Choice
from ..data.run.dataset import Dataset
from ..data.run.run import Baseline, Run
from ..errors import InputError
from ..job import Job, flag
from .baseline import stored_tree
from .stage import stage

_NAMED_COLUMNS = 4


@stage("sweep", lambda choice: f"{choice.algorithm}, {choice.sweep.verdict}: {choice.sweep.reason}")
def sweep(run: Run, data: Dataset, baseline: Baseline, whole_curve: bool = False) -> Choice:
    """Choose the algorithm, if that is open, and its main parameter.

    `whole_curve` tries other values of the parameter even where the job fixes one.
    """
    ranking = tuple(contest(run, data, whole_curve)) if is_open_choice(run, baseline) else ()
    best = ranking[0].candidate if ranking else None
    if best and not (baseline.model and baseline.model.algorithm == best.algorithm):
        choice = Choice(best.algorithm, best.method, best.sweep, data.sample, None, ranking)
    else:
        choice = _sweep_one(run, data, baseline, whole_curve)
        choice = replace(choice, sweep=_with_units(run.job, data.transform, choice.sweep), candidates=ranking)
    rows, swept = choice.rows, choice.sweep
    if rows.max_missing:
        run.note("Few rows are complete, so imputed rows took part in the fit. --exclude the emptiest columns.")
    is_sampled = len(rows.X) < rows.stands_for and not isinstance(choice.method, SampleMethod)
    if is_sampled and len(swept.curve[swept.parameter]) > 1:
        run.note(f"The sweep used a sample of {len(rows.X):,} rows; the fit used them all.")
    return choice


def is_open_choice(run: Run, baseline: Baseline) -> bool:
    """Whether the algorithm has yet to be chosen: the job allows several, and no model is being continued.

    --refit opens the choice again, unless a better fit of the chosen algorithm is waiting for it.
    """
    is_settled = baseline.continued and (not run.job.refit or baseline.continued.record.get("refit_waits"))
    return len(run.job.algorithms) > 1 and not run.algorithm and not is_settled


def contest(run: Run, data: Dataset, whole_curve: bool = False) -> list[Judged]:
    """The candidates of `auto`, with the winner first."""
    rows = data.sample

    def make(algorithm: str, options: Mapping[str, Any]) -> Method:
        return _method(run, algorithm, data, options).weighted(rows.weights)

    return Contest(rows.X, rows.stands_for, make, run.job.algorithms, whole_curve).ranking()


def _sweep_one(run: Run, data: Dataset, baseline: Baseline, whole_curve: bool) -> Choice:
    """The sweep of the algorithm that the job names, or that was chosen earlier."""
    job, options, continued = run.job, {}, baseline.model.algorithm if baseline.model else None
    algorithm = run.algorithm or continued or job.algorithms[0]
    before = baseline.model_of(data.segment) if algorithm == continued else None
    if (job.algorithm, algorithm) == ("auto", "gmm"):
        k = before.rule.n_clusters if before else job.k_min or 1
        options = mixture_options(data.sample.X.shape[1], k, "k" in job.parameters())
    method = _method(run, algorithm, data, options, stored_tree(run, data, baseline))
    if isinstance(method, WholeMethod):
        _refuse_past_the_limit(run, algorithm, method, data)
    rows = data.matrix if isinstance(method, WholeMethod) else data.sample
    if rows.weights is not None:
        method = method.weighted(rows.weights)
        if isinstance(method, WholeMethod):  # some cluster a copy of a row for each unit of its weight
            _refuse_past_the_limit(run, algorithm, method, data)
    previous = (
        Previous(before.rule.moved(data.transform.from_earlier(before.transform)), before.params) if before else None
    )
    return Choice(algorithm, method, method.sweep(rows.X, rows.stands_for, previous, whole_curve), rows, previous)


def _with_units(job: Job, transform: Transform, swept: Sweep) -> Sweep:
    """The sweep. A given radius that found nothing may have been meant in a column's units, so it says that."""
    radius = job.parameters().get(swept.parameter) if swept.parameter in ("eps", "threshold") else None
    own = [(each.name, transform.scale[span][0]) for each, span in transform.spans if each.kind == "number"]
    if not radius or swept.verdict != "none" or all(scale == 1 for _, scale in own):
        return swept
    meant = ", ".join(f"{radius / scale:.3g} for {name}" for name, scale in own[:_NAMED_COLUMNS])
    advice = (
        f"{flag(swept.parameter)} is in scaled units. If {radius:g} was meant in a column's own units, it would be "
        f"{meant}. To use the columns' units, pass --scale none."
    )
    return replace(swept, advice=(advice,))


def check_method(job: Job) -> None:
    """Raise InputError, before any data is read, for parameters that the algorithm cannot take together."""
    ALGORITHMS[job.algorithms[0]].load()(metric=Metric.named(job.metric, job.p), seed=job.seed, **job.parameters())


def _method(
    run: Run, algorithm: str, data: Dataset, options: Mapping[str, Any], tree: np.ndarray | None = None
) -> Method:
    """The algorithm with the job's parameters, and `options` where the job is silent.

    `tree` is a stored hierarchy, for a method that can cut one again.
    """
    job, workers, transform = run.job, run.workers, data.transform
    kind, parameters = ALGORITHMS[algorithm].load(), {**options, **job.parameters()}
    if isinstance(job.init, tuple):
        if {len(centre) for centre in job.init} != {len(transform.centre)}:
            names = ", ".join(name for feature in transform.features for name in feature.dimensions)
            raise InputError(f"Each centre in --init needs {len(transform.centre)} numbers, for: {names}.")
        centres = data.metric.prepare(transform.scale_points(np.array(job.init, float)))
        parameters |= {"init": centres, "k": len(centres)}
    offered: dict[str, Any] = {"tree": tree, "memory_limit": workers.scratch.memory_limit}
    offered |= {"spread": workers.map, "workers": workers.count} if job.dask else {}
    parameters |= {field.name: offered[field.name] for field in fields(kind) if field.name in offered}
    return kind(metric=data.metric, seed=job.seed, **parameters)


def _refuse_past_the_limit(run: Run, algorithm: str, method: WholeMethod, data: Dataset) -> None:
    n_rows, n_dimensions = data.n_rows, data.transform.n_dimensions
    needed = 8 * n_rows * n_dimensions + method.memory(n_rows, n_dimensions)
    if needed > (limit := run.workers.scratch.memory_limit):
        raise InputError(
            f"{algorithm} holds all {n_rows:,} rows in memory and needs about {needed / 1e9:.2g} GB, but the "
            f"limit is {limit / 1e9:.2g} GB. Pass --sample N to fit on a sample and assign every row, "
            "raise --memory-limit, or use an algorithm that streams, such as kmeans."
        )
