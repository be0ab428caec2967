import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, nullcontext, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nnbuild.cli import common
from nnbuild.cli.interrupts import as_cancellation
from nnbuild.core.errors import InputError, TimeUpError, brief

if TYPE_CHECKING:
    from nnbuild.core.report import NoReport, Report

    _Timed = tuple[Report | NoReport, float]


def check(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="Specs or network files. A folder stands for its specs."
        ),
    ],
    domain: common.Domain = None,
    target: common.Target = None,
    tol: common.Tol = None,
    side: common.Side = None,
    runs: common.Runs = None,
    limit: common.Limit = None,
    gap: Annotated[
        float | None,
        typer.Option(
            help="The (upper - lower) / upper to reach. By default 1e-6 for one input, else 1e-2."
        ),
    ] = None,
    timeout: common.Timeout = None,
    as_json: common.Json = False,
    junits: Annotated[
        list[Path] | None,
        typer.Option(
            "--junit", metavar="FILE.xml", help="Also write the claims as JUnit test cases."
        ),
    ] = None,
    jobs: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many sources to check at once.")
    ] = 1,
) -> None:
    """Prove a network's error, and audit what is claimed of it."""
    from nnbuild.core.report import NoReport

    if junit := common.only(junits, "--junit"):
        common.require_writable(junit)
    names = list(chain.from_iterable(map(_specs_in, sources)))
    task = partial(
        _outcome, settings=(domain, target, tol, side, limit, runs), gap=gap, timeout=timeout
    )
    outcomes: list[Report | NoReport] = []
    times: list[float] = []
    for outcome, seconds in (
        _at_once(task, names, jobs) if jobs > 1 and "-" not in names else _in_turn(task, names)
    ):
        _show(outcome, as_json=as_json, is_first=not outcomes)
        outcomes.append(outcome)
        times.append(seconds)
    for name in names[len(outcomes) :]:
        outcomes.append(NoReport(name, "interrupted before it was checked", "undecided"))
        times.append(0.0)
    verdicts = [outcome.verdict for outcome in outcomes]
    if len(names) > 1 and not as_json:
        counts = ", ".join(
            f"{verdicts.count(each)} {each}" for each in common.STATUS if each in verdicts
        )
        print(f"\n{len(names)} sources: {counts}")
    if junit:
        from nnbuild.files.disk import replacing
        from nnbuild.views.junit import junit as as_junit

        with replacing(junit) as file:
            file.write(as_junit(outcomes, times))
    raise common.exit_for(verdicts)


def _show(outcome: "Report | NoReport", *, as_json: bool, is_first: bool) -> None:
    from nnbuild.core.report import NoReport
    from nnbuild.views import tables

    if isinstance(outcome, NoReport):
        common.complain(outcome.message, outcome.verdict)
    if as_json:
        print(json.dumps(outcome.to_dict(), allow_nan=False), flush=True)
    elif not isinstance(outcome, NoReport):
        print(end="" if is_first else "\n")
        common.show(tables.report(outcome))


def _outcome(
    name: str,
    cancel: Event | None = None,
    *,
    settings: tuple[Any, ...],
    gap: float | None,
    timeout: float | None,
) -> "_Timed":
    from nnbuild.core.clock import Clock
    from nnbuild.core.faults import saved_fault
    from nnbuild.core.report import NoReport
    from nnbuild.tasks.check.checker import audit

    outcome: Report | NoReport
    start = time.monotonic()
    try:
        with (
            common.progress_bar(name) if cancel else nullcontext() as progress,
            Clock(timeout, progress, cancel).enforced() as clock,
        ):
            outcome = audit(common.opened(name, *settings), gap, clock)
    except InputError as error:
        outcome = NoReport(name, str(error))
    except MemoryError:
        outcome = NoReport(name, f"{name}: not enough memory for a network of this size")
    except TimeUpError as error:
        outcome = NoReport(name, f"{brief(name, 100)}: {error}", "undecided")
    except Exception as error:  # not even a fault of our own may cost the other sources
        outcome = NoReport(name, f"{brief(name, 100)}: {saved_fault(error)}", "fault")
    return outcome, time.monotonic() - start


def _in_turn(task: Callable[..., "_Timed"], names: list[str]) -> Iterator["_Timed"]:
    with as_cancellation() as cancel:
        yield from (task(name, cancel) for name in names if not cancel.is_set())


def _at_once(task: Callable[..., "_Timed"], names: list[str], jobs: int) -> Iterator["_Timed"]:
    """In the order given, each as soon as those before it are done."""
    from nnbuild.core.report import NoReport
    from nnbuild.tasks.check.workers import KILLED, in_processes

    done: dict[int, _Timed] = {}
    turn = 0
    with suppress(KeyboardInterrupt):
        for index, outcome in in_processes(partial(_from_folder, Path.cwd(), task), names, jobs):
            done[index] = outcome or (NoReport(names[index], f"{names[index]}: {KILLED}"), 0.0)
            while turn in done:
                yield done.pop(turn)
                turn += 1


def _from_folder(folder: Path, task: Callable[..., "_Timed"], name: str) -> "_Timed":
    with chdir(folder):  # a worker that is used again may have been started elsewhere
        return task(name)


def _specs_in(source: str) -> list[str]:
    """A folder with no spec stands for itself, and is refused in its turn."""
    from nnbuild.spec.opening import SPEC_SUFFIXES

    if not os.path.isdir(source):  # noqa: PTH112
        return [source]
    inside = (path for path in Path(source).rglob("*") if path.suffix.lower() in SPEC_SUFFIXES)
    shown = (
        path
        for path in inside
        if not any(part.startswith(".") for part in path.relative_to(source).parts)
    )
    return sorted(map(str, shown)) or [source]
