import threading

import numba

from clusterflow.cli import progress


def test_a_log_hears_of_a_stage_that_is_one_long_call(monkeypatch):
    heard = threading.Event()

    class Log:
        def isatty(self):
            return False

        def write(self, text):
            if text.endswith("s] fit 2/7\n"):
                heard.set()

        def flush(self):
            pass

    monkeypatch.setattr("sys.stderr", Log())
    monkeypatch.setattr(progress, "_LINE_SECONDS", (0.01, 0.01))
    with progress.progress() as show:
        show("fit", 2, 7)
        assert heard.wait(60)


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    first, second = numba.njit(lambda: 1), numba.njit(lambda: 2)
    for announcements in (1, 0):
        with progress.progress():
            assert first() + second() == 3
        assert capsys.readouterr().err.count("Compiling") == announcements
