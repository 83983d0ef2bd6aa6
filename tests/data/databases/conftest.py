import pytest
from warehouse import Warehouse


@pytest.fixture(params=["duckdb", "postgres"])
def warehouse(request, tmp_path):
    address = request.getfixturevalue("postgres_url") if request.param == "postgres" else f"{tmp_path}/shop.duckdb"
    return Warehouse(address, tmp_path)


@pytest.fixture
def postgres(postgres_url, tmp_path):
    return Warehouse(postgres_url, tmp_path)
