from contextlib import ExitStack
from functools import partial

import pytest
from servers import start_postgres
from warehouse import Warehouse

import clusterflow

ORDERS = """
    CREATE TABLE orders AS
    SELECT n AS id, n % 2 * 100 + n % 7 AS x, n % 2 * 50 + n % 5 AS y, CASE WHEN n <= 10 THEN 'ann' END AS seller
    FROM generate_series(1, 60) AS numbers(n)"""


@pytest.fixture(params=["duckdb", "postgres"])
def warehouse(request, tmp_path):
    address = request.getfixturevalue("postgres_url") if request.param == "postgres" else f"{tmp_path}/shop.duckdb"
    return Warehouse(address, tmp_path)


@pytest.fixture
def postgres(postgres_url, tmp_path):
    return Warehouse(postgres_url, tmp_path)


def with_real_runs(warehouse):
    """The warehouse with 60 orders, and `cluster(**options)` to run a whole job on them."""
    warehouse.execute("DROP TABLE orders", ORDERS)
    options = {"table": "orders", "key": "id", "out": warehouse.out}
    options |= {"algorithm": "kmeans", "k": 2, "scale": "zscore", "folds": 0}
    warehouse.cluster = partial(clusterflow.run, source=warehouse.address, write_to=warehouse.address, **options)
    return warehouse


@pytest.fixture
def shop(warehouse):
    return with_real_runs(warehouse)


@pytest.fixture
def postgres_shop(postgres):
    return with_real_runs(postgres)


@pytest.fixture
def ann(postgres):
    """The URL at which the role ann, who has no privileges yet, logs in."""
    postgres.execute("CREATE ROLE ann LOGIN PASSWORD 'anns-password'")
    yield f"postgresql://ann:anns-password@{postgres.address.partition('@')[2]}"
    postgres.execute("DROP OWNED BY ann CASCADE", "DROP ROLE ann")


@pytest.fixture
def replica(postgres_shop, ann):
    """The URL of a streaming replica of the shop, which cancels a query as soon as it stands in the way."""
    with ExitStack() as stack:
        server = start_postgres(stack, "fsync=off", "max_standby_streaming_delay=0", replica_of=postgres_shop.address)
        yield f"{server}/postgres"
