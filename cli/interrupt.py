"""Ctrl-C, whatever a library makes of it, and though a read is blocked where Python cannot see the signal."""

import os
import signal
import socket
import sys
import threading
import time
from types import FrameType

_EXIT_STATUS = 130
_GRACE_SECONDS = 3  # to roll back and tidy up. Publishing is safe against a kill, so nothing is lost after that
_PREFECT_GRACE_SECONDS = 30  # its server has yet to be told

_pressed = threading.Event()
_reported = threading.Lock()


def watch_for_interrupts() -> None:
    """Take over Ctrl-C for good, which only a process of our own may do."""

    def interrupt(_number: int, _frame: FrameType | None) -> None:
        _pressed.set()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job is started with it ignored
        signal.signal(signal.SIGINT, interrupt)
        reader, writer = socket.socketpair()
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        threading.Thread(target=_end_if_blocked, args=(reader, writer), daemon=True).start()


def was_interrupted() -> bool:
    """Whether Ctrl-C was pressed. Libraries turn it into errors of their own, which name the wrong cause."""
    return _pressed.is_set()


def report_interrupt() -> int:
    """Say that the command was interrupted, and give the exit status for that."""
    if _reported.acquire(blocking=False) or not was_interrupted():
        print("clusterflow: interrupted.", file=sys.stderr, flush=True)
    return _EXIT_STATUS


def _end_if_blocked(reader: socket.socket, _kept_open: socket.socket) -> None:
    while reader.recv(1)[0] != signal.SIGINT:
        pass
    _pressed.set()
    time.sleep(_PREFECT_GRACE_SECONDS if "prefect" in sys.modules else _GRACE_SECONDS)
    os._exit(report_interrupt())
