"""The public data sets and R's answers on them. tests/reference/README.md gives the credit."""

import json
from pathlib import Path

import numpy as np
import polars as pl

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "tests" / "reference"


def csv_path(name):
    return (ROOT / "data" / "samples" if name == "usarrests" else FOLDER) / f"{name}.csv"


def matrix(name, scaled=False):
    """The numeric columns of a data set, z-scored as R's scale() does if asked."""
    frame = pl.read_csv(csv_path(name), infer_schema_length=None).drop("shape", strict=False)
    X = np.ascontiguousarray(frame.select(pl.selectors.numeric()).to_numpy(), np.float64)
    return (X - X.mean(0)) / X.std(0, ddof=1) if scaled else X


def expected(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def same_partition(left, right):
    """Whether two labellings differ only in how they number their clusters."""
    pairs = set(zip(np.asarray(left).tolist(), np.asarray(right).tolist(), strict=True))
    return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})
