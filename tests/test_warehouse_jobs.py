"""Write-back, rollback, SQL export and passwords, through the command line as a user meets them."""

import json

import numpy as np
import pytest
from servers import POSTGRES_PASSWORD

import clusterflow
from clusterflow import credentials
from clusterflow.cli import main
from clusterflow.data.databases.database import transaction

ORDERS = """
    CREATE TABLE orders AS SELECT
        CAST(md5(CAST(n AS TEXT)) AS UUID) AS id,
        CAST(CASE WHEN n % 17 > 0 THEN n % 3 * 40 + n * 7919 % 1009 / 50.0 END AS NUMERIC(10, 2)) AS "a""b",
        CASE WHEN n % 13 > 0 THEN n % 3 + sin(n) END AS "x'); --",
        CAST(CASE WHEN n % 11 > 0 THEN n % 4 END AS TEXT) || ' shop' AS channel,
        DATE '2024-01-01' + CAST(n * 31 % 365 AS INTEGER) AS day,
        n % 2 = 0 AS member
    FROM generate_series(1, 240) AS numbers(n)"""
FEATURES = ['a"b', "x'); --", "channel", "day"]


@pytest.fixture(params=["duckdb", "postgres"])
def shop(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    address = request.getfixturevalue("postgres_url") if request.param == "postgres" else "shop.duckdb"
    execute(address, ORDERS)
    return address


def execute(address, statement):
    with transaction(address) as database:
        database.execute(statement)


def query(address, statement):
    with transaction(address) as database:
        return database.query(statement)


def command(*arguments):
    try:
        return main(list(map(str, arguments))) or 0
    except SystemExit as stop:
        return stop.code


def enrich(shop, *arguments):
    return command("run", shop, "--algorithm", "kmeans", "--key", "id", "--out", "out", "--write-to", shop, *arguments)


def clusters_in(shop):
    return query(
        shop, "SELECT count(cluster), count(DISTINCT cluster) FROM orders_clusters_enriched WHERE cluster > -2"
    )[0]


def test_runs_reruns_and_rollbacks_reach_the_database(shop):
    assert enrich(shop, "--k", 3) == 0
    assert enrich(shop, "--k", 2, "--algorithm", "fuzzy-cmeans") == 0
    labelled, k = clusters_in(shop)
    assert k == 2
    execute(shop, "DROP VIEW orders_clusters_enriched")
    assert enrich(shop, "--k", 2, "--algorithm", "fuzzy-cmeans") == 0
    assert (clusters_in(shop), len(clusterflow.runs("out"))) == ((labelled, 2), 2)
    assert command("rollback", "out") == 0
    assert clusters_in(shop) == (labelled, 3)
    assert query(shop, "SELECT count(*) FROM orders_clusters_profiles WHERE cluster >= 0") == [(3,)]


@pytest.mark.parametrize(
    "options",
    [
        {"k": 4, "algorithm": "kmeans", "log": ['a"b'], "weight": {"day": 0.5}, "per": "member"},
        {"k": 3, "algorithm": "gmm", "covariance": "full", "pca": 3},
    ],
    ids=["kmeans", "gmm"],
)
def test_the_printed_sql_labels_the_table_as_predict_does(shop, options, capsys):
    clusterflow.run(shop, table="orders", key="id", features=FEATURES, out="out", **options)
    execute(shop, "UPDATE orders SET channel = 'unseen', day = day + 90 WHERE channel = '0 shop'")
    place = {"table": "orders", "key": "id", "write_to": shop}
    clusterflow.predict(shop, model="out", out="scored", allow_drift=["channel", "day"], **place)
    capsys.readouterr()
    assert command("sql", "out", "--table", "orders", "--dialect", "postgres" if "://" in shop else "duckdb") == 0
    both = f"({capsys.readouterr().out}) AS exported JOIN orders_clusters AS predicted USING (id)"
    exported, predicted = np.transpose(query(shop, f"SELECT exported.cluster, predicted.cluster FROM {both}"))
    assert len(exported) == 240
    assert len(set(exported)) >= 3
    assert (exported == predicted).all()


def test_a_typed_password_is_neither_shown_nor_stored(postgres_url, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    execute(postgres_url, ORDERS)
    assert enrich(postgres_url, "--k", 3) == enrich(postgres_url, "--k", 2, "--json") == 0
    assert enrich(postgres_url, "--table", "absent") == enrich(postgres_url + "?nonsense") == 2
    assert enrich(postgres_url, "--no-such-flag", postgres_url) == enrich(postgres_url, "--k", postgres_url) == 2
    assert command("init", postgres_url) in (0, 2)
    assert command("runs", postgres_url) == 2

    monkeypatch.setattr(credentials, "_addresses", {})  # as in a later process
    monkeypatch.setenv("PGPASSWORD", POSTGRES_PASSWORD)
    assert command("rollback", "out") == 0
    assert clusters_in(postgres_url)[1] == 3
    assert POSTGRES_PASSWORD not in "".join(capfd.readouterr())
    assert [
        path for path in tmp_path.rglob("*") if path.is_file() and POSTGRES_PASSWORD.encode() in path.read_bytes()
    ] == []
    assert ":***@" in json.loads((tmp_path / "out/latest/run.json").read_text())["job"]["write_to"]
