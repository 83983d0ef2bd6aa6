"""docs/tutorial.md, block by block."""

import re
import shlex
from pathlib import Path

import duckdb
import polars as pl
from tables import published, record

from clusterflow.data.samples import orders

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"


def test_the_tutorial_runs_and_its_names_fit_its_segments(cli):
    runs, revenue = {}, []
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", TUTORIAL.read_text()):
        if language == "toml":
            Path("job.toml").write_text(block)
        elif language == "python":
            exec(block, {})
        elif language == "sql":
            with duckdb.connect("shop.duckdb") as shop:
                revenue = shop.sql(block).fetchall()
        for program, *arguments in map(shlex.split, block.splitlines() if language == "sh" else ()):
            if program == "python":
                assert arguments[:2] == ["-m", orders.__name__]
                orders.main(arguments[2:])
            else:
                cli(*arguments)
                runs[record("segments")["run_id"]] = published("segments", "customer_id")
    first, renamed, second_night = runs.values()
    assert first["cluster"].equals(renamed["cluster"])
    assert 0 < record("segments")["churn"] < 0.03
    medians = second_night.group_by("cluster_name").agg(pl.median("recency", "frequency", "monetary"))
    leaders = [medians.sort(column)["cluster_name"][-1] for column in ("recency", "frequency", "monetary")]
    assert leaders == ["Lapsed", "Loyal", "Big spenders"]
    assert {name: customers for name, customers, _ in revenue} == dict(
        second_night["cluster_name"].value_counts().rows()
    )
