from pathlib import Path
from typing import Annotated, Literal

import typer

from nnbuild.cli import common
from nnbuild.errors import InputError


def plot(
    source: common.SourceArgument,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE.png|svg|pdf", help="By default, draw in the terminal."
        ),
    ] = None,
    kind: Annotated[
        Literal["error", "widths", "tree", "rate"],
        typer.Option(help="What to draw; rate is for a cnn."),
    ] = "error",
    domain: common.Domain = None,
    target: common.Target = None,
    tol: common.Tol = None,
    side: common.Side = None,
    limit: common.Limit = None,
    timeout: common.Timeout = 60.0,
) -> None:
    """Draw a network's error, its widths or its tree."""
    if output and output.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError("a picture goes in a file that ends in .png, .svg or .pdf", str(output))
    from nnbuild.proof.clock import Clock
    from nnbuild.views import plots

    opened = common.opened(source, domain, target, tol, side, limit)
    with common.progress_bar(opened.name) as progress:
        picture = plots.picture(opened, kind, Clock(timeout, progress))
    if output:
        from nnbuild.views.plots import paper

        paper.save(picture, output)
    else:
        from nnbuild.views.plots.terminal import Drawing

        common.show(Drawing(picture))
    for warning in picture.warnings:
        common.warn(warning)
