"""What is decided about each sort of column, over many seeds."""

import datetime

import numpy as np
import polars as pl
import pytest

from clusterflow.data.model.auto.decisions import decide
from clusterflow.data.model.auto.scaling import automatic_transform
from clusterflow.data.model.auto.wording import describe_decisions
from clusterflow.job import Job

N = 600


def seeds():
    return map(np.random.default_rng, range(20))


def decided(columns, **options):
    rows = pl.DataFrame(columns)
    features, left_out = decide(rows, rows.height, Job(**options))
    return {feature.name: feature for feature in features}, left_out


def scaled(columns):
    features = list(decided(columns)[0].values())
    ranges = {feature.name: 1.0 for feature in features}
    return automatic_transform(features, pl.DataFrame(columns), ranges, "impute").apply(pl.DataFrame(columns))


def mixed_with(values, other, count):
    return np.concatenate([np.broadcast_to(other, count), values[count:]])


def test_columns_that_name_or_date_a_row_stay_out():
    rng = np.random.default_rng(0)
    words = np.array(["the", "quick", "brown", "fox", "jumps", "over", "a", "lazy", "dog", "again"])
    out = {
        "store_id": rng.choice(["a", "b"], N),
        "first_name": rng.choice([f"Name{i}" for i in range(30)], N),
        "email_body": rng.choice([" ".join(rng.permutation(words)) for _ in range(20)], N),
        "tail": [f"T{i // 2}" for i in range(N)],
        "signed_up": rng.choice(["2024-01-31", "2024-02-29"], N),
        "etl_batch": rng.integers(3, size=N),
        "load_hour": rng.integers(24, size=N),
        "fiscal_year": rng.integers(2019, 2023, N),
        "Month": rng.integers(1, 13, N),
        "order_date": rng.integers(20240101, 20240128, N),
        "product_code": rng.choice([1001, 2050, 9003], N),
        "flight": rng.integers(1, 4000, N),
        "area": rng.choice([f"{i:05}" for i in range(40)], N),
        "tags": [list(range(i % 4)) for i in range(N)],
    }
    kept = {
        "year_built": rng.integers(1900, 2020, N),
        "day_minutes": rng.integers(300, size=N),
        "load": rng.random(N),
        "batch_size": rng.integers(1, 9, N),
        "number_of_orders": rng.integers(9, size=N),
        "product_name": rng.choice(["tea", "coffee", "cocoa"], N),
        "payment_type": rng.integers(1, 5, N),
    }
    features, left_out = decided(out | kept)
    assert (list(left_out), list(features)) == (list(out), list(kept))
    assert features["payment_type"].levels == ("1", "2", "3", "4")
    assert list(decided({"year": out["fiscal_year"]})[0]) == ["year"]  # with nothing else to go on


CODES = {
    "below readings": (lambda rng: mixed_with(rng.normal(20, 9, N), -200, 90), (-200,)),
    "below counts": (lambda rng: mixed_with(rng.integers(300, size=N), -1, 60), (-1,)),
    "above ages": (lambda rng: mixed_with(rng.integers(18, 66, N), 999, 4), (999,)),
    "above ratings": (lambda rng: mixed_with(mixed_with(rng.integers(1, 6, N), 98, 20), 99, 9), (98, 99)),
    "a pile at zero": (lambda rng: mixed_with(rng.normal(500, 20, N), 0, 100), ()),
    "a cap": (lambda rng: rng.normal(90, 9, N).round().clip(None, 99), ()),
    "a price list": (lambda rng: rng.choice([9, 29, 99], N), ()),
    "a scale around zero": (lambda rng: rng.integers(-2, 3, N), ()),
    "a rounded bell": (lambda rng: rng.normal(8, 3.5, N).round(), ()),
    "a far group": (lambda rng: mixed_with(rng.normal(50, 5, N), rng.normal(-40, 1, 30), 30).round(), ()),
}


@pytest.mark.parametrize("case", CODES)
def test_codes_for_missing(case):
    make, codes = CODES[case]
    assert {decided({"v": make(rng)})[0]["v"].missing_codes for rng in seeds()} == {codes}


def test_a_date_that_means_never_is_missing():
    days = [datetime.date(2024, 1, 1 + i % 28) if i % 9 else datetime.date(9999, 12, 31) for i in range(N)]
    (feature,) = decided({"ends": days}, features="ends")[0].values()
    assert list(map(feature.typed, feature.missing_codes)) == [datetime.date(9999, 12, 31)]


TAILS = {
    "log-normal": (lambda rng: rng.lognormal(3, 1.2, N), True),
    "mostly zero": (lambda rng: rng.lognormal(3, 1.5, N) * (rng.random(N) < 0.3), True),
    "debits": (lambda rng: -rng.lognormal(3, 1.2, N), True),
    "groups by magnitude": (lambda rng: rng.lognormal(rng.choice([2, 4.5, 7], N, p=[0.6, 0.3, 0.1]), 0.3), True),
    "a bell around zero": (lambda rng: rng.normal(size=N), False),
    "a bell with a wild value": (lambda rng: mixed_with(rng.normal(50, 5, N), 1e6, 1), False),
    "a bell with a small group": (lambda rng: mixed_with(rng.normal(50, 5, N), rng.normal(100, 5, 40), 40), False),
}


@pytest.mark.parametrize("case", TAILS)
def test_only_a_long_tail_gets_a_logarithm(case):
    make, is_long = TAILS[case]
    assert {decided({"v": make(rng)})[0]["v"].log_knee is not None for rng in seeds()} == {is_long}


FAR = {
    "slips of the unit": (lambda rng, v, w: (mixed_with(v, v[:12] * 1000, 12), w), 12),
    "one value several times": (lambda rng, v, w: (mixed_with(v, 1e6, 12), w), 12),
    "a tight group": (lambda rng, v, w: (mixed_with(v, v[:8] + 1e4, 8), w), 0),
    "a loose group that differs in more": (
        lambda rng, v, w: (mixed_with(v, v[:12] * 1000, 12), mixed_with(w, w[:12] + 5, 12)),
        0,
    ),
    "a group and a slip beyond it": (lambda rng, v, w: (mixed_with(mixed_with(v, v[:9] - 1e3, 9), -1e9, 1), w), 1),
}


@pytest.mark.parametrize("case", FAR)
def test_far_values_are_wild_unless_they_are_a_group(case):
    make, n_wild = FAR[case]
    for rng in seeds():
        v, w = make(rng, rng.normal(100, 15, N), rng.normal(size=N))
        found = scaled({"v": v, "w": w})
        assert np.flatnonzero(found.wild).tolist() == list(range(n_wild))
        assert found.X[20:, 0].std() == pytest.approx(0.86, abs=0.15)
        assert abs(found.X).max() < 12


def test_a_wild_element_does_not_squash_an_embedding():
    vectors = np.random.default_rng(0).normal(size=(N, 24))
    found = scaled({"e": np.where(np.arange(vectors.size).reshape(N, -1) == 30, 1e6, vectors)})
    assert np.flatnonzero(found.wild).tolist() == [1]
    assert found.X[2:].std() == pytest.approx(scaled({"e": vectors}).X.std(), rel=0.02)


def test_a_block_keeps_its_geometry():
    for rng in seeds():
        points = mixed_with(rng.standard_t(3, N) * 5, rng.normal(400, 1, 10), 10), rng.uniform(0, 60, N)
        found = scaled(dict(zip(["pos_x", "pos_y"], points, strict=True)))
        offsets, own = np.transpose(points)[~found.wild], found.X[~found.wild]
        offsets, own = offsets - offsets[0], own - own[0]
        assert own * (offsets[-1, 1] / own[-1, 1]) == pytest.approx(offsets)


def test_a_series_in_different_units_is_no_block_and_pixels_are_one():
    rng = np.random.default_rng(0)
    assert not any(each.group for each in decided({f"a{i}": rng.normal(0, 10**i, N) for i in range(4)})[0].values())
    pixels = {f"p{i}": rng.integers(256 if i > 3 else 2, size=N) for i in range(32)}
    assert {feature.group for feature in decided(pixels)[0].values()} == {"p0 … p31"}


def test_a_code_and_its_label_repeat_each_other_but_amounts_that_are_zero_together_do_not():
    for rng in seeds():
        level, spends = rng.integers(5, size=N), rng.random(N) < 0.06
        columns = {"grade": np.array(list("dbeac"))[level], "points": level * 10}
        columns |= {name: rng.uniform(1, 9, N) * spends for name in ("food", "drink")}
        assert decided(columns)[1] == {"points": "repeats grade"}


def test_a_missing_number_is_estimated_from_a_category():
    rng = np.random.default_rng(0)
    senior = np.arange(N) % 5 == 0
    age = mixed_with(rng.normal(30 + 35 * senior, 3), np.nan, 10)
    found = scaled({"age": age, "plan": np.where(senior, "calm", rng.choice(["fast", "cheap"], N))})
    assert found.X[:10, 0] == pytest.approx(np.where(senior[:10], found.X[senior, 0].mean(), 0), abs=0.3)


def test_a_block_has_one_weight_when_another_column_repeats_one_of_its_own():
    x, y, noise = np.random.default_rng(0).normal(size=(3, N))
    features = decided({"x": x, "y": y, "reach": x + noise / 9})[0]
    assert features["x"].weight == features["y"].weight < 1


def test_a_wild_value_in_a_kept_flag_is_flagged():
    features = list(decided({"f": np.arange(N) % 2})[0].values())
    tonight = pl.DataFrame({"f": mixed_with(np.arange(N) % 2, 999, 1)})
    found = automatic_transform(features, tonight, {"f": 999.0}, "impute").apply(tonight)
    assert np.flatnonzero(found.wild).tolist() == [0]
    assert found.X[1:].var() == pytest.approx(2, rel=0.01)


def test_many_weights_are_said_by_their_reason():
    rng = np.random.default_rng(0)
    columns = {
        f"{pair}_{side}": base + rng.normal(0, 0.1, N)
        for pair, base in zip("abcdefg", rng.normal(size=(7, N)), strict=True)
        for side in "pq"
    }
    (entry,) = describe_decisions(list(decided(columns)[0].values()))
    assert entry == {
        "action": "weight",
        "columns": list(columns),
        "text": "each counts less, as it largely repeats another",
    }
