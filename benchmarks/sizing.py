"""Time and peak memory of each algorithm at 1×, 10× and 100×, and of streamed tables under a memory limit."""

import argparse
import json
import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from .contest import blobs
from .processes import CLUSTERFLOW, PLAIN_KMEANS, blob_file, finish, new_path
from .workloads.mixed_job import mixed_file

# Flags, features, and the rows at 1×.
_ALGORITHMS = {
    "kmeans": ("--k 10", 16, 100_000),
    "soft-kmeans": ("--k 10", 16, 100_000),
    "fuzzy-cmeans": ("--k 10", 16, 100_000),
    "gmm": ("--k 10 --covariance full", 16, 100_000),
    "dbscan": ("", 3, 30_000),
    "hdbscan": ("", 3, 30_000),
    "qt": ("--threshold 0.1", 3, 10_000),
    "agglomerative": ("--k 10", 3, 30_000),
    "divisive": ("--k 10 --splitter bisecting", 3, 30_000),
}
_STREAMED = [(2_000_000, "1GB"), (20_000_000, "1GB"), (10_000_000, "2GB"), (100_000_000, "2GB")]
_STRIDE = 1_234_567  # shares no factor with those sizes


@cache
def _file(n_rows: int, n_features: int) -> Path:
    return blob_file(n_rows, n_features, "float32", seed=3)


def _run(source: Path, n_rows: int, out: Path, flags: str) -> str:
    done = finish([*CLUSTERFLOW, "run", source, "--key", "id", "--out", out, "--json", *flags.split()])
    assert json.loads(done.output)["rows"] == n_rows
    return str(done)


def _cell(n_rows: int, n_features: int, flags: str) -> str:
    text = _run(_file(n_rows, n_features), n_rows, out := new_path(), flags)
    shutil.rmtree(out)
    return text


def _streamed_cells(n_rows: int, limit: str) -> list[str]:
    def run(id_of: Callable[[np.ndarray], np.ndarray], out: Path) -> str:
        source = blob_file(n_rows, 16, "float32", 3, id_of)
        text = _run(source, n_rows, out, f"--memory-limit {limit} {' '.join(PLAIN_KMEANS)}")
        source.unlink()
        return text

    cells = [run(lambda row: 2 * row, out := new_path()), run(lambda row: 2 * row + (row % 50 == 0), out)]
    shutil.rmtree(out)
    cells.append(run(lambda row: row * _STRIDE % n_rows, out))
    shutil.rmtree(out)
    return cells


def _segmented_file(n_rows: int) -> Path:
    rows = pl.DataFrame(blobs(n_rows, 16, seed=3), orient="row").with_row_index("id")
    rows.with_columns(shop=pl.col("id") % min(2000, n_rows // 1000)).write_parquet(path := new_path(".parquet"))
    return path


def _algorithms(_: list[int] | None) -> None:
    print("| Algorithm | Flags | 1× is | 1× | 10× | 100× |\n|---|---|---|---|---|---|")
    for name, (flags, n_features, n_rows) in _ALGORITHMS.items():
        sizes = (10 * n_rows, n_rows, n_rows, 10 * n_rows, 100 * n_rows)  # the first two compile
        cells = [_cell(size, n_features, f"--algorithm {name} --scale zscore {flags}") for size in sizes][2:]
        print(f"| {name} | {flags} | {n_rows:,} × {n_features} | {' | '.join(cells)} |", flush=True)


def _streamed(sizes: list[int] | None) -> None:
    _streamed_cells(100_000, "1GB")  # compiles
    print("| Rows × 16 | `--memory-limit` | First run | Next run | Keys out of order |\n|---|---|---|---|---|")
    for n_rows, limit in _STREAMED:
        if not sizes or n_rows in sizes:
            print(f"| {n_rows:,} | {limit} | {' | '.join(_streamed_cells(n_rows, limit))} |", flush=True)


def _within_a_gigabyte(
    table: str, make: Callable[[int], Path], flags: str, usual_sizes: list[int], sizes: list[int] | None
) -> None:
    print("| Table | Rows | With `--memory-limit 1GB` |\n|---|---|---|")
    for number, n_rows in enumerate([20_000, *(sizes or usual_sizes)]):
        text = _run(source := make(n_rows), n_rows, out := new_path(), f"--memory-limit 1GB {flags}")
        source.unlink()
        shutil.rmtree(out)
        if number:  # the first compiles
            print(f"| {table} | {n_rows:,} | {text} |", flush=True)


_TABLES: dict[str, Callable[[list[int] | None], None]] = {
    "algorithms": _algorithms,
    "streamed": _streamed,
    "mixed": partial(
        _within_a_gigabyte, "10 numbers and 10 categories", partial(mixed_file, seed=3), "", [2_000_000, 20_000_000]
    ),
    "segments": partial(
        _within_a_gigabyte, "16 numbers, `--per` with 2,000 values", _segmented_file, "--per shop --k 3", [2_000_000]
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=list(_TABLES), help="streamed needs 35 GB of disk")
    parser.add_argument("--rows", type=int, nargs="+", help="only these sizes")
    options = parser.parse_args()
    _TABLES[options.table](options.rows)


if __name__ == "__main__":
    main()
