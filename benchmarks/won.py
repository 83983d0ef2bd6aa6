"""What is won stays won: a ratio that a release has reached, less the machine's noise, is a floor."""

from .contest import Workload

_NOISE = 0.15
_RELEASED = {
    "A default fit for each K in 2..20, 500k × 16": {"float64": 10.2, "float32": 12.1},
    "Average, 20k × 8": {"float64": 31},
    "Centroid, 50k × 8": {"float64": 13.1},
    "Complete, 20k × 8": {"float64": 33.3},
    "DBSCAN, 1M × 2, eps .0103, 4": {"float64": 5.91},
    "DBSCAN, 1M × 3, eps .0513, 6": {"float64": 12.3},
    "DIANA, 2k × 8": {"float64": 439},
    "Energy, 10k × 8": {"float64": 5.54},
    "Exact silhouette, 30k × 16": {"float64": 33.6, "float32": 81.7},
    "Folds, 100k groups": {"int64": 102},
    "Folds, 10M rows": {"int64": 5.7},
    "Fuzzy c-means, 20 iterations, 200k × 8, K 8": {"float64": 30.2, "float32": 54.1},
    "HDBSCAN, 200k × 4": {"float64": 18.3},
    "K-means on Dask, 10M × 16": {"float32": 10.8},
    "Lloyd, 20 iterations, 1M × 16, K 16": {"float64": 3.84, "float32": 4.18},
    "Lloyd, 20 iterations, 1M × 4, K 8": {"float64": 5.23, "float32": 8.35},
    "Lloyd, 20 iterations, 200k × 128, K 256": {"float64": 2.34, "float32": 1.74},
    "Mixture, full, 20 iterations, 300k × 8, K 8": {"float64": 30.1, "float32": 55.6},
    "Quality Threshold, 200k × 4, radius 0.1": {"float64": 10.5},
    "Quality Threshold, 200k × 4, radius 0.4": {"float64": 13.1},
    "Read CSV, 1M × 16": {"float64": 0.742, "int64": 0.757},
    "Read Parquet, 1M × 16": {"float64": 0.959},
    "Single linkage, 200k × 4": {"float64": 2.26, "float32": 2.2},
    "Start-up: --help": {"float64": 11.4},
    "Start-up: USArrests, first run": {"float64": 0.273},
    "Start-up: USArrests, warm": {"float64": 1.84},
    "Sweep K 2..20, 500k × 16": {"float64": 25, "float32": 23.6},
    "Ward, 50k × 8": {"float64": 25.1},
    "Whole job, 10M × 16, K to 12": {"float64": 18.8},
    "Whole job, 1M × 16, K to 12": {"float64": 6.77},
    "Wide DBSCAN, 20k × 128": {"float64": 2.86},
    "Wide DBSCAN, cosine, 20k × 384": {"float64": 7.41},
    "Wide k-distance, 20k × 128, k 9": {"float64": 3.96, "float32": 3.98},
    "Write-back to PostgreSQL, 1M labels": {"float64": 1.8},
    "k-distance, 1M × 2, k 3": {"float64": 5.2, "float32": 6.78},
    "k-distance, 200k × 8, k 15": {"float64": 3.69, "float32": 4.96},
}


def floor_of(workload: Workload, dtype: str) -> float:
    return max(workload.floor, (1 - _NOISE) * _RELEASED.get(workload.name, {}).get(dtype, 0))
