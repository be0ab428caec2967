"""The sources of one `check`, in turn or in several processes. None of them can cost the others."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from threading import Event
from typing import TypeVar

from nnbuild.cli.common import Overrides, opened, timed
from nnbuild.cli.interrupts import as_cancellation
from nnbuild.core.errors import InputError, TimeUpError, brief
from nnbuild.core.faults import saved_fault
from nnbuild.core.report import NoReport, Report

Item = TypeVar("Item")
Task = Callable[[Item, Event | None], Report]
_Timed = tuple[Report | NoReport, float]


def audited(
    overrides: Overrides, gap: float | None, timeout: float | None, name: str, cancel: Event | None
) -> Report:
    from nnbuild.tasks.check.checker import audit

    with timed(timeout, name if cancel else None, cancel) as clock:
        return audit(opened(name, overrides), gap, clock)


def queried(
    property: Path, networks: dict[str, str], timeout: float | None, name: str, cancel: Event | None
) -> Report:
    """With no source of its own, the name is that of the networks."""
    from nnbuild.tasks.vnnlib.verifier import named, verify

    with timed(timeout, name if cancel else None, cancel) as clock:
        return verify(None if name == named(networks) else name, networks, property, clock)


def _outcome(task: Task[Item], item: Item, name: str, cancel: Event | None) -> _Timed:
    outcome: Report | NoReport
    start = time.monotonic()
    try:
        outcome = task(item, cancel)
    except InputError as error:
        outcome = NoReport(name, str(error))
    except MemoryError:
        outcome = NoReport(name, f"{name}: not enough memory for a network of this size")
    except TimeUpError as error:
        outcome = NoReport(name, f"{brief(name, 100)}: {error}", "undecided")
    except Exception as error:  # not even a fault of our own may cost the other sources
        outcome = NoReport(name, f"{brief(name, 100)}: {saved_fault(error)}", "fault")
    return outcome, time.monotonic() - start


def in_order(task: Task[Item], items: Sequence[tuple[Item, str]], jobs: int) -> Iterator[_Timed]:
    """For each item and its name, the outcome, once those before it are done. Ctrl-C ends them."""
    if jobs == 1 or any(item == "-" for item, _ in items):
        with as_cancellation() as cancel:
            yield from (_outcome(task, *item, cancel) for item in items if not cancel.is_set())
        return
    from nnbuild.tasks.check.workers import KILLED, in_processes

    done: dict[int, _Timed] = {}
    turn = 0
    with suppress(KeyboardInterrupt):
        for index, outcome in in_processes(partial(_from_folder, Path.cwd(), task), items, jobs):
            name = items[index][1]
            done[index] = outcome or (NoReport(name, f"{name}: {KILLED}"), 0.0)
            while turn in done:
                yield done.pop(turn)
                turn += 1


def _from_folder(folder: Path, task: Task[Item], item: tuple[Item, str]) -> _Timed:
    with chdir(folder):  # a worker that is used again may have been started elsewhere
        return _outcome(task, *item, None)


def specs_in(source: str) -> list[str]:
    """A folder with no spec stands for itself, and is refused in its turn."""
    from nnbuild.spec.opening import SPEC_SUFFIXES

    if not os.path.isdir(source):  # noqa: PTH112
        return [source]
    inside = (path for path in Path(source).rglob("*") if path.suffix.lower() in SPEC_SUFFIXES)
    shown = (path for path in inside if "/." not in f"/{path.relative_to(source).as_posix()}")
    return sorted(map(str, shown)) or [source]
