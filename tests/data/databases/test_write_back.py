import datetime
import itertools
import os
import signal
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from adbc_driver_postgresql import dbapi
from warehouse import Warehouse

import clusterflow
from clusterflow.data.databases.database import transaction
from clusterflow.data.store.stored_run import StoredRun
from clusterflow.errors import InputError
from clusterflow.sql.text import identifier


def test_labels_profiles_and_view_are_written_once_and_can_be_rolled_back(warehouse):
    first = warehouse.publish()
    warehouse.execute("INSERT INTO orders VALUES (4, 40)")
    assert warehouse.rows("SELECT * FROM orders_clusters_enriched") == [
        (1, 10, 0),
        (2, 20, 0),
        (3, 30, 1),
        (4, 40, None),
    ]
    assert not warehouse.write(first)
    warehouse.publish([5, 5], [1, 4])
    assert warehouse.rows("SELECT * FROM orders_clusters") == [(1, 5), (4, 5)]
    assert warehouse.write(first)
    assert warehouse.rows("SELECT * FROM orders_clusters") == [(1, 0), (2, 0), (3, 1)]
    assert warehouse.rows("SELECT * FROM orders_clusters_profiles") == [(0,), (1,)]


@pytest.mark.parametrize("lost", ["VIEW orders_clusters_enriched", "TABLE orders_clusters_profiles"])
def test_a_rerun_restores_what_was_dropped(warehouse, lost):
    run = warehouse.publish()
    warehouse.execute(f"DROP {lost}")
    warehouse.write(run)
    assert warehouse.rows(f"SELECT max(cluster) FROM {lost.split()[1]}") == [(1,)]


def test_users_views_and_indexes_outlive_changing_columns(warehouse):
    warehouse.require_unique_indexes()
    warehouse.publish(cluster_p0=[1.0, 0.9, 0.2], cluster_p1=[0.0, 0.1, 0.8])
    warehouse.execute(
        "CREATE VIEW on_table AS SELECT * FROM orders_clusters",
        "CREATE VIEW on_view AS SELECT * FROM orders_clusters_enriched",
        "CREATE UNIQUE INDEX by_id ON orders_clusters (id)",
        "ALTER TABLE orders ADD COLUMN note TEXT",
    )
    warehouse.publish([0, 2, 2], cluster_p0=[0.7, 0.4, 0.3], cluster_p2=[0.3, 0.6, 0.7])
    for view in ("on_table", "on_view"):
        assert warehouse.rows(f"SELECT cluster, cluster_p0, cluster_p1 FROM {view} WHERE id = 2") == [(2, 0.4, None)]
    assert warehouse.rows("SELECT cluster_p2, note FROM orders_clusters_enriched WHERE id = 2") == [(0.6, None)]
    with pytest.raises(InputError, match=r"(?i)duplicate key"):
        warehouse.execute("INSERT INTO orders_clusters (id) VALUES (1)")


def test_a_failure_leaves_everything_as_it_was_and_a_rerun_completes_it(warehouse):
    warehouse.require_unique_indexes()
    warehouse.publish()
    warehouse.execute("CREATE UNIQUE INDEX strict ON orders_clusters_profiles (cluster)")
    run = warehouse.run([7, 7, 7], profiles={"cluster": [7, 7]}, fold=[0, 1, 2])
    with pytest.raises(InputError, match=r"(?i)duplicate key"):
        warehouse.write(run)
    assert warehouse.rows("SELECT * FROM orders_clusters") == [(1, 0), (2, 0), (3, 1)]
    warehouse.execute("DROP INDEX strict")
    assert warehouse.write(run)
    assert warehouse.rows("SELECT * FROM orders_clusters") == [(1, 7, 0), (2, 7, 1), (3, 7, 2)]


def test_a_file_that_breaks_midway_leaves_the_old_rows(warehouse):
    warehouse.publish()
    run = warehouse.run([3, 4, 5])
    file = run.folder / f"labels/cluster=5/{run.id}-0.parquet"
    file.write_bytes(b"PAR1" + bytes(40) + file.read_bytes()[44:])
    with pytest.raises(InputError, match="damaged"):
        warehouse.write(run)
    assert warehouse.rows("SELECT * FROM orders_clusters") == [(1, 0), (2, 0), (3, 1)]


@pytest.mark.parametrize(
    "source",
    [{}, {"table": "recent"}, {"table": None, "query": "SELECT * FROM recent"}],
    ids=["table", "view", "query"],
)
def test_the_source_is_never_the_target(warehouse, source):
    warehouse.execute("CREATE VIEW recent AS SELECT * FROM orders")
    job = warehouse.job(write_table="ORDERS", overwrite_table=True, **source)
    for attempt in (warehouse.check, lambda job: warehouse.write(warehouse.run(), job)):
        with pytest.raises(InputError, match="never altered"):
            attempt(job)


@pytest.mark.parametrize("name", ["mine", "mine_profiles", "mine_enriched"])
def test_a_users_table_is_replaced_only_on_request(warehouse, name):
    warehouse.execute(f"CREATE TABLE {name} AS SELECT 1 AS precious")
    with pytest.raises(InputError, match=f"{name} already exists.*--overwrite-table"):
        warehouse.check(warehouse.job(write_table="mine"))
    warehouse.publish(job=warehouse.job(write_table="mine", overwrite_table=True))
    warehouse.publish(job=warehouse.job(write_table="mine"))
    assert warehouse.rows(f"SELECT max(cluster) FROM {name}") == [(1,)]


def test_a_table_made_ready_for_labels_keeps_its_views(warehouse):
    warehouse.execute("CREATE TABLE mine (id INT PRIMARY KEY, cluster INT)", "CREATE VIEW v AS SELECT * FROM mine")
    warehouse.publish(job=warehouse.job(write_table="mine", overwrite_table=True))
    assert warehouse.rows("SELECT * FROM v") == [(1, 0), (2, 0), (3, 1)]


UUIDS = [uuid.UUID(int=2**127 + number) for number in range(2)]
BIG = [2**53, 2**53 + 1]
NUMBERS = ["12345678901234567890.000000001", "-0.100000000"]
MOMENTS = [datetime.datetime(2024, 3, 31, 1, 30, 0, micro) for micro in (1, 2)]
KEYS = [
    ("UUID", UUIDS, pa.array([value.bytes for value in UUIDS], pa.uuid())),
    ("UUID", UUIDS, pa.array(map(str, UUIDS), pa.string_view())),
    ("NUMERIC(38, 9)", NUMBERS, pa.array(map(Decimal, NUMBERS), pa.decimal128(38, 9))),
    ("BIGINT", BIG, pa.array(BIG)),
    ("NUMERIC(20)", [2**64 - 1, 1], pa.array([2**64 - 1, 1], pa.uint64())),
    ("BIGINT", [2**32 - 1, 1], pa.array([2**32 - 1, 1], pa.uint32())),
    ("TIMESTAMP", MOMENTS, pa.array(MOMENTS)),
    ("TIMESTAMPTZ", [f"{moment}+00" for moment in MOMENTS], pa.array(MOMENTS, pa.timestamp("ns", "Asia/Tokyo"))),
    ("CHAR(3)", ["a  ", "abc"], pa.array(["a  ", "abc"])),
    ("TEXT", ["007", "7"], pa.array(["007", "7"]).dictionary_encode()),
]


def test_keys_of_every_type_join_back(warehouse):
    for number, (kind, values, keys) in enumerate(KEYS):
        name = f"t{number}"
        warehouse.execute(f"CREATE TABLE {name} (id {kind})", *(f"INSERT INTO {name} VALUES ('{v}')" for v in values))
        warehouse.publish([0, 1], keys, job=warehouse.job(table=name, out=warehouse.out + name))
        assert warehouse.rows(f"SELECT cluster FROM {name}_clusters_enriched") == [(0,), (1,)], kind
        if keys.type in (pa.uuid(), pa.decimal128(38, 9), pa.uint64()):
            warehouse.publish(
                [0, 1], keys, job=warehouse.job(source=f"f{number}.parquet", table=None, out=f"{warehouse.out}{number}")
            )
            assert warehouse.rows(f"SELECT cluster FROM {name} JOIN f{number}_clusters USING (id)") == [(0,), (1,)], (
                kind
            )


def test_awkward_names_stay_text(warehouse):
    table, key, target = 'a"b {0}', "x'); DROP TABLE orders;--\n", "<script>;\n$1"
    warehouse.execute(f"CREATE TABLE {identifier(table)} AS SELECT id AS {identifier(key)} FROM orders")
    profiles = {"cluster": [0], "size": [3], "Size": [0.5], "é" * 40: [[1.5]], "é" * 41: [None], "": [True]}
    warehouse.publish(job=warehouse.job(table=table, key=key, write_table=f'"new.schema".{target}'), profiles=profiles)
    assert warehouse.rows(f"SELECT * FROM {identifier('new.schema', target + '_enriched')}") == [(1, 0), (2, 0), (3, 1)]
    assert warehouse.rows(f"SELECT * FROM {identifier('new.schema', target + '_profiles')}") == [
        (0, 3, 0.5, [1.5], None, True)
    ]


def test_tables_go_beside_their_source_and_follow_its_key_type(warehouse):
    warehouse.execute("CREATE SCHEMA sales", "CREATE TABLE sales.leads AS SELECT id::text AS id FROM orders")
    warehouse.publish(job=warehouse.job(write_table="sales.leads_clusters"))
    warehouse.publish([4, 4, 4], ["1", "2", "3"], job=warehouse.job(table="sales.leads"))
    assert warehouse.rows("SELECT * FROM sales.leads_clusters_enriched") == [("1", 4), ("2", 4), ("3", 4)]


def test_folds_have_their_own_table_and_no_profiles(warehouse):
    warehouse.publish(job=warehouse.job(table=None))
    job = warehouse.job(table=None, out=f"{warehouse.out}-folds")
    run = warehouse.publish(command="folds", fold=[2, 1, 0], job=job)
    assert not warehouse.write(run, job)
    assert warehouse.rows("SELECT id, fold FROM orders_folds_enriched") == [(1, 2), (2, 1), (3, 0)]
    assert warehouse.write(run, warehouse.job(out=job.out, write_table="orders_clusters", overwrite_table=True))
    assert warehouse.rows("SELECT * FROM orders_clusters_profiles") == []


def test_grants_survive_even_a_rebuilt_view(postgres):
    postgres.publish()
    postgres.execute(
        "GRANT SELECT ON orders_clusters, orders_clusters_enriched TO pg_monitor",
        "ALTER TABLE orders RENAME amount TO total",
    )
    postgres.publish(fold=[0, 1, 2])
    postgres.publish(fold=["a", "b", "c"])
    for name in ("orders_clusters", "orders_clusters_enriched"):
        assert postgres.rows(f"SELECT has_table_privilege('pg_monitor', '{name}', 'SELECT')") == [(True,)]
    assert postgres.rows("SELECT total, fold FROM orders_clusters_enriched WHERE id = 1") == [(10, "a")]


def test_writers_take_turns_and_do_not_wait_for_readers(postgres):
    postgres.publish()
    runs = [postgres.run([number] * 3) for number in range(4)]
    with transaction(postgres.address) as reader, ThreadPoolExecutor(4) as pool:
        reader.query("SELECT * FROM orders_clusters_enriched")
        assert all(pool.map(postgres.write, runs))
    assert postgres.rows("SELECT count(*), count(DISTINCT cluster) FROM orders_clusters") == [(3, 1)]


def test_two_urls_for_one_database_are_recognised(postgres):
    with pytest.raises(InputError, match="never altered"):
        source = f"{postgres.address}?application_name=reader"
        postgres.check(postgres.job(source=source, write_table="orders", overwrite_table=True))


def test_a_name_that_postgres_would_cut_short_is_refused(postgres):
    with pytest.raises(InputError, match="shorter --write-table"):
        postgres.check(postgres.job(write_table="x" * 60))


def test_a_new_file_is_made_only_when_writing(tmp_path):
    warehouse, path = Warehouse(f"{tmp_path}/shop.duckdb", tmp_path), tmp_path / "new" / "marts.duckdb"
    job = warehouse.job(source="Q1 Orders.csv.gz", table=None, write_to=path)
    warehouse.check(job)
    assert not path.parent.exists()
    warehouse.publish(job=job)
    with transaction(str(path)) as database:
        assert sorted(map(str, database.relations())) == ["main.q1_orders_clusters", "main.q1_orders_clusters_profiles"]


@pytest.mark.parametrize("address", ["mysql://127.0.0.1/shop", "labels.parquet", "."])
def test_what_is_not_a_database_is_refused(address, tmp_path):
    warehouse = Warehouse(":memory:", tmp_path)
    with pytest.raises(InputError, match="not a database"):
        warehouse.check(warehouse.job(write_to=address))


@pytest.mark.parametrize(("first", "second"), [("run", "predict"), ("folds", "run")])
def test_one_command_does_not_overwrite_the_table_of_another(warehouse, first, second):
    job = warehouse.job(write_table="mine")
    warehouse.publish(job=job, command=first)
    message = f"mine already exists.*`{first}` wrote it, not `{second}`.*--overwrite-table"
    with pytest.raises(InputError, match=message):
        warehouse.check(job, second)
    with pytest.raises(InputError, match=message):
        warehouse.publish([7], [1], job=job, command=second)
    assert warehouse.rows("SELECT count(*) FROM mine") == [(3,)]
    warehouse.publish([7], [1], job=warehouse.job(write_table="mine", overwrite_table=True), command=second)
    warehouse.publish([8], [1], job=job, command=second)
    assert warehouse.rows("SELECT id, cluster FROM mine") == [(1, 8)]


def test_a_tilde_that_names_no_user_is_part_of_the_file_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Warehouse("~no-such-user.duckdb", tmp_path).publish()
    assert (tmp_path / "~no-such-user.duckdb").exists()


def test_awkward_names_survive_when_rows_go_straight_in(postgres):
    job = postgres.job(write_table='"My ""s"."It\'s ""t"')
    for value in (0.5, 0.25):
        postgres.publish([0], pa.array([1], pa.int32()), job=job, **{'A "b", c': [value]})
    assert postgres.rows('SELECT id, "A ""b"", c" FROM "My ""s"."It\'s ""t"') == [(1, 0.25)]


def test_the_view_follows_a_source_that_is_swapped_by_renaming(shop):
    shop.cluster()
    for number, columns in enumerate(["*", "id, x, y, 7 AS seller"]):
        shop.execute(f"CREATE TABLE new AS SELECT {columns} FROM orders")
        shop.execute(f"ALTER TABLE orders RENAME TO old{number}", "ALTER TABLE new RENAME TO orders")
        shop.cluster(features=["x", "y"] if number else [])
        shop.execute(f"DELETE FROM old{number}")
        assert shop.rows("SELECT count(cluster) FROM orders_clusters_enriched") == [(60,)]


def test_new_and_narrower_columns_do_not_disturb_users_views(warehouse):
    warehouse.publish(size=[1, 2, 3], note=[1.5, 2.5, 3.5])
    views = [f"CREATE VIEW v{end} AS SELECT * FROM orders_clusters{end}" for end in ("", "_enriched", "_profiles")]
    warehouse.execute(*views, "CREATE INDEX by_cluster ON orders_clusters (cluster)")
    new = {"cluster_previous": pa.array([0, None, 1], pa.int32()), "cluster_name": ["a", "a", "b"]}
    profiles = {"cluster": [0, 1], "name": ["a", "b"]}
    warehouse.publish(size=pa.array([4, 5, 6], pa.int16()), note=pa.nulls(3), profiles=profiles, **new)
    for view in ("v", "v_enriched"):
        assert warehouse.rows(f"SELECT size, note FROM {view} WHERE id = 1") == [(4, None)]
    assert warehouse.rows("SELECT cluster FROM v_profiles") == [(0,), (1,)]
    assert warehouse.rows("SELECT cluster_previous, cluster_name FROM orders_clusters_enriched WHERE id = 3") == [
        (1, "b")
    ]


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_keys_in_nanoseconds_stay_distinct_or_are_refused(shop, zone, tmp_path):
    rows = pa.table(
        {"id": pa.array(range(10**18, 10**18 + 40), pa.timestamp("ns", zone)), "x": [1.5, 2.5, 8.0, 9.5] * 10}
    )
    pq.write_table(rows, tmp_path / "orders.parquet")
    try:
        shop.cluster(source=tmp_path / "orders.parquet", table=None)
    except InputError as refusal:
        assert 'key "id" has nanoseconds' in str(refusal)
        assert zone or "://" in shop.address  # older versions of DuckDB have no zoned type for them
    else:
        assert shop.rows("SELECT count(DISTINCT id) FROM orders_clusters") == [(40,)]


def test_a_latin1_database_is_read_and_written_in_its_own_encoding(postgres_url, tmp_path):
    with dbapi.connect(postgres_url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    url = f"{postgres_url.rpartition('/')[0]}/latin"
    with transaction(url) as database:
        names = 'chr(233) || n AS id, n % 2 * 100 + n AS U&"gr\\00F6\\00DFe", chr(252) || n % 2 AS town'
        database.execute(f"CREATE TABLE orders AS SELECT {names} FROM generate_series(1, 40) AS n")
    result = clusterflow.run(url, key="id", k=2, out=tmp_path / "€", write_to=url)
    assert pq.read_table(f"{result.run.folder}/labels").sort_by("id").to_pylist()[0].items() >= {
        ("id", "é1"),
        ("größe", 101),
    }
    with transaction(url) as database:
        assert database.query("SELECT count(cluster) FROM orders_clusters_enriched") == [(40,)]


@pytest.fixture
def interrupt_when():
    """Sends this process Ctrl-C once `ready()`. A job in the background of a shell would ignore it."""

    def watch(ready):
        while not ready():
            time.sleep(0.02)
        os.kill(os.getpid(), signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda ready: threading.Thread(target=watch, args=[ready], daemon=True).start()
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("locked", ["orders", "orders_clusters"], ids=["reading", "writing"])
def test_ctrl_c_while_the_server_makes_the_job_wait(postgres_shop, cli, locked, interrupt_when):
    shop = postgres_shop
    shop.cluster()
    with transaction(shop.address) as other:
        other.execute(f"LOCK {locked}")
        interrupt_when(lambda: shop.rows("SELECT 1 FROM pg_locks WHERE NOT granted"))
        job = ("run", shop.address, "--key", "id", "--k", 3, "--out", shop.out, "--write-to", shop.address)
        assert cli(*job, status=130).err == "clusterflow: interrupted.\n"
    assert shop.rows("SELECT count(DISTINCT cluster) FROM orders_clusters") == [(2,)]


def test_ctrl_c_while_rows_are_going_in(warehouse, monkeypatch, interrupt_when):
    warehouse.publish()
    run, labels, flowing = warehouse.run([3, 4, 5]), StoredRun.labels, threading.Event()

    def without_end(self, columns):
        for count, rows in enumerate(itertools.cycle(labels(self, columns))):
            if count == 50:
                flowing.set()
            yield rows

    monkeypatch.setattr(StoredRun, "labels", without_end)
    interrupt_when(flowing.is_set)
    with pytest.raises(KeyboardInterrupt):
        warehouse.write(run)
    assert warehouse.rows("SELECT * FROM orders_clusters") == [(1, 0), (2, 0), (3, 1)]


def test_a_view_from_an_earlier_job_does_not_stop_a_key_from_changing_type(warehouse):
    warehouse.publish()
    warehouse.publish([4], ["a"], job=warehouse.job(table=None, query="SELECT id::text AS id FROM orders"))
    assert warehouse.rows("SELECT * FROM orders_clusters") == [("a", 4)]
