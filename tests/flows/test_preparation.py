"""--scale auto through the whole pipeline: what it says, how it is overridden, and what later runs keep."""

import numpy as np
import polars as pl
import pytest
from messy import messy
from reference import same_partition
from reports import Report
from tables import blobs, by_key, published, record

import clusterflow
from clusterflow import InputError

ROWS = messy()
KMEANS = {"key": "id", "algorithm": "kmeans", "k": 3}


def features(result):
    return {feature.name: feature for feature in result.model.features}


def test_every_decision_is_said_in_the_summary_the_report_and_the_record(cli, tmp_path):
    ROWS.write_parquet("t.parquet")
    printed, run = (
        cli("run", "t.parquet", "--key", "id", "--algorithm", "kmeans", "--k", 3, "--out", "o").out,
        record("o"),
    )
    assert set(run["left_out"]) == {"truth_id", "spend_cents", "survey_year", "loaded_at", "comment"}
    said = {(entry["action"], *entry["columns"]) for entry in run["preparation"]}
    assert said >= {
        *[("category", "plan"), ("flag", "app", "card"), ("one category", "north", "south", "west")],
        *[("block", "x0", "x1"), ("place", "lat", "lon"), ("time of day", "opened_at", "closed_at")],
        *[("missing", "age"), ("missing", "plan"), ("log", "spend"), ("weight", "north", "south", "west")],
    }
    assert (run["scale"], run["wild"]) == ("auto", 2)
    report = Report(tmp_path / "o" / "latest").text
    for text in (*(entry["text"] for entry in run["preparation"]), *run["left_out"].values()):
        assert text in printed
        assert text in report


def test_the_job_file_holds_the_decisions_and_they_can_be_edited(cli, tmp_path):
    ROWS.rename({"comment": 'a\n"b" = 1'}).write_parquet("t.parquet")
    cli("init", "t.parquet", "--algorithm", "kmeans", "--k", 3)
    text = (tmp_path / "job.toml").read_text()
    assert {'log = ["spend"]', 'null."age" = ["-1"]', '    # "spend_cents",  # repeats spend'} <= set(text.splitlines())
    direct, from_file = clusterflow.run(ROWS, **KMEANS), clusterflow.run("job.toml")
    assert from_file.record["preparation"] == direct.record["preparation"]
    assert from_file.labels["cluster_distance"].equals(direct.labels["cluster_distance"])
    for before, after in [('log = ["spend"]', ""), ('null."age" = ["-1"]', ""), ('    "north",', '"survey_year",')]:
        text = text.replace(before, after)
    (tmp_path / "job.toml").write_text(text)
    edited = features(clusterflow.run("job.toml", exclude="x1", fresh=True))
    assert (edited["spend"].log_knee, edited["age"].missing_codes) == (None, ())
    assert edited.keys() ^ features(direct).keys() == {"north", "survey_year", "x1"}
    assert clusterflow.run("job.toml", scale="robust", weight={}, fresh=True).record["scale"] == "robust"


def test_flags_override_decisions():
    treat = {"survey_year": "category", "score": "raw", "spend": "number", "x0": "number"}
    result = clusterflow.run(ROWS, treat=treat, weight={"north": 2}, null=["x1=0", "plan=pro"], **KMEANS)
    found = features(result)
    assert found["survey_year"].levels == ("2019", "2020", "2021")
    assert (result.record["wild"], found["spend"].log_knee, found["x0"].group) == (0, None, None)
    assert (found["north"].weight, found["x1"].missing_codes, found["plan"].missing_codes) == (2, (0,), ("pro", "?"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treat": "plan=latitude"}, 'cannot make "plan"'),
        ({"treat": "lat=latitude"}, "as many latitudes as longitudes"),
        ({"treat": "age=old"}, "one of number, raw"),
        ({"treat": "age=raw", "scale": "range"}, "guides --scale auto"),
        ({"null": "agee=1"}, "age"),
        ({"null": "age=1x"}, "no value of that number"),
        ({"row_weight": "plan"}, "column of numbers"),
        ({"row_weight": "score"}, "weight of 0 or more"),
        ({"metric": "haversine", "features": "lat"}, "two columns"),
        ({"metric": "haversine", "scale": "zscore"}, "as they are"),
    ],
)
def test_an_option_that_cannot_be_followed_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        clusterflow.run(ROWS, **KMEANS | options)


def test_a_later_night_keeps_the_decisions_and_a_wild_cell_moves_no_other_row(tmp_path):
    first = clusterflow.run(ROWS, out=tmp_path, **KMEANS)
    tonight = ROWS.with_columns(
        spend=pl.when(id=9).then(99_999_999).otherwise("spend"), spend_cents=pl.col("x0"), extra=pl.col("x1")
    )
    second = clusterflow.run(tonight, out=tmp_path, allow_drift="spend", **KMEANS)
    assert second.model.features == first.model.features
    assert second.record["left_out"]["spend_cents"] == "repeats spend"
    assert second.labels["cluster_status"][9] == "wild value"
    assert by_key(second.labels.filter(pl.col("id") != 9)).items() <= by_key(first.labels).items()
    assert features(clusterflow.run(ROWS, out=tmp_path, weight="north=1", **KMEANS))["north"].weight == 1


def test_predict_equals_the_fit_and_flags_wild_values(tmp_path):
    fitted = clusterflow.run(ROWS, out=tmp_path, **KMEANS).labels
    predicted = clusterflow.predict(ROWS, model=tmp_path).labels
    columns = ["cluster", "cluster_status", "cluster_distance"]
    assert predicted[columns].equals(fitted[columns])
    assert predicted["cluster_outlier"][:2].all()
    assert same_partition(fitted["cluster"][3:], ROWS["truth_id"][3:])


def test_a_streamed_table_gives_the_labels_of_one_in_memory(tmp_path):
    messy(6000).with_columns(n=pl.col("id") % 4).write_parquet(tmp_path / "t.parquet", row_group_size=2000)
    for name, limit in (("held", None), ("streamed", "1MiB")):
        clusterflow.run(tmp_path / "t.parquet", out=tmp_path / name, memory_limit=limit, row_weight="n", **KMEANS)
    held, streamed = (published(tmp_path / name) for name in ("held", "streamed"))
    assert streamed["cluster", "cluster_status"].equals(held["cluster", "cluster_status"])
    assert streamed["cluster_distance"].to_numpy() == pytest.approx(held["cluster_distance"].to_numpy(), rel=1e-4)


def test_null_codes_are_nulls_under_any_scaling():
    rows = blobs().with_columns(z=pl.col("x") * pl.col("y")).cast({"x": pl.Float32})
    coded, blank = (rows.with_columns(x=pl.when(pl.col("id") % 9 > 0).then("x").otherwise(v)) for v in (-99.9, None))
    for missing in ("impute", "skip"):
        options = KMEANS | {"scale": "zscore", "missing": missing}
        columns = ["cluster", "cluster_status", "cluster_distance"]
        expected = clusterflow.run(blank, **options).labels[columns]
        assert clusterflow.run(coded, null={"x": -99.9}, **options).labels[columns].equals(expected)


def test_a_word_among_the_numbers_of_a_csv_can_mean_missing(tmp_path):
    worded = pl.when(pl.col("id") % 50 > 0).then(pl.col("x", "blob").cast(pl.String)).otherwise(pl.lit("refused"))
    blobs().with_columns(worded.name.keep()).write_csv(tmp_path / "t.csv")
    result = clusterflow.run(tmp_path / "t.csv", null=["x=refused", "blob=refused"], **KMEANS)
    assert (features(result)["x"].kind, result.labels["x"].null_count()) == ("number", 12)
    assert (result.labels["blob"] == "refused").sum() == result.record["imputed"] == 12


def test_haversine_finds_the_coordinates_and_measures_in_metres(tmp_path):
    rng, town = np.random.default_rng(0), np.arange(300) % 3
    rows = pl.DataFrame(
        {"lng": rng.normal(10 + 0.05 * town, 0.001), "price": rng.random(300), "lat": rng.normal(70, 0.0003, 300)}
    )
    near = clusterflow.run(rows, metric="haversine", algorithm="dbscan", eps=150, out=tmp_path)
    assert near.record["features"] == ["lat", "lng"]
    assert same_partition(near.labels["cluster"], town)
    assert clusterflow.run(rows, metric="haversine", algorithm="dbscan", eps=2000).record["k"] == 1  # 1,900 m apart
    centred = clusterflow.run(rows, metric="haversine", algorithm="kmeans", out=tmp_path)
    assert same_partition(centred.labels["cluster"], town)
    assert 30 < centred.labels["cluster_distance"].mean() < 60


@pytest.mark.parametrize("algorithm", ["kmeans", "fuzzy-cmeans", "gmm"])
def test_no_cluster_is_below_the_least_size(algorithm):
    result = clusterflow.run(blobs((300, 200, 12)), exclude="blob", algorithm=algorithm, k_max=4, min_size=30)
    assert min(result.record["sizes"]) >= 30


def test_names_that_polars_would_take_for_patterns_are_features():
    result = clusterflow.run(blobs().rename({"x": "^a$", "blob": "^b$"}), **KMEANS)
    assert result.record["features"] == ["^a$", "y", "^b$"]
