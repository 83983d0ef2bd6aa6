"""From the evidence to one K: the default rule, each named criterion, and hysteresis towards the previous run."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from .evidence import CERTAIN_DEPTH, LIKELY_DEPTH, Trials, well_past
from .null_model import Cloud
from .stability import STABLE

HANDFUL = 10  # the most segments that a table without gaps is cut into, and the least K that a sweep reaches
GIANT, _SLIVER = 0.75, 0.015  # shares of the rows: a usable segment lies between them
_FEW = 5  # valleys that prove more groups than this outweigh a low score
CONVINCING = 0.5  # a score of valleys at three boundaries in four, or at half of them and a real elbow
_BEYOND_CHANCE = 1.65  # a score that none of 600 simulated uniform boxes reached; Gaussians stay lower still
_TAIL_ELBOW = 0.6  # in real tables, cutting off a long tail makes an elbow of up to 0.5 with no gap at all
_LEAST_ELBOW = 0.4  # the luck of the fits can change the slope by half, and such elbows move with the range
_HYSTERESIS = 0.3  # in score or sharpness: more than a change of a few rows in a hundred moves them
_HYSTERESIS_PRICE = (
    0.1  # the same in likelihood, for each unit of ln K; under its price, so a vanished cluster still goes
)
_HYSTERESIS_LENIENCY = 1.2  # and in skewness and kurtosis, as a factor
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


class ChosenK(NamedTuple):
    k: int
    basis: Basis
    merit: Mapping[int, float] = {}  # what the basis maximised, at each K that it weighed


def merits(evidence: Trials, ks: range, choose: str) -> dict[int, float]:
    """How good each K is by a criterion, higher being better. A K that it cannot judge is left out."""
    if choose in ("auto", "elbow"):
        # With under two rows to a cluster, elbows and valleys are accidents.
        judged = [k for k in ks if 1 < k <= max(2, evidence.table.distinct(2 * k) // 2)]
        if choose == "auto":
            # Combinations of codes have gaps between them at any K, so they need an elbow as well.
            judged = [k for k in judged if evidence.is_sharp(k) or not evidence.table.is_coarse]
            # A finer K gets no credit for the valleys between clusters that are certainly apart.
            finest = max((k for k in judged if evidence.is_separated(k)), default=1)
            # Valleys prove that there are so many groups, in whichever partition they were seen.
            least = min(proven_groups(evidence, CERTAIN_DEPTH), max(judged, default=1))
            return {k: evidence.score(k, weakest=max(k - finest, 0) or None) for k in judged if k >= least}
        return {k: evidence.sharpness(k) for k in judged if evidence.sharpness(k) > _LEAST_ELBOW}
    column, sign, _ = _CRITERIA[choose]
    values = sign * np.array([evidence.trials[k].columns[column] for k in ks], np.float64)
    if choose == "calinski-harabasz":
        values = np.log(np.maximum(values, np.finfo(float).tiny))
    elif choose == "bic":
        values /= len(evidence.table.points)
    return {k: float(value) for k, value in zip(ks, values, strict=True) if np.isfinite(value)}


def proven_groups(evidence: Trials, depth: float) -> int:
    """The groups that valleys prove. In a table of codes, any fine partition has valleys, so they prove none."""
    groups = evidence.groups(depth)
    return 1 if groups > 2 and evidence.table.is_coarse else groups


def favourite(evidence: Trials, ks: range, choose: str) -> int | None:
    """The K that a criterion likes best, if it likes any."""
    if choose == "auto" and ks[-1] <= HANDFUL and evidence.is_exact(ks[-1]):
        return ks[-1]
    merit = merits(evidence, ks, choose)
    best = max(merit, key=merit.__getitem__, default=None)
    if choose == "gap" and best:
        # The first K within a standard error of the highest gap (Dudoit and Fridlyand 2002).
        return min(k for k in merit if merit[k] >= merit[best] - evidence.trials[best].columns["gap_error"])
    return best


def decide(evidence: Trials, ks: range, choose: str, previous: int | None) -> ChosenK:
    if previous not in ks:
        previous = None
    best = favourite(evidence, ks, choose)
    shape = featureless_shape(evidence, previous)
    # A mixture's likelihood tells several Gaussians from one better than moments do, but it tiles a box.
    if shape and not (shape == "Gaussian" and choose == "bic" and evidence.has_likelihood and best != 1):
        return ChosenK(ks[0], "cloud")
    choice = None
    if best:
        by_criterion = ChosenK(best, "criterion", merits(evidence, ks, choose))
        choice = _default_choice(evidence, ks, by_criterion, previous) if choose == "auto" else by_criterion
    if choice is None and previous and previous > 1:
        return ChosenK(previous, "previous")
    choice = choice or _segments(evidence, ks)
    if previous and previous != choice.k and not _overturns(evidence, ks, choose, choice, previous):
        return ChosenK(previous, "previous", choice.merit)
    return choice


def refined(evidence: Trials, ks: range, k: int) -> int:
    """k, or a finer K whose clusters are Gaussians that overlap too much for the valleys to show them all."""
    return evidence.likeliest(k, max(merits(evidence, ks, "auto"), default=k))


def _by_likelihood(evidence: Trials, ks: range, first: int, peak: int) -> ChosenK:
    last = min(well_past(peak), max(merits(evidence, ks, "auto")))
    return ChosenK(peak, "likelihood", {k: evidence.likelihood(k) for k in range(max(first, ks[0]), last + 1)})


def _default_choice(evidence: Trials, ks: range, leader: ChosenK, previous: int | None) -> ChosenK | None:
    """The clusters that are there, if any are, given the K that the elbow and the valleys like best."""
    best, by_valleys = leader.k, leader._replace(basis="valleys")
    if (finer := refined(evidence, ks, best)) > best:
        return _by_likelihood(evidence, ks, best, finer)
    convincing = _is_convincing(evidence, best, _HYSTERESIS if previous not in (None, best) else 0)
    if convincing and (evidence.is_clear(best) or evidence.is_gaussian(best, best)):
        return by_valleys
    # A long Gaussian that is cut in two makes an elbow, and leaves skewed halves. The likelihood starts afresh.
    coarsest, groups = min(evidence.trials), proven_groups(evidence, CERTAIN_DEPTH)
    likeliest = refined(evidence, ks, coarsest)
    if likeliest >= max(coarsest + 1, groups, ks[0]) and (likeliest < best or not convincing):
        return _by_likelihood(evidence, ks, coarsest, likeliest)
    if convincing or (groups > _FEW and evidence.is_gaussian(best, best)):
        return by_valleys
    return None


def featureless_shape(evidence: Trials, previous: int | None) -> Cloud | None:
    """The one cloud that the table is, if it is. A close call goes the way that it went in the previous run."""
    if any(evidence.is_clear(k) or evidence.score(k) >= _BEYOND_CHANCE for k in evidence.trials):
        return None
    leniency = 1 if previous is None else 1.5 if previous == 1 else 0.67
    shape = evidence.table.cloud_shape(leniency)
    return shape if shape and evidence.groups(CERTAIN_DEPTH) < 3 else None  # one valley may be chance


def _is_convincing(evidence: Trials, k: int, margin: float) -> bool:
    """Whether k describes clusters that are there, and is not just one way to cut the table."""
    table, trial = evidence.table, evidence.trials[k]
    if evidence.is_exact(k):
        return True
    if trial.sizes.max() > GIANT * trial.sizes.sum() and not table.is_plain(trial.largest):
        return False  # the body of a table, which has yet to be segmented, and its outliers
    if evidence.is_clear(k):
        return True
    if evidence.score(k) < CONVINCING + margin:
        return False
    long_tailed = table.is_long_tailed(slice(None)) or table.is_long_tailed(trial.largest)
    return not long_tailed or evidence.sharpness(k) >= _TAIL_ELBOW


def _segments(evidence: Trials, ks: range) -> ChosenK:
    """The handful of segments with the most merit, of those that are stable and of usable sizes, if any are."""
    most = min(HANDFUL, max(2, evidence.table.distinct(2 * HANDFUL) // 2))
    handful = [k for k in ks if 1 < k <= most]
    if not handful:
        return ChosenK(min(max(ks[0], 2), ks[-1]), "segments")
    shares = {k: evidence.trials[k].sizes / evidence.trials[k].sizes.sum() for k in handful}
    whole = [k for k in handful if shares[k].min() >= _SLIVER]
    usable = [k for k in whole if shares[k].max() <= GIANT] or [k for k in handful if shares[k].max() <= GIANT]
    segmentations = evidence.table.segmentations
    merit = segmentations.merits(usable or whole or handful)
    ranked = sorted(merit, key=merit.__getitem__, reverse=True)
    passed = next((at for at, k in enumerate(ranked) if segmentations.stability(k) >= STABLE), 0)
    return ChosenK(ranked[passed], "segments", {k: merit[k] for k in ranked[passed:]})


def _overturns(evidence: Trials, ks: range, choose: str, choice: ChosenK, previous: int) -> bool:
    """Whether today's choice is clearly better than the previous K."""
    if choice.basis == "segments":
        return True
    if choose == "auto" and previous < min(choice.k, proven_groups(evidence, _UNDENIABLE_DEPTH)):
        return True
    if choice.basis == "likelihood":
        return _is_likelier(evidence, choice.k, previous)
    could_be_refined = choose == "auto" and previous > choice.k and not _is_likelier(evidence, choice.k, previous)
    if could_be_refined and evidence.is_gaussian(choice.k, previous, _HYSTERESIS_LENIENCY):
        return False
    if evidence.is_clear(choice.k):
        return choice.k > previous or not evidence.is_separated(previous, LIKELY_DEPTH)
    if choose == "auto":
        return previous == 1 or evidence.score(choice.k) > evidence.score(previous) + _HYSTERESIS
    margin = _CRITERIA[choose][2] if choose in _CRITERIA else _HYSTERESIS
    return choice.merit[choice.k] > choice.merit.get(previous, -np.inf) + margin


def _is_likelier(evidence: Trials, k: int, previous: int) -> bool:
    return evidence.likelihood(k) > evidence.likelihood(previous) + _HYSTERESIS_PRICE * abs(math.log(k / previous))
