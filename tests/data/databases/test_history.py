"""--history: each key's published cluster at every moment."""

import uuid

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clusterflow
from clusterflow.data.databases.database import transaction
from clusterflow.errors import InputError

NIGHTS = st.lists(
    st.one_of(
        st.tuples(
            st.sampled_from(["run", "run as text", "run unasked", "fail"]),
            st.dictionaries(st.integers(1, 4), st.integers(-1, 2), min_size=1),
        ),
        st.tuples(st.sampled_from(["rollback", "again"]), st.integers(0, 9)),
    ),
    min_size=4,
    max_size=8,
)


def now(warehouse):
    return warehouse.rows("SELECT CAST(CURRENT_TIMESTAMP AS TEXT)")[0][0]


def during(moment):
    return f"valid_from <= '{moment}' AND (valid_to > '{moment}' OR valid_to IS NULL)"


def as_of(warehouse, moment, table="orders_clusters", columns="id, cluster"):
    return warehouse.rows(f"SELECT {columns} FROM {table}_history WHERE {during(moment)}")


@settings(max_examples=5)
@given(first=st.dictionaries(st.integers(1, 4), st.integers(0, 2), min_size=1), nights=NIGHTS)
def test_the_history_gives_each_keys_published_cluster_at_every_moment(warehouse, first, nights):
    table = f"t{uuid.uuid4().hex}"
    options = {"source": "orders.csv", "table": None, "out": warehouse.out + table, "write_table": table}
    runs, published, moments = [], {}, [(now(warehouse), {})]
    for action, argument in [("run", first), *nights]:
        job = warehouse.job(history=action != "run unasked", **options)
        if action == "rollback":
            run, published = runs[argument % len(runs)]
            clusterflow.rollback(job.out, run.id)
        elif action == "again":
            assert not warehouse.write(run, job)
        elif action == "fail":  # once the old labels have been deleted
            with pytest.raises(InputError, match="nanoseconds"):
                warehouse.publish([0], pa.array([1], pa.duration("ns")), job=job)
        else:
            keys = list(map(str if action == "run as text" else int, argument))
            run, published = warehouse.publish(list(argument.values()), keys, job=job), argument
            runs.append((run, published))
        moments.append((now(warehouse), published))
    with transaction(warehouse.address) as database:
        for moment, expected in moments:
            found = database.query(f"SELECT CAST(id AS INTEGER), cluster FROM {table}_history WHERE {during(moment)}")
            assert sorted(found) == sorted(expected.items())
    pairs = f"{table}_history AS a JOIN {table}_history AS b USING (id, cluster)"
    assert warehouse.rows(f"SELECT id FROM {pairs} WHERE a.valid_to = b.valid_from") == []


def test_a_period_names_the_run_that_began_it_and_a_rollback_adds_to_the_past(shop):
    first = shop.cluster().record["run_id"]
    assert shop.cluster(history=True).unchanged
    second = shop.cluster(k=3).record["run_id"]
    clusterflow.rollback(shop.out)
    periods = "SELECT string_agg(run_id, ' ' ORDER BY valid_from) FROM orders_clusters_history GROUP BY id"
    assert {ids for (ids,) in shop.rows(periods)} - {first} == {f"{first} {second} {first}"}
    assert as_of(shop, now(shop)) == shop.rows("SELECT id, cluster FROM orders_clusters")


def test_a_history_that_cannot_be_written_leaves_the_labels_as_they_were(warehouse):
    warehouse.require_unique_indexes()
    job = warehouse.job(history=True)
    warehouse.publish(job=job)
    warehouse.execute("CREATE UNIQUE INDEX one_period ON orders_clusters_history (id)")
    with pytest.raises(InputError, match=r"(?i)duplicate"):
        warehouse.publish([5, 5, 5], job=job)
    assert (
        warehouse.rows("SELECT * FROM orders_clusters") == as_of(warehouse, now(warehouse)) == [(1, 0), (2, 0), (3, 1)]
    )


def test_periods_stay_in_order_when_the_clock_is_put_back(warehouse):
    job = warehouse.job(history=True)
    warehouse.publish(job=job)
    warehouse.execute("UPDATE orders_clusters_history SET valid_from = valid_from + INTERVAL '1 day'")
    warehouse.publish([5, 5, 5], job=job)
    assert warehouse.rows("SELECT count(*) FROM orders_clusters_history WHERE valid_from < valid_to") == [(3,)]


def test_a_new_key_or_label_ends_every_period_and_clashing_names_take_a_prefix(warehouse):
    options = {"source": "orders.csv", "table": None, "history": True}
    pairs = {"id": [1, 1], "run_id": pa.array(["a", "b"])}
    warehouse.publish([0, 0], pairs, job=warehouse.job(key=["id", "run_id"], label_name="grp", **options))
    assert len(warehouse.rows("SELECT id, run_id, grp, grp_run_id FROM orders_grps_history")) == 2
    warehouse.publish([0], [1], job=warehouse.job(label_name="grp", **options))
    assert as_of(warehouse, now(warehouse), "orders_grps", "id, grp") == [(1, 0)]
    warehouse.publish([0], [1], job=warehouse.job(**options))
    assert as_of(warehouse, now(warehouse), "orders_grps", "id, grp, cluster") == [(1, None, 0)]


def test_a_users_table_of_that_name_matters_only_with_history(warehouse):
    warehouse.execute("CREATE TABLE orders_clusters_history AS SELECT 1 AS precious")
    warehouse.publish()
    with pytest.raises(InputError, match="orders_clusters_history already exists"):
        warehouse.check(warehouse.job(history=True))
    assert warehouse.rows("SELECT * FROM orders_clusters_history") == [(1,)]
