"""The instances of a list. A process reads each file once, and keeps it until its last row."""

from functools import lru_cache
from pathlib import Path
from secrets import token_hex
from threading import Event
from typing import NamedTuple

from nnbuild.core.clock import Clock
from nnbuild.core.errors import InputError
from nnbuild.files.vnnlib.competition import Instance, instances
from nnbuild.tasks.vnnlib.report import QueryReport
from nnbuild.tasks.vnnlib.verifier import Verifier


class Row(NamedTuple):
    """All that a worker needs for one instance."""

    instance: Instance
    number: int
    last_rows: dict[Path, int]
    """For each of its files."""
    reading: str
    """Tells this reading of a list from any other, as files may change between the two."""


def rows_of(path: Path) -> list[Row]:
    listed, reading = instances(path), token_hex(8)
    last = {file: number for number, each in enumerate(listed) for file in each.files()}
    return [
        Row(each, number, {file: last[file] for file in each.files()}, reading)
        for number, each in enumerate(listed)
    ]


@lru_cache(maxsize=1)
def _kept(reading: str, cancel: Event | None) -> tuple[Verifier, dict[Path, int]]:
    return Verifier(Clock(cancel=cancel)), {}


def verify_row(timeout: float | None, row: Row, cancel: Event | None) -> QueryReport:
    if (instance := row.instance).fault:
        raise InputError(instance.fault)
    verifier, last_rows = _kept(row.reading, cancel)
    last_rows |= row.last_rows
    limits = [each for each in (instance.seconds, timeout) if each is not None]
    verifier.clock.restart(min(limits, default=None))
    try:
        with verifier.clock.enforced():
            return verifier.report(instance.networks, instance.path, *instance[:2])
    except Exception as error:
        if not isinstance(error, InputError):  # it may have been stopped in the middle of a step
            _kept.cache_clear()
        raise
    finally:
        verifier.keep_only(lambda file: last_rows[file] > row.number)
