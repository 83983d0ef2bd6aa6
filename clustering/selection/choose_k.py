"""From the evidence to one K: the default rule, each named criterion, and loyalty to the previous run."""

import math
from typing import Literal, NamedTuple

import numpy as np

from .evidence import CERTAIN_DEPTH, LIKELY_DEPTH, Evidence
from .measurements import Trial
from .null_model import Cloud

HANDFUL = 10  # the most segments that a table without gaps is cut into, and the least K that a sweep reaches
_EXPLAINED = 0.75  # of what a handful of segments explain, which a segmentation must reach
_GIANT = 0.75  # a segment with more of the rows than this leaves the table all but uncut
CONVINCING = 0.5  # a score of valleys at three boundaries in four, or at half of them and a real elbow
_BEYOND_CHANCE = 1.65  # a score that none of 600 simulated uniform boxes reached; Gaussians stay lower still
_TAIL_ELBOW = 0.6  # in real tables, cutting off a long tail makes an elbow of up to 0.5 with no gap at all
_LEAST_ELBOW = 0.4  # the luck of the fits can change the slope by half, and such elbows move with the range
_LOYALTY = 0.3  # in score or sharpness: more than a change of a few rows in a hundred moves them
_LOYAL_PRICE = 0.1  # the same in likelihood, for each unit of ln K; under its price, so a vanished cluster still goes
_LOYAL_LENIENCY = 1.2  # and in skewness and kurtosis, as a factor
_UNDENIABLE_DEPTH = CERTAIN_DEPTH + 1  # such a change does not make a valley this deep out of a doubtful one

# The column of each criterion, its sign when higher is better, and a gain that a small change of rows would not give.
_CRITERIA = {
    "silhouette": ("silhouette", 1, 0.03),
    "calinski-harabasz": ("calinski_harabasz", 1, 0.05),  # of its logarithm
    "davies-bouldin": ("davies_bouldin", -1, 0.1),
    "gap": ("gap", 1, 0.05),
    "bic": ("bic", 1, 0.1),  # per row
}

Basis = Literal["given", "criterion", "valleys", "likelihood", "segments", "cloud", "previous"]


class Choice(NamedTuple):
    k: int
    basis: Basis


def merits(evidence: Evidence, ks: range, choose: str) -> dict[int, float]:
    """How good each K is by a criterion, higher being better. A K that it cannot judge is left out."""
    if choose in ("auto", "elbow"):
        # With under two rows to a cluster, elbows and valleys are accidents.
        judged = [k for k in ks if 1 < k <= max(2, evidence.table.distinct(2 * k) // 2)]
        if choose == "auto":
            return {k: evidence.score(k) for k in judged}
        return {k: evidence.sharpness(k) for k in judged if evidence.sharpness(k) > _LEAST_ELBOW}
    column, sign, _ = _CRITERIA[choose]
    values = sign * np.array([evidence.trials[k].columns[column] for k in ks], np.float64)
    if choose == "calinski-harabasz":
        values = np.log(np.maximum(values, np.finfo(float).tiny))
    elif choose == "bic":
        values /= len(evidence.table.points)
    return {k: float(value) for k, value in zip(ks, values, strict=True) if np.isfinite(value)}


def favourite(evidence: Evidence, ks: range, choose: str) -> int | None:
    """The K that a criterion likes best, if it likes any."""
    merit = merits(evidence, ks, choose)
    if choose == "auto":
        if ks[-1] <= HANDFUL and evidence.is_exact(ks[-1]):
            return ks[-1]
        # A finer K gets no credit for the valleys between clusters that are certainly apart.
        finest = max((k for k in merit if evidence.is_separated(k)), default=1)
        # Valleys prove that there are so many groups, in whichever partition they were seen.
        least = min(evidence.groups(CERTAIN_DEPTH), max(merit, default=1))
        merit = {k: evidence.score(k, weakest=k - finest or None) for k in merit if k >= least}
    best = max(merit, key=merit.__getitem__, default=None)
    if choose == "gap" and best:
        # The first K within a standard error of the highest gap (Dudoit and Fridlyand 2002).
        return min(k for k in merit if merit[k] >= merit[best] - evidence.trials[best].columns["gap_error"])
    return best


def decide(evidence: Evidence, ks: range, choose: str, previous: int | None) -> Choice:
    if previous not in ks:
        previous = None
    best = favourite(evidence, ks, choose)
    shape = featureless_shape(evidence, previous)
    # A mixture's likelihood tells several Gaussians from one better than moments do, but it tiles a box.
    if shape and not (shape == "Gaussian" and choose == "bic" and evidence.has_likelihood and best != 1):
        return Choice(ks[0], "cloud")
    choice = None
    if best:
        choice = _default_choice(evidence, ks, best, previous) if choose == "auto" else Choice(best, "criterion")
    choice = choice or Choice(_segments(evidence, ks), "segments")
    if previous and previous != choice.k and not _overturns(evidence, ks, choose, choice, previous):
        return Choice(previous, "previous")
    return choice


def refined(evidence: Evidence, ks: range, k: int) -> int:
    """k, or a finer K whose clusters are Gaussians that overlap too much for the valleys to show them all."""
    return evidence.likeliest(k, max(merits(evidence, ks, "auto"), default=k))


def _default_choice(evidence: Evidence, ks: range, best: int, previous: int | None) -> Choice | None:
    """The clusters that are there, if any are, given the K that the elbow and the valleys like best."""
    if (finer := refined(evidence, ks, best)) > best:
        return Choice(finer, "likelihood")
    convincing = _is_convincing(evidence, best, _LOYALTY if previous not in (None, best) else 0)
    if convincing and (evidence.is_clear(best) or evidence.is_gaussian(best, best)):
        return Choice(best, "valleys")
    # A long Gaussian that is cut in two makes an elbow, and leaves skewed halves. The likelihood starts afresh.
    coarsest, groups = min(evidence.trials), evidence.groups(CERTAIN_DEPTH)
    likeliest = refined(evidence, ks, coarsest)
    if likeliest >= max(coarsest + 1, groups, ks[0]) and (likeliest < best or not convincing):
        return Choice(likeliest, "likelihood")
    if convincing or (groups > _segments(evidence, ks) and evidence.is_gaussian(best, best)):
        return Choice(best, "valleys")
    return None


def featureless_shape(evidence: Evidence, previous: int | None) -> Cloud | None:
    """The one cloud that the table is, if it is. A close call goes the way that it went in the previous run."""
    if any(evidence.is_clear(k) or evidence.score(k) >= _BEYOND_CHANCE for k in evidence.trials):
        return None
    leniency = 1 if previous is None else 1.5 if previous == 1 else 0.67
    shape = evidence.table.cloud_shape(leniency)
    return shape if shape and evidence.groups(CERTAIN_DEPTH) < 3 else None  # one valley may be chance


def _is_convincing(evidence: Evidence, k: int, margin: float) -> bool:
    """Whether k describes clusters that are there, and is not just one way to cut the table."""
    table, trial = evidence.table, evidence.trials[k]
    if evidence.is_exact(k):
        return True
    if _has_giant(trial) and table.is_long_tailed(trial.largest):
        return False  # the body of a skewed table, and its outliers
    if evidence.is_clear(k):
        return True
    if evidence.score(k) < CONVINCING + margin:
        return False
    long_tailed = table.is_long_tailed(slice(None)) or table.is_long_tailed(trial.largest)
    return not long_tailed or evidence.sharpness(k) >= _TAIL_ELBOW


def _has_giant(trial: Trial) -> bool:
    return trial.sizes.max() > _GIANT * trial.sizes.sum()


def _segments(evidence: Evidence, ks: range) -> int:
    """The fewest segments that explain most of what a handful would, with no giant among them if that can be had."""
    evidence.extend(HANDFUL)
    trials = evidence.trials
    handful = [k for k in trials if 1 < k <= min(HANDFUL, max(2, evidence.table.distinct(2 * HANDFUL) // 2))]
    if not handful:
        return ks[0]
    total_ss = evidence.table.total_ss
    needed = _EXPLAINED * (total_ss - trials[handful[-1]].within_ss)
    enough = [k for k in handful if total_ss - trials[k].within_ss >= needed] or handful
    k = next((k for k in enough if not _has_giant(trials[k])), enough[0])
    return min(max(k, ks[0]), ks[-1])


def _overturns(evidence: Evidence, ks: range, choose: str, choice: Choice, previous: int) -> bool:
    """Whether today's choice is clearly better than the previous K."""
    if choice.basis == "segments":
        return previous == 1
    if choose == "auto" and previous < min(choice.k, evidence.groups(_UNDENIABLE_DEPTH)):
        return True
    if choice.basis == "likelihood":
        return _is_likelier(evidence, choice.k, previous)
    could_be_refined = choose == "auto" and previous > choice.k and not _is_likelier(evidence, choice.k, previous)
    if could_be_refined and evidence.is_gaussian(choice.k, previous, _LOYAL_LENIENCY):
        return False
    if evidence.is_clear(choice.k):
        return choice.k > previous or not evidence.is_separated(previous, LIKELY_DEPTH)
    merit = merits(evidence, ks, choose)
    margin = _CRITERIA[choose][2] if choose in _CRITERIA else _LOYALTY
    return merit[choice.k] > merit.get(previous, -np.inf) + margin


def _is_likelier(evidence: Evidence, k: int, previous: int) -> bool:
    return evidence.likelihood(k) > evidence.likelihood(previous) + _LOYAL_PRICE * abs(math.log(k / previous))
