import subprocess
import sys
import threading
import traceback
from contextlib import contextmanager

import duckdb
import pytest
from servers import POSTGRES_PASSWORD, free_port

from clusterflow.credentials import conceal
from clusterflow.data.databases import connections as databases
from clusterflow.data.databases.connections import connect_duckdb, connect_postgres, is_postgres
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
            patch.setattr(databases, "LOCK_SECONDS", 0.1)
            connect_duckdb(path).__enter__()
        threading.Timer(0.2, other.stdin.close).start()
        with connect_duckdb(path) as connection:
            assert connection.sql("SELECT 1").fetchall() == [(1,)]


def test_new_files_suit_duckdb_1_and_nothing_is_downloaded(tmp_path):
    with connect_duckdb(str(tmp_path / "w.duckdb")) as connection:
        tags = connection.execute("SELECT tags FROM duckdb_databases() WHERE database_name = 'w'").fetchone()[0]
        assert tags["storage_version"].startswith("v1.0")
        assert connection.execute("SELECT current_setting('autoinstall_known_extensions')").fetchone() == (False,)


def test_a_file_that_this_process_has_open_is_shared(tmp_path):
    path = str(tmp_path / "w.duckdb")
    with duckdb.connect(path) as theirs:
        theirs.execute("CREATE TABLE t AS SELECT 1")
        with connect_duckdb(path, read_only=True) as connection:
            assert connection.sql("FROM t").fetchall() == [(1,)]
        assert theirs.sql("FROM t").fetchall() == [(1,)]


def test_duckdb_errors_are_input_errors(tmp_path):
    with pytest.raises(InputError, match=r"absent\.duckdb"):
        connect_duckdb(str(tmp_path / "absent.duckdb"), read_only=True).__enter__()
    with pytest.raises(InputError, match="orders does not exist"), connect_duckdb() as connection:
        connection.execute("FROM orders")


def test_postgres_by_url_reference_or_sqlalchemy_spelling(postgres_url, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", postgres_url)
    for address in (conceal(postgres_url), "env:WAREHOUSE", postgres_url.replace("://", "+psycopg://")):
        assert is_postgres(address)
        with connect_postgres(address) as connection, connection.cursor() as cursor:
            assert cursor.execute("SELECT current_user").fetchone() == ("tester",)
    assert not is_postgres("postgres.duckdb")


def test_a_failed_statement_is_explained(postgres_url):
    with (
        pytest.raises(InputError, match='"orders" does not exist') as caught,
        connect_postgres(conceal(postgres_url)) as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute("SELECT * FROM orders")
    assert_hidden(POSTGRES_PASSWORD, caught.value)


def test_a_lost_connection_is_transient(postgres_url):
    with pytest.raises(TransientError), connect_postgres(postgres_url) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())").fetchall()


@pytest.mark.parametrize("password", ["hunter2", "hun@ter/2#x", "100%zzhunter", "hunter two"])
@pytest.mark.parametrize("ending", ["", "?nonsense", "?x=%zz"])
def test_a_wrong_password_or_malformed_url_is_never_echoed(postgres_url, password, ending):
    with pytest.raises(InputError) as caught:
        connect_postgres(conceal(postgres_url.replace(POSTGRES_PASSWORD, password) + ending)).__enter__()
    assert_hidden(password, caught.value)
    assert "hun" not in str(caught.value)


def test_a_server_that_is_down_is_transient():
    url = f"postgresql://tester:hunter2@127.0.0.1:{free_port()}/db"
    with pytest.raises(TransientError, match="refused") as caught:
        connect_postgres(conceal(url)).__enter__()
    assert_hidden("hunter2", caught.value)


def test_a_missing_driver_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql", None)
    with pytest.raises(InputError, match=r"pip install.*postgres"):
        connect_postgres("postgresql://127.0.0.1/db")
