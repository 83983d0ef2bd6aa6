import json
import subprocess
import sys
import tomllib
from pathlib import Path

import polars as pl
import pytest
from reference import csv_path
from tables import blobs, published, record

from clusterflow import Job


@pytest.mark.parametrize("seed", [0, 1, 2, 3])
def test_usarrests_gives_rs_answer(cli, seed):
    printed = cli(
        "run",
        csv_path("usarrests"),
        "--key",
        "State",
        "--k",
        4,
        "--seed",
        seed,
        "--scale",
        "zscore",
        "--out",
        "o",
        "--json",
    )
    run = json.loads(printed.out)
    assert run == record("o")
    assert run["sizes"] == [16, 13, 13, 8]
    assert run["metrics"]["inertia"] == pytest.approx(56.40317, abs=1e-5)
    assert run["metrics"]["total_ss"] == pytest.approx(196)
    assert run["metrics"]["silhouette"] == pytest.approx(0.3396889)
    per_cluster = published("o", "State").pivot("fold", index="cluster", values="State", aggregate_function="len")
    counts = per_cluster.drop("cluster").to_numpy()
    assert (counts.max(1) - counts.min(1)).max() <= 1
    assert set(counts.sum(0)) == {10}


def test_the_summary_shows_clusters_in_original_units_and_where_the_files_are(cli):
    printed = cli("run", "sample:usarrests", "--key", "State", "--choose", "elbow", "--out", "o").out
    assert record("o")["k"] == 4
    for words in ("50 rows", "Murder", "13.94", "High murder", "elbow", "o/latest/labels", "report.html"):
        assert words in printed


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        ("id,x\n1,1.5\n2,2.5\n", ["--key", "Id"], 'Did you mean "id"'),
        ("id,x\n1,1.5\n2,2.5\n", ["--features", "xx"], 'Did you mean "x"'),
        ("id,x\n1,1.5\n2,2.5\n1,3.5\n", ["--key", "id"], "1 is on more than one row"),
        ("id,x\n1,1.5\n,2.5\n", ["--key", "id"], "null"),
        ("id,x\n", [], "no rows"),
        ("name,town\na,b\nc,d\n", [], "no numeric column"),
        ("x,y\n1,1\n2,inf\n3,2\n", [], "infinite"),
        ("x,y\n1,1\n1,1\n3,2\n", ["--k", "3", "--folds", "0"], "distinct"),
        ("x,Cluster\n1,1\n2,5\n", [], "--label-name"),
        ("x,y\n1,\n2,5\n3,4\n", ["--missing", "fail"], '"y" has missing values'),
        ("x,y\n1,2\n2,5\n", ["--kk", "3"], "Did you mean"),
        ("x,y\n1,2\n2,5\n", ["--log", "z"], "not a feature"),
    ],
)
def test_bad_input_exits_2_with_one_message(cli, content, flags, words):
    Path("t.csv").write_text(content)
    printed = cli("run", "t.csv", "--out", "o", *flags, status=2)
    assert words in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert not Path("o/latest").exists()


def test_a_missing_file_suggests_the_nearest(cli):
    Path("orders.csv").write_text("x\n1\n")
    assert "orders.csv" in cli("run", "order.csv", "--out", "o", status=2).err


def test_init_writes_a_job_that_runs_and_is_never_overwritten(cli):
    cli("init")
    cli("run", "job.toml", "--k", 3)
    assert (record("out")["key"], record("out")["k"]) == (["State"], 3)
    assert "--file" in cli("init", status=2).err


def test_every_comment_in_a_job_file_is_a_real_option(cli):
    blobs().write_parquet("t.parquet")
    cli("init", "t.parquet", "--scale", "zscore")
    text = Path("job.toml").read_text()
    assert tomllib.loads(text) == {"source": "t.parquet", "key": ["id"], "scale": "zscore", "out": "out"}
    examples = tomllib.loads("\n".join(line[2:] for line in text.splitlines() if line[:2] == "# " and " = " in line))
    assert examples["features"] == ["x", "y"]
    assert set(examples) <= set(Job.model_fields)


def test_sweep_leaves_latest_alone(cli):
    blobs().write_parquet("t.parquet")
    cli("run", "t.parquet", "--k", 2, "--out", "o")
    before = record("o")
    swept = json.loads(cli("sweep", "t.parquet", "--out", "o", "--json").out)
    assert (record("o"), swept["sweep"]["chosen"]) == (before, 3)
    folder = Path("o/runs", swept["run_id"])
    assert pl.read_parquet(folder / "sweep.parquet").filter("chosen")["k"].to_list() == [3]
    assert (folder / "report.html").exists()
    assert not (folder / "labels").exists()


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("from clusterflow.cli.arguments import parse; import clusterflow.cli", "prefect numba numpy polars"),
        ("from clusterflow.clustering import *", "prefect polars duckdb pyarrow sklearn"),
        ("import clusterflow; clusterflow.run('sample:usarrests', k=2)", "prefect pandas sqlglot"),
    ],
)
def test_imports_stay_light(code, absent):
    check = f"{code}\nimport sys\nprint([name for name in {absent.split()} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-P", "-c", check], text=True).strip() == "[]"
