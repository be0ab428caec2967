import json
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, nullcontext, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nnbuild.cli import common
from nnbuild.errors import InputError

if TYPE_CHECKING:
    from nnbuild.report import Refused, Report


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
    limit: common.Limit = None,
    gap: Annotated[
        float | None,
        typer.Option(
            help="The (upper - lower) / upper to reach. By default 1e-6 for one input, else 1e-2."
        ),
    ] = None,
    timeout: common.Timeout = 60.0,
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
    from nnbuild.report import Refused
    from nnbuild.views import tables

    if junit := common.only(junits, "--junit"):
        common.require_writable(junit)
    names = list(chain.from_iterable(map(_specs_in, sources)))
    task = partial(_outcome, settings=(domain, target, tol, side, limit), gap=gap, timeout=timeout)
    outcomes: list[Report | Refused] = []
    for outcome in (
        _at_once(task, names, jobs) if jobs > 1 and "-" not in names else _in_turn(task, names)
    ):
        if isinstance(outcome, Refused):
            common.complain(InputError(outcome.message))
        if as_json:
            print(json.dumps(outcome.to_dict(), allow_nan=False), flush=True)
        elif not isinstance(outcome, Refused):
            print(end="\n" * bool(outcomes))
            common.show(tables.report(outcome))
        outcomes.append(outcome)
    verdicts = [outcome.verdict for outcome in outcomes] + ["undecided"] * (
        len(names) - len(outcomes)
    )
    if len(names) > 1 and not as_json:
        counts = ", ".join(
            f"{verdicts.count(each)} {each}" for each in common.STATUS if each in verdicts
        )
        print(f"\n{len(names)} sources: {counts}")
    if junit:
        from nnbuild.formats.files import replacing
        from nnbuild.views.junit import junit as as_junit

        skipped = [
            Refused(name, "interrupted before it was checked") for name in names[len(outcomes) :]
        ]
        with replacing(junit) as file:
            file.write(as_junit([*outcomes, *skipped]))
    raise common.exit_for(verdicts)


def _outcome(
    name: str,
    cancel: Event | None = None,
    *,
    settings: tuple[Any, ...],
    gap: float | None,
    timeout: float,
) -> "Report | Refused":
    from nnbuild.audit import audit
    from nnbuild.proof.clock import Clock
    from nnbuild.report import Refused

    try:
        opened = common.opened(name, *settings)
        with common.progress_bar(opened.name) if cancel else nullcontext() as progress:
            return audit(opened, gap, Clock(timeout, progress, cancel))
    except InputError as error:
        return Refused(name, str(error))
    except MemoryError:
        return Refused(name, f"{name}: not enough memory for a network of this size")


def _in_turn(
    task: Callable[..., "Report | Refused"], names: list[str]
) -> Iterator["Report | Refused"]:
    with _interruptible() as cancel:
        yield from (task(name, cancel) for name in names if not cancel.is_set())


def _at_once(
    task: Callable[..., "Report | Refused"], names: list[str], jobs: int
) -> Iterator["Report | Refused"]:
    """In the order given, each as soon as those before it are done."""
    from nnbuild.audit.workers import KILLED, in_processes
    from nnbuild.report import Refused

    done: dict[int, Report | Refused] = {}
    turn = 0
    with suppress(KeyboardInterrupt):
        for index, outcome in in_processes(partial(_from_folder, Path.cwd(), task), names, jobs):
            done[index] = outcome or Refused(names[index], f"{names[index]}: {KILLED}")
            while turn in done:
                yield done.pop(turn)
                turn += 1


def _from_folder(
    folder: Path, task: Callable[..., "Report | Refused"], name: str
) -> "Report | Refused":
    with chdir(folder):  # a worker that is used again may have been started elsewhere
        return task(name)


def _specs_in(source: str) -> list[str]:
    """A folder with no spec stands for itself, and is refused in its turn."""
    from nnbuild.source.opening import SPEC_SUFFIXES

    if not os.path.isdir(source):  # noqa: PTH112
        return [source]
    inside = (path for path in Path(source).rglob("*") if path.suffix.lower() in SPEC_SUFFIXES)
    shown = (
        path
        for path in inside
        if not any(part.startswith(".") for part in path.relative_to(source).parts)
    )
    return sorted(map(str, shown)) or [source]


@contextmanager
def _interruptible() -> Iterator[Event]:
    """The first Ctrl-C ends the proof with the bounds so far. A second one ends the program."""
    cancel = Event()

    def stop(*_: object) -> None:
        cancel.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, stop)
    try:
        yield cancel
    finally:
        signal.signal(signal.SIGINT, previous)
