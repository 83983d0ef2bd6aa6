"""What each way of building a tree will cost, and the sizes past which it is refused."""

from ...errors import InputError
from ..core.checks import check_option
from ..core.metrics import Metric
from .linkages import Linkage

MAX_MATRIX = 32_000  # clusters on a triangle of float64: 4.1 GB
MAX_PAIRWISE = 2e12  # rows² × features where every pair of rows is measured: a few minutes on two cores
MAX_DIANA = 2e11  # the same for DIANA, which measures every pair several times and starts on one core
_QUICK_DIANA = 1.6e9  # about a second: 10,000 rows of up to 16 features
_NARROW = 16  # features. With more, centres rule out too few clusters to beat a matrix.
_SMALL_MATRIX = 1024  # clusters whose triangle stays in cache
_QUICK_MATRIX = 16_000  # clusters (1 GB) up to which wide rows take a matrix that their linkage could do without
_ROW_BYTES = 400  # the merges, the linkage matrix, orders and labels
_COPIES = 5  # of the rows, in float64: distinct, centred, indexed twice over, and the members' lists
_WAYS_OUT = "or fit on a sample with --sample N, which still labels every row"


def matrix_size(n_rows: int, n_features: int, linkage: Linkage, metric: Metric) -> int:
    """How many clusters are left when agglomeration turns to a matrix; 1 if it never does."""
    if linkage == Linkage.SINGLE:
        return 1
    if metric.name == "precomputed" or linkage == Linkage.ENERGY:
        return n_rows
    if linkage.between_centres:
        return n_rows if n_features > _NARROW and n_rows <= _QUICK_MATRIX else 1
    if n_features > _NARROW:
        return n_rows
    # Centres bound the distance between two clusters well while the clusters are small for their dimension.
    return min(n_rows, max(n_rows // (8 if n_features <= _NARROW // 2 else 3), _SMALL_MATRIX))


def agglomerative_memory(n_rows: int, n_features: int, linkage: Linkage, metric: Metric) -> int:
    """Peak bytes, the rows aside. Raises InputError past the limits, but for those of the search on a tree."""
    size = matrix_size(n_rows, n_features, linkage, metric)
    if metric.name == "precomputed":  # the user already holds a table twice as large
        return 4 * size**2 + _ROW_BYTES * n_rows
    job = f"The {linkage.name.lower()} linkage on {n_rows:,} rows of {n_features:,} features"
    remedy = f"Use the ward or single linkage or divisive with the bisecting splitter, {_WAYS_OUT}."
    if size > MAX_MATRIX:
        raise InputError(
            f"{job} needs {4e-9 * size**2:,.1f} GB of distances, and the limit is {4e-9 * MAX_MATRIX**2:.1f}. {remedy}"
        )
    if size > 1:
        _check_pairs(job, n_rows, n_features, metric, MAX_PAIRWISE, remedy)
    return 4 * size**2 + _linear_memory(n_rows, n_features)


def default_splitter(n_rows: int, n_features: int, metric: Metric) -> str:
    """DIANA where it is quick, or where means make no sense."""
    quick = _pairwise_work(n_rows, n_features, metric) <= _QUICK_DIANA
    return "diana" if quick or not metric.has_means else "bisecting"


def divisive_memory(n_rows: int, n_features: int, splitter: str, metric: Metric) -> int:
    """Peak bytes, the rows aside. Raises InputError past the limits, or if the splitter cannot honour the metric."""
    if check_option("splitter", splitter, ["diana", "bisecting"]) == "bisecting" and not metric.has_means:
        raise InputError(
            f"Bisecting k-means takes means, so it needs the euclidean or cosine metric, not {metric.name}. "
            "Use one of those, or the diana splitter."
        )
    if metric.name == "precomputed":
        return _ROW_BYTES * n_rows
    if splitter == "diana":
        job = f"DIANA on {n_rows:,} rows of {n_features:,} features"
        _check_pairs(job, n_rows, n_features, metric, MAX_DIANA, f"Use the bisecting splitter, {_WAYS_OUT}.")
    return _linear_memory(n_rows, n_features)


def _check_pairs(job: str, n_rows: int, n_features: int, metric: Metric, limit: float, remedy: str) -> None:
    if (work := _pairwise_work(n_rows, n_features, metric)) > limit:
        most = int(n_rows * (limit / work) ** 0.5)
        raise InputError(f"{job} would take too long: it measures every pair, and the limit is {most:,} rows. {remedy}")


def _pairwise_work(n_rows: int, n_features: int, metric: Metric) -> float:
    # The root and the bookkeeping cost as much as 16 features, and a call of pow as much as 100.
    return float(n_rows) ** 2 * max(n_features * (100 if metric.name == "minkowski" else 1), 16)


def _linear_memory(n_rows: int, n_features: int) -> int:
    return n_rows * (_ROW_BYTES + _COPIES * 8 * n_features)
