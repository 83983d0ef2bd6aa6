import datetime

import numpy as np
import polars as pl
import pytest
from nights import changed, held, is_whole, orders
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score

import clusterflow
from clusterflow import Job, PublishedFolds
from clusterflow.errors import InputError


def daily(n_days=100):
    """Ten rows a day, in no order of time."""
    day = np.concatenate([np.random.default_rng(0).permutation(1000) // 10, np.arange(1000, 10 * n_days) // 10])
    return orders(10 * n_days).with_columns(day=pl.Series(day + 19_000).cast(pl.Date))


@pytest.mark.parametrize(
    ("dtype", "gap"), [(pl.Date, 3), (pl.Datetime("ns", "UTC"), "72h"), (pl.Int32, 3), (pl.Date, datetime.timedelta(3))]
)
def test_each_block_trains_on_the_past_up_to_a_gap_and_the_latest_rows_are_held_out(tmp_path, dtype, gap):
    frame = daily().drop("cluster").with_columns(n=pl.col("day").cast(pl.Int32) - 19_000, day=pl.col("day").cast(dtype))
    clusterflow.folds(frame, key="id", time="day", gap=gap, folds=4, test_share=0.2, keep="keys", out=tmp_path)
    cv, day = PublishedFolds(tmp_path), frame["n"].to_numpy()
    splits = [*cv.split(frame), cv.holdout(frame)]
    assert cv.get_n_splits() == cv.get_n_splits(frame) == 3
    for start, (train, test) in zip((20, 40, 60, 80), splits, strict=True):
        assert train.tolist() == np.flatnonzero(day < start - 3).tolist()
        assert test.tolist() == np.flatnonzero((day >= start) & (day < start + 20)).tolist()


def test_its_score_is_that_of_later_rows_where_random_folds_flatter(tmp_path):
    rng = np.random.default_rng(0)
    t = np.arange(1200.0)
    frame = pl.DataFrame({"id": range(1200), "year": t, "x": rng.normal(size=1200), "price": np.sin(t / 60) * t})
    X = np.exp(-(((t[:, None] - np.arange(0, 1200, 20)) / 20) ** 2))
    errors = {}
    for scheme, options in {"random": {}, "time": {"time": "year"}}.items():
        result = clusterflow.run(frame[:1000], key="id", k=2, target="price", out=tmp_path / scheme, **options)
        cv = PublishedFolds(tmp_path / scheme, frame["id"][:1000])
        errors[scheme] = -cross_val_score(
            Ridge(), X[:1000], frame["price"][:1000], cv=cv, scoring="neg_mean_absolute_error"
        ).mean()
        flags = [finding["flags"] for finding in result.record["folds"]["audit"]["findings"]]
        assert ("--fold-scheme time --time year" in flags) == (scheme == "random")
    later = abs(
        Ridge().fit(X[:1000], frame["price"][:1000]).predict(X[1000:]) - frame["price"][1000:].to_numpy()
    ).mean()
    assert errors["random"] < later / 10 and later / 2 < errors["time"] and result.record["features"] == ["x"]
    rows = frame[:1000].to_pandas().set_index("id")
    search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=PublishedFolds(tmp_path / "time"))
    assert search.fit(rows[["x"]][:600], rows["price"][:600]).n_splits_ == 2


def test_later_rows_join_the_holdout_and_no_row_moves(night):
    first = night(daily(), time="day", test_share=0.2)
    second = night(pl.concat([daily(), daily(130)[1000:]]), time="day", test_share=0.2)
    assert changed(first, second) == 0 and held(second) == held(first) | set(range(1000, 1300))
    assert night.record["periods"]["from"][-1] == "2022-03-29" and "move its start" in night.record["notes"][0]


def test_blocks_are_cut_afresh_once_the_last_has_outgrown_the_others(night):
    first = night(daily(), time="day")
    assert changed(first, night(daily(120), time="day")) == 0 and night.record["sizes"] == [200] * 4 + [400]
    night(daily(200), time="day")
    assert night.record["sizes"] == [400] * 5 and "cut afresh" in night.record["notes"][0]


def test_a_held_out_row_stays_out_when_its_time_is_moved_back(night):
    before = held(night(daily(), time="day", test_share=0.2))
    earlier = pl.when(id=min(before)).then(datetime.date(2020, 1, 1)).otherwise("day")
    assert held(night(daily().with_columns(day=earlier), time="day", test_share=0.2)) == before


def test_groups_stay_whole_and_yet_no_row_trains_for_an_earlier_one(night):
    visit = pl.col("day").cast(pl.Int32) + pl.col("shop") % 9
    result = night(daily().with_columns(visit=visit), time="day", group="visit", test_share=0.2)
    assert is_whole(result, "visit")
    for fold in range(1, 5):
        training = result.filter(pl.col("fold").is_between(0, fold - 1), pl.col("fold_buffer") & (1 << fold) == 0)
        assert training["day"].max() < result.filter(fold=fold)["day"].min()
    assert result.filter(holdout=False, holdout_buffer=False)["day"].max() < result.filter("holdout")["day"].min()


def test_a_row_with_no_time_is_in_no_split(night):
    result = night(daily().with_columns(day=pl.when(pl.col("id") > 0).then("day")), time="day", test_share=0.1)
    assert result["fold", "fold_buffer", "holdout", "holdout_buffer"].row(0) == (0, 0b11110, False, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "region"}, "Cast it to a date"),
        ({"time": "shop", "gap": "7d"}, "plain numbers"),
        ({"time": "day", "group": "region"}, "drop --group"),
        ({"time": "cluster", "folds": 6}, "at least 6 different times"),
    ],
)
def test_times_that_cannot_be_cut_are_refused(night, options, message):
    with pytest.raises(InputError, match=message):
        night(daily(), **options)


@pytest.mark.parametrize(
    "options",
    [
        {"fold_scheme": "time"},
        {"gap": 3},
        {"time": "t", "gap": "3m"},
        {"time": "t", "repeats": 2},
        {"time": "t", "gap": -1},
    ],
)
def test_options_that_make_no_sense_together_are_refused(options):
    with pytest.raises(InputError, match=r"--time|--gap|--repeats"):
        Job(**options)
