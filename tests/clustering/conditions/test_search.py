"""The search for conditions, against every conjunction that it might have found."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import ks_2samp

from clusterflow.clustering.conditions import search
from clusterflow.clustering.conditions.sample import BinnedSample


def sample_of(values, strata, segment_of, is_category=None):
    kinds = np.zeros(len(values), bool) if is_category is None else np.array(is_category)
    return BinnedSample(np.array(values, float), kinds, np.array(strata), np.ones(len(strata)), np.array(segment_of))


def selects(sample, conditions):
    chosen = np.ones(len(sample.strata), bool)
    for each in conditions:
        values, by_bin = sample.values[each.column], each.bins[sample.bins[each.column]]
        by_value = each.between and ((values >= each.between[1]) == each.is_upper)
        chosen &= by_bin if each.between is None else np.where(np.isnan(values), each.bins[-1], by_value)
    return chosen


def f1(chosen, members):
    return 2 * (chosen & members).sum() / (chosen.sum() + members.sum())


@pytest.mark.parametrize("seed", range(8))
def test_a_planted_rule_is_found_with_no_spare_condition(seed):
    rng = np.random.default_rng(seed)
    values = np.vstack([rng.lognormal(size=(5, 1500)), rng.integers(7, size=1500)])
    values[1, rng.random(1500) < 0.2] = np.nan
    members = (values[0] >= rng.uniform(0.5, 1.5)) & ~(values[1] >= 1.3) & np.isin(values[5], [1, 4, 6])
    sample = sample_of(values, members * 1, [0, 0], [False] * 5 + [True])
    (found,) = search.find_conditions(sample, np.array([1]), 4)
    assert sorted(each.column for each in found) == [0, 1, 5]
    assert f1(selects(sample, found), members) > 0.995


def test_two_conditions_do_about_as_well_as_the_best_two():
    shortfalls = []
    for rng in map(np.random.default_rng, range(12)):
        values = rng.integers(6, size=(3, 300))
        members = rng.normal(size=3) @ (values - 2.5) + rng.normal(size=300) > 1
        tests = [(column >= cut) == side for column in values for cut, side in product(range(6), (True, False))]
        best = max(f1(one & other, members) for one, other in combinations(tests, 2))
        sample = sample_of(values, members * 1, [0, 0])
        shortfalls.append(best - f1(selects(sample, search.find_conditions(sample, np.array([1]), 2)[0]), members))
    assert np.mean(shortfalls) < 0.01


@pytest.mark.parametrize("cells", [2**21, 1])
def test_each_segment_has_its_own_scale_however_many_are_searched_together(monkeypatch, cells):
    monkeypatch.setattr(search, "_MOST_CELLS", cells)
    values = np.concatenate([np.arange(50) * 10.0**power for power in range(5)])
    strata = np.repeat(np.arange(10), [13, 37] * 5)
    found = search.find_conditions(sample_of([values], strata, np.arange(10) // 2), np.arange(10), 3)
    assert [(only.between, only.is_upper) for (only,) in found] == [
        ((12 * 10.0**power, 13 * 10.0**power), is_upper) for power in range(5) for is_upper in (False, True)
    ]


def test_shifts_are_the_kolmogorov_smirnov_distances():
    rng = np.random.default_rng(0)
    strata = rng.integers(3, size=3000)
    values = rng.normal(size=3000) + 2 * strata
    above, below = sample_of([values], strata, [0, 0, 0]).shifts(0)
    for stratum in range(3):
        own, rest = values[strata == stratum], values[strata != stratum]
        expected = [ks_2samp(own, rest, side, "asymp").statistic for side in ("less", "greater")]
        assert [above[stratum], below[stratum]] == pytest.approx(expected, abs=0.02)


def test_thinning_keeps_the_other_strata_and_small_segments_whole_and_the_weight_of_all():
    strata = np.append(np.arange(6000) % 3, 3 + np.arange(60) % 2)
    sample = sample_of([np.arange(len(strata))], strata, [0, 0, 0, 1, 1])
    thinned = sample.thinned(np.array([False, True, True, False, True]), 900)
    counts = np.bincount(thinned.strata)
    assert counts[[0, 3, 4]].tolist() == [2000, 30, 30]
    assert 0 < counts[1:3].sum() <= 900
    assert np.bincount(thinned.strata, thinned.weights) == pytest.approx(np.bincount(strata), abs=5)
    assert (strata[thinned.values[0].astype(int)] == thinned.strata).all()
