"""Many runs of EM, of which only the promising go on: successive halving (Jamieson and Talwalkar, 2016)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..jit.threads import parallel_map, thread_limit
from .em import EM, Mixture
from .spurious import Support

_ROUNDS = (3, 6, 12, 24, 48, 96)  # iterations in each; a run that is still creeping after them gains little more
_TOLERANCE = 1e-5  # per row: on a search's few thousand rows, a fraction of one unit of BIC
_PATIENCE = 50  # a run is hopeless if this many more iterations at its present pace would not catch the leader
_THREADED_WORK = 1 << 18  # multiplications in a pass; below this Python dominates, and threads only fight for its lock


class Entrant(NamedTuple):
    mixture: Mixture
    log_likelihood: float = -math.inf
    bic: float = -math.inf  # less any credit that the mixture owes to spurious components
    pace: float = math.inf  # BIC gained in the last iteration; 0 once converged


def race(
    em: EM,
    support: Support,
    mixtures: Sequence[Mixture],
    finalists: int = 1,
    rival: float = -math.inf,
    rounds: int | None = None,
) -> list[Entrant]:
    """A run from each mixture, best first.

    The last `finalists` standing go on to convergence, or for `rounds`, while they may yet pass `rival`, a BIC.
    """
    runs, standing = [Entrant(mixture) for mixture in mixtures], list(range(len(mixtures)))
    work = em.blocks.n_rows * max(mixture.precisions.factors.size for mixture in mixtures)
    for iterations in _ROUNDS[:rounds]:
        moving = [index for index in standing if runs[index].pace > 0]
        with thread_limit(1 if work < _THREADED_WORK else None):
            advanced = parallel_map(
                lambda pair: _advance(em, support, *pair), [(runs[index], iterations) for index in moving]
            )
        for index, run in zip(moving, advanced, strict=True):
            runs[index] = run
        lead = max(rival, *(run.bic for run in runs))
        hopeful = [
            index for index in moving if runs[index].pace and runs[index].bic + _PATIENCE * runs[index].pace > lead
        ]
        hopeful.sort(key=lambda index: -runs[index].bic - 2 * iterations * runs[index].pace)
        standing = hopeful[: max(len(standing) // 2, finalists)]
    return ranked(runs)


def ranked(runs: Sequence[Entrant]) -> list[Entrant]:
    """Best first. Models that coincide, as all do for one component, keep their order despite rounding."""
    return sorted(runs, key=lambda run: -round(run.bic, 3))


def _advance(em: EM, support: Support, run: Entrant, iterations: int) -> Entrant:
    mixture, history, converged = em.run(run.mixture, iterations, _TOLERANCE)
    n_rows = em.blocks.n_rows
    log_likelihood = -history[-1] * n_rows
    bic = mixture.bic(log_likelihood - support.spurious_credit(mixture, n_rows), n_rows)
    return Entrant(mixture, log_likelihood, bic, 0 if converged else 2 * n_rows * abs(history[-2] - history[-1]))
