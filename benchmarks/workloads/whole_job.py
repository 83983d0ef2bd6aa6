"""The command line from start to exit, beside a script that does the same."""

import json
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from ..contest import Contest, Timed, Workload, blobs
from ..processes import CLUSTERFLOW, PLAIN_KMEANS, PYTHON, Finished, blob_file, finish, new_path, peer_command

_K_MAX, _BLOBS = 12, 10
_USARRESTS = Path(__file__).parents[2] / "data" / "samples" / "usarrests.csv"
_SMALL_SCRIPT = f"""
import polars as pl
from sklearn.cluster import KMeans
X = pl.read_csv({str(_USARRESTS)!r}).drop("State").to_numpy()
KMeans(4, n_init=10, random_state=0).fit((X - X.mean(0)) / X.std(0, ddof=1))
"""
_LOOP_SCRIPT = """
import sys
import polars as pl
from sklearn.cluster import KMeans
labelled, total = [], 0
for rows in pl.read_parquet(sys.argv[1]).partition_by("shop"):
    X = rows.drop("id", "shop").to_numpy()
    fit = KMeans(3, random_state=0).fit((X - X.mean(0)) / X.std(0, ddof=1))
    labelled.append(rows.with_columns(cluster=fit.labels_))
    total += fit.inertia_
pl.concat(labelled).write_parquet(sys.argv[2])
print(total)
"""


def _timed(*command: object, **environment: str) -> Timed:
    done = finish(list(command), **environment)
    return Timed(done.seconds, done)


def _whole_job(n_rows: int, is_default: bool, dtype: np.dtype, seed: int) -> Contest:
    source = blob_file(n_rows, 16, dtype, seed)
    flags = ["--key", "id", "--keep", "keys", "--json", *([] if is_default else [*PLAIN_KMEANS, "--k-max", _K_MAX])]

    def script(library: str) -> Timed:
        return _timed(*peer_command(source=source, out=new_path(), method=f"{library} sweep", k=_K_MAX, keep="keys"))

    def quality(ours: Finished, peer: Finished) -> tuple[bool, str]:
        record = json.loads(ours.output)
        peaks = f"peak {ours.peak_mb:,.0f} MB against {peer.peak_mb:,.0f}"
        if is_default:  # its own scaling and algorithm make the sums of squares incomparable
            return record["k"] == _BLOBS, f"finds {record['k']} of the {_BLOBS} blobs; {peaks}"
        excess = record["metrics"]["inertia"] / json.loads(peer.output)[record["k"] - 2] - 1
        return excess < 0.002, f"sum of squares {excess:+.2%} at K = {record['k']}; {peaks}"

    libraries = ["sklearn", *["intelex"] * bool(find_spec("sklearnex"))]
    peers = {f"Polars + {library} script": partial(script, library) for library in libraries}
    return Contest(lambda: _timed(*CLUSTERFLOW, "run", source, "--out", new_path(), *flags), peers, quality)


def _per(n_values: int, dtype: np.dtype, seed: int) -> Contest:
    rows = pl.DataFrame(blobs(60 * n_values, 3, 3, dtype, seed), ["a", "b", "c"], orient="row").with_row_index("id")
    rows.with_columns(shop=pl.col("id") % n_values).write_parquet(source := new_path(".parquet"))
    command = [*CLUSTERFLOW, "run", source, "--key", "id", "--per", "shop", "--k", 3, *PLAIN_KMEANS, "--json"]

    def quality(ours: Finished, peer: Finished) -> tuple[bool, str]:
        total = sum(segment["metrics"]["inertia"] for segment in json.loads(ours.output)["segments"])
        excess = total / float(peer.output) - 1
        return excess < 0.002, f"sum of squares {excess:+.2%}; peak {ours.peak_mb:,.0f} MB against {peer.peak_mb:,.0f}"

    peers = {"Polars + sklearn loop": lambda: _timed(*PYTHON, "-c", _LOOP_SCRIPT, source, new_path(".parquet"))}
    return Contest(lambda: _timed(*command, "--out", new_path()), peers, quality)


def _near(near: str, dtype: np.dtype, seed: int) -> Contest:
    """The peer is the same job without --near. Adding at most three times its time is a ratio of a quarter."""
    command = [*CLUSTERFLOW, "run", blob_file(1_000_000, 16, dtype, seed), "--key", "id", "--keep", "keys", "--json"]

    def quality(ours: Finished, _: Finished) -> tuple[bool, str]:
        found = json.loads(ours.output)["folds"]["near_rows"]
        return True, f"{found['rows']:,} rows within {found['radius']:g}; peak {ours.peak_mb:,.0f} MB"

    peers = {"the job without --near": lambda: _timed(*command, "--out", new_path())}
    return Contest(lambda: _timed(*command, "--out", new_path(), "--near", near), peers, quality)


def _start_up(case: str, flags: Sequence[str], dtype: np.dtype, seed: int) -> Contest:
    def ours() -> Timed:
        if case == "help":
            return _timed(*CLUSTERFLOW, "--help")
        cache = {"NUMBA_CACHE_DIR": str(new_path())} if case == "first" else {}
        return _timed(*CLUSTERFLOW, "run", _USARRESTS, "--key", "State", "--out", new_path(), *flags, **cache)

    peers = {"Polars + sklearn script": lambda: _timed(*PYTHON, "-c", _SMALL_SCRIPT)}
    return Contest(ours, peers, lambda ours, peer: (True, f"{ours.seconds / peer.seconds:.2f} of the script's time"))


WORKLOADS = [
    Workload("Whole job, 1M × 16, K to 12", 2, 3, partial(_whole_job, 1_000_000, False), ("float64",)),
    Workload("Whole job, 10M × 16, K to 12", 4, 8, partial(_whole_job, 10_000_000, False), ("float64",)),
    Workload("Default job, 1M × 16", 4, 7, partial(_whole_job, 1_000_000, True), ("float64",)),
    Workload("--per, 1,000 values, 60k × 3, K 3", 1, 2, partial(_per, 1000), ("float64",)),
    *(
        Workload(f"--near {near}, 1M × 16", 1 / 4, 1 / 2, partial(_near, near), ("float64",))
        for near in ("auto", "0.3")
    ),
    Workload("Start-up: --help", 1 / 0.3, 1 / 0.3, partial(_start_up, "help", ()), ("float64",)),
    Workload("Start-up: USArrests, warm", 1 / 2, 1, partial(_start_up, "warm", PLAIN_KMEANS), ("float64",)),
    Workload("Start-up: USArrests, first run", 1 / 8, 1 / 8, partial(_start_up, "first", PLAIN_KMEANS), ("float64",)),
    Workload("Start-up: default job, warm", 1 / 2, 1, partial(_start_up, "warm", ()), ("float64",)),
    Workload("Start-up: default job, first run", 0.15, 0.5, partial(_start_up, "first", ()), ("float64",)),
]
