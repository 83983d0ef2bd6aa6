"""Time and peak memory of each algorithm at 1×, 10× and 100×, and of streamed tables under a memory limit."""

import argparse
import json
import shutil
from functools import cache
from pathlib import Path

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


@cache
def _file(n_rows: int, n_features: int) -> Path:
    return blob_file(n_rows, n_features, "float32", seed=3)


def _cell(n_rows: int, n_features: int, flags: str) -> str:
    out = new_path()
    done = finish(
        [*CLUSTERFLOW, "run", _file(n_rows, n_features), "--key", "id", "--out", out, "--json", *flags.split()]
    )
    assert json.loads(done.output)["rows"] == n_rows
    shutil.rmtree(out)
    return str(done)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["algorithms", "streamed"], help="streamed needs 25 GB of disk")
    if parser.parse_args().table == "algorithms":
        print("| Algorithm | Flags | 1× is | 1× | 10× | 100× |\n|---|---|---|---|---|---|")
        for name, (flags, n_features, n_rows) in _ALGORITHMS.items():
            sizes = (n_rows, n_rows, 10 * n_rows, 100 * n_rows)  # the first compiles
            cells = [_cell(size, n_features, f"--algorithm {name} {flags}") for size in sizes][1:]
            print(f"| {name} | {flags} | {n_rows:,} × {n_features} | {' | '.join(cells)} |", flush=True)
    else:
        _cell(100_000, 16, "")
        print("| Rows × 16 | `--memory-limit` | Time and peak |\n|---|---|---|")
        for n_rows, limit in _STREAMED:
            print(f"| {n_rows:,} | {limit} | {_cell(n_rows, 16, f'--memory-limit {limit}')} |", flush=True)


if __name__ == "__main__":
    main()
