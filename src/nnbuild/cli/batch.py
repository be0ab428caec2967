"""The sources of one `check`, in turn or in several processes. None of them can cost the others."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from threading import Event

from nnbuild.cli.common import Overrides, opened, timed
from nnbuild.cli.interrupts import as_cancellation
from nnbuild.core.errors import InputError, TimeUpError, brief
from nnbuild.core.faults import saved_fault
from nnbuild.core.report import NoReport, Report
from nnbuild.spec.opening import SPEC_SUFFIXES
from nnbuild.tasks.check.checker import audit
from nnbuild.tasks.check.workers import KILLED, in_processes

_Timed = tuple[Report | NoReport, float]


def outcome_of(
    overrides: Overrides, gap: float | None, timeout: float | None, name: str, cancel: Event | None
) -> _Timed:
    outcome: Report | NoReport
    start = time.monotonic()
    try:
        with timed(timeout, name if cancel else None, cancel) as clock:
            outcome = audit(opened(name, overrides), gap, clock)
    except InputError as error:
        outcome = NoReport(name, str(error))
    except MemoryError:
        outcome = NoReport(name, f"{name}: not enough memory for a network of this size")
    except TimeUpError as error:
        outcome = NoReport(name, f"{brief(name, 100)}: {error}", "undecided")
    except Exception as error:  # not even a fault of our own may cost the other sources
        outcome = NoReport(name, f"{brief(name, 100)}: {saved_fault(error)}", "fault")
    return outcome, time.monotonic() - start


def in_order(task: Callable[..., _Timed], names: list[str], jobs: int) -> Iterator[_Timed]:
    """Each outcome as soon as those before it are done. Ctrl-C ends them early."""
    if jobs == 1 or "-" in names:
        with as_cancellation() as cancel:
            yield from (task(name, cancel) for name in names if not cancel.is_set())
        return
    done: dict[int, _Timed] = {}
    turn = 0
    with suppress(KeyboardInterrupt):
        for index, outcome in in_processes(partial(_from_folder, Path.cwd(), task), names, jobs):
            done[index] = outcome or (NoReport(names[index], f"{names[index]}: {KILLED}"), 0.0)
            while turn in done:
                yield done.pop(turn)
                turn += 1


def _from_folder(folder: Path, task: Callable[..., _Timed], name: str) -> _Timed:
    with chdir(folder):  # a worker that is used again may have been started elsewhere
        return task(name, None)


def specs_in(source: str) -> list[str]:
    """A folder with no spec stands for itself, and is refused in its turn."""
    if not os.path.isdir(source):  # noqa: PTH112
        return [source]
    inside = (path for path in Path(source).rglob("*") if path.suffix.lower() in SPEC_SUFFIXES)
    shown = (path for path in inside if "/." not in f"/{path.relative_to(source).as_posix()}")
    return sorted(map(str, shown)) or [source]
