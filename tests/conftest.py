import gc
import os
import re
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from servers import postgres_server, postgres_url, s3_bucket, s3_server  # noqa: F401

from clusterflow.data.table.allocator import reuse_freed_arrays, share_with_arrow

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    """No test may see the developer's own Prefect profile or server. The workers share the cores, so none may idle."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000, 20, 50)
    share_with_arrow()
    reuse_freed_arrays()
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    home = tempfile.TemporaryDirectory(prefix="prefect-home-", ignore_cleanup_errors=True)
    config.add_cleanup(home.cleanup)
    os.environ.update(PREFECT_HOME=home.name, DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Calls the command line in this process, in an empty folder, and checks its exit status."""
    from clusterflow.cli import main

    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        found = main(list(map(str, arguments)))
        streams = capsys.readouterr()
        assert found == status, streams.err
        return streams._replace(err=re.sub(r"(?m)^\[ *\d+ s\] .*\n", "", streams.err))  # progress depends on the clock

    return call
