"""Real servers on loopback, each started once, when a test first needs it."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

POSTGRES_PASSWORD = "s3cret-Tr0ub4dor"
_EMPTY_DATABASE = """DO $$ DECLARE schema text; BEGIN
    PERFORM pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'postgres' AND pid <> pg_backend_pid();
    FOR schema IN SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)' LOOP
        EXECUTE format('DROP SCHEMA %I CASCADE', schema);
    END LOOP;
    CREATE SCHEMA public;
    GRANT USAGE ON SCHEMA public TO PUBLIC;
END $$"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def postgres_programs():
    """The folder of PostgreSQL's server programs, or None."""
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].resolve().parent if found else None


def start_postgres(stack, *settings, replica_of=None):
    """Start a server that asks for a password, until the ExitStack closes. Returns its URL, without a database.

    With the URL `replica_of`, it is a streaming replica of that server.
    """
    programs, port = postgres_programs(), free_port()
    # Not under pytest's folder, which the postgres user cannot enter.
    home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="clusterflow-postgres-")))
    (home / "password").write_text(POSTGRES_PASSWORD)
    user = "postgres" if os.name == "posix" and os.geteuid() == 0 else None  # the server refuses to run as root
    if user:
        shutil.chown(home, user)
        shutil.chown(home / "password", user)

    def run(program, *arguments):
        command = [programs / program, "-D", home / "data", *arguments]
        done = subprocess.run(command, user=user, cwd=home, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    if replica_of:
        run("pg_basebackup", "-d", replica_of, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
    else:
        login = ("-U", "tester", "-A", "scram-sha-256", "--pwfile=password")
        run("initdb", *login, "-E", "UTF8", "--no-locale", "--no-sync")
    settings = ("listen_addresses=127.0.0.1", f"port={port}", "unix_socket_directories=", *settings)
    run("pg_ctl", "-w", "-l", home / "log", "-o", " ".join(f"-c {setting}" for setting in settings), "start")
    stack.callback(run, "pg_ctl", "-w", "-m", "immediate", "stop")
    return f"postgresql://tester:{POSTGRES_PASSWORD}@127.0.0.1:{port}"


@pytest.fixture(scope="session")
def postgres_server():
    if postgres_programs() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL's server (initdb) is not installed")
    with ExitStack() as stack:
        yield start_postgres(stack, "fsync=off")


@pytest.fixture
def postgres_url(postgres_server):
    """The URL, with its password, of an empty database. Emptying one is far quicker than creating one."""
    from adbc_driver_postgresql import dbapi

    url = f"{postgres_server}/postgres?options=-c%20client_min_messages%3Dwarning"
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute(_EMPTY_DATABASE)
    return url.partition("?")[0]


@pytest.fixture(scope="session")
def s3_server():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


def aws_environment(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_ALLOW_HTTP": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


@pytest.fixture
def s3_bucket(s3_server, monkeypatch):
    """The name of a new and empty bucket. The AWS environment points at its server and at nothing else."""
    import boto3

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in aws_environment(s3_server).items():
        monkeypatch.setenv(name, value)
    bucket = f"test-{uuid.uuid4().hex[:12]}"
    boto3.Session().client("s3").create_bucket(Bucket=bucket)
    return bucket
