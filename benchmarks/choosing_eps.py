"""How well the density methods do with default settings, as the adjusted Rand index on z-scored, labelled data.

python -m benchmarks.choosing_eps                 generated families
python -m benchmarks.choosing_eps FOLDER          Parquet files with a `label` column
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

from clusterflow.clustering.density.method import DBSCANMethod, HDBSCANMethod

from .shapes import FAMILIES, draw

METHODS = {
    "auto": DBSCANMethod(),
    "validity": DBSCANMethod(choose="validity"),
    "knee": DBSCANMethod(choose="knee"),
    "hdbscan": HDBSCANMethod(),
}


def scores(X: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Noise counts as one more class."""
    X = np.ascontiguousarray((X - X.mean(0)) / X.std(0, ddof=1), np.float64)
    fits = {name: method.fit(X, method.sweep(X, len(X))).assignment for name, method in METHODS.items()}
    return {name: adjusted_rand_score(truth, fit.labels) for name, fit in fits.items() if fit}


def data_sets(options: argparse.Namespace) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    if options.folder:
        for path in sorted(options.folder.glob("*.parquet")):
            if not options.only or path.stem in options.only:
                frame = pl.read_parquet(path)
                yield path.stem, frame.drop("label").to_numpy(), frame["label"].to_numpy()
        return
    for family in options.only or FAMILIES:
        # The rule's constants were chosen on seeds below 100.
        for seed in range(100, 100 + options.draws):
            yield family, *draw(family, seed, options.rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", nargs="+", help="names of files or families")
    parser.add_argument("--draws", type=int, default=10, help="data sets for each family")
    parser.add_argument("--rows", type=int, help="by default, from 250 to 6,000")
    results = pl.DataFrame({"data": name, **scores(X, truth)} for name, X, truth in data_sets(parser.parse_args()))
    means = results.group_by("data", maintain_order=True).mean()
    with pl.Config(tbl_rows=-1, float_precision=3, tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True):
        print(pl.concat([means, means.mean().with_columns(data=pl.lit("mean"))]))


if __name__ == "__main__":
    main()
