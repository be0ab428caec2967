"""The time allowed for a proof, and who is watching it."""

import math
import time
from collections.abc import Callable
from threading import Event

from nnbuild.errors import InputError

Progress = Callable[[float, float], None]
"""Called now and then with the gap that is still open, from 1 down to 0, and the gap wanted."""


class Clock:
    def __init__(
        self,
        seconds: float = math.inf,
        progress: Progress | None = None,
        cancel: Event | None = None,
    ) -> None:
        if not seconds >= 0:
            raise InputError(f"the timeout must be 0 seconds or more, not {seconds}")
        self._seconds = seconds
        self.restart()
        self._cancel = cancel or Event()
        self.progress = progress

    def restart(self) -> None:
        self._deadline = time.monotonic() + self._seconds

    def is_up(self) -> bool:
        return self._cancel.is_set() or time.monotonic() > self._deadline
