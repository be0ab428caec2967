"""Ctrl-C, which takes effect within a second whatever the command is doing."""

import os
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from nnbuild.core.clock import STOPWATCH

INTERRUPTED = 130
"""As for a program that SIGINT ends."""
_PATIENCE, _TICK = 0.6, 0.05


def leave_the_compiler_at_ctrl_c() -> None:
    """LLVM works for seconds on end, and Python's own handler would have to wait for it."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
    Thread(target=_end_if_compiling, args=(reader, writer), daemon=True).start()


def _end_if_compiling(reader: socket.socket, _kept_open: socket.socket) -> None:
    while signal.SIGINT not in reader.recv(64):
        pass
    time.sleep(_PATIENCE)
    while not STOPWATCH.is_paused:
        time.sleep(_TICK)
    os._exit(INTERRUPTED)  # no file is being written while a kernel is compiled


@contextmanager
def as_cancellation() -> Iterator[Event]:
    """The first Ctrl-C ends a proof with the bounds so far. A second one ends the program."""
    cancel = Event()

    def stop(*_: object) -> None:
        cancel.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, stop)
    try:
        yield cancel
    finally:
        signal.signal(signal.SIGINT, previous)
