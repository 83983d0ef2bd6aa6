import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from clusterflow.clustering import ClusterKFold


def genres(n_rows, seed):
    """Twenty labels, from common to rare, that go together in part."""
    rng = np.random.default_rng(seed)
    return (rng.random((n_rows, 20)) < 0.6 * 0.75 ** np.arange(20) * rng.uniform(0.2, 1.8, (n_rows, 1))).astype(int)


def spreads(Y, folds):
    return np.ptp(Y.T @ (folds[:, None] == np.arange(5)), axis=1)


@pytest.mark.parametrize("seed", range(8))
def test_every_label_cluster_and_size_is_within_a_row_across_the_folds(seed):
    Y, clusters = genres(3001, seed), np.arange(3001) % 7
    folds = ClusterKFold(labels=clusters, stratify=True, random_state=seed).assign(None, Y)[0]
    assert spreads(np.column_stack([Y, np.eye(7)[clusters], np.ones(3001)]), folds).max() == 1


@pytest.mark.parametrize(
    "given",
    [
        sparse.csr_matrix,
        lambda Y: pd.DataFrame(Y.astype(bool)),
        lambda Y: pd.Series(list(Y)),
        lambda Y: [[f"genre {label}" for label in np.flatnonzero(row)] for row in Y],
        lambda Y: np.where(Y, "yes", "no"),
    ],
)
def test_labels_may_come_in_any_usual_form(given):
    Y = genres(1000, 0)
    assert spreads(Y, ClusterKFold(labels=np.zeros(1000), stratify=True).assign(None, given(Y))[0]).max() == 1


def test_several_continuous_targets_are_each_balanced_by_decile():
    y = np.random.default_rng(0).lognormal(size=(1000, 3))
    deciles = np.hstack([np.eye(10)[pd.qcut(column, 10, labels=False)] for column in y.T])
    assert spreads(deciles, ClusterKFold(labels=np.zeros(1000), stratify=True).assign(None, y)[0]).max() <= 2


def test_whole_groups_balance_the_labels_too():
    Y, groups, cv = genres(2000, 0), np.arange(2000) // 4, ClusterKFold(labels=np.zeros(2000), stratify=True)
    folds = cv.assign(None, Y, groups)[0]
    assert not np.ptp(folds.reshape(-1, 4), axis=1).any()
    assert spreads(Y, folds).mean() < spreads(Y, groups % 5).mean() / 4
