from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from nnbuild.cli import common


def export(
    source: common.SourceArgument,
    outputs: Annotated[
        list[Path],
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="May be repeated. Its suffix is the format: "
            ".onnx, .nnet, .safetensors, .c, .lp, .csv or .vnnlib.",
        ),
    ],
    dtype: Annotated[
        Literal["float32", "float64"] | None,
        typer.Option(help="By default the network's own, and float32 for a cnn."),
    ] = None,
    layout: Annotated[
        Literal["neurons", "pieces"] | None,
        typer.Option(help="For .c: a table of pieces is the default for approx of one input."),
    ] = None,
    domain: common.Domain = None,
    target: common.Target = None,
    tol: common.Tol = None,
    side: common.Side = None,
    limit: common.Limit = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="The time allowed for each proof.")
    ] = 60.0,
) -> None:
    """Write a network in another tool's format, if the file keeps its guarantee."""
    from nnbuild.exporting import export_source

    opened = common.opened(source, domain, target, tol, side, limit)
    for output in outputs:
        # A cnn's fit has a bar of its own.
        with nullcontext() if opened.is_cnn else common.progress_bar(opened.name) as progress:
            exported = export_source(opened, output, dtype, layout, timeout, progress)
        for warning in exported.warnings:
            common.warn(warning)
        print(exported)
