import subprocess
import sys
import threading
import traceback
from contextlib import contextmanager

import duckdb
import pytest
from servers import POSTGRES_PASSWORD, free_port

from clusterflow.credentials import conceal
from clusterflow.data.databases import duck
from clusterflow.data.databases.database import is_server, transaction
from clusterflow.errors import InputError, TransientError


def assert_hidden(password, error):
    assert error.__context__ is None
    assert error.__cause__ is None
    assert password not in "".join(traceback.format_exception(error))


@contextmanager
def locked(path):
    holding = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", holding, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        yield other


def test_a_locked_file_is_explained_or_waited_for(tmp_path, monkeypatch):
    path = str(tmp_path / "w.duckdb")
    with locked(path) as other:
        with monkeypatch.context() as patch, pytest.raises(TransientError, match="locked by another program"):
            patch.setattr(duck, "LOCK_SECONDS", 0.1)
            transaction(path).__enter__()
        threading.Timer(0.2, other.stdin.close).start()
        with transaction(path) as database:
            assert database.query("SELECT 1") == [(1,)]


def test_new_files_suit_duckdb_1_and_nothing_is_downloaded(tmp_path):
    with transaction(str(tmp_path / "w.duckdb")) as database:
        tags = database.query("SELECT tags FROM duckdb_databases() WHERE database_name = 'w'")[0][0]
        assert tags["storage_version"].startswith("v1.0")
        assert database.query("SELECT current_setting('autoinstall_known_extensions')") == [(False,)]


def test_a_file_that_this_process_has_open_is_shared(tmp_path):
    path = str(tmp_path / "w.duckdb")
    with duckdb.connect(path) as theirs:
        theirs.execute("CREATE TABLE t AS SELECT 1")
        with transaction(path, read_only=True) as database:
            assert database.query("FROM t") == [(1,)]
        assert theirs.sql("FROM t").fetchall() == [(1,)]


def test_duckdb_errors_are_input_errors(tmp_path):
    with pytest.raises(InputError, match=r"absent\.duckdb"):
        transaction(str(tmp_path / "absent.duckdb"), read_only=True).__enter__()
    with pytest.raises(InputError, match="orders does not exist"), transaction(":memory:") as database:
        database.execute("FROM orders")


def test_postgres_by_url_reference_or_sqlalchemy_spelling(postgres_url, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", postgres_url)
    for address in (conceal(postgres_url), "env:WAREHOUSE", postgres_url.replace("://", "+psycopg://")):
        assert is_server(address)
        with transaction(address) as database:
            assert database.query("SELECT current_user") == [("tester",)]
    assert not is_server("postgres.duckdb")


def test_a_failed_statement_is_explained(postgres_url):
    with (
        pytest.raises(InputError, match='"orders" does not exist') as caught,
        transaction(conceal(postgres_url)) as database,
    ):
        database.execute("SELECT * FROM orders")
    assert_hidden(POSTGRES_PASSWORD, caught.value)


def test_a_lost_connection_is_transient(postgres_url):
    with pytest.raises(TransientError), transaction(postgres_url) as database:
        database.query("SELECT pg_terminate_backend(pg_backend_pid())")


@pytest.mark.parametrize("password", ["hunter2", "hun@ter/2#x", "100%zzhunter", "hunter two"])
@pytest.mark.parametrize("ending", ["", "?nonsense", "?x=%zz"])
def test_a_wrong_password_or_malformed_url_is_never_echoed(postgres_url, password, ending):
    with pytest.raises(InputError) as caught:
        transaction(conceal(postgres_url.replace(POSTGRES_PASSWORD, password) + ending)).__enter__()
    assert_hidden(password, caught.value)
    assert "hun" not in str(caught.value)


def test_a_server_that_is_down_is_transient():
    url = f"postgresql://tester:hunter2@127.0.0.1:{free_port()}/db"
    with pytest.raises(TransientError, match="refused") as caught:
        transaction(conceal(url)).__enter__()
    assert_hidden("hunter2", caught.value)


def test_a_missing_driver_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql", None)
    monkeypatch.delitem(sys.modules, "clusterflow.data.databases.postgres", raising=False)
    with pytest.raises(InputError, match=r"pip install.*postgres"):
        transaction("postgresql://127.0.0.1/db")
