"""Runs the folds stage alone, night after night."""

import itertools
import json
import pickle
from dataclasses import asdict, replace

import numpy as np
import polars as pl

from clusterflow.data.location import Location
from clusterflow.data.model.output_names import Names
from clusterflow.data.store.partitions import write_partitions
from clusterflow.data.store.stored_run import StoredRun
from clusterflow.data.table.parts import MemoryPart
from clusterflow.data.table.scratch import Scratch
from clusterflow.data.table.table import Table
from clusterflow.data.table.workers import Workers
from clusterflow.job import Job
from clusterflow.tasks.folds import History, save_ledger
from clusterflow.tasks.folds.assign import Subject, make_folds
from clusterflow.tasks.recall import Past, recall


class PicklingWorkers(Workers):
    def map(self, *arguments):
        arguments = pickle.loads(pickle.dumps(arguments))
        return pickle.loads(pickle.dumps(super().map(*arguments)))


class Nights:
    """Runs the stage on one table after another, each run continuing the last. Only keys and folds are stored."""

    def __init__(self, folder, n_parts=1):
        self.folder, self.n_parts = Location.parse(str(folder)), n_parts
        self.previous, self.numbers = None, itertools.count()

    def __call__(self, frame, key="id", space=None, **options):
        job, home = Job(key=key, **options), self.folder / str(next(self.numbers))
        scratch, rows = Scratch(home / "scratch", 1 << 30, 1 << 30), frame.to_arrow()
        step = -(-len(rows) // self.n_parts)
        pieces = [rows.slice(start, step) for start in range(0, len(rows), step)]
        parts = [MemoryPart(rows)] if self.n_parts == 1 else map(scratch.spill, pieces)
        source = Table("orders", rows.schema, tuple(parts), PicklingWorkers(scratch))
        if history := History.of(self.previous, job, []):
            source = recall(source, Past(self.previous, job.key, history))
        subject = Subject(source, numbers=["x"], columns=frame.columns)
        if space:
            subject = replace(subject, space=space, buffer_space=space)
        table, self.record = make_folds(subject, job, self.previous)
        added = table.schema.names[len(source.schema) :]
        result = pl.concat(pl.DataFrame(part.read([*frame.columns, *added])) for part in table.parts)
        stored = result.select(*job.key, "cluster", *added)
        write_partitions(stored.to_arrow(), home / "labels", (), "0.parquet")
        save_ledger(scratch, home)
        record = {"format_version": 1, "folds": self.record, "noise": 1, "names": asdict(Names())}
        (home / "run.json").write_bytes(json.dumps(record, allow_nan=False).encode())
        self.previous = StoredRun(home)
        return result


def orders(n=1000, seed=0):
    rng = np.random.default_rng(seed)
    cluster = rng.choice([-2, -1, 0, 1, 2], n, p=[0.003, 0.05, 0.5, 0.3, 0.147]).astype(np.int32)
    x, shop, region = 1e8 + cluster + rng.normal(0, 0.2, n), rng.integers(100, size=n), rng.choice(["n", "s"], n)
    return pl.DataFrame(
        {"id": range(n), "cluster": cluster, "x": x, "y": rng.random(n), "shop": shop, "region": region}
    )


def spread(frame, *by):
    counts = frame.filter(pl.col("fold") >= 0).group_by(*by or [pl.lit(0)])
    return np.ptp(
        counts.agg((pl.col("fold") == f).sum().alias(str(f)) for f in range(5))[:, -5:].to_numpy(), axis=1
    ).max()


def changed(before, after, column="fold", key="id"):
    both = before.join(after, key)
    return (both[column] != both[f"{column}_right"]).sum()


def is_whole(frame, *group):
    return frame.group_by(*group).agg(pl.col("fold").n_unique())["fold"].max() == 1


def held(frame):
    return set(frame.filter("holdout")["id"])
