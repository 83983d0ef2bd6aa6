"""An algorithm is one module and one line. This adds one to a copy of the package, as docs/development.md does."""

import json
import os
import re
import shutil
import subprocess
import sys

from reference import ROOT
from tables import blobs, command


def test_the_documented_toy_gets_a_flag_a_job_key_a_sweep_a_report_and_the_shared_tests(tmp_path):
    package = tmp_path / "clusterflow"
    shutil.copytree(ROOT, package, ignore=shutil.ignore_patterns(".*", "build", "out", "format_1", "benchmarks"))
    module, line = re.findall(r"```python\n(.*?)```", (ROOT / "docs/development.md").read_text(), re.DOTALL)
    (package / "clustering/leaders.py").write_text(module)
    with (package / "clustering/algorithms.py").open("a") as algorithms:
        algorithms.write(line)
    within = {"env": os.environ | {"PYTHONPATH": str(tmp_path), "PYTEST_ADDOPTS": ""}, "cwd": tmp_path}

    blobs().write_parquet(tmp_path / "t.parquet")
    (tmp_path / "job.toml").write_text('source = "t.parquet"\nout = "o"\nalgorithm = "leaders"\nradius = 0.75')
    assert json.loads(command("run", "job.toml", "--json", **within).stdout)["params"] == {"radius": 0.75}
    swept = json.loads(command("sweep", "job.toml", "--radius", 1.5, "--json", **within).stdout)
    assert (swept["sweep"]["parameter"], swept["sweep"]["chosen"]) == ("radius", 1.5)
    assert "The choice of radius" in (tmp_path / "o/runs" / swept["run_id"] / "report.html").read_text()

    shared = ["tests/flows/test_cluster.py", "tests/flows/test_continuity.py", "tests/tasks/test_report.py"]
    arguments = [sys.executable, "-P", "-m", "pytest", "-n0", "-q", "-k", "leaders", *shared]
    tested = subprocess.run(arguments, env=within["env"], cwd=package, capture_output=True, text=True)
    assert tested.returncode == 0 and int(re.search(r"(\d+) passed", tested.stdout)[1]) >= 5, tested.stdout
