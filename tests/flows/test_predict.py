import polars as pl
import pytest
from reference import same_partition
from tables import blobs, by_key, published, record

import clusterflow
from clusterflow import InputError


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    clusterflow.run(blobs(), key="id", exclude="blob", out=out)
    return out


def test_predict_uses_the_saved_transform_and_flags_outliers(model, cli):
    new = pl.DataFrame({"y": [28.0, 28.5, 300.0, None], "x": [40, 41, 40, None], "id": [1, 2, 3, 4]})
    new.write_csv("new.csv")
    cli("predict", "new.csv", "--model", model, "--out", "p")
    labels = published("p")
    assert labels["cluster"].to_list() == [2, 2, 2, -2]
    assert labels["cluster_outlier"].to_list() == [False, False, True, False]
    assert record("p")["model_run"] == record(model)["run_id"]


def test_few_of_the_fitted_rows_are_outliers(model):
    assert clusterflow.predict(blobs(seed=9), model=model).labels["cluster_outlier"].mean() < 0.01


@pytest.mark.parametrize(
    ("rows", "words"),
    [(blobs().rename({"x": "X"}), 'no column "x"'), (blobs().cast({"x": pl.String}), '"x" is of type String')],
)
def test_a_missing_or_retyped_column_is_named(model, rows, words):
    for predict in (clusterflow.load_model(model).predict, lambda rows: clusterflow.predict(rows, model=model)):
        with pytest.raises(InputError, match=words):
            predict(rows)


def test_a_folder_belongs_to_one_command(model):
    with pytest.raises(InputError, match="holds runs of `clusterflow run`"):
        clusterflow.predict(blobs(), model=model, out=model)


def test_folds_from_a_model_persist_under_its_key(model, tmp_path):
    before = clusterflow.folds(blobs(), model=model, out=tmp_path).labels
    after = clusterflow.folds(pl.concat([blobs((9, 9, 9), 1, -27), blobs()[5:]]), model=model, out=tmp_path).labels
    assert by_key(before) == by_key(published(model))
    assert by_key(after.filter(pl.col("id") >= 0), "fold").items() <= by_key(before, "fold").items()


def test_folds_from_a_column(cli):
    blobs().write_parquet("t.parquet")
    cli("folds", "t.parquet", "--strata", "blob", "--folds", 4, "--out", "f")
    labels = published("f")
    assert same_partition(labels["cluster"], labels["blob"])
    assert set(labels.group_by("blob", "fold").len()["len"]) == {75, 50, 25}


def test_folds_from_labels_that_the_table_has_already():
    rows = blobs().with_columns(cluster=pl.col("blob").str.slice(1).cast(int) * 10)
    assert clusterflow.folds(rows, strata="cluster").labels.drop("fold", "row_number").equals(rows)


def test_a_word_that_meant_missing_in_the_fitted_file_does_so_in_the_next(cli):
    rows = blobs().drop("blob")
    rows.with_columns(x=pl.when(pl.col("id") == 7).then(pl.lit("unknown")).otherwise("x")).write_csv("rows.csv")
    cli("run", "rows.csv", "--key", "id", "--null", "x=unknown", "--out", "m")
    cli("predict", "rows.csv", "--model", "m", "--out", "p")
    fitted, labelled = (published(out).select("cluster", "cluster_status") for out in "mp")
    assert labelled.equals(fitted)
    assert labelled["cluster_status"].to_list().count("imputed") == 1
