"""A database with the table orders, and runs of it that are made by hand, with no clustering."""

import duckdb
import pyarrow as pa
import pytest

from clusterflow.data.databases.database import transaction
from clusterflow.data.databases.write_back import Destination
from clusterflow.data.store.partitions import write_partitions
from clusterflow.data.store.store import open_store
from clusterflow.data.store.stored_run import write_table
from clusterflow.job import Job


class Warehouse:
    def __init__(self, address, folder):
        self.address, self.out = address, str(folder / "out")
        self.execute("CREATE TABLE orders AS SELECT * FROM (VALUES (1, 10), (2, 20), (3, 30)) AS t(id, amount)")

    def execute(self, *statements):
        with transaction(self.address) as database:
            database.execute(*statements)

    def rows(self, query, role=None):
        with transaction(self.address) as database:
            database.execute(*[f"SET ROLE {role}"] * bool(role))
            return sorted(database.query(query))

    def require_unique_indexes(self):
        if "://" not in self.address and duckdb.__version__.startswith("1."):
            pytest.skip("DuckDB 1 cannot delete and insert a unique key in one transaction")

    def job(self, **options):
        usual = {"source": self.address, "table": "orders", "key": "id", "out": self.out, "write_to": self.address}
        return Job(**usual | options)

    def run(self, clusters=(0, 0, 1), keys=(1, 2, 3), profiles=None, command="run", job=None, **columns):
        """Publish a run in the job's folder alone."""
        job = job or self.job()
        store, added = open_store(job.out), {job.label_name: pa.array(clusters, pa.int32()), **columns}
        keys = keys if isinstance(keys, dict) else {job.key[0]: keys}
        with store.exclusive():
            folder = store.draft_folder(run_id := store.new_run_id())
            write_partitions(pa.table(keys | added), folder / "labels", [job.label_name], f"{run_id}-0.parquet")
            if command != "folds":
                write_table(pa.table(profiles or {"cluster": sorted(set(clusters))}), folder / "clusters.parquet")
            record = {"format_version": 1, "run_id": run_id, "command": command, "job": job.anchored().options()}
            record |= {"status": "published", "previous_run": store.latest_id(), "added_columns": list(added)}
            return store.add(record | {"rows": len(clusters), "k": len(set(clusters))})

    def check(self, job, command="run"):
        Destination(open_store(job.out), job, command).check()

    def write(self, run, job=None):
        """Write a run back. Whether any rows had to be written."""
        job = job or self.job()
        self.said = said = Destination(open_store(job.out), job, run.record["command"]).write(run)
        return said[0].startswith("Wrote")

    def publish(self, *arguments, job=None, **columns):
        run = self.run(*arguments, job=job, **columns)
        assert self.write(run, job)
        return run
