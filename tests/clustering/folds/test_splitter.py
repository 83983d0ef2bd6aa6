import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold, cross_val_score

from clusterflow.clustering import ClusterKFold, thread_limit
from clusterflow.clustering.folds import splitter
from clusterflow.clustering.folds.strata import same_partition
from clusterflow.errors import InputError

seeds = st.integers(0, 2**32)


def table(values, folds):
    return pd.crosstab(np.asarray(values), folds).to_numpy()


def spread(values, folds):
    return np.ptp(table(values, folds), axis=1).max()


def is_whole(groups, folds):
    return ((table(groups, folds) > 0).sum(axis=1) == 1).all()


@pytest.fixture
def blobs():
    """Three blobs that only z-scoring reveals, beside a constant."""
    rng = np.random.default_rng(0)
    blob = np.repeat([0, 1, 2], [50, 30, 20])
    X = rng.normal(scale=0.02, size=(100, 2)) + np.array([[0, 0], [1, 0], [0, 1]])[blob]
    return np.column_stack([X * [1e-9, 1e3], np.full(100, 14.62)]), X.sum(axis=1), blob


@given(st.lists(st.integers(-2, 12), min_size=7, max_size=120), st.integers(2, 7), seeds)
def test_every_row_is_tested_once_and_sizes_differ_by_at_most_one(labels, n_splits, seed):
    splits = list(ClusterKFold(n_splits, labels=labels, random_state=seed).split(labels))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(labels)))
    assert all(sorted([*train, *test]) == list(range(len(labels))) for train, test in splits)
    counts = np.array([[*np.bincount(np.add(labels, 2)[test], minlength=15), len(test)] for _, test in splits])
    assert np.ptp(counts, axis=0).max() <= 1


@given(seeds, st.integers(5, 40))
def test_groups_are_never_split_and_no_fold_is_empty(seed, n_groups):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(n_groups), 1 + rng.lognormal(1, 1.5, n_groups).astype(int))
    labels, y = rng.integers(4, size=len(groups)), rng.normal(size=len(groups))
    for folds in ClusterKFold(labels=labels, stratify=True, n_repeats=2, random_state=seed).assign(None, y, groups):
        assert is_whole(groups, folds) and set(folds) == set(range(5))


def test_five_unequal_groups_fill_five_folds_and_four_are_refused():
    groups = np.repeat(np.arange(5), [500, 40, 7, 2, 1])
    assert same_partition(ClusterKFold(labels=np.arange(550) % 3).assign(None, groups=groups)[0], groups)
    with pytest.raises(InputError, match="5 folds need at least 5 groups, and there are only 4"):
        ClusterKFold(labels=np.arange(550) % 3).assign(None, groups=groups.clip(max=3))


@pytest.mark.parametrize("n_common", [1, 4])
def test_each_fold_gets_one_of_five_rare_groups_for_every_seed(n_common):
    groups = np.repeat(np.arange(50), 10)
    for seed in range(40):
        labels = np.where(groups % 10 == 3, 9, np.random.default_rng(seed).integers(n_common, size=500))
        folds = ClusterKFold(labels=labels, random_state=seed).assign(None, groups=groups)[0]
        assert np.bincount(folds[labels == 9]).tolist() == [10] * 5
        assert np.bincount(folds).tolist() == [100] * 5


def test_groups_balance_clusters_at_least_as_well_as_scikit_learns():
    rng = np.random.default_rng(1)
    groups = np.repeat(np.arange(200), rng.geometric(0.1, 200))
    labels = np.where(rng.random(len(groups)) < 0.7, groups % 6, rng.integers(6, size=len(groups)))
    theirs = np.empty_like(groups)
    for fold, (_, test) in enumerate(StratifiedGroupKFold().split(labels, labels, groups)):
        theirs[test] = fold
    assert spread(labels, ClusterKFold(labels=labels).assign(None, groups=groups)[0]) <= spread(labels, theirs)


@pytest.mark.parametrize(
    "groups",
    [
        ["a"] * 4 + [None] * 16,
        ["a"] * 4 + [np.nan] * 16,
        [1.0] * 4 + [np.nan] * 16,
        pd.Series(["a"] * 4 + [pd.NA] * 16, dtype="string"),
        pd.DataFrame({"site": ["a"] * 4 + [None] * 16, "person": [None] * 20}),
    ],
)
def test_a_null_group_is_its_own_group(groups):
    folds = ClusterKFold(labels=[0] * 20).assign(None, groups=groups)[0]
    assert len(set(folds[:4])) == 1 and np.bincount(folds).tolist() == [4] * 5


def test_a_rare_class_scattered_over_clusters_reaches_every_fold():
    labels, y = np.repeat(np.arange(5), 10), np.where(np.arange(50) % 10, "common", "rare")
    for seed in range(20):
        folds = ClusterKFold(labels=labels, stratify=True, random_state=seed).assign(None, y)[0]
        assert spread(y, folds) == spread(labels, folds) == 0


def test_a_continuous_y_is_balanced_by_decile():
    y = np.random.default_rng(0).lognormal(size=500)
    folds = ClusterKFold(labels=np.arange(500) % 7, stratify=True).assign(None, y)[0]
    assert spread(pd.qcut(y, 10, labels=False), folds) == 0


@pytest.mark.parametrize(
    ("labels", "groups"),
    [(np.zeros(36), None), (np.arange(36), None), (np.zeros(36), np.repeat(np.arange(8), np.arange(1, 9)))],
)
def test_repeats_differ_and_the_first_does_not_depend_on_their_number(labels, groups):
    repeats = ClusterKFold(4, labels=labels, n_repeats=4).assign(None, groups=groups)
    assert not any(same_partition(repeats[i], repeats[j]) for i in range(4) for j in range(i))
    assert np.array_equal(repeats[0], ClusterKFold(4, labels=labels).assign(None, groups=groups)[0])


def test_leave_cluster_out_keeps_clusters_and_the_groups_that_join_them_whole():
    labels = np.repeat(np.arange(6), 10)
    groups = np.where(np.isin(labels, [0, 4]), 0, labels)
    folds = ClusterKFold(3, labels=labels, scheme="leave-cluster-out").assign(None, groups=groups)[0]
    assert is_whole(groups, folds) and np.bincount(folds).tolist() == [20] * 3


def test_blocks_and_threads_change_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    cv = ClusterKFold(labels=rng.integers(5, size=500))
    groups = np.where(rng.random(500) < 0.5, np.nan, rng.integers(40, size=500))
    whole = cv.assign(None, groups=groups)
    monkeypatch.setattr(splitter, "BLOCK_ROWS", 37)
    with thread_limit(4):
        assert np.array_equal(cv.assign(None, groups=groups), whole)


@pytest.mark.parametrize("source", [{"n_clusters": 3}, {"clusterer": DBSCAN(eps=0.5)}])
def test_it_clusters_z_scored_rows_itself(blobs, source):
    X, _, blob = blobs
    X[0, 2] = np.nan
    assert spread(blob, ClusterKFold(**source).assign(pd.DataFrame(X))[0]) == 0


def test_the_default_copes_with_fewer_distinct_rows_than_it_would_find_clusters():
    X = np.repeat([[0], [1]], 500, axis=0)
    assert spread(X[:, 0], ClusterKFold().assign(X)[0]) == 0


def test_it_is_a_cv_for_scikit_learn(blobs):
    X, y, _ = blobs
    cv, groups = ClusterKFold(4, stratify=True, n_repeats=2), np.arange(100) // 4
    scores = cross_val_score(Ridge(), X, y, cv=cv, groups=groups)
    assert len(scores) == 8
    assert GridSearchCV(Ridge(), {"alpha": [1]}, cv=cv).fit(X, y, groups=groups).best_score_ == pytest.approx(
        scores.mean()
    )
    with sklearn.config_context(enable_metadata_routing=True):
        assert np.array_equal(cross_val_score(Ridge(), X, y, cv=cv, params={"groups": groups}), scores)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"n_splits": 1}, {}, "n_splits is 1"),
        ({"n_splits": 13}, {}, "at least 13 rows"),
        ({"scheme": "stratifed"}, {}, 'Did you mean "stratified"'),
        ({"n_clusters": 2}, {}, "Pass only one"),
        ({"stratify": True}, {}, "Pass y"),
        ({"labels": [0, 1]}, {}, "labels has shape"),
        ({}, {"groups": [1, 2]}, "groups has shape"),
        ({"scheme": "leave-cluster-out"}, {}, "at least 5 clusters"),
        ({"scheme": "leave-cluster-out", "n_splits": 2}, {"groups": np.arange(12) // 2}, "Groups span clusters"),
    ],
)
def test_what_cannot_be_done_is_refused(options, arguments, message):
    with pytest.raises(InputError, match=message):
        list(ClusterKFold(**{"labels": np.arange(12) % 3, **options}).split(np.zeros((12, 1)), **arguments))


def test_noise_rows_stand_alone_and_fill_the_folds_when_clusters_are_left_out():
    labels = np.repeat([-1, 0, 1, 2, 3], [1913, 78, 78, 78, 78])
    folds = ClusterKFold(labels=labels, scheme="leave-cluster-out").assign(None)[0]
    assert np.bincount(folds).tolist() == [445] * 5 and is_whole(labels[1913:], folds[1913:])


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas, pa.Table.from_pandas])
def test_a_frame_may_have_categories_text_dates_and_nulls(convert):
    kind = np.arange(300) % 3
    frame = pd.DataFrame(
        {
            "plan": pd.Categorical(np.array(["free", "pro", None])[kind]),
            "city": np.array(["Oslo", "Rome", "Lima"])[kind],
            "since": pd.to_datetime(np.where(np.arange(300) % 50, 1000 * kind, np.nan), unit="D"),
            "visits": pd.array([None, *kind[1:]], "Int64"),
            "active": pd.array([None, *(kind[1:] > 0)], "boolean"),
            "ratio": np.where(np.arange(300) == 7, np.inf, kind),
        }
    )
    assert spread(kind, ClusterKFold(n_clusters=3).assign(convert(frame))[0]) == 0


def test_it_serves_lightgbm_cv_or_says_what_to_pass():
    """`lightgbm.cv` passes an empty vector for X, and zeros for the groups of a data set that has none."""
    arguments = {"X": np.empty(60), "y": np.arange(60) % 2, "groups": np.zeros(60, np.int32)}
    splits = ClusterKFold(labels=np.arange(60) % 3, stratify=True).split(**arguments)
    assert [len(test) for _, test in splits] == [12] * 5
    with pytest.raises(InputError, match=r"folds=list\(cv.split\(X, y\)\)"):
        list(ClusterKFold().split(**arguments))
