"""What report.html holds, read without a browser."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reports import HOSTILE, Report
from scipy.spatial.distance import pdist, squareform
from tables import ALGORITHMS, blobs, customers
from topics import embedded, topics

import clusterflow
from clusterflow.errors import GateError, InputError
from clusterflow.tasks.report.charts import colour, numbers
from clusterflow.tasks.report.runner_up import runner_up
from clusterflow.tasks.report.wording import aligned

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def report(tmp_path):
    def make(rows, command=clusterflow.run, out="out", **options):
        try:
            record = command(rows, out=tmp_path / out, **options).record
        except GateError as error:
            record = error.record
        return Report(tmp_path / out / "runs" / record["run_id"])

    return make


def points(chart):
    """{trace name: (rows, 2)}"""
    dots = [trace for trace in chart["data"] if trace["mode"] == "markers"]
    return {trace["name"]: np.array([trace["x"], trace["y"]], float).T for trace in dots}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_gets_the_charts_that_apply_to_it(report, algorithm):
    found = report(blobs((60, 40, 30)), key="id", algorithm=algorithm)
    assert {"Rows", "Silhouettes", "Standardised means", "Clusters in each fold"} <= set(found.charts)
    assert ("Dendrogram" in found.charts) == (algorithm in ("agglomerative", "divisive"))
    assert ("Uncertainty" in found.charts) == (algorithm in ("soft-kmeans", "fuzzy-cmeans", "gmm"))
    assert ("k-distance" in found.charts) == (algorithm in ("dbscan", "hdbscan"))
    assert ("BIC by covariance model" in found.charts) == (algorithm == "gmm")
    sweep = found.record["sweep"]
    marked = [trace["x"] for chart in found.charts.values() for trace in chart["data"] if trace.get("name") == "chosen"]
    assert marked
    assert marked == [[pytest.approx(sweep["chosen"])]] * len(marked)
    assert sweep["reason"] in found.text


def test_two_features_are_drawn_in_their_own_units_and_keep_their_colours(report):
    rows = blobs((60, 40, 30)).with_columns(x=pl.col("x") + 1e8, y=pl.col("y") * 1e-12)
    chart = report(rows, key="id", k=3, exclude="blob").charts["Rows"]
    for cluster, (drawn, trace) in enumerate(zip(points(chart).values(), chart["data"], strict=True)):
        own = rows.filter(blob=f"b{cluster}").select("x", "y").to_numpy()
        assert (abs(drawn - own) < [1e-3, 1e-15]).all()
        assert trace["marker"]["color"] == colour(cluster)


@pytest.mark.parametrize("n_features", [5, 200])
def test_more_features_are_drawn_on_their_principal_components(report, n_features):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(150, 2)) * [3, 1]) @ rng.normal(size=(2, n_features)) + rng.normal(size=(150, n_features))
    found = report(pl.DataFrame(X), k=1, scale="none")
    left, singular, _ = np.linalg.svd(X - X.mean(0), full_matrices=False)
    assert abs(points(found.charts["Rows"])["cluster 0"]) == pytest.approx(abs(left * singular)[:, :2], abs=0.02)
    assert len(found.charts["Pairs of features"]["data"]) == 10


def test_given_distances_are_kept_in_the_picture(report):
    distances = pdist(blobs((20, 15, 10)).select("x", "y").to_numpy())
    found = report(pl.DataFrame(squareform(distances)), algorithm="agglomerative", metric="precomputed", k=1)
    assert pdist(points(found.charts["Rows"])["cluster 0"]) == pytest.approx(distances, abs=0.01)


@pytest.mark.parametrize("options", [{}, {"log": "x"}, {"pca": 2}])
def test_an_ellipse_holds_most_of_its_cluster(report, options):
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=(1000, 2)) @ [[1, 2], [0, 1]] + [9, 50]).T
    rows = pl.DataFrame({"x": np.exp(x) if "log" in options else x, "y": y})
    chart = report(rows, algorithm="gmm", k=1, covariance="VVV", scale="zscore", **options).charts["Rows"]
    outline, dots = np.array([chart["data"][-1][axis] for axis in "xy"]).T, points(chart)["cluster 0"]
    if "log" in options:
        outline[:, 0], dots[:, 0] = np.log(outline[:, 0]), np.log(dots[:, 0])
    edges, rays = np.diff(outline, axis=0), dots[:, None] - outline[:-1]
    sides = edges[:, 0] * rays[..., 1] - edges[:, 1] * rays[..., 0]
    assert np.mean((sides > 0).all(1) | (sides < 0).all(1)) == pytest.approx(0.95, abs=0.02)


def test_one_feature_is_a_histogram_and_dates_are_dates(report):
    days = [date(2020, 1, 1) + timedelta(day + 300 * (day > 20)) for day in range(40)]
    chart = report(pl.DataFrame({"day": days}), features="day", k=2).charts["Rows"]
    assert [trace["type"] for trace in chart["data"]] == ["histogram"] * 2
    assert chart["layout"]["xaxis"]["type"] == "date"
    assert np.datetime64(int(chart["data"][0]["x"][0]), "ms") == np.datetime64("2020-01-01")


def test_the_dendrogram_names_its_leaves_and_is_cut_between_the_clusters(report):
    chart = report("sample:usarrests", key="State", algorithm="agglomerative", k=4, scale="zscore").charts["Dendrogram"]
    merges = {trace["name"]: trace["y"][1::5] for trace in chart["data"]}
    between = merges.pop("between clusters")
    assert len(between) == 3
    assert sorted(map(len, merges.values())) == [6, 11, 11, 18]
    assert max(map(max, merges.values())) < chart["layout"]["shapes"][0]["y0"] < min(between)
    leaves = chart["layout"]["xaxis"]["ticktext"]
    assert abs(leaves.index("Iowa") - leaves.index("New Hampshire")) == 1


def test_it_opens_on_a_card_for_each_cluster(report):
    found = report("sample:usarrests", key="State", k=4, algorithm="kmeans")
    cards, labels = found.text.partition("What sets them apart")[0], pl.read_parquet(found.folder / "labels")
    for row in pl.read_parquet(found.folder / "clusters.parquet").iter_rows(named=True):
        assert f"{row['cluster']} {row['name']} {row['share']:.0%} · {row['size']} rows" in cards
        assert f"{row['rule']} Precision {row['rule_precision']:.0%}, recall {row['rule_recall']:.0%}" in cards
        assert f" {labels.filter(cluster=row['cluster'])['Murder'].median():.3g} " in found.text
        assert row["typical_State"] in found.text
    assert "Ohio" in [key for trace in found.charts["Rows"]["data"] for key in trace["text"]]


def test_the_telling_columns_come_first_with_shares_years_and_labels_that_differ(report):
    rows, rng = blobs((60, 40)), np.random.default_rng(0)
    spends = {f"spend_in_the_last_{days}_days_less_any_refunds": rng.normal(size=100) for days in (30, 90, 365)}
    rows = rows.with_columns(**spends, built=1939 + pl.col("id") % 2, app=(pl.col("blob") == "b0").cast(int))
    found = report(rows, key="id", features=[*spends, "x", "built", "app"], k=2, algorithm="kmeans", weight="x=9")
    table = found.text.partition("Profiles")[2]
    assert max(table.index(" x "), table.index(" blob ")) < min(table.index("spend_"), table.index("built"))
    assert "b0 100% vs 60%" in table
    assert " 1940 " in table
    assert "1,9" not in table
    heat = found.charts["Standardised means"]
    assert len(set(heat["layout"]["yaxis"]["ticktext"])) == 6
    assert {row[0].partition("<br>")[0] for row in heat["data"][0]["text"]} > set(spends)
    titles = [axis["title"] for name, axis in found.charts["Pairs of features"]["layout"].items() if "axis" in name]
    assert len(set(titles)) == 4
    assert not {"app", "built"} & set(titles)


def test_nothing_personal_is_in_the_report_or_the_profiles_unasked(report):
    rows = blobs((30, 30)).with_columns(
        contact=pl.format("person{}@example.com", "id"),
        who=pl.format("Person Number{}", pl.col("id") // 2),
        phone=5_550_100_000 + pl.col("id") * 7919,
        diagnosis=pl.format("condition {}", "blob"),
    )
    found = report(rows, key="contact", exclude=["id", "diagnosis"], algorithm="agglomerative", k=2)
    profiles = pl.read_parquet(found.folder / "profiles.parquet")
    assert set(profiles["column"]) == {"x", "y", "blob"}
    assert not re.search("example.com|Person N|5,?550,?1|condition b", found.text + json.dumps(found.charts))


def test_an_embedding_gets_a_map_and_no_chart_of_its_elements(report):
    X, _ = topics([20] * 12)
    found = report(embedded(X), key="id", k=12, algorithm="kmeans")
    assert not {"Pairs of features", "Standardised means"} & set(found.charts)
    assert "A map that keeps each row near its neighbours" in found.text
    islands = list(points(found.charts["Rows"]).values())
    assert max(dots.std(0).max() for dots in islands) < pdist([dots.mean(0) for dots in islands]).min()


def test_it_says_what_the_runner_up_would_split_or_merge():
    rows = blobs((60, 50, 40), centres=[(0, 0), (9, 0), (60, 60)]).drop("blob")

    def words(k, other):
        findings = clusterflow.run(rows, key="id", k=k, algorithm="kmeans", scale="none")._findings
        (clustering,) = findings.clusterings
        fitted = replace(clustering.fitted, sweep=replace(clustering.fitted.sweep, runners_up=(other,)))
        markup = runner_up(replace(clustering, fitted=fitted), findings.meaning.clusters[None], 0)
        return " ".join(re.sub("<[^>]*>", " ", markup).split())

    assert re.search(r"Split 0 .* into 55% and 45%, most of all by x \(-?0[.\d]* against [89]", words(2, 3))
    assert re.search(r"Merged 0 [^\d]* 1 [^\d]*$", words(3, 2))


def test_a_result_shows_itself_with_or_without_a_folder(tmp_path):
    job = {"key": "id", "k": 3, "algorithm": "kmeans", "name": {0: HOSTILE[0]}}
    clusterflow.run(blobs(), out=tmp_path / "out", **job)
    for result in (clusterflow.run(blobs(), **job), clusterflow.run(blobs(), out=tmp_path / "out", **job)):
        shown = result._repr_html_()
        assert shown.count("<article") == 3
        assert "<script" not in shown
        assert "&lt;script&gt;" in shown
        assert b'class="cards"' in result.report(tmp_path / "new" / "r.html").read_bytes()
        assert [len(trace.x) for trace in result.plot().data] == [300, 200, 100]
        assert result.plot("profiles").data[0].type == "heatmap"
        with pytest.raises(InputError, match=r'no plot "silhuettes"\. Did you mean "silhouettes"'):
            result.plot("silhuettes")


def test_it_says_what_was_dropped_and_imputed(report):
    rows = customers(200).with_columns(age=pl.when(pl.col("id") >= 10).then("age"), flat=1)
    text = report(rows, key="id", k=2).text
    assert "Imputed: 10 rows" in text
    assert "age 10 5.0%" in text
    assert "flat constant" in text


def test_a_held_run_shows_the_gate_and_what_became_of_the_clusters(report):
    rows, job = blobs((120, 80, 60, 40)), {"key": "id", "exclude": "blob", "algorithm": "kmeans", "scale": "zscore"}
    report(rows, **job)
    moved = pl.when(pl.col("blob") == "b0", pl.col("id") % 3 == 0).then(pl.col("x") - 20).otherwise("x")
    text = report(rows.filter(pl.col("blob") != "b3").with_columns(x=moved), max_churn=0.01, refit=True, **job).text
    assert text.index("Held by a gate") < text.index("--max-churn") < text.index("What sets them apart")
    assert "nothing published has changed" not in text  # it may be accepted later
    assert "New ids 4 Retired ids 3 Split 0 into 0 4" in text
    assert "churn failed" in text


def test_a_run_held_before_any_fit_has_no_charts_and_no_library(report):
    report(blobs(), key="id", k=3)
    found = report(blobs().with_columns(x=1.0), key="id", k=3)
    assert 'Feature "x" is constant' in found.text
    assert not found.charts
    assert found.size < 20_000


def test_every_command_has_a_report(report, tmp_path):
    assert "Clusters in each fold" not in report(blobs(), clusterflow.sweep, key="id").charts
    fitted = report(customers(300), key="id")
    predicted = report(customers(1, seed=1), clusterflow.predict, out="new", model=tmp_path / "out")
    assert f"fitted by run {fitted.record['run_id']}" in predicted.text
    assert predicted.charts["Silhouette"] == fitted.charts["Silhouette"]
    assert not any(advice in predicted.text for advice in fitted.record["sweep"]["advice"])
    by_column = report(blobs(), clusterflow.folds, out="folds", key="id", strata="blob")
    assert "b1 200 33.3%" in by_column.text
    assert [bars["name"] for bars in by_column.charts["Against random folds"]["data"]] == [
        "these folds",
        "random folds",
    ]


def test_all_noise_is_drawn_as_noise(report):
    found = report(blobs(), key="id", algorithm="dbscan", eps=1e-9)
    assert {name: len(dots) for name, dots in points(found.charts["Rows"]).items()} == {"noise": 600}


def test_it_stays_small_and_keeps_a_small_cluster_in_view(report):
    rows = blobs((40_000, 20_000, 3), centres=[(0, 0), (20, 0), (900, 900)])
    found = report(rows, key="id", k=3)
    drawn = points(found.charts["Rows"])
    assert len(drawn["cluster 2"]) >= 1
    assert sum(map(len, drawn.values())) < 3000
    assert found.size < 2_500_000


def test_thousands_of_clusters_show_the_largest(report):
    rows = pl.DataFrame(np.random.default_rng(0).uniform(size=(3000, 2)))
    found = report(rows, algorithm="dbscan", eps=0.01, min_samples=1)
    assert f"40 of {found.record['k']:,} clusters" in found.text
    assert len(found.charts["Rows"]["data"]) <= 20
    assert found.size < 2_500_000


@pytest.mark.parametrize(("n_shops", "detailed"), [(12, range(12)), (31, [0, 1, 2])])
def test_each_of_a_few_segments_gets_details_and_of_many_the_largest(tmp_path, n_shops, detailed):
    rows = pl.DataFrame(
        {"x": np.tile([0.0, 9], 6 * n_shops + 3), "shop": np.r_[0, 0, 1, 1, 2, 2, np.arange(n_shops).repeat(12)]}
    )
    result = clusterflow.run(rows, per="shop", k=2, algorithm="kmeans", out=tmp_path)
    found = Report(tmp_path / "latest")
    assert [shop for shop in range(n_shops) if f"Where shop is {shop} ·" in found.text] == list(detailed)
    assert found.text.count("Profiles") == len(detailed)
    assert "Clusters in each fold" not in found.charts
    assert result.plot(segment=2).data[0].meta.startswith("shop 2: ")


@given(st.lists(st.floats(-1e150, 1e150) | st.sampled_from([np.nan, np.inf]), min_size=1))
def test_rounding_moves_no_point_by_a_pixel(values):
    finite = np.isfinite(values)
    rounded = json.loads(json.dumps(numbers(values), allow_nan=False))
    assert [value is not None for value in rounded] == finite.tolist()
    if finite.any():
        before, after = np.array(values)[finite], np.array(rounded, float)[finite]
        assert abs(after - before).max() <= 1e-4 * np.ptp(before) + 1e-15 * abs(before).max()


def test_a_column_of_numbers_shares_its_decimals():
    assert aligned([3.14159, 12.0, -0.0001, None]) == ["3.14", "12.00", "0.00", ""]
    assert aligned([41655.2, 1e6]) == ["41,655", "1,000,000"]
    assert aligned([2e-12, "text"]) == ["2e-12", "text"]


def test_the_terminals_wording_loads_no_heavy_library():
    code = "import sys, clusterflow.tasks.report.wording; print({'numba', 'plotly', 'prefect'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True).strip() == "set()"
