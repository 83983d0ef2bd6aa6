"""How often each criterion finds the true K, on generated families and on a folder of labelled Parquet files."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, product
from pathlib import Path

import numpy as np
import polars as pl

from clusterflow.clustering.kmeans.path import KMeansPath
from clusterflow.clustering.selection import K_CRITERIA
from clusterflow.clustering.selection.sweep import Partition, sweep_k

from .contest import blobs

Rng = np.random.Generator
Labelled = tuple[np.ndarray, int]  # rows, and the true K


def centres(rng: Rng, k: int, n_features: int, spacing: float) -> np.ndarray:
    """Random points packed so that none is nearer to another than `spacing`, and most are not much farther."""
    points, width = np.zeros((1, n_features)), spacing / np.sqrt(n_features) / 2
    while len(points) < k:
        point = rng.uniform(-width, width, n_features)
        if np.linalg.norm(points - point, axis=1).min() >= spacing:
            points = np.vstack([points, point])
        else:
            width *= 1.004
    return points


def mixture(
    rng: Rng,
    k: tuple[int, int] = (2, 12),
    features: tuple[int, ...] = (2, 2, 3, 5, 10),
    spacing: tuple[float, float] = (4.5, 7),
    size: tuple[int, int] = (50, 300),
    imbalance: float = 1.5,
    cloud: Callable[[Rng, tuple[int, int]], np.ndarray] = Rng.standard_normal,
) -> Labelled:
    """Clouds of about unit spread. K, the spacing and the typical size are drawn from the given ranges."""
    count, n_features, typical = int(rng.integers(*k, endpoint=True)), rng.choice(features), rng.uniform(*size)
    middles = centres(rng, count, n_features, rng.uniform(*spacing))
    sizes = (typical * imbalance ** rng.uniform(-0.5, 0.5, count)).astype(int)
    return np.vstack([middle + cloud(rng, (n, n_features)) for middle, n in zip(middles, sizes, strict=True)]), count


def rotation(rng: Rng, n_features: int) -> np.ndarray:
    return np.linalg.qr(rng.standard_normal((n_features, n_features)))[0]


def stretched(rng: Rng, shape: tuple[int, int], least: float = 0.35) -> np.ndarray:
    return rng.standard_normal(shape) * np.geomspace(1.3, least, shape[1]) @ rotation(rng, shape[1])


def heavy_tailed(rng: Rng, shape: tuple[int, int]) -> np.ndarray:
    return 0.8 * rng.standard_normal(shape) / np.sqrt(rng.chisquare(4, (shape[0], 1)) / 4)


def assorted(rng: Rng, shape: tuple[int, int]) -> np.ndarray:
    """A normal, uniform or skewed cloud of any proportions and direction."""
    points = rng.choice([rng.standard_normal(shape), rng.uniform(-1.7, 1.7, shape), rng.gamma(4, 0.5, shape) - 2])
    return points * rng.uniform(0.4, 1.6, shape[1]) @ rotation(rng, shape[1])


def grid(rng: Rng) -> Labelled:
    across, down = rng.integers(2, 8, 2)
    points = np.indices((across, min(down, across))).reshape(2, -1).T * rng.uniform(5, 8)
    X = points.repeat(rng.integers(40, 120), axis=0)
    return X + rng.standard_normal(X.shape), len(points)


def scattered(rng: Rng) -> Labelled:
    """Some clusters are close and others remote, as from scikit-learn's make_blobs."""
    k, n_features = int(rng.integers(3, 11)), rng.choice([2, 2, 3])
    while True:
        points = rng.uniform(-6, 6, (k, n_features)) * np.sqrt(k)
        if np.sort(np.linalg.norm(points[:, None] - points, axis=2))[:, 1].min() > 4.5:
            X = points.repeat(rng.integers(30, 300), axis=0)
            return X + rng.standard_normal(X.shape), k


def nested(rng: Rng) -> Labelled:
    groups = [mixture(rng, k=(2, 4), features=(3,), spacing=(6, 8), size=(60, 150)) for _ in range(rng.integers(2, 5))]
    middles = centres(rng, len(groups), 3, 40)
    return np.vstack([X + middle for (X, _), middle in zip(groups, middles, strict=True)]), sum(k for _, k in groups)


def crossed(rng: Rng) -> Labelled:
    """Two large Gaussians that overlap, one round and one long."""
    shape, apart = (int(rng.integers(500, 2500)), 2), rng.uniform(3.5, 5) * rotation(rng, 2)[0]
    return np.vstack([rng.standard_normal(shape), apart + 1.3 * stretched(rng, shape)]), 2


def ball(rng: Rng, shape: tuple[int, int]) -> np.ndarray:
    points = rng.standard_normal(shape)
    return 2 * points / np.linalg.norm(points, axis=1, keepdims=True) * rng.random((shape[0], 1)) ** (1 / shape[1])


def with_background(rng: Rng) -> Labelled:
    X, k = mixture(rng, features=(2, 3), spacing=(6, 9))
    return np.vstack([X, rng.uniform(X.min(0), X.max(0), (len(X) // 10, X.shape[1]))]), k


def with_outliers(rng: Rng) -> Labelled:
    X, k = mixture(rng, spacing=(6, 9))
    return np.vstack([X, X.mean(0) + 3 * X.std(0) * rng.standard_normal((5, X.shape[1]))]), k


def with_noise_features(rng: Rng) -> Labelled:
    X, k = mixture(rng, k=(2, 6), features=(5, 10), spacing=(7, 10))
    return np.hstack([X, rng.standard_normal((len(X), rng.integers(2, 20)))]), k


def rounded(rng: Rng) -> Labelled:
    X, k = mixture(rng, spacing=(6, 9))
    return X.round(), k


def binary(rng: Rng) -> Labelled:
    k = int(rng.integers(2, 9))
    chances = rng.choice([0.1, 0.9], (k, 40)).repeat(rng.integers(50, 200), axis=0)
    return (rng.random(chances.shape) < chances).astype(float), k


def one_gaussian(rng: Rng) -> Labelled:
    shape = int(rng.choice([50, 200, 1000, 4000])), rng.choice([1, 2, 4, 10, 50, 300])
    return stretched(rng, shape, rng.choice([0.05, 1.3])), 1


FAMILIES: dict[str, Callable[[Rng], Labelled]] = {
    "separated": lambda rng: mixture(rng, spacing=(6, 15)),
    "touching": lambda rng: mixture(rng, k=(2, 20), spacing=(3.7, 4.5)),
    "overlapping": lambda rng: mixture(rng, k=(2, 16), spacing=(2.8, 3.5), size=(200, 400)),
    "many": lambda rng: mixture(rng, k=(25, 64), spacing=(4, 7), size=(50, 120)),
    "wide": lambda rng: mixture(rng, features=(50, 200, 1000), spacing=(10, 20), size=(30, 80)),
    "few rows": lambda rng: mixture(rng, k=(2, 5), features=(2, 4, 8, 13), spacing=(4, 6), size=(15, 60)),
    "unequal sizes": lambda rng: mixture(rng, k=(2, 8), spacing=(7, 12), size=(150, 300), imbalance=30),
    "unequal spreads": lambda rng: mixture(rng, cloud=lambda rng, shape: rng.normal(0, rng.uniform(0.25, 1.3), shape)),
    "elongated": lambda rng: mixture(rng, cloud=stretched),
    "uniform clusters": lambda rng: mixture(rng, cloud=lambda rng, shape: rng.uniform(-1.7, 1.7, shape)),
    "heavy tails": lambda rng: mixture(rng, cloud=heavy_tailed),
    "skewed": lambda rng: mixture(rng, cloud=lambda rng, shape: rng.gamma(2, 0.7, shape)),
    "assorted": lambda rng: mixture(rng, k=(2, 6), features=(2, 2, 3), spacing=(4, 8), imbalance=5, cloud=assorted),
    "scattered": scattered,
    "random centres": lambda rng: (blobs(4000, rng.choice([8, 16, 128]), seed=rng.integers(1000)), 10),
    "grid": grid,
    "nested": nested,
    "background noise": with_background,
    "outliers": with_outliers,
    "noise features": with_noise_features,
    "integers": rounded,
    "binary": binary,
    "one Gaussian": one_gaussian,
    "uniform box": lambda rng: (rng.random((rng.choice([100, 500, 4000]), rng.choice([1, 2, 3, 5, 20]))), 1),
    "crossed": crossed,
    "touching balls": lambda rng: mixture(rng, k=(2, 8), features=(2, 3), spacing=(3.8, 4.4), cloud=ball),
}


def z_scored(X: np.ndarray) -> np.ndarray:
    X = np.ascontiguousarray(X[:, np.ptp(X, axis=0) > 0])
    return (X - X.mean(0)) / X.std(0, ddof=1)


def generated(count: int, seed: int) -> Iterator[tuple[str, Labelled]]:
    for position, (name, family) in enumerate(FAMILIES.items()):
        for index in range(count):
            yield name, family(np.random.default_rng([position, index, seed]))


def stored(folder: Path) -> Iterator[tuple[str, Labelled]]:
    """Each file has a column `label`, in which 0 is noise. An index.csv, if there is one, names the globular sets."""
    paths = sorted(folder.glob("*.parquet"))
    if (index := folder / "index.csv").exists():
        paths = [folder / f"{name}.parquet" for name in pl.read_csv(index).filter(kind="globular")["name"]]
    for path in paths:
        frame = pl.read_parquet(path)
        yield path.stem, (frame.drop("label").to_numpy().astype(float), len(set(frame["label"]) - {0}))


def choices(X: np.ndarray, criteria: Sequence[str]) -> list[int]:
    path = KMeansPath(X)
    return [int(sweep_k(X, lambda k: Partition(path[k].labels), choose=name).chosen) for name in criteria]


def print_overlapping(n_rows: int, count: int, seed: int) -> None:
    """The default rule's answers on the blobs of the speed benchmarks, some of which overlap past telling apart."""
    ks = 5, 10, 20
    print(f"| Features | {' | '.join(f'{k} blobs' for k in ks)} |\n{'|---' * (len(ks) + 1)}|")
    for n_features in (4, 8, 16, 128):
        found: dict[int, list[int]] = {k: [] for k in ks}
        for k, index in product(ks, range(count)):
            found[k] += choices(blobs(n_rows, n_features, k, seed=1000 * seed + index), ["auto"])
        cells = (", ".join(map(str, sorted(answers))) for answers in found.values())
        print(f"| {n_features} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="labelled sets to use in place of generated ones")
    parser.add_argument("--sets", type=int, default=5, help="generated sets in each family")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--choose", nargs="+", default=K_CRITERIA, choices=K_CRITERIA)
    parser.add_argument("--overlapping", type=int, metavar="ROWS", help="list the answers on overlapping blobs instead")
    options = parser.parse_args()
    if options.overlapping:
        print_overlapping(options.overlapping, options.sets, options.seed)
        return
    sets = stored(options.folder) if options.folder else generated(options.sets, options.seed)
    print(f"| Data | Sets | {' | '.join(options.choose)} |\n{'|---' * (len(options.choose) + 2)}|")
    every = []
    for name, group in groupby(sets, key=lambda pair: pair[0]):
        found = [np.equal(choices(z_scored(X), options.choose), k) for _, (X, k) in group]
        every += found
        print_row(name, found)
    print_row("all", every)


def print_row(name: str, found: list[np.ndarray]) -> None:
    print(f"| {name} | {len(found)} | {' | '.join(map(str, np.sum(found, axis=0)))} |", flush=True)


if __name__ == "__main__":
    main()
