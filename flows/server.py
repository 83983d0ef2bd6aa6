"""A Prefect API to report to: the configured one, or else a server of our own on 127.0.0.1."""

import atexit
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx
from filelock import FileLock
from prefect import get_client
from prefect.context import FlowRunContext, TaskRunContext
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from ..credentials import redact
from ..environment import NO_USAGE_REPORTS, no_usage_reports
from ..errors import ClusterflowError, InputError, TransientError
from ..tasks.stage import show_activity, watching

_START_SECONDS = 180
_SETTLE_SECONDS = 15


def has_api() -> bool:
    return bool(FlowRunContext.get() or TaskRunContext.get() or get_current_settings().api.url)


@contextmanager
def prefect_api() -> Iterator[None]:
    """Within this, Prefect has a server. An embedded one starts at most once in a process."""
    if has_api():
        with no_usage_reports(), _explaining_api_faults():
            yield
        return
    task_runs: list[str] = []
    with no_usage_reports(), temporary_settings({PREFECT_API_URL: _embedded_server()}), watching(task_runs=task_runs):
        try:
            yield
        finally:
            _wait_until_recorded(task_runs)


def start_server(port: int | None, full: bool) -> str:
    """Start a server that lasts as long as this process, and give its API's URL. `full` adds the UI and schedules."""
    settings = get_current_settings()
    log = settings.home / "clusterflow-server.log"
    try:
        settings.home.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=settings.home).close()
    except OSError as error:
        raise InputError(
            f"Prefect's server cannot keep its database in {settings.home}: {error.strerror}. "
            "Set PREFECT_HOME to a folder that can be written, or PREFECT_API_URL to a running server."
        ) from None
    # Servers that start together race to migrate the database.
    with FileLock(settings.home / "clusterflow-server.lock"), _listener(port) as listener, log.open("w") as output:
        port = listener.getsockname()[1]
        url = f"http://127.0.0.1:{port}/api"
        environment = {**NO_USAGE_REPORTS, **os.environ, **settings.to_environment_variables(exclude_unset=True)}
        listener.close()
        process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                str(Path(__file__).with_name("server_process.py")),
                str(port),
                "full" if full else "embedded",
            ],
            env=environment | {"PREFECT_UI_API_URL": url},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C is for us; the server must stay until the last states are sent
        )
        atexit.register(_stop, process)
        deadline = time.monotonic() + _START_SECONDS
        with httpx.Client(trust_env=False, verify=False) as client:
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    client.get(f"{url}/health")
                    return url
                time.sleep(0.05)
    raise ClusterflowError(f"The Prefect server did not start. See {log}, or run without it.")


@cache
def _embedded_server() -> str:
    show_activity("starting Prefect")
    return start_server(None, full=False)


def _listener(port: int | None) -> socket.socket:
    """Claims `port`, or any free one if that is taken."""
    try:
        return socket.create_server(("127.0.0.1", port or 0))
    except OSError:
        return socket.create_server(("127.0.0.1", 0))


def _stop(process: subprocess.Popen[bytes]) -> None:
    EventsWorker.drain_all(timeout=_SETTLE_SECONDS)
    APILogWorker.drain_all(timeout=_SETTLE_SECONDS)
    with suppress(subprocess.TimeoutExpired):
        process.communicate(timeout=_SETTLE_SECONDS)  # closes its standard input, which is its signal to stop
    process.kill()


def _wait_until_recorded(task_runs: list[str]) -> None:
    """Task states reach the database through a queue, and would be lost if the server stopped first."""
    final = {"id": {"any_": task_runs}, "state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}}
    deadline = time.monotonic() + _SETTLE_SECONDS
    with get_client(sync_client=True) as client, suppress(httpx.HTTPError):
        while task_runs and time.monotonic() < deadline:
            if client.request("POST", "/task_runs/count", json={"task_runs": final}).json() >= len(task_runs):
                return
            time.sleep(0.05)


@contextmanager
def _explaining_api_faults() -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, RuntimeError) as error:
        fault = error if isinstance(error, httpx.HTTPError) else error.__cause__
        api = f"Prefect API at {redact(str(get_current_settings().api.url))}"
        untracked = "or unset PREFECT_API_URL to run untracked."
        if isinstance(fault, httpx.TransportError):
            raise TransientError(f"Cannot reach the {api}. Start it, {untracked}") from None
        if not isinstance(fault, httpx.HTTPStatusError):
            raise
        status = fault.response.status_code
        answer = f"The {api} answered {status} {fault.response.reason_phrase}."
        if status >= 500 or status in (408, 429):
            raise TransientError(f"{answer} Run again once it is back, {untracked}") from None
        check = "PREFECT_API_KEY or PREFECT_API_AUTH_STRING" if status in (401, 403) else "that address"
        raise InputError(f"{answer} Check {check}, {untracked}") from None
