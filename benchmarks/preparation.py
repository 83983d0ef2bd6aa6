"""How well k-means, told the true K, finds the classes in a folder of Parquet files, under each scaling."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

import clusterflow

_SCALINGS = ("zscore", "auto")


def agreement(rows: pl.DataFrame, scale: str) -> float:
    """With the column `label`, in which the number 0 marks noise that is not scored. A refusal scores 0."""
    classes = rows["label"]
    scored = (classes != 0) if classes.dtype.is_numeric() else classes.is_not_null()
    options = {"algorithm": "kmeans", "k": classes.filter(scored).n_unique(), "scale": scale, "folds": 0}
    try:
        found = clusterflow.run(rows.drop("label"), **options).labels["cluster"]
    except clusterflow.InputError:
        return 0.0
    return adjusted_rand_score(classes.filter(scored), found.filter(scored))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    scores = []
    print(f"| Table | {' | '.join(_SCALINGS)} |\n|---|---|---|")
    for file in sorted(parser.parse_args().folder.glob("*.parquet")):
        scores.append([agreement(pl.read_parquet(file), scale) for scale in _SCALINGS])
        print(f"| {file.stem} | {' | '.join(f'{score:.2f}' for score in scores[-1])} |", flush=True)
    print(f"| Mean | {' | '.join(f'{score:.3f}' for score in np.mean(scores, 0))} |")


if __name__ == "__main__":
    main()
