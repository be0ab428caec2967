import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from nnbuild.cli import common
from nnbuild.errors import InputError, brief


def sweep(
    source: common.SourceArgument,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUES",
            help="A key and its values: q=3,4 or n=1..8 or eps=1e-2..1e-6. Repeat it for a grid.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE.csv|tex|png|svg|pdf",
            help="Also write a table or a plot.",
        ),
    ] = None,
    size: Annotated[
        Literal["nonzeros", "params", "neurons", "depth"], typer.Option(help="The size to plot.")
    ] = "nonzeros",
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="The processes to use. By default one a core.")
    ] = None,
    domain: common.Domain = None,
    target: common.Target = None,
    tol: common.Tol = None,
    side: common.Side = None,
    limit: common.Limit = None,
    gap: Annotated[float | None, typer.Option(help="As for check.")] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="The time allowed for each cell.")
    ] = 60.0,
    as_json: common.Json = False,
) -> None:
    """Audit a spec over a grid of its keys: size against proved error."""
    if output:
        if output.suffix.lower() not in (".csv", ".tex", ".png", ".svg", ".pdf"):
            raise InputError(
                "a sweep goes in a file that ends in .csv, .tex, .png, .svg or .pdf", str(output)
            )
        common.require_writable(output)
    axes = _pairs(vary, "--vary", "KEY=VALUES, such as n=1..8")
    limits = _pairs(limit, "--limit", "KEY=N, such as depth=150")
    from nnbuild import sweeps
    from nnbuild.formats.files import replacing
    from nnbuild.views import sweep as views

    with views.cell_bar() if sys.stderr.isatty() else nullcontext() as progress:
        found = sweeps.sweep(
            source,
            axes,
            domain=domain,
            target=target[0] if target and len(target) == 1 else target,
            tol=tol,
            side=side,
            limits=limits or None,
            gap=gap,
            timeout=timeout,
            jobs=jobs,
            progress=progress,
        )
    try:
        if output and (
            spell := {".csv": views.as_csv, ".tex": views.as_latex}.get(output.suffix.lower())
        ):
            with replacing(output) as file:
                file.write(spell(found).encode(errors="replace"))
        elif output:
            from nnbuild.views.plots.sweep import save

            for warning in save(found, size, output):
                common.warn(warning)
    finally:  # a file that cannot be written must not cost the results
        if as_json:
            for cell in found.cells:
                print(json.dumps({"source": found.source, **cell.to_dict()}))
        else:
            common.show(views.table(found))
    raise common.exit_for({cell.verdict for cell in found.cells})


def _pairs(items: list[str] | None, option: str, form: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in items or ():
        key, equals, value = (part.strip() for part in item.partition("="))
        if not key or not equals:
            raise InputError(f"expected {form}, not '{brief(item)}'", option)
        if key in pairs:
            raise InputError(f"'{brief(key)}' is given twice", option)
        pairs[key] = value
    return pairs
