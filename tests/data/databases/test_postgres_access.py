"""Write-back to PostgreSQL beside other roles, sessions and servers."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from clusterflow.data.databases.database import transaction
from clusterflow.errors import InputError, TransientError

TO_ALL_NEW_TABLES = "ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO ann"
OWN_ROWS = (
    "GRANT SELECT ON orders TO ann",
    "ALTER TABLE orders ENABLE ROW LEVEL SECURITY",
    "CREATE POLICY own ON orders USING (seller = current_user)",
)


@pytest.fixture
def shop(postgres_shop):
    return postgres_shop


def seen_by_ann(shop, ending):
    try:
        return shop.rows(f"SELECT count(*) FROM orders_clusters{ending}", role="ann")[0][0]
    except InputError as error:
        assert "permission denied" in str(error)
        return None


def view_options(shop):
    return sorted(shop.rows("SELECT reloptions FROM pg_class WHERE relname = 'orders_clusters_enriched'")[0][0] or [])


@pytest.mark.parametrize("from_the_start", [True, False])
def test_row_level_security_holds_in_all_that_is_written(shop, ann, from_the_start):
    shop.execute(TO_ALL_NEW_TABLES, *OWN_ROWS[: 3 if from_the_start else 1])
    shop.cluster()
    shop.execute(*OWN_ROWS[1:] * (not from_the_start))
    shop.cluster()
    assert [seen_by_ann(shop, ending) for ending in ("_enriched", "", "_profiles")] == [10, 10, 0]
    shop.cluster(history=True)
    assert seen_by_ann(shop, "_history") == 10
    shop.execute("CREATE TABLE new AS SELECT id::text, x, y, seller FROM orders", "ALTER TABLE orders RENAME TO old")
    shop.execute("ALTER TABLE new RENAME TO orders", *OWN_ROWS)
    shop.cluster(fresh=True)
    shop.execute("DROP TABLE old")
    assert [seen_by_ann(shop, ending) for ending in ("_enriched", "", "_history WHERE valid_to IS NULL")] == [10] * 3


def test_row_level_security_beneath_a_query_holds_until_the_user_adds_a_policy(shop, ann):
    shop.execute(TO_ALL_NEW_TABLES, *OWN_ROWS, "CREATE VIEW recent WITH (security_invoker) AS SELECT * FROM orders")
    options = {"table": None, "query": "SELECT * FROM recent", "write_table": "orders_clusters"}
    result = shop.cluster(**options)
    assert seen_by_ann(shop, "") == 0
    assert "until you add a policy" in result.warehouse[1]
    shop.execute("CREATE POLICY everyone ON orders_clusters USING (true)")
    shop.cluster(k=3, **options)
    assert seen_by_ann(shop, "") == 60


@pytest.mark.parametrize("grant", ["SELECT 1", "GRANT SELECT (id) ON orders TO ann"])
def test_default_privileges_are_withheld_from_a_role_that_cannot_read_the_source(shop, ann, grant):
    shop.execute(TO_ALL_NEW_TABLES, grant)
    result = shop.cluster()
    assert [seen_by_ann(shop, ending) for ending in ("_enriched", "", "_profiles")] == [None] * 3
    assert "ann cannot read the source" in result.warehouse[1]
    shop.execute("GRANT SELECT ON orders_clusters TO ann")
    shop.cluster(k=3)
    assert seen_by_ann(shop, "") == 60


@pytest.mark.parametrize(("by_default", "seen"), [(False, 60), (True, None)])
def test_a_released_view_is_narrowed_only_if_nobody_chose_its_readers(shop, ann, by_default, seen):
    shop.cluster()
    view = "orders_clusters_enriched"
    shop.execute(f"ALTER VIEW {view} RESET (security_invoker)", f"GRANT SELECT ON {view} TO ann")
    shop.execute(*[TO_ALL_NEW_TABLES] * by_default)
    shop.cluster(k=3)
    assert seen_by_ann(shop, "_enriched") == seen


@pytest.mark.parametrize("invoker", ["true", "false"])
def test_a_view_keeps_its_options_and_privileges_when_it_is_replaced(shop, ann, invoker):
    shop.execute(TO_ALL_NEW_TABLES, "GRANT SELECT ON orders TO ann")
    shop.cluster()
    view = "orders_clusters_enriched"
    shop.execute(f"ALTER VIEW {view} SET (security_invoker = {invoker}, security_barrier = true)")
    shop.execute(f"REVOKE ALL ON {view} FROM ann", f"GRANT SELECT (id) ON {view} TO ann")
    for k, change in ((3, "ADD note text"), (4, "RENAME seller TO vendor")):
        shop.execute(f"ALTER TABLE orders {change}")
        shop.cluster(k=k)
        assert view_options(shop) == ["security_barrier=true", f"security_invoker={invoker}"]
        asked = ", ".join(f"has_column_privilege('ann', '{view}', '{name}', 'SELECT') {name}" for name in ("id", "x"))
        assert shop.rows(f"SELECT {asked}") == [(True, False)]


def test_a_role_with_column_grants_reads_and_enriches_those_columns(shop, ann):
    shop.execute("GRANT SELECT (id, x, y) ON orders TO ann", "GRANT CREATE ON SCHEMA public TO ann")
    result = shop.cluster(source=ann, write_to=ann)
    assert "only some columns" in " ".join(result.record["notes"])
    assert shop.rows("SELECT * FROM orders_clusters_enriched", role="ann")[0][:3] == (1, 101, 51)


def test_a_role_that_could_not_write_is_told_what_to_grant_before_any_work(shop, ann):
    shop.execute("GRANT SELECT ON orders TO ann")
    with pytest.raises(InputError, match="GRANT USAGE, CREATE ON SCHEMA public TO ann"):
        shop.cluster(write_to=ann)
    first = shop.cluster()
    shop.execute("GRANT ALL ON ALL TABLES IN SCHEMA public TO ann", "GRANT ALL ON SCHEMA public TO ann")
    with pytest.raises(InputError, match=r"only its owner, tester, may alter it.*GRANT tester TO ann"):
        shop.cluster(k=3, write_to=ann)
    shop.execute("GRANT tester TO ann")
    assert shop.cluster(k=3, write_to=ann).record["previous_run"] == first.record["run_id"]


def test_a_publication_of_all_tables_does_not_stop_the_write(shop):
    shop.cluster()
    shop.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    try:
        shop.cluster(k=3)
        shop.cluster(k=4, history=True)
        shop.cluster(k=2, out=f"{shop.out}-b", write_table="new")
    finally:
        shop.execute("DROP PUBLICATION everything")
    assert shop.rows("SELECT count(DISTINCT cluster) FROM orders_clusters") == [(4,)]


def test_a_lock_on_something_else_is_not_waited_for(shop):
    shop.execute("CREATE SCHEMA other", "CREATE TABLE other.t (a int)", "CREATE VIEW other.v AS SELECT * FROM other.t")
    impatient = f"{shop.address}?options=-c%20statement_timeout%3D10s"
    with transaction(shop.address) as loader:
        loader.execute("TRUNCATE other.t")
        shop.cluster(source=impatient, write_to=impatient)
        loader.await_other_writers("other.labels")
        shop.cluster(k=3, source=impatient, write_to=impatient)
    assert shop.rows("SELECT count(DISTINCT cluster) FROM orders_clusters") == [(3,)]


@pytest.mark.parametrize(("table", "target"), [("parent", "child"), ("child", "parent")])
def test_partitions_of_the_source_are_the_source(shop, table, target):
    shop.execute("CREATE TABLE parent (LIKE orders) PARTITION BY RANGE (id)")
    shop.execute("CREATE TABLE child PARTITION OF parent DEFAULT", "INSERT INTO parent SELECT * FROM orders")
    with pytest.raises(InputError, match="never altered"):
        shop.cluster(table=table, write_table=target, overwrite_table=True)


def test_the_source_is_found_on_its_own_search_path(shop):
    shop.execute("CREATE SCHEMA sales", "CREATE TABLE sales.orders AS SELECT * FROM orders WHERE id > 20")
    source = f"{shop.address}?options=-c%20search_path%3Dsales"
    with pytest.raises(InputError, match="never altered"):
        shop.cluster(source=source, write_table="sales.orders", overwrite_table=True)


def test_a_replica_is_known_for_its_primary(shop, ann, replica):
    with pytest.raises(InputError, match="never altered"):
        shop.cluster(source=replica, write_table="orders", overwrite_table=True)
    with pytest.raises(InputError, match="read-only replica"):
        shop.cluster(write_to=replica)
    shop.cluster(source=replica)
    assert shop.rows("SELECT count(cluster) FROM orders_clusters_enriched") == [(60,)]

    shop.execute("ALTER TABLE orders OWNER TO ann", "REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC")
    try:
        with pytest.raises(InputError, match="never altered"):
            shop.cluster(source=replica, write_to=ann, write_table="orders", overwrite_table=True)
    finally:
        shop.execute("GRANT EXECUTE ON FUNCTION pg_control_system TO PUBLIC")


def test_a_conflict_with_recovery_is_transient(shop, replica):
    slow = "SELECT id, x, repeat('-', 9000) AS filler, pg_sleep((id > 50)::int * 30)::text FROM orders"
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(shop.cluster, source=replica, table=None, query=slow, write_to=None)
        while not reading.done():
            with transaction(replica, read_only=True) as database:
                if database.query("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"):
                    break
            time.sleep(0.02)
        shop.execute("TRUNCATE orders")
        with pytest.raises(TransientError, match="conflict with recovery"):
            reading.result()
