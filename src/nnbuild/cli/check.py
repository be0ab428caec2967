import json
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from nnbuild.cli import common
from nnbuild.errors import InputError

_STATUS = {"error": common.BAD_INPUT, "fail": 1, "undecided": 3, "pass": 0}
"""In order of rank."""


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
) -> None:
    """Prove a network's error, and audit what is claimed of it."""
    from nnbuild.audit import audit
    from nnbuild.proof.clock import Clock
    from nnbuild.views import tables

    verdicts: list[str] = []
    with _interruptible() as cancel:
        for source in chain.from_iterable(map(_specs_in, sources)):
            if cancel.is_set():
                verdicts.append("undecided")
                break
            try:
                opened = common.opened(source, domain, target, tol, side, limit)
                with common.progress_bar(opened.name) as progress:
                    report = audit(opened, gap, Clock(timeout, progress, cancel))
            except InputError as error:
                verdicts.append("error")
                common.complain(error)
                if as_json:
                    print(json.dumps({"source": source, "verdict": "error", "message": str(error)}))
                continue
            if as_json:
                print(json.dumps(report.to_dict(), allow_nan=False), flush=True)
            else:
                print(end="\n" * bool(verdicts))
                common.show(tables.report(report))
            verdicts.append(report.verdict)
    if len(verdicts) > 1 and not as_json:
        counts = ", ".join(f"{verdicts.count(each)} {each}" for each in _STATUS if each in verdicts)
        print(f"\n{len(verdicts)} sources: {counts}")
    raise typer.Exit(next(status for verdict, status in _STATUS.items() if verdict in verdicts))


def _specs_in(source: str) -> list[str]:
    """A folder with no spec stands for itself, and is refused in its turn."""
    from nnbuild.source import SPEC_SUFFIXES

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
