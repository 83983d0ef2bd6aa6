"""Servers on loopback, each started when first asked for and stopped with the ExitStack."""

import os
import runpy
import subprocess
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from .processes import PYTHON, new_path

_PREFECT = "from clusterflow.flows.server import start_server; print(start_server(None, True), flush=True); input()"


class Servers:
    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack

    @cached_property
    def _of_the_tests(self) -> dict[str, Any]:
        return runpy.run_path(str(Path(__file__).parents[1] / "tests/support/servers.py"))

    @cached_property
    def postgres(self) -> str:
        return f"{self._of_the_tests['start_postgres'](self._stack)}/postgres"

    @cached_property
    def bucket(self) -> str:
        """In moto's S3 server, at which the AWS environment then points."""
        import logging

        import boto3
        from moto.server import ThreadedMotoServer

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        self._stack.callback(server.stop)
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(self._of_the_tests["aws_environment"](f"http://127.0.0.1:{server.get_host_and_port()[1]}"))
        boto3.Session().client("s3").create_bucket(Bucket="benchmark")
        return "benchmark"

    @cached_property
    def prefect(self) -> str:
        environment = os.environ | {"PREFECT_HOME": str(new_path())}
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        process = self._stack.enter_context(subprocess.Popen([*PYTHON, "-c", _PREFECT], env=environment, **pipes))
        return process.stdout.readline().strip()
