"""Time and peak memory of each algorithm at 1×, 10× and 100×, and of streamed tables under a memory limit."""

import argparse
import json
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from .processes import CLUSTERFLOW, blob_file, finish, new_path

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
        text = _run(source := blob_file(n_rows, 16, "float32", 3, id_of), n_rows, out, f"--memory-limit {limit}")
        source.unlink()
        return text

    cells = [run(lambda row: 2 * row, out := new_path()), run(lambda row: 2 * row + (row % 50 == 0), out)]
    shutil.rmtree(out)
    cells.append(run(lambda row: row * _STRIDE % n_rows, out))
    shutil.rmtree(out)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["algorithms", "streamed"], help="streamed needs 35 GB of disk")
    if parser.parse_args().table == "algorithms":
        print("| Algorithm | Flags | 1× is | 1× | 10× | 100× |\n|---|---|---|---|---|---|")
        for name, (flags, n_features, n_rows) in _ALGORITHMS.items():
            sizes = (10 * n_rows, n_rows, n_rows, 10 * n_rows, 100 * n_rows)  # the first two compile
            cells = [_cell(size, n_features, f"--algorithm {name} {flags}") for size in sizes][2:]
            print(f"| {name} | {flags} | {n_rows:,} × {n_features} | {' | '.join(cells)} |", flush=True)
    else:
        _streamed_cells(100_000, "1GB")  # compiles
        print("| Rows × 16 | `--memory-limit` | First run | Next run | Keys out of order |\n|---|---|---|---|---|")
        for n_rows, limit in _STREAMED:
            print(f"| {n_rows:,} | {limit} | {' | '.join(_streamed_cells(n_rows, limit))} |", flush=True)


if __name__ == "__main__":
    main()
