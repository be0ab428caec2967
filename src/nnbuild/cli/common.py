"""Options and habits that the commands share."""

import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nnbuild.core.errors import InputError, brief, printable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from nnbuild.core.clock import Clock
    from nnbuild.spec.source import Source

STATUS = {"fault": 4, "error": 2, "fail": 1, "undecided": 3, "pass": 0}
"""In order of rank."""

SourceArgument = Annotated[
    str, typer.Argument(metavar="SOURCE", help="A spec, as a file or inline, or a network file.")
]
Domain = Annotated[
    str | None,
    typer.Option(metavar="BOX", help="The box, as YAML: '[-1, 1]' or '[[-1, 1], [0, pi]]'."),
]
Target = Annotated[
    list[str] | None,
    typer.Option(metavar="FORMULA", help="What the network stands for; repeat it for each output."),
]
Tol = Annotated[
    str | None,
    typer.Option(
        metavar="FORMULA", help="The error allowed: a number, or a formula of the inputs."
    ),
]
Side = Annotated[
    str | None, typer.Option(metavar="above|below", help="The side of the target to stay on.")
]
Runs = Annotated[
    str | None,
    typer.Option(
        metavar="proved|sampled", help="How the claims must be known of floating-point runs."
    ),
]
Limit = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=N", help="A ceiling on depth, width, params, nonzeros or neurons."),
]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object a line in place of tables.")
]
Timeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        min=0,
        help="The time allowed for each source, from reading it to the answer. "
        "By default only proofs have a limit, of 60 s each.",
    ),
]


def pairs(items: list[str] | None, option: str, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in items or ():
        key, equals, value = (part.strip() for part in item.partition("="))
        if not key or not equals:
            raise InputError(f"expected {form}, not '{brief(item)}'", option)
        if key in found:
            raise InputError(f"'{brief(key)}' is given twice", option)
        found[key] = value
    return found


def limits(limit: list[str] | None) -> dict[str, Any] | None:
    return pairs(limit, "--limit", "KEY=N, such as depth=150") or None


def targets(target: list[str] | None) -> str | list[str] | None:
    return target[0] if target and len(target) == 1 else target


def opened(
    source: str,
    domain: str | None = None,
    target: list[str] | None = None,
    tol: str | None = None,
    side: str | None = None,
    limit: list[str] | None = None,
    runs: str | None = None,
) -> "Source":
    from nnbuild.spec.opening import open_source

    asked = {"target": targets(target), "limits": limits(limit)}
    found = open_source(source)
    if sys.stderr.isatty():
        from nnbuild.views.progress import fit_bar

        found = replace(found, watcher=fit_bar)
    return found.overridden("--", domain=domain, tol=tol, side=side, runs=runs, **asked)


@contextmanager
def progress_bar(name: str) -> Iterator[Callable[[float, float], None] | None]:
    """What a long proof calls with its gap, if anyone is there to watch."""
    if not sys.stderr.isatty():
        yield None
        return
    from nnbuild.views.progress import GapBar

    with GapBar(brief(name, 24)) as bar:
        yield bar.show


@contextmanager
def timed(timeout: float | None, name: str | None = None) -> Iterator["Clock"]:
    """The clock of one job. With a name, its long proofs show a bar."""
    from nnbuild.core.clock import Clock

    with (
        progress_bar(name) if name else nullcontext() as bar,
        Clock(timeout, bar).enforced() as clock,
    ):
        yield clock


def exit_for(verdicts: Collection[str]) -> typer.Exit:
    return typer.Exit(next(status for verdict, status in STATUS.items() if verdict in verdicts))


def only(paths: list[Path] | None, option: str) -> Path | None:
    """The option parser would keep the last of several, and say nothing of the others."""
    if paths and len(paths) > 1:
        raise InputError("it is given more than once, but this command writes one file", option)
    return paths[0] if paths else None


def require_writable(output: Path) -> None:
    """Now, and not after an hour's work."""
    if os.path.isdir(output) or not os.access(output.parent, os.W_OK):  # noqa: PTH112
        raise InputError("cannot be written: it must be a file in a writable folder", str(output))


def show(view: "RenderableType") -> None:
    from rich.console import Console

    Console(highlight=False).print(view, crop=False)


def warn(message: str) -> None:
    print("warning:", printable(message), file=sys.stderr)


def complain(cause: object, head: str = "error") -> None:
    print(f"{head}:", printable(str(cause)), file=sys.stderr)
