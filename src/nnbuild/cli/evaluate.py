import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from nnbuild.cli import common
from nnbuild.errors import InputError, brief, located

_STARTS_AS_NUMBER = re.compile(r"[-+]?([.]?[0-9]|pi\b)")


def evaluate(
    source: common.SourceArgument,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="X[,Y...] ...", help="Points, each with one number for each input."),
    ] = None,
    table: Annotated[
        Path | None, typer.Option("--input", metavar="FILE.csv|npy", help="Points, one a row.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE.csv|npy", help="By default, CSV on standard output."
        ),
    ] = None,
    domain: common.Domain = None,
) -> None:
    """Run a network: one row of outputs for each point."""
    import numpy as np

    from nnbuild.formats import table as tables

    if bool(at) == bool(table):
        raise InputError("give the points with either --at or --input")
    opened = common.opened(source, domain)
    network, settings = opened.network, opened.settings
    read = tables.read(table, settings.names) if table else None
    points = read.values if read else np.array([_point(text, network.inputs) for text in at or ()])
    with located(str(table or "--at")):
        values = network(points)
    if settings.box:
        lo, hi = np.array(settings.box).T
        rows = points.reshape(-1, network.inputs)
        if outside := np.count_nonzero(((rows < lo) | (rows > hi)).any(axis=1)):
            ends = brief(", ".join(f"[{a:g}, {b:g}]" for a, b in settings.box), 80)
            common.warn(
                f"{outside} of {len(rows)} points lie outside the domain, and the proof stops at {ends}"
            )
    if not np.isfinite(values).all():
        common.warn(f"some outputs overflow {network.dtype}")
    names = (
        ["output"] if network.outputs == 1 else [f"output{i + 1}" for i in range(network.outputs)]
    )
    header = names if read and read.has_header else None
    if output:
        tables.write(output, values, header)
    else:
        sys.stdout.write(tables.as_csv(values, header))


def _point(text: str, inputs: int) -> list[float]:
    from nnbuild.constructions.keys import Real
    from nnbuild.spec.values import convert

    parts = text.strip("[]() " if text.lstrip().startswith("[") else " ").split(",")
    with located("--at"):
        if len(parts) != inputs:
            raise InputError(
                f"'{brief(text)}' has {len(parts)} numbers, but the network takes {inputs}; "
                "put commas inside a point and spaces between points"
            )
        return [convert(part, Real, "each input") for part in parts]


def spell_out_points(arguments: list[str]) -> list[str]:
    """`--at 1 -2` as `--at 1 --at -2`, which is the only form that the option parser knows."""
    spelled: list[str] = []
    for argument in arguments:
        if (
            spelled[-2:-1] == ["--at"]
            and _STARTS_AS_NUMBER.match(argument)
            and not Path(argument).suffix[1:].isalpha()
        ):
            spelled.append("--at")
        spelled.append(argument)
    return spelled
