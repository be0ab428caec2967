import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from nnbuild.cli import common
from nnbuild.errors import InputError


def build(
    source: common.SourceArgument,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output", "-o", metavar="FILE.npz", help="By default, the spec's name with .npz."
        ),
    ] = None,
    layout: Annotated[
        Literal["dense", "sparse"] | None, typer.Option(help="By default, sparse above 1e7 params.")
    ] = None,
    as_json: common.Json = False,
    domain: common.Domain = None,
    target: common.Target = None,
    tol: common.Tol = None,
    side: common.Side = None,
    limit: common.Limit = None,
) -> None:
    """Build a network and write its weights."""
    from nnbuild.formats import npz

    output = common.only(outputs, "--output")
    opened = common.opened(source, domain, target, tol, side, limit)
    path = output or Path((opened.path.stem if opened.path else "net") + ".npz")
    if path.suffix.lower() != ".npz":
        raise InputError("build writes .npz; for other formats, use nnbuild export", str(path))
    if output is None and path.exists() and any(path.samefile(read) for read in opened.files):
        raise InputError("it would replace its own input; name the output with -o", str(path))
    if layout and opened.is_cnn:
        raise InputError(
            "a cnn is stored as filters; its own layout is a key of the spec", "--layout"
        )
    if layout:
        npz.choose_layout(opened.outline.params, layout)  # refuses before anything is built
    network = opened.model
    written = npz.write(network, path, layout)
    for warning in opened.warnings():
        common.warn(warning)
    if as_json:
        sizes = {key: getattr(network, key) for key in ("depth", "params", "nonzeros", "neurons")}
        print(json.dumps({**sizes, "layers": network.widths}))
    else:
        from nnbuild.views import tables

        common.show(
            tables.built(
                opened.tree, network, [*opened.remarks(), ("wrote", f"{path} ({written})")]
            )
        )
