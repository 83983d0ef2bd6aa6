import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterflow.clustering.folds.groups import Members
from clusterflow.clustering.folds.permutation import deal
from clusterflow.clustering.folds.plan import BlockCounts
from clusterflow.clustering.folds.quotas import fold_quotas, holdout_quotas
from clusterflow.clustering.folds.strata import Strata, quantile_edges, quantile_of, same_partition
from clusterflow.clustering.folds.whole_clusters import Units

seeds = st.integers(0, 2**32)


def random_strata(rng):
    """Strata, their sizes, and every labelling that must come out even."""
    region, label, target = np.unique(rng.integers(rng.integers(1, [4, 9, 7]), size=(80, 3)), axis=0).T
    sizes = rng.geometric(rng.choice([0.9, 0.3, 0.02]), len(label))
    pools = [np.arange(len(label)), 100 * region + label, region, target, 0 * label]
    return Strata.of(label, target, region), sizes, pools


def sums(pool, counts):
    return np.array([counts[pool == value].sum(axis=0) for value in np.unique(pool)])


@given(seeds, st.integers(2, 12))
def test_a_first_assignment_is_even_in_every_stratum_cluster_class_and_region_and_overall(seed, n_folds):
    rng = np.random.default_rng(seed)
    strata, sizes, pools = random_strata(rng)
    quotas = fold_quotas(strata, np.zeros((len(sizes), n_folds), int), sizes, rng)
    assert quotas.min() >= 0 and np.array_equal(quotas.sum(axis=1), sizes)
    assert all(np.ptp(sums(pool, quotas), axis=1).max() <= 1 for pool in pools)


@given(seeds, st.integers(2, 7))
def test_new_rows_go_only_to_their_stratums_emptiest_folds(seed, n_folds):
    rng = np.random.default_rng(seed)
    strata, sizes, _ = random_strata(rng)
    placed = rng.integers(1, 9, (len(sizes), n_folds))
    quotas = fold_quotas(strata, placed, sizes, rng)
    after = placed + quotas
    assert np.array_equal(quotas.sum(axis=1), sizes)
    assert ((quotas == 0) | (after <= after.min(axis=1, keepdims=True) + 1)).all()


def test_new_rows_even_out_the_whole_folds_too():
    strata, placed = Strata.of(np.arange(2)), np.array([[1, 1, 2], [1, 2, 1]])
    for seed in range(10):
        after = placed + fold_quotas(strata, placed, np.array([1, 3]), np.random.default_rng(seed))
        assert np.ptp(after.sum(axis=0)) <= 1 and np.ptp(after, axis=1).max() <= 1


@given(seeds, st.floats(0.05, 0.95))
def test_the_held_out_share_is_within_a_row_in_every_pool(seed, share):
    rng = np.random.default_rng(seed)
    strata, sizes, pools = random_strata(rng)
    quotas = holdout_quotas(strata, np.zeros((len(sizes), 2), int), sizes, share, rng)
    goal = max(1, round(share * sizes.sum()))
    assert quotas.min() >= 0 and quotas[:, 1].sum() == goal
    assert all(np.abs(sums(pool, quotas[:, 1] - sizes * goal / sizes.sum())).max() < 1.001 for pool in pools)


@given(seeds)
def test_dealing_meets_the_quotas_exactly(seed):
    rng = np.random.default_rng(seed)
    quotas = rng.integers(rng.choice([2, 5, 200]), size=(6, 4))
    stratum = rng.permutation(np.repeat(np.arange(6), quotas.sum(axis=1)))
    folds = np.full(len(stratum), -1, np.int32)
    deal(stratum, quotas, np.zeros(6), seed, folds)
    assert np.array_equal(np.bincount(4 * stratum + folds, minlength=24).reshape(6, 4), quotas)


@pytest.mark.parametrize("lag", [1, 2, 5, 316, 317, 50_000])
def test_a_rows_fold_says_nothing_about_its_neighbours(lag):
    folds = np.empty(100_000, np.int32)
    deal(np.zeros(100_000, int), np.full((1, 5), 20_000), np.zeros(1), 3, folds)
    assert np.mean(folds[lag:] == folds[:-lag]) == pytest.approx(0.2, abs=0.01)


def test_a_chain_of_groups_links_clusters():
    links = np.array([[5, 3], [3, 6], [6, 1], [2, 4]])
    members = Members(np.repeat(np.arange(4), 2), links.ravel(), np.full(8, -1), np.ones(8, int))
    units = Units.of(Strata.of(np.arange(7)), BlockCounts(np.zeros((1, 7, 3), int), members), 4)
    assert units.of_stratum.tolist() == [0, 1, 2, 1, 2, 1, 1]


def test_partitions_are_the_same_whatever_their_labels():
    assert same_partition(np.array([0, 0, 1, -1]), np.array([2, 2, 0, -1]))
    assert not same_partition(np.array([0, 0, 1]), np.array([0, 0, 0]))


def test_a_continuous_target_has_deciles_and_a_stratum_for_nulls():
    values = np.append(np.random.default_rng(0).lognormal(size=199), [np.inf, np.nan])
    assert np.bincount(quantile_of(values, quantile_edges(values))).tolist() == [20] * 10 + [1]


@pytest.mark.parametrize("values", [[0.5, 1.5, np.nan], list(range(50)) * 100, []])
def test_a_target_of_few_or_much_repeated_values_is_classes(values):
    assert quantile_edges(np.array(values, float)) is None
