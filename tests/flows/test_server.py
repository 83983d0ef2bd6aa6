"""A Prefect API, or a home for one, that will not do."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from prefect.settings import PREFECT_API_URL, PREFECT_CLIENT_MAX_RETRIES, temporary_settings

import clusterflow


@pytest.mark.parametrize(
    ("status", "error", "remedy"),
    [
        (401, clusterflow.InputError, "PREFECT_API_KEY"),
        (404, clusterflow.InputError, "that address"),
        (503, clusterflow.TransientError, "Run again"),
    ],
)
def test_an_api_that_refuses_gets_one_message(status, error, remedy):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

        do_POST = do_GET  # noqa: N815

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        settings = {PREFECT_API_URL: f"http://127.0.0.1:{server.server_port}/api", PREFECT_CLIENT_MAX_RETRIES: 0}
        with temporary_settings(settings), pytest.raises(error, match=f"answered {status}.*{remedy}"):
            clusterflow.run("sample:usarrests", k=2)
        server.shutdown()


def test_a_home_that_cannot_be_written_gets_one_message(tmp_path):
    (tmp_path / "file").touch()  # unlike a folder's permissions, this stops root too
    done = subprocess.run(
        [sys.executable, "-m", "clusterflow", "run", "sample:usarrests", "--out", tmp_path / "out", "--prefect"],
        env=os.environ | {"PREFECT_HOME": str(tmp_path / "file/prefect")},
        capture_output=True,
        text=True,
    )
    [message] = done.stderr.splitlines()
    assert (done.returncode, "Set PREFECT_HOME" in message) == (2, True)
