"""Small inputs of the kinds that real tables hold, run with default settings."""

import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import clusterflow

pytestmark = pytest.mark.parametrize("seed", range(3))


def run(rows, **options):
    return clusterflow.run(pl.DataFrame(rows), folds=0, **options)


def agreement(result, truth):
    return adjusted_rand_score(truth, result.labels["cluster"])


def said(result, action):
    return {name for entry in result.record["preparation"] if entry["action"] == action for name in entry["columns"]}


def people(rng, n_rows=900):
    group = rng.permutation(np.arange(n_rows) % 3)
    age, income = rng.normal(np.array([30, 30, 60])[group], 3), rng.normal(np.array([30e3, 90e3, 60e3])[group], 5e3)
    return {"age": age, "income": income}, group


def test_a_wild_value_is_labelled_and_flagged_and_claims_no_cluster(seed):
    rows, group = people(np.random.default_rng(seed))
    rows["income"][7] = 9_999_999
    result = run(rows)
    assert result.record["k"] == 3
    assert agreement(result, group) > 0.98
    assert result.labels["cluster"][7] >= 0
    assert (result.labels["cluster_status"] == "wild value").arg_true().to_list() == [7]
    assert result.clusters["income"].max() < 92_000


def test_a_small_far_group_is_kept_and_squashes_nothing(seed):
    rng = np.random.default_rng(seed)
    rows, group = people(rng, 1500)
    rows["income"][:12], rows["age"][:12], group[:12] = rng.normal(5e6, 5e3, 12), rng.normal(45, 3, 12), 3
    result = run(rows, k=4)
    assert result.record["wild"] == 0
    assert result.record["sizes"][-1] == 12
    assert agreement(result, group) > 0.98


def test_a_code_for_missing_is_named_and_makes_no_cluster(seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=1000)
    readings = rng.normal([20, 45, 900], [2, 4, 50], (1000, 3)) + np.outer(group, [12, 25, 300])
    readings[rng.random(1000) < 0.18, :2] = -200
    readings[rng.random(1000) < 0.04, 2] = -200
    result = run(dict(zip(["heat", "damp", "ozone"], readings.T, strict=True)))
    assert result.record["k"] == 2
    assert agreement(result, group) > 0.93
    assert {"action": "missing", "columns": ["heat", "damp", "ozone"], "text": "-200 means missing"} in result.record[
        "preparation"
    ]
    assert result.labels["cluster"].min() == 0
    assert ((result.labels["cluster_status"] == "imputed") == (readings == -200).any(1)).all()


def test_a_real_pile_at_zero_is_kept(seed):
    rng = np.random.default_rng(seed)
    idle = rng.random(600) < 0.3
    result = run({"power": np.where(idle, 0, rng.normal(500, 40, 600)), "heat": rng.normal(20, 2, 600)})
    assert result.record["imputed"] == 0
    assert agreement(result, idle) == 1


def test_long_tails_make_no_tiny_segments(seed):
    rng = np.random.default_rng(seed)
    result = run(
        {"amount": rng.lognormal(4, 1.8, 3000), "orders": rng.poisson(2, 3000), "age": rng.uniform(18, 80, 3000)}
    )
    assert min(result.record["sizes"]) >= 30
    assert said(result, "log") == {"amount"}


def test_an_unrelated_region_does_not_become_the_clusters(seed):
    rng = np.random.default_rng(seed)
    rows, group = people(rng, 600)
    region = rng.integers(4, size=600)
    rows |= {name: (region == i).astype(int) for i, name in enumerate(["north", "south", "east", "west"])}
    for result in (run(rows, k=3), run(rows)):
        assert agreement(result, group) > 0.98
    assert said(result, "one category") == {"north", "south", "east", "west"}


def test_a_flag_is_one_feature_however_it_is_spelt(seed):
    rng = np.random.default_rng(seed)
    taste = rng.normal(size=400)
    flags = {name: taste * rng.random() + rng.normal(size=400) > rng.uniform(-1, 1) for name in ("app", "card", "news")}
    spellings = [lambda flag: flag, lambda flag: flag.astype(int), lambda flag: np.where(flag, "yes", "no")]
    first, *others = (
        run({"spend": taste} | {name: spelt(flag) for name, flag in flags.items()}) for spelt in spellings
    )
    assert first.record["features"] == ["spend", *flags]
    assert all(other.labels["cluster"].equals(first.labels["cluster"]) for other in others)


def test_categories_alone_are_clustered(seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=600)
    answers = (np.where(rng.random(600) < 0.85, (group + shift) % 4, rng.integers(4, size=600)) for shift in range(6))
    result = run({name: np.array(list("abcd"))[answer] for name, answer in zip("pqrstu", answers, strict=True)})
    assert agreement(result, group) > 0.9


def test_a_repeated_column_counts_once(seed):
    rng = np.random.default_rng(seed)
    rows = {"spend": rng.lognormal(5, 0.6, 500), "age": rng.uniform(18, 80, 500), "visits": rng.gamma(4, 2, 500)}
    repeated = run(rows | {"cents": (rows["spend"] * 100).round(), "size": np.log(rows["spend"])}, k=4)
    assert repeated.record["left_out"] == {"cents": "repeats spend", "size": "repeats spend"}
    assert repeated.labels["cluster"].equals(run(rows, k=4).labels["cluster"])


def test_nearly_repeated_columns_count_once(seed):
    rng = np.random.default_rng(seed)
    group, size = rng.integers(2, size=500), rng.normal(size=500)
    sizes = {name: size + rng.normal(0, 0.1, 500) for name in ("length", "width", "height", "mass", "girth")}
    assert agreement(run(sizes | {"score": rng.normal(8 * group)}, k=2), group) > 0.98


@pytest.mark.parametrize("west", [7.0, 179.4])
def test_coordinates_are_places_on_a_globe(seed, west):
    rng = np.random.default_rng(seed)
    town = np.arange(500) % 5
    east = (rng.normal(west + 0.3 * town, 0.01) + 180) % 360 - 180
    result = run({"lat": rng.normal(45, 0.01, 500), "lon": east})
    assert agreement(result, town) == 1
    assert np.sort((result.clusters["lon"].to_numpy() - west + 1) % 360) == pytest.approx(
        1 + 0.3 * np.arange(5), abs=0.01
    )


@pytest.mark.parametrize("peaks", [(7, 12, 19), (0, 8, 16)])
def test_the_time_of_day_is_a_circle(seed, peaks, tmp_path):
    peak = np.arange(450) % 3
    seconds = np.random.default_rng(seed).normal(np.array(peaks)[peak] * 3600, 1800).astype(int) % 86_400
    times = [f"{each // 3600:02}:{each // 60 % 60:02}:{each % 60:02}" for each in seconds]
    pl.DataFrame({"at": times}).write_csv(tmp_path / "t.csv")
    result = clusterflow.run(tmp_path / "t.csv", features="at")
    assert agreement(result, peak) == 1
    assert any(abs(mean.hour * 60 + mean.minute - peaks[1] * 60) < 15 for mean in result.clusters["at"])
    typed = run({"at": list(map(datetime.time.fromisoformat, times))})
    assert typed.labels["cluster"].equals(result.labels["cluster"])


def topics(rng):
    topic = np.repeat(np.arange(5), [120, 100, 80, 60, 40])
    return rng.normal(size=(5, 48))[topic] + rng.normal(0, 0.7, (400, 48)), topic


def test_vectors_that_pandas_wrote_give_the_frames_clusters(seed, tmp_path):
    import pandas as pd

    vectors, topic = topics(np.random.default_rng(seed))
    pd.DataFrame({"embedding": list(vectors)}).to_csv(tmp_path / "t.csv", index=False)
    result = clusterflow.run(tmp_path / "t.csv")
    assert agreement(result, topic) == 1
    assert result.labels["cluster"].equals(run({"embedding": vectors}).labels["cluster"])


def test_an_embedding_outweighs_an_unrelated_number(seed):
    rng = np.random.default_rng(seed)
    vectors, topic = topics(rng)
    assert agreement(run({"embedding": vectors / 50, "price": rng.uniform(1, 500, 400)}), topic) == 1


@pytest.mark.parametrize("scale", ["auto", "zscore"])
def test_a_row_of_weight_three_is_three_copies(seed, scale):
    rng = np.random.default_rng(seed)
    rows = pl.DataFrame(people(rng, 300)[0]).with_columns(
        spend=rng.lognormal(3, 1.5, 300).clip(0, 300),
        plan=rng.choice(["a", "b", "c"], 300),
        n=rng.choice([0, 1, 3], 300),
    )
    copies = np.repeat(np.arange(300), rows["n"])
    options = {"algorithm": "kmeans", "k": 3, "scale": scale}
    weighted, copied = run(rows, row_weight="n", **options), run(rows[copies].drop("n"), **options)
    assert agreement(copied, weighted.labels["cluster"][copies]) == 1
    assert weighted.labels["cluster"].min() == 0
    assert weighted.record["metrics"]["inertia"] == pytest.approx(copied.record["metrics"]["inertia"])
    assert sorted(weighted.clusters["spend"]) == pytest.approx(sorted(copied.clusters["spend"]))
