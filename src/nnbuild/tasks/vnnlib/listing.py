"""The instances of a list. Each file is read once, and kept until its last row."""

from pathlib import Path
from secrets import token_hex
from threading import Event

from nnbuild.core.clock import Clock
from nnbuild.core.errors import InputError
from nnbuild.files.vnnlib import competition
from nnbuild.tasks.vnnlib.report import QueryReport
from nnbuild.tasks.vnnlib.verifier import Verifier

_verifiers: dict[str, Verifier] = {}
"""That of the list in hand. A worker is sent the list anew with each row, and finds its own here."""


class Listing:
    def __init__(self, path: Path, timeout: float | None) -> None:
        self.rows, self._timeout, self._id = competition.instances(path), timeout, token_hex(8)
        self._files = [(row.networks(), row.path(row.property)) for row in self.rows]
        self._last_rows = {
            file: number
            for number, (networks, property) in enumerate(self._files)
            for file in (*networks.values(), property)
        }

    def report(self, number: int, cancel: Event | None) -> QueryReport:
        if (row := self.rows[number]).fault:
            raise InputError(row.fault)
        if self._id not in _verifiers:
            _verifiers.clear()
            _verifiers[self._id] = Verifier(Clock(cancel=cancel))
        verifier = _verifiers[self._id]
        limits = [each for each in (row.seconds, self._timeout) if each is not None]
        verifier.clock.restart(min(limits, default=None))
        try:
            with verifier.clock.enforced():
                return verifier.report(*self._files[number], row.network, row.property)
        except InputError:
            raise
        except Exception:  # a prover that was stopped in the middle of a step cannot be trusted
            _verifiers.clear()
            raise
        finally:
            verifier.keep_only(lambda file: self._last_rows[file] > number)
