"""From a Parquet file to k-means on a local Dask cluster. Ours also labels, folds and publishes; the peer only fits."""

from contextlib import ExitStack
from multiprocessing.util import Finalize

import numpy as np
import polars as pl

import clusterflow

from ..contest import Contest, Workload
from ..processes import blob_file, new_path

_K = 10


def _prepare(dtype: np.dtype, seed: int) -> Contest:
    import dask.dataframe
    import distributed
    from dask_ml.cluster import KMeans
    from sklearn.metrics import pairwise_distances_argmin_min

    stack = ExitStack()
    Finalize(None, stack.close, exitpriority=0)  # atexit does not run in the process that times a workload
    source = blob_file(10_000_000, 16, dtype, seed)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    cluster = stack.enter_context(distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback))
    stack.enter_context(distributed.Client(cluster))

    def ours() -> float:
        options = {"key": "id", "algorithm": "kmeans", "k": _K, "scale": "none", "keep": "keys"}
        result = clusterflow.run(source, out=new_path(), dask=cluster.scheduler_address, **options)
        return result.record["metrics"]["inertia"]

    def peer() -> np.ndarray:
        X = dask.dataframe.read_parquet(source).drop(columns="id").to_dask_array(lengths=True).persist()
        return KMeans(_K, random_state=0).fit(X).cluster_centers_

    def quality(ours: float, centres: np.ndarray) -> tuple[bool, str]:
        # dask-ml's own inertia_ is not a sum of squares.
        X = pl.read_parquet(source).drop("id").to_numpy()
        peer = np.square(pairwise_distances_argmin_min(X, centres.astype(X.dtype))[1], dtype=float).sum()
        return ours < 1.002 * peer, f"sum of squares {ours / peer - 1:+.2%}"

    return Contest(ours, {"dask-ml": peer}, quality)


WORKLOADS = [Workload("K-means on Dask, 10M × 16", 5, 5, _prepare, ("float32",))]
