"""Random histories of one folder and its warehouse: what must hold after every step, whatever came before."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from tables import blobs, by_key, published

import clusterflow
from clusterflow import GateError, InputError

PEOPLE = blobs((120, 90, 70, 50), centres=[(0, 0), (20, 5), (40, 30), (5, 40)]).with_columns(home=pl.col("id") // 3)
KEY_TYPES = [pl.Int64, pl.String, pl.Int32, pl.Float64]


class Folder:
    """A job's output and warehouse, with the labels that were published after each step."""

    def __init__(self, home, **job):
        self.out, self.database = Path(home) / "o", Path(home) / "w.duckdb"
        self.job = {"key": "id", "out": self.out, "write_to": self.database, "write_table": "labels", **job}
        self.job |= {"algorithm": "kmeans", "threads": 1}
        self.outcomes = set()

    def night(self, rows, **edits):
        try:
            clusterflow.run(rows, **self.job | edits)
            self.outcomes.add("published")
        except GateError:
            self.outcomes.add("held")

    def roll_back(self, rng, to_any=False):
        """To the run before, or to any run that has labels."""
        runs = [run["run_id"] for run in clusterflow.runs(self.out) if run["added_columns"]]
        with suppress(InputError):  # there may be no earlier run
            clusterflow.rollback(self.out, str(rng.choice(runs)) if to_any else None)
            self.outcomes.add("rolled back")

    def labels(self):
        return with_whole_keys(published(self.out))

    def query(self, sql):
        with duckdb.connect(self.database, read_only=True) as connection:
            return connection.sql(sql).pl()


def with_whole_keys(rows):
    return rows.with_columns(pl.col("id").cast(pl.Float64).cast(pl.Int64)).sort("id")


def lose_a_file(folder, rows, rng):
    """Whatever is lost, the next run either stops and changes nothing, or has no need of it."""
    run = (folder.out / "latest").resolve()
    losses = [folder.out / "latest", *sorted(run.glob("l*/*")), *sorted(run.glob("l*/*/*")), run / "manifest.json"]
    lost = losses[rng.integers(len(losses))]
    with tempfile.TemporaryDirectory(dir=folder.out.parent) as aside:
        shutil.move(lost, Path(aside) / "lost")
        try:
            folder.night(rows)
        except InputError as error:
            assert "missing" in str(error) or "no `latest`" in str(error)
            folder.outcomes.add("refused")
        shutil.move(Path(aside) / "lost", lost)


@pytest.mark.parametrize("seed", range(2))
def test_no_held_out_row_ever_trains_and_the_warehouse_equals_latest(seed, tmp_path):
    rng = np.random.default_rng(seed)
    folder = Folder(tmp_path, k=4, features=["x", "y"], test_share=0.25, group="home" if seed % 2 else ())
    held_out, key_type = set(), pl.Int64
    for step in ["night", *rng.permutation(["night", "night", "retype", "lose", "broken", "rollback"] * 2), "night"]:
        key_type = KEY_TYPES[rng.integers(len(KEY_TYPES))] if step == "retype" else key_type
        rows = PEOPLE.filter(rng.random(PEOPLE.height) < 0.7).cast({"id": key_type})
        if step == "lose":
            lose_a_file(folder, rows, rng)
        elif step == "rollback":
            folder.roll_back(rng)
        else:
            folder.night(rows.with_columns(pl.col("x") * 100) if step == "broken" else rows)
        labels = folder.labels()
        assert held_out.isdisjoint(labels.filter(pl.col("fold") >= 0)["id"])
        held_out |= set(labels.filter("holdout")["id"])
        copy = with_whole_keys(folder.query("FROM labels"))
        assert copy["id", "cluster", "fold", "holdout"].rows() == labels["id", "cluster", "fold", "holdout"].rows()
    assert folder.outcomes == {"published", "held", "rolled back", "refused"}


EDITS = [{}, {"k": 2}, {"k": 6}, {"features": ["x"]}, {"scale": "range", "k": 3}, {"algorithm": "gmm", "k": 4}]


@pytest.mark.parametrize("seed", range(2))
def test_an_id_keeps_its_meaning_and_the_history_table_knows_every_moment(seed, tmp_path):
    rng, folder = np.random.default_rng(seed), Folder(tmp_path, history=True, folds=0, features=["x", "y"])
    edits, absent, members, moments = {}, "", {}, []
    for step in ["night", *rng.permutation(["night", "edit", "edit", "blob", "refit", "broken", "rollback"] * 2)]:
        edits = EDITS[rng.integers(len(EDITS))] if step == "edit" else edits
        absent = rng.choice(["", "b2", "b3"]) if step == "blob" else absent
        rows = PEOPLE.filter(rng.random(PEOPLE.height) < 0.9, pl.col("blob") != str(absent))
        if step == "rollback":
            folder.roll_back(rng, to_any=True)
        else:
            folder.night(rows[:100] if step == "broken" else rows, refit=step == "refit", **edits)
        labels = folder.labels()
        for (cluster,), rows in labels.group_by("cluster"):
            keys = set(rows["id"])
            assert members.setdefault(cluster, set(keys)) & keys, f"id {cluster} has a new meaning after {step}"
            members[cluster] |= keys
        moments.append((folder.query("SELECT epoch_us(now())").item(), by_key(labels)))
    periods = folder.query(
        "SELECT id, cluster, epoch_us(valid_from) AS since, epoch_us(valid_to) AS until FROM labels_history"
    )
    for moment, clusters in moments:
        then = periods.filter(pl.col("since") <= moment, pl.col("until").fill_null(moment + 1) > moment)
        assert sorted(then["id", "cluster"].rows()) == sorted(clusters.items())
    assert len(members) > 4


def test_a_key_that_only_a_rolled_back_run_held_out_stays_held_out(tmp_path):
    job = {"key": "id", "k": 4, "features": ["x", "y"], "test_share": 0.25, "out": tmp_path}
    clusterflow.run(PEOPLE[:220], **job)
    undone = clusterflow.run(PEOPLE, **job).labels
    clusterflow.rollback(tmp_path)
    clusterflow.run(PEOPLE[1:220], **job)
    after = clusterflow.run(PEOPLE.filter(pl.col("id") % 7 > 0), **job).labels
    assert after.join(undone.filter("holdout"), on="id", how="semi")["holdout"].all()
