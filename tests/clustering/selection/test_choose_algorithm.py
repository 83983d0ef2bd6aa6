import numpy as np
import pytest
from shapes import blobs, crossing, die, moons, rings
from sklearn.metrics import adjusted_rand_score

from clusterflow.benchmarks.shapes import draw
from clusterflow.clustering.algorithms import ALGORITHMS, contenders
from clusterflow.clustering.selection.choose_algorithm import Contest

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def winner(X, **given):
    def make(algorithm, options):
        return ALGORITHMS[algorithm].load()(**{**options, **given})

    return Contest(X, len(X), make, contenders("euclidean", set(given))).ranking()[0].candidate


@pytest.mark.parametrize("told", [False, True])
@pytest.mark.parametrize(
    ("shape", "algorithm"), [(rings, "spanning-tree"), (moons, "spanning-tree"), (crossing, "gmm"), (blobs, "kmeans")]
)
def test_the_family_that_suits_the_shape_wins(shape, algorithm, told):
    for seed in range(2 if told else 4):
        X, truth = shape(seed)
        best = winner(X, **({"k": int(truth.max()) + 1} if told else {}))
        assert (best.algorithm, best.k) == (algorithm, truth.max() + 1)
        assert adjusted_rand_score(truth, best.labels) > 0.75


def test_the_five_on_a_die_are_five():
    found = [winner(die(seed)[0]) for seed in range(20)]
    assert all(best.sweep.verdict != "none" for best in found)
    assert sum(best.k == 5 for best in found) >= 18


@pytest.mark.parametrize("cloud", [np.random.Generator.standard_normal, np.random.Generator.random])
def test_one_cloud_is_left_whole(cloud):
    for seed, shape in enumerate([(60, 2), (200, 1), (200, 2), (500, 2), (300, 3), (400, 5), (300, 12), (1000, 2)]):
        best = winner(cloud(np.random.default_rng(seed), shape))
        assert (best.algorithm, best.k, best.sweep.verdict) == ("kmeans", 1, "none")


def test_a_skewed_table_with_a_clump_beside_it_is_still_segmented():
    rng = np.random.default_rng(0)
    body = np.exp(rng.normal(size=(1500, 1)) / 2 + rng.normal(0, 0.3, (1500, 3)))
    best = winner(np.vstack([body, rng.normal(-4, 0.1, (40, 3))]))
    assert np.bincount(best.labels).max() < 0.8 * len(best.labels)


def arc(rng, n_rows):
    angles = np.pi * rng.random(n_rows)
    return np.column_stack([np.cos(angles), np.sin(angles)]) + rng.uniform(-0.1, 0.1, (n_rows, 2))


@pytest.mark.parametrize("seed", range(3))
def test_a_large_arc_is_no_skewed_table(seed):
    rng = np.random.default_rng(seed)
    best = winner(np.vstack([arc(rng, 1700), [1, 0.5] - arc(rng, 300)]))
    assert sorted(np.bincount(best.labels)) == [300, 1700]


@pytest.mark.parametrize(("seed", "n_rows"), [(904, None), (910, None), (922, 8000)])
def test_centres_that_tile_arcs_and_discs_lose_to_the_tree(seed, n_rows):
    X, truth = draw("medley", seed, n_rows)
    best = winner(X)
    assert best.algorithm == "spanning-tree"
    assert adjusted_rand_score(truth, best.labels) > 0.95


def test_a_gap_that_only_many_rows_show_is_stable():
    X = np.random.default_rng(0).random((16_000, 2))
    X = X[abs(X[:, 1] - 0.5 - 0.2 * np.sin(6 * X[:, 0])) > 0.012]
    best = winner(X)
    assert (best.algorithm, best.k) == ("spanning-tree", 2)
    assert best.stability > 0.9


def test_a_pile_at_zero_is_no_shape():
    rng = np.random.default_rng(0)
    debt = (rng.random(1500) < 0.5) * rng.normal(1.5, 0.15, 1500)
    assert winner(np.column_stack([debt, rng.gamma(3, 0.7, (1500, 2))])).algorithm != "spanning-tree"


def test_rows_that_are_repeated_unevenly_are_no_more_clusters():
    X = blobs(0, 200, apart=7)[0]
    assert winner(X.repeat(np.ceil(np.random.default_rng(0).lognormal(1, 1, len(X))).astype(int), axis=0)).k == 3
