import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from servers import POSTGRES_PASSWORD

import clusterflow
from clusterflow.data.databases.database import MARK, transaction
from clusterflow.errors import InputError

ID = uuid.UUID("12345678-1234-5678-1234-567812345678")


def execute(address, *statements):
    with transaction(address) as database:
        database.execute(*statements)


@pytest.fixture(params=["duckdb", "postgres"])
def database(request, tmp_path):
    return str(tmp_path / "t.duckdb") if request.param == "duckdb" else request.getfixturevalue("postgres_url")


def test_keys_and_values_arrive_exactly_and_can_be_written(load, database):
    execute(
        database,
        'CREATE TABLE t (u uuid, d numeric(30, 2), b bigint, z timestamptz, i interval, f real, v int[], "a""b" text)',
        f"INSERT INTO t VALUES ('{ID}', 12345678901234567890.10, {2**53 + 1}, '2024-01-01 02:00:00+02', "
        "'1 month 2 seconds', 0.5, ARRAY[1, 2], 'x')",
        "INSERT INTO t (b) VALUES (0)",
    )
    rows = load(database).rows
    first, second = (list(row.values()) for row in rows.to_pylist())
    moment, span = datetime(2024, 1, 1, tzinfo=UTC), timedelta(30, 2)
    assert first == [ID, Decimal("12345678901234567890.10"), 2**53 + 1, moment, span, 0.5, [1, 2], "x"]
    assert second == [None, None, 0, *[None] * 5]
    assert [rows.schema.field(name).type for name in "udf"] == [pa.uuid(), pa.decimal128(30, 2), pa.float32()]
    pq.write_table(rows, pa.BufferOutputStream())


def test_tables_are_found_by_the_names_that_people_type(load, database):
    execute(
        database,
        'CREATE TABLE "Orders" AS SELECT 1 AS x',
        "CREATE SCHEMA mart",
        "CREATE VIEW mart.orders AS SELECT 2 AS x",
        'CREATE TABLE mart."a.b" AS SELECT 3 AS x',
    )
    for table, x in [("Orders", 1), ("ORDERS", 1), ("mart.orders", 2), ('mart."a.b"', 3), ("a.b", 3)]:
        assert load(database, table=table).values == {"x": [x]}
    with pytest.raises(InputError, match='Did you mean "Orders"'):
        load(database, table="Ordrs")
    with pytest.raises(InputError, match=r"has 3 tables\. Pass --table or --query"):
        load(database)


def test_tables_from_a_write_back_do_not_hide_the_only_table(load, database):
    execute(database, "CREATE TABLE t AS SELECT 1 x", "CREATE VIEW v AS SELECT 2 x", f"COMMENT ON VIEW v IS '{MARK}'")
    assert (load(database).values, load(database, table="v").values) == ({"x": [1]}, {"x": [2]})


def test_a_query_is_streamed_with_only_the_wanted_columns(load, database):
    execute(database, "CREATE TABLE t AS SELECT i FROM generate_series(1, 5000) AS s(i)")
    opened = load(database, query="SELECT i, 'a%' AS b FROM t ORDER BY i; ", columns=["i"], memory=2**16)
    assert (opened.values, opened.offered.names) == ({"i": list(range(1, 5001))}, ["i", "b"])
    assert len(opened.parts) > 4
    assert load(database, query="SELECT i FROM t WHERE false -- none").values == {"i": []}


@pytest.mark.parametrize(
    "query",
    ["DELETE FROM t", "SELECT 1; DELETE FROM t", "SELECT nextval('s')", "SELECT y FROM t", "SELECT x, x FROM t"],
)
def test_a_query_that_writes_or_is_wrong_is_refused(load, database, query):
    execute(database, "CREATE TABLE t AS SELECT 1 AS x", "CREATE SEQUENCE s")
    with pytest.raises(InputError) as refusal:
        load(database, query=query)
    assert POSTGRES_PASSWORD not in str(refusal.value)
    assert load(database).values == {"x": [1]}


def test_postgres_types_without_an_arrow_twin(load, postgres_url, monkeypatch):
    execute(
        postgres_url,
        "CREATE DOMAIN price AS numeric",
        "CREATE TABLE t (n price, wide numeric, ip inet, j jsonb, m money, v numeric[])",
        "INSERT INTO t VALUES (1.125, 1e50, '10.0.0.0/8', '{}', 1.5, '{1.5}'), ('NaN', 1, NULL, NULL, NULL, NULL)",
    )
    monkeypatch.setenv("WAREHOUSE", postgres_url)
    first, second = load("env:WAREHOUSE").rows.to_pylist()
    assert first == {
        "n": Decimal("1.125"),
        "wide": 1e50,
        "ip": "10.0.0.0/8",
        "j": "{}",
        "m": Decimal("1.5"),
        "v": [1.5],
    }
    assert second["n"] is None


def test_a_notebooks_own_connection_keeps_its_settings(load, tmp_path):
    with duckdb.connect(tmp_path / "t.duckdb") as connection:
        connection.execute("CREATE TABLE t AS SELECT 1 AS x; SET memory_limit = '1GiB'; SET TimeZone = 'Asia/Tokyo'")
        assert load(tmp_path / "t.duckdb", memory_limit="300MB", memory=2**20).values == {"x": [1]}
        settings = connection.execute("SELECT current_setting('memory_limit'), current_setting('TimeZone')")
        assert settings.fetchall() == [("1.0 GiB", "Asia/Tokyo")]


@pytest.mark.parametrize("type_", ["date", "timestamp", "timestamptz"])
def test_an_infinite_date_is_kept_as_text_or_is_missing_in_a_feature(load, database, type_):
    execute(database, f"CREATE TABLE t (since {type_}, until {type_}, finite {type_})")
    execute(database, "INSERT INTO t VALUES ('-infinity', 'infinity', NULL), ('2024-01-02', NULL, '2024-01-02')")
    opened = load(database, features=["since"])
    assert opened.values["until"] == ["infinity", None]
    assert opened.values["since"] == opened.values["finite"]
    assert '"since" has infinite dates' in opened.notes
    assert '"until" has infinite dates' in opened.notes


def test_arrays_that_a_list_cannot_hold_are_kept_as_text(load, postgres_url):
    execute(postgres_url, "CREATE TABLE t (grid int[], prices numeric[], days date[], flat int[])")
    execute(postgres_url, "INSERT INTO t VALUES ('{{1,2},{3,4}}', '{{1.5}}', '{infinity}', '{1,2}')")
    expected = {"grid": ["{{1,2},{3,4}}"], "prices": ["{{1.5}}"], "days": ["{infinity}"], "flat": [[1, 2]]}
    assert load(postgres_url).values == expected
    assert load(postgres_url, features=["grid"]).values["grid"] == [None]


def test_an_infinite_date_in_a_callers_relation_is_refused_by_name(load):
    with pytest.raises(InputError, match='"days" has an infinite date'):
        load(frame=duckdb.sql("SELECT ['infinity'::date] AS days"))


def test_a_model_takes_an_infinite_date_in_its_feature_for_missing(database, tmp_path):
    columns = "i AS id, (DATE '2024-01-01' + i::int)::timestamp AS day, i % 2 AS x"
    execute(database, f"CREATE TABLE t AS SELECT {columns} FROM generate_series(1, 40) AS s(i)")
    clusterflow.run(database, key="id", features=["day", "x"], k=2, out=tmp_path / "out")
    execute(database, "UPDATE t SET day = 'infinity' WHERE id = 1")
    labels = clusterflow.predict(database, model=tmp_path / "out", key="id").labels.sort("id")
    assert labels["cluster_status"][:2].to_list() == ["imputed", "ok"]
