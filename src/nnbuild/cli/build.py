import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nnbuild.cli import common
from nnbuild.core.errors import InputError, located

if TYPE_CHECKING:
    from nnbuild.core.clock import Clock
    from nnbuild.spec.source import Source


def build(
    source: common.SourceArgument,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output", "-o", metavar="FILE.npz", help="By default, the spec's name with .npz."
        ),
    ] = None,
    layout: Annotated[
        Literal["dense", "sparse"] | None,
        typer.Option(help="As plain ReLU layers. By default, sparse above 1e7 params."),
    ] = None,
    as_json: common.Json = False,
    domain: common.Domain = None,
    target: common.Target = None,
    tol: common.Tol = None,
    side: common.Side = None,
    runs: common.Runs = None,
    limit: common.Limit = None,
    timeout: common.Timeout = None,
) -> None:
    """Build a network and write its weights.

    Any tol, side, runs and limits are judged as check judges them, and give the same exit status.
    """
    from nnbuild.files import npz

    output = common.only(outputs, "--output")
    with common.timed(timeout, source) as clock:
        given = common.opened(source, domain, target, tol, side, limit, runs)
        path = _path_for(given, output, layout)
        opened = _as_stored(given, layout)
        network, warnings = opened.model, opened.warnings()
        if given.loaded and given.model.dtype != network.dtype:
            warnings.append(
                f"it runs in {given.model.dtype}, and is stored to run in {network.dtype}"
            )
        verdict, summary = _judged(opened, clock)
        written = npz.write(network, path, layout)
    for warning in warnings:
        common.warn(warning)
    if as_json:
        sizes = {key: getattr(network, key) for key in ("depth", "params", "nonzeros", "neurons")}
        print(json.dumps({**sizes, "layers": network.widths}))
    else:
        from nnbuild.views import tables

        checked = [("checked", summary)] * bool(summary and verdict == "pass")
        remarks = [*opened.remarks(), *checked, ("wrote", f"{path} ({written})")]
        common.show(tables.built(opened.tree, network, remarks))
    if verdict != "pass":
        common.complain(f"{summary} For the details, run nnbuild check on {path}", verdict)
    raise common.exit_for([verdict])


def _as_stored(given: "Source", layout: Literal["dense", "sparse"] | None) -> "Source":
    """What is judged is what the file will hold."""
    from nnbuild.files.npz import as_laid_out
    from nnbuild.spec.opening import open_source

    if not layout or given.is_plain:
        return given.as_stored()
    with located(given.name):
        return replace(open_source(as_laid_out(given.network, layout)), name=given.name)


def _path_for(
    opened: "Source", output: Path | None, layout: Literal["dense", "sparse"] | None
) -> Path:
    """Refuses what it can before anything is built."""
    from nnbuild.core.model import NETWORK
    from nnbuild.files import npz

    path = output or Path((opened.path.stem if opened.path else "net") + ".npz")
    if path.suffix.lower() != ".npz":
        raise InputError("build writes .npz; for other formats, use nnbuild export", str(path))
    if output is None and path.exists() and any(path.samefile(read) for read in opened.files):
        raise InputError("it would replace its own input; name the output with -o", str(path))
    if layout and opened.kind != NETWORK:
        cause = f"a {opened.kind} is stored in one way only; its own layout is a key of the spec"
        raise InputError(cause, "--layout")
    if layout:
        npz.choose_layout(opened.outline.params, layout)
    return path


def _judged(opened: "Source", clock: "Clock") -> tuple[str, str]:
    """The verdict on what the user claims, and its summary if there is anything to add."""
    from nnbuild.tasks.check.checker import audit
    from nnbuild.tasks.check.sizes import judge_limit

    settings = opened.settings
    kept = (
        judge_limit(opened.model, *limit).verdict == "holds" for limit in settings.limits.items()
    )
    if all(kept):
        if opened.is_proved_by_building:
            return "pass", ""
        if not (settings.tol or settings.side or settings.runs == "proved"):
            done = "only its limits" if settings.limits else "nothing yet"
            return "pass", f"{done}; nnbuild check tries its claims"
    report = audit(opened, None, clock)
    return report.verdict, report.summary
