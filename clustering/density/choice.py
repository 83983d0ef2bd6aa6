"""Choosing eps from its levels, and saying how far to trust the clusters."""

import numpy as np

from ..core.hysteresis import EPS_SHARE
from ..core.method import Previous, Sweep, Verdict
from ..selection.knee import knee
from .eps_stability import SPECK, Levels

# One Gaussian, a uniform box or a log-normal cloud passes the first about one time in ten, and hardly ever the second.
_USUAL_CHANCE, _CHANCE = 3.0, 4.5
_CLEAR_STABILITY = 0.45  # touching clusters score below this
_PLATEAU = 0.98  # of the best score: within this, levels differ by a few stray rows
_GIANT, _MOSTLY_NOISE = 0.9, 0.5  # shares of the rows
_WIDE = 1.2  # a range of eps, as a factor
_MAX_PILES = 64  # more distinct points than this are a rounded measurement, not categories
_CURVE_ROWS = 200
_QUANTILES = 501


def quantiles(distances: np.ndarray) -> np.ndarray:
    """Evenly spaced quantiles, which for a small table are its sorted distances."""
    return np.sort(distances)[np.linspace(0, len(distances) - 1, min(len(distances), _QUANTILES)).round().astype(int)]


def knee_eps(core_distances: np.ndarray) -> float | None:
    """Where the sorted k-distances bend upwards, if they do."""
    ordered = np.sort(core_distances)
    knee_at = knee(np.arange(len(ordered)), ordered)
    return None if knee_at is None or not ordered[knee_at] else float(ordered[knee_at])


def choose_eps(levels: Levels, criterion: str, knee_at: float | None, previous: Previous | None, piled: bool) -> Sweep:
    """Choose by `criterion`, but keep the previous eps, or else its number of clusters, if nearly as good.

    `knee_at` is the k-distance curve's knee, and `piled` says that most rows have enough copies to be core at any eps.
    """
    scores = levels.validity if criterion == "validity" else levels.stability
    chosen, advice = _middle_of_peak(scores), []
    if criterion in ("knee", "elbow"):
        if knee_at is None:
            advice.append("The k-distance curve has no knee, so eps was chosen for stability.")
        else:
            chosen = level_of(levels, knee_at)
    elif criterion == "auto" and not has_gaps(levels):
        chosen = 0 if piled and levels.clusters[0] <= _MAX_PILES else _single_cluster_level(levels, knee_at)
    if previous and (earlier := previous.params.get("eps")):
        alike = scores * (levels.clusters == previous.rule.n_clusters)
        if _still_serves(levels, scores, level_of(levels, earlier), chosen):
            chosen = level_of(levels, earlier)
            advice.append("The previous run's eps still serves, so it was kept.")
        elif has_gaps(levels) and alike.max() >= EPS_SHARE * scores.max():
            chosen = _middle_of_peak(alike)
    return describe(levels, chosen, piled, tuple(advice))


def level_of(levels: Levels, eps: float) -> int:
    return int(np.searchsorted(levels.eps, eps))


def has_gaps(levels: Levels) -> bool:
    """Whether the most stable clustering is more than chance usually gives."""
    return bool(levels.evidence[_middle_of_peak(levels.stability)] >= _USUAL_CHANCE)


def _single_cluster_level(levels: Levels, knee_at: float | None) -> int:
    """The first level from the knee up with one cluster. The few rows that it leaves as noise are outliers."""
    single = (levels.clusters == 1) & (levels.eps >= (knee_at or 0)) & (levels.largest_share >= _GIANT)
    return int(single.argmax()) if single.any() else len(single) - 1


def describe(levels: Levels, chosen: int, piled: bool, advice: tuple[str, ...] = ()) -> Sweep:
    """The sweep that ends at the chosen level."""
    eps, count = float(levels.eps[chosen]), int(levels.clusters[chosen])
    evidence, found = levels.evidence[chosen], f"eps {eps:.3g} gives {count} clusters"
    verdict: Verdict
    if fault := lopsided(f"eps {eps:.3g}", count, levels.largest_share[chosen], levels.noise_share[chosen]):
        verdict, reason, remedy = fault
        advice += (remedy,)
    elif evidence >= 2 * _CHANCE and levels.stability[chosen] >= _CLEAR_STABILITY:
        verdict, reason = "clear", f"{found}, {_lasting(levels, chosen)}."
    elif evidence >= _CHANCE:
        verdict, reason = "weak", f"{found}, but a small change of eps would merge or split some of them."
    elif piled and chosen == 0:
        verdict, reason = "weak", f"{found}, each made of copies of one row."
    else:
        verdict, reason = "none", f"{found}, but chance alone could leave such gaps."
    if (specks := levels.specks[chosen]) > count / 2:
        advice += (
            f"{specks} of the {count} clusters hold under {SPECK:.1%} of the rows each. "
            "To be rid of them, raise --min-samples or use --algorithm hdbscan.",
        )
    # Past the level where everything has merged, the curve says nothing more.
    last = max(chosen, min(np.flatnonzero(np.r_[True, levels.largest_share < 0.999])[-1], len(levels.eps) - 1))
    runners_up = _runners_up(levels, chosen)
    shown = np.union1d(np.linspace(0, last, _CURVE_ROWS).astype(int), [chosen, *runners_up]).astype(int)
    curve = {name: column[shown] for name, column in levels._asdict().items()}
    return Sweep("eps", curve, eps, verdict, reason, tuple(levels.eps[runners_up].tolist()), advice)


def _lasting(levels: Levels, chosen: int) -> str:
    """What stays the same around the chosen level, in words that the curve of cluster counts bears out."""
    others = np.flatnonzero(np.r_[True, levels.clusters != levels.clusters[chosen], True]) - 1
    low, high = levels.eps[others[others < chosen][-1] + 1], levels.eps[others[others > chosen][0] - 1]
    if high >= _WIDE * low:
        return f"as does any eps from {low:.3g} to {high:.3g}"
    return "and most rows are in those that last over a wide range of eps, though small ones come and go"


def lopsided(setting: str, count: int, largest: float, noise: float) -> tuple[Verdict, str, str] | None:
    """A verdict, its reason and advice, if a clustering is one giant cluster or mostly noise."""
    verdict: Verdict = "none" if count < 2 else "weak"
    if noise > _MOSTLY_NOISE:
        remedy = "To label more rows, lower --min-samples, raise DBSCAN's --eps, or use fewer features with --pca."
        return "none" if noise > _GIANT else verdict, f"{setting} leaves {noise:.1%} of the rows as noise.", remedy
    if count < 2 or largest > _GIANT:
        remedy = "Density separates little here. To segment the rows anyway, use --algorithm kmeans with --k."
        return verdict, f"{setting} puts {largest:.1%} of the rows in one giant cluster.", remedy
    return None


def _middle_of_peak(scores: np.ndarray) -> int:
    """The middle of the plateau of best scores, as far as can be from both splitting and merging.

    Of plateaus that score alike, the last is taken, since it explains the rows with the fewest clusters.
    """
    best = scores >= _PLATEAU * scores.max()
    end = np.flatnonzero(best)[-1] + 1
    start = np.flatnonzero(np.r_[True, ~best[:end]])[-1]
    return int(start + end) // 2


def _still_serves(levels: Levels, scores: np.ndarray, earlier: int, best: int) -> bool:
    """Evidence has to pass the threshold of chance by a factor of two, either way, to unseat an earlier eps."""
    if levels.largest_share[earlier] > _GIANT and levels.evidence[best] < 2 * _USUAL_CHANCE:
        return True
    return bool(scores[earlier] >= EPS_SHARE * scores.max() and levels.evidence[earlier] >= _USUAL_CHANCE / 2)


def _runners_up(levels: Levels, chosen: int) -> list[int]:
    """Up to two other peaks of stability, with other numbers of clusters."""
    stability, found = levels.stability, {levels.clusters[chosen]: chosen}
    # A peak is the best within about 10 % of eps either way.
    around = np.lib.stride_tricks.sliding_window_view(np.pad(stability, 5), 11).max(axis=1)
    peaks = np.flatnonzero(
        (stability == around) & (stability >= EPS_SHARE * stability.max()) & (levels.evidence >= _CHANCE)
    )
    for peak in peaks[np.argsort(-stability[peaks], kind="stable")]:
        found.setdefault(levels.clusters[peak], int(peak))
    return list(found.values())[1:3]
