import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate

import clusterflow
from clusterflow import PublishedFolds
from clusterflow.errors import InputError


def customers(n=200):
    x = np.random.default_rng(0).normal(size=(n, 2)) + 6 * (np.arange(n) % 2)[:, None]
    return pl.DataFrame({"id": [f"c{i}" for i in range(n)], "a": x[:, 0], "b": x[:, 1], "y": x.sum(axis=1)})


def publish(frame, out, **options):
    clusterflow.run(frame, out=out, **{"key": "id", "k": 2, "target": "y", **options})
    return pl.read_parquet(out / "latest/labels/**/*.parquet", hive_partitioning=True)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The folder, and its rows in another order."""
    out = tmp_path_factory.mktemp("published") / "out"
    return out, publish(customers(), out, repeats=2, test_share=0.1).sample(fraction=1, shuffle=True, seed=1)


@pytest.mark.parametrize(
    "given",
    [
        lambda rows: (rows, None),
        lambda rows: (rows.to_arrow(), None),
        lambda rows: (rows.to_pandas().set_index("id"), None),
        lambda rows: (rows[["a", "b"]].to_numpy(), rows["id"].to_list()),
        lambda rows: (rows[["a", "b"]].to_numpy(), rows["id"].to_numpy()),
        lambda rows: (rows[["a", "b"]].to_numpy(), rows["id"].to_pandas().astype("category")),
    ],
)
def test_rows_meet_their_folds_by_key_and_held_out_rows_are_on_neither_side(published, given):
    out, rows = published[0], published[1][:150]
    X, keys = given(rows)
    splits = [(train.tolist(), test.tolist()) for train, test in PublishedFolds(out, keys).split(X)]
    assert splits == [
        (((rows[column] != fold) & ~rows["holdout"]).arg_true().to_list(), (rows[column] == fold).arg_true().to_list())
        for column in ("fold", "fold_1")
        for fold in range(5)
    ]


def test_it_is_a_cv_for_scikit_learn(published):
    out, rows = published
    X, y, cv = rows[["a", "b"]].to_numpy(), rows["y"].to_numpy(), PublishedFolds(out, keys=rows["id"])
    scores = cross_val_score(Ridge(), X, y, cv=cv)
    assert len(scores) == 10
    assert GridSearchCV(Ridge(), {"alpha": [1]}, cv=cv).fit(X, y).best_score_ == pytest.approx(scores.mean())


def test_rows_that_cannot_be_matched_are_refused(published):
    out, rows = published
    for X, keys, message in [
        (np.zeros((200, 2)), None, "position says nothing"),
        (np.zeros((199, 2)), rows["id"], "200 keys for the 199 rows"),
        (customers(202), None, "2 row.* the first with id = 'c200'"),
        (rows.filter(pl.col("fold") == 3), None, "too few of the folds"),
    ]:
        with pytest.raises(InputError, match=message):
            list(PublishedFolds(out, keys).split(X))


def test_a_composite_key_may_be_a_matrix(tmp_path):
    frame = customers().with_columns(id=pl.int_range(200) // 2, side=pl.int_range(200) % 2)
    rows = publish(frame, tmp_path / "out", key=["id", "side"])
    folds = PublishedFolds(tmp_path / "out", rows[["id", "side"]].to_numpy()).assign(rows)
    assert folds.tolist() == [rows["fold"].to_list()]


def test_a_run_without_folds_is_refused(tmp_path):
    publish(customers(), tmp_path / "out", folds=0)
    with pytest.raises(InputError, match="has no folds"):
        PublishedFolds(tmp_path / "out").get_n_splits()


def test_published_folds_survive_a_run_that_lacks_some_keys(tmp_path):
    out, frame = tmp_path / "out", customers()
    publish(frame, out, test_share=0.2)
    first = PublishedFolds(out).assign(frame)
    publish(frame[40:], out, test_share=0.2)
    publish(customers(210), out, test_share=0.2)
    assert np.array_equal(PublishedFolds(out).assign(frame), first)


@pytest.mark.parametrize("by", ["key as index", "keys beside"])
def test_it_nests_as_inner_and_outer_splitter(tmp_path, by):
    rows = publish(customers(), tmp_path, test_share=0.1).to_pandas().sample(frac=1, random_state=0)
    X = (rows.set_index("id") if by == "key as index" else rows)[["a", "b"]]
    cv = PublishedFolds(tmp_path, None if by == "key as index" else rows["id"])
    found = cross_validate(GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=cv), X, rows["y"], cv=cv, return_estimator=True)
    assert [search.n_splits_ for search in found["estimator"]] == [4] * 5 and found["test_score"].min() > 0.9
    with pytest.raises(InputError, match="with id as its index"):
        PublishedFolds(tmp_path, rows["id"]).get_n_splits(X[:150].reset_index(drop=True))


def test_the_holdout_is_a_split_of_its_own(published):
    out, rows = published
    train, test = PublishedFolds(out).holdout(rows)
    assert test.tolist() == rows["holdout"].arg_true().to_list() and sorted([*train, *test]) == list(range(200))
