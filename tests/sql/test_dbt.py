"""`clusterflow sql` as a model in a real dbt project."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import clusterflow
from clusterflow.data.databases.database import transaction

PROJECT = {
    "dbt_project.yml": "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}",
    "models/sources.yml": "sources: [{name: raw, schema: main, tables: [{name: orders}]}]",
    "models/staged.sql": "SELECT * FROM {{ source('raw', 'orders') }}",
}
ORDERS = """
    CREATE TABLE orders AS
    SELECT n AS id, n % 3 * 10 + sin(n) AS "{{ amount }}", ['{% web %}', '{# shop'][n % 2 + 1] AS channel
    FROM generate_series(1, 90) AS numbers(n)"""


def test_the_model_builds_on_a_ref_and_on_a_source(cli):
    if shutil.which("dbt") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("dbt-duckdb is not installed")
    Path("models").mkdir()
    for name, text in PROJECT.items():
        Path(name).write_text(text)
    with transaction("shop.duckdb") as database:
        database.execute(ORDERS)
    result = clusterflow.run("shop.duckdb", key="id", features=["{{ amount }}", "channel"], k=4, out="segments")
    for name, table in {"on_ref": "ref('staged')", "on_source": "{{ source('raw', 'orders') }}"}.items():
        Path(f"models/{name}.sql").write_text(cli("sql", "segments", "--table", table).out)

    built = subprocess.run(["dbt", "run", "--profiles-dir", "."], capture_output=True, text=True)

    assert built.returncode == 0, built.stdout + built.stderr
    with transaction("shop.duckdb") as database:
        for name in ("on_ref", "on_source"):
            assert (
                database.query(f"SELECT id, cluster FROM {name} ORDER BY id") == result.labels["id", "cluster"].rows()
            )
