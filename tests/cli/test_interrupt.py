import signal
import subprocess
import sys

import pytest

PROGRAM = """
import os, sys
import pyarrow as pa
from clusterflow import cli
from clusterflow.data.sources.request import reading
from clusterflow.data.sources.text.encoding import _read_ahead

def blocked_in_arrow():
    os.mkfifo(pipe := sys.argv[2] + "/pipe")
    print(flush=True)
    pa.OSFile(pipe).read(1)

def blocked_in_a_thread():
    def stream():
        print(flush=True)
        yield os.read(os.pipe()[0], 1)
    list(_read_ahead(stream()))

def blamed_on_the_file():
    with reading("t.csv", "text"):
        try:
            print(flush=True)
            os.read(os.pipe()[0], 1)
        except KeyboardInterrupt:
            raise OSError("Interrupted") from None

cli.interrupt._GRACE_SECONDS = 0.2
cli._COMMANDS["runs"] = lambda **options: {case}()
sys.exit(cli.script())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
@pytest.mark.parametrize("case", ["blocked_in_arrow", "blocked_in_a_thread", "blamed_on_the_file"])
def test_ctrl_c_in_a_blocked_read_ends_with_one_message(tmp_path, case):
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + PROGRAM.format(case=case)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program, "runs", tmp_path], **pipes) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.2)
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=60)[1], process.returncode) == ("clusterflow: interrupted.\n", 130)
        finally:
            process.kill()
