"""What the user is told about the chosen K."""

from ..core.method import Verdict
from .choose_k import ChosenK
from .evidence import Trials

_CUT_ANYWAY = "To cut the table anyway, pass --k with the number of segments that you want."
_SEGMENTS = "has the most merit (the variance explained, for the number of segments)"
_CRITERION_NAMES = {
    "elbow": "the sharpest elbow",
    "silhouette": "the highest silhouette",
    "calinski-harabasz": "the highest Calinski-Harabasz score",
    "davies-bouldin": "the lowest Davies-Bouldin score",
    "gap": "the highest gap, to within its standard error",
    "bic": "the best BIC",
}


def explain(evidence: Trials, choice: ChosenK, choose: str) -> tuple[Verdict, str, tuple[str, ...]]:
    """The verdict, a sentence that gives its reason, and any advice."""
    k, basis, _ = choice
    if evidence.table.distinct(2) == 1:
        return "none", "Every row is the same, so K = 1.", ()
    if basis == "cloud":
        reason = "The rows form one cloud with no gaps, as a single Gaussian or a uniform box does"
        if k > 1:
            return "none", f"{reason}, so K = {k} is only one way to cut it.", ()
        return "none", f"{reason}, so K = 1.", (_CUT_ANYWAY,)
    if basis == "segments" and k > 1 and not evidence.is_clear(k):
        lack = "The curve has no elbow" if choose == "elbow" else "No K gives separate groups"
        reason = f"{lack}, so the table is segmented. K = {k} {_SEGMENTS}."
        return "weak", reason, ("Another number of segments may serve as well: pass --k to set it.",)
    opening = {
        "criterion": f"has {_CRITERION_NAMES.get(choose)}",
        "valleys": "has the most merit (its elbow and its gaps together)",
        "likelihood": "has the most merit (its fit as bell-shaped groups)",
        "segments": _SEGMENTS,
        "previous": "is kept from the previous run, as no other is clearly better",
    }.get(basis, "was asked for")
    if basis == "valleys" and evidence.is_exact(k):
        opening = "gives each different row a cluster of its own"
    if k == 1:
        return "none", f"K = 1 {opening}, which leaves the rows in one cluster.", (_CUT_ANYWAY,)
    if evidence.is_clear(k):
        return "clear", f"K = {k} {opening}, and the rows thin out between every cluster and its neighbours.", ()
    valleys = evidence.valleys(k)
    if k == 2 or valleys in (0, k - 1):
        finding = "the gaps between its clusters are shallow" if valleys else "no clear gap parts its clusters"
    else:
        finding = f"the rows clearly thin out at only {valleys} of the {k - 1} boundaries that join its clusters"
    return "weak", f"K = {k} {opening}, but {finding}.", ()


def too_narrow(k: int, k_max: int, groups: int, widened: bool) -> tuple[Verdict, str, tuple[str, ...]]:
    """Like `explain`, where the evidence points past the top of the range. `widened`: the user set no top."""
    sign = f"gaps part at least {groups} clusters" if groups > k_max else "the criterion is still improving there"
    reason = f"K = {k} is the best up to {k_max}, but the range is too narrow: {sign}."
    remedy = (
        "Pass a higher --k-max." if widened else "Raise --k-max, or leave it out so that the range widens by itself."
    )
    return "weak", reason, (f"The range of K is too narrow. {remedy}",)
