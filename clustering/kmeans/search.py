"""Escaping local optima on a sample, by adding centres and merging them away again.

This follows breathing k-means (Fritzke, 2020), with two changes. Half of the new centres are far rows, which finds
small clusters that a split would not. Centres leave by Ward's merges, which disturb the others least.
Where passes are costly, the swaps that are known to pay come first, and fewer breaths are tried.
In a tiny sample, a breath would be all overhead, so one kernel tries many moves of single centres instead.
"""

import numpy as np

from ..core.driver import Solution
from .lloyd import on_sphere
from .moves import merged, transferred
from .relocation import CentreState, Stopping
from .sample import Sample
from .screen import is_screened
from .seeding import draw, far_rows
from .swaps import swapped
from .tally import labels_and_cost

_BRIEF = Stopping(max_iter=6, gain=1e-3, rough=True)  # new centres need only show where they are heading
_SETTLED = Stopping(max_iter=50, gain=5e-5, rough=True)  # near enough to a local optimum to rank it against another
_TRANSFER_WORK = 2**15  # rows × features × centres, up to which moving single rows is as quick as Lloyd's iterations
_TRIALS_WORK = 2**15  # the same times the centres again, since more of them need more trials
_TINY_PATIENCE = 10  # for a whole search, which stands for all the restarts
_MAX_SPLITS = 128  # in one breath: more would cost many passes and mostly be merged straight back
_SPLIT_STEP = 0.05  # of the way from a centre to one of its rows: the twin then takes about half of the cluster
_PATIENCE = 3  # one breath of each depth
PATIENT_EFFORT = 8  # up to here, a whole search takes a second or two
_BREATHLESS_EFFORT = 64  # from here, so does one breath
_SWAP_PASSES = 4  # what a round of swaps takes, in passes
_MAX_SWAP_ROUNDS = 20  # each mends most of what is left, so a handful are enough
_MOST_GAIN = 2e-4  # passes that save less add up to about a tenth of a percent
_IMPROVEMENT = 1e-9  # a smaller fall in the objective is rounding


def is_tiny(sample: Sample, k: int) -> bool:
    """Whether the kernel that moves single rows can try many starts while Python would try one."""
    return _can_transfer(sample, k) and sample.rows.size * k * k <= _TRIALS_WORK


def _can_transfer(sample: Sample, k: int) -> bool:
    return sample.metric.name == "euclidean" and sample.is_whole and sample.rows.size * k <= _TRANSFER_WORK


def settle(sample: Sample, centres: np.ndarray, draws: np.ndarray | None = None) -> Solution[CentreState]:
    """A local optimum near `centres`. In a tiny sample, `draws` pay for trials farther off."""
    if _can_transfer(sample, len(centres)):
        centres = transferred(sample.rows, centres, draws)
    return sample.lloyd(centres, _SETTLED._replace(gain=least_gain(sample, len(centres))))


def breathe(
    sample: Sample, centres: np.ndarray, k: int, splits: int, jumps: int, rng: np.random.Generator
) -> Solution[CentreState]:
    """A local optimum with k centres, reached by splitting `splits` clusters, adding `jumps` far rows, and merging."""
    labels, cost, _ = sample.nearest(centres)
    twins = _twins(sample, centres, labels, cost, min(splits, _MAX_SPLITS), rng)
    far = far_rows(sample, cost, max(jumps, k - len(centres) - len(twins)), rng)
    grown = np.concatenate([centres, twins, far])
    if len(grown) > k:
        rough = sample.lloyd(grown, _BRIEF).state
        grown = merged(rough.targets, rough.sizes, k)
    return settle(sample, on_sphere(grown, sample.metric, sample.blocks.origin))


def improve(
    sample: Sample, best: Solution[CentreState], patience: int, rng: np.random.Generator
) -> Solution[CentreState]:
    """Breathe until `patience` breaths in a row have gained next to nothing."""
    k, failures = len(best.state.centres), 0
    if is_tiny(sample, k):
        return settle(sample, best.state.centres, _trials(k, patience, rng))
    spare = len(sample.rows) - k
    while failures < patience and k > 1 and spare and best.objective > 0:
        splits = min((k, 1 + k // 4, 1)[failures % 3], spare - 1)
        trial = breathe(sample, best.state.centres, k, splits, min(1 + k // 16, spare - splits), rng)
        failures = 0 if trial.objective < best.objective * (1 - 1e-3) else failures + 1
        best = _better(best, trial)
    return best


def descend(sample: Sample, centres: np.ndarray, rng: np.random.Generator) -> Solution[CentreState]:
    """A good local optimum from `centres`. The dearer a pass, the more a step must be likely to gain."""
    k = len(centres)
    if is_tiny(sample, k):
        return settle(sample, centres, _trials(k, _TINY_PATIENCE, rng))
    if not sample.is_costly(k):
        return improve(sample, settle(sample, centres), _PATIENCE, rng)
    for _ in range(_MAX_SWAP_ROUNDS):
        rough = sample.lloyd(centres, _BRIEF._replace(max_iter=1)).state
        labels = labels_and_cost(sample.blocks, rough.centres, 2)[0]
        centres, saved = swapped(sample.rows, sample.weights, labels, rough.targets)
        centres = on_sphere(centres, sample.metric, sample.blocks.origin)
        if saved <= _SWAP_PASSES * least_gain(sample, k) * rough.objective:
            break
    patience = _PATIENCE if sample.effort(k) <= PATIENT_EFFORT else 1
    # Among wide rows, a breath gains a few tenths of a percent. Among narrow ones it also packs the cells better.
    is_idle = sample.effort(k) > _BREATHLESS_EFFORT and is_screened(centres.shape, sample.rows.dtype, 2)
    return improve(sample, settle(sample, centres), 0 if is_idle else patience, rng)


def least_gain(sample: Sample, k: int) -> float:
    """The share of the objective that a pass with k centres must save to be worth its time."""
    return min(_SETTLED.gain * max(sample.effort(k) / PATIENT_EFFORT, 1) ** 0.5, _MOST_GAIN)


def _trials(k: int, patience: int, rng: np.random.Generator) -> np.ndarray:
    """The draws for a tiny sample's trials: in place of each breath, two for each centre that could be misplaced."""
    return rng.random((2 * (k - 1) * patience, k + 1))


def _better(holder: Solution[CentreState], challenger: Solution[CentreState]) -> Solution[CentreState]:
    return challenger if challenger.objective < holder.objective * (1 - _IMPROVEMENT) else holder


def _twins(
    sample: Sample, centres: np.ndarray, labels: np.ndarray, cost: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """New centres beside up to `count` clusters, drawn by their cost, each a little way towards one of its rows."""
    rows = draw(cost * sample.weights, 8 * count, rng)
    rows = rows[np.sort(np.unique(labels[rows], return_index=True)[1])[:count]]
    parents = centres[labels[rows]]
    return parents + _SPLIT_STEP * (sample.rows[rows] - parents)
