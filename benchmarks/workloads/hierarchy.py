"""Linkages and DIANA. R's figures include its `dist`, as ours include our distances."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from clusterflow.clustering import Agglomerative, Divisive

from ..contest import Contest, Timed, Workload, blobs

_R_SCRIPT = """
files <- commandArgs(TRUE)
X <- matrix(readBin(files[1], "double", {size}), ncol = {n_features}, byrow = TRUE)
invisible(loadNamespace("{package}"))
seconds <- system.time(heights <- {package}::{call}$height)[["elapsed"]]
writeBin(c(seconds, heights), files[2])
"""


def _same_heights(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
    error = np.abs(np.sort(ours) / np.sort(theirs) - 1).max()
    return error < 1e-5, f"heights within {error:.0e}"  # a peer may keep float32 input in float32


def _single(dtype: np.dtype, seed: int) -> Contest:
    import quitefastmst

    X = blobs(200_000, 4, dtype=dtype, seed=seed)
    peers = {"quitefastmst": lambda: quitefastmst.mst_euclid(X)[0]}
    return Contest(lambda: Agglomerative(10, linkage="single").fit(X).distances_, peers, _same_heights)


def _against_fastcluster(linkage: str, n_rows: int, dtype: np.dtype, seed: int) -> Contest:
    import fastcluster

    X = blobs(n_rows, 8, dtype=dtype, seed=seed)
    peer = fastcluster.linkage_vector if linkage in ("ward", "centroid") else fastcluster.linkage
    peers = {"fastcluster": lambda: peer(X, linkage)[:, 2]}
    return Contest(lambda: Agglomerative(10, linkage=linkage).fit(X).distances_, peers, _same_heights)


def _in_r(package: str, call: str, X: np.ndarray) -> Timed:
    with tempfile.TemporaryDirectory() as folder:
        script, rows, answer = (Path(folder, name) for name in ("script.R", "rows", "answer"))
        script.write_text(_R_SCRIPT.format(size=X.size, n_features=X.shape[1], package=package, call=call))
        X.tofile(rows)
        subprocess.run(["Rscript", script, rows, answer], check=True)
        result = np.fromfile(answer)
    return Timed(result[0], result[1:])


def _has_r(package: str) -> bool:
    probe = ["Rscript", "-e", f'loadNamespace("{package}")']
    return bool(shutil.which("Rscript")) and not subprocess.run(probe, capture_output=True).returncode


def _against_r(model: Callable, package: str, call: str, n_rows: int, dtype: np.dtype, seed: int) -> Contest:
    X = blobs(n_rows, 8, dtype=dtype, seed=seed)
    peers = {f"R {package}": lambda: _in_r(package, call, X)} if _has_r(package) else {}
    if not peers:
        print(f"R's {package} package is not installed, so the next row has no peer.", flush=True)
    return Contest(lambda: model(10).fit(X).distances_, peers, _same_heights)


_diana = partial(_against_r, partial(Divisive, splitter="diana"), "cluster", "diana(X, keep.diss = FALSE)", 2_000)
_energy = partial(_against_r, partial(Agglomerative, linkage="energy"), "energy", "energy.hclust(dist(X))", 10_000)
_DOUBLE = ("float64",)  # these peers, like our trees, work in float64 whatever they are given

WORKLOADS = [
    Workload("Single linkage, 200k × 4", 1, 2, _single),
    Workload("Ward, 50k × 8", 6, 12, partial(_against_fastcluster, "ward", 50_000), _DOUBLE),
    Workload("Centroid, 50k × 8", 2, 4, partial(_against_fastcluster, "centroid", 50_000), _DOUBLE),
    Workload("Complete, 20k × 8", 2, 4, partial(_against_fastcluster, "complete", 20_000), _DOUBLE),
    Workload("Average, 20k × 8", 2, 4, partial(_against_fastcluster, "average", 20_000), _DOUBLE),
    Workload("DIANA, 2k × 8", 2, 4, _diana, _DOUBLE),
    Workload("Energy, 10k × 8", 2, 4, _energy, _DOUBLE),
]
