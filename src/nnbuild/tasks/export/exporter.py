"""A network in another tool's format, written only if the file keeps the network's guarantee."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from numpy.typing import DTypeLike

from nnbuild.core.clock import Clock
from nnbuild.core.contract import Demand
from nnbuild.core.errors import InputError, brief, located, unknown
from nnbuild.core.number_formats import FLOAT32, FLOAT64, NumberFormat, float_format
from nnbuild.files.disk import replacing
from nnbuild.make.nodes.approx import Approx
from nnbuild.spec.opening import SourceLike, open_source
from nnbuild.spec.source import Source

if TYPE_CHECKING:
    from nnbuild.files.guarantee import Lines
    from nnbuild.files.job import Files

    _Prepared = tuple[Files, NumberFormat, Lines, list[str]]
    """The files, their type, the findings and the warnings."""

Layout = Literal["neurons", "pieces"]
_ONLY_SAMPLED = "the guarantee is only sampled, and not proved, for runs in "


class Format(NamedTuple):
    module: str
    """It has `CANDIDATES`, the classes of what its files may hold, and `files`, which writes them."""
    max_params: int | None = None
    """For a format that stores zeros too."""


FORMATS = {
    ".onnx": Format("onnx.writer", 100_000_000),
    ".nnet": Format("nnet", 30_000_000),
    ".safetensors": Format("safetensors", 250_000_000),
    ".c": Format("c.writer"),
    ".csv": Format("knots"),
    ".vnnlib": Format("vnnlib", 100_000_000),
    ".lp": Format("milp.writer"),
}


@dataclass(frozen=True)
class Exported:
    files: tuple[Path, ...]
    dtype: NumberFormat
    findings: tuple[tuple[str, str], ...]
    """The guarantee, what is proved and what is only sampled, each under such a heading."""
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        names = [str(file) for file in self.files]
        names[3:] = [f"... {names[-1]}"] if len(names) > 4 else names[3:]
        lines = [("wrote", f"{', '.join(names)} ({self.dtype})"), *self.findings]
        return "\n".join(f"{head:<10} {said}" for head, said in lines)


def export(
    source: SourceLike,
    path: str | os.PathLike[str],
    *,
    dtype: DTypeLike | None = None,
    layout: Layout | None = None,
    domain: Any = None,
    target: str | float | Sequence[str | float] | None = None,
    tol: str | float | None = None,
    side: Literal["above", "below", "either"] | None = None,
    runs: Demand | None = None,
    timeout: float | None = None,
) -> Exported:
    """Write a network or a spec in the format that the suffix of `path` names.

    `dtype` is by default the network's own, and float32 for a CNN. `layout` is for a .c file. If the
    file would lose the guarantee, nothing is written and the `InputError` says what would work.
    """
    with Clock(timeout).enforced() as clock:
        opened = open_source(source).overridden(
            domain=domain, target=target, tol=tol, side=side, runs=runs
        )
        named = None if dtype is None else float_format(dtype)
        return export_source(opened, Path(path), named, layout, clock)


def export_source(
    source: Source, path: Path, dtype: NumberFormat | None, layout: Layout | None, clock: Clock
) -> Exported:
    with located(source.name):
        _require_possible(source, path, dtype)
        files, dtype, findings, doubts = (
            _cnn(source, path, clock)
            if source.is_cnn
            else _network(source, path, dtype, layout, clock)
        )
        _refuse_stale_bounds(path, files)
        _write(files, source.files)
    return Exported(tuple(files), dtype, tuple(findings), (*source.warnings(), *doubts))


def _require_possible(source: Source, path: Path, dtype: str | None) -> None:
    """Refuses what it can before anything is built."""
    if (suffix := path.suffix.lower()) not in FORMATS:
        cause = unknown("suffix", suffix, FORMATS)
        raise InputError("nnbuild build writes .npz" if suffix == ".npz" else cause, str(path))
    if not os.path.isdir(path.parent):  # noqa: PTH112
        raise InputError("cannot be written: its folder does not exist", str(path))
    if source.is_cnn:
        if suffix != ".onnx":
            raise InputError(f"a cnn exports to .onnx only, and not to {suffix}")
        if dtype == FLOAT64:
            raise InputError("a cnn exports in float32 only, as onnxruntime has no float64 Conv")
        return
    if suffix == ".c":
        from nnbuild.files.c.writer import require_name

        require_name(path)
    if suffix == ".csv" and (inputs := source.outline.inputs) != 1:
        raise InputError(f"a table of knots needs one input, and this network has {inputs}")
    if (most := FORMATS[suffix].max_params) and (params := source.shape.params) > most:
        raise InputError(
            f"too large for {suffix}, which stores zeros too: {params:,} params, where the limit "
            f"is {most:,}; a .c file stores none"
        )


def _network(
    source: Source, path: Path, dtype: NumberFormat | None, layout: Layout | None, clock: Clock
) -> "_Prepared":
    from nnbuild.files.candidates import BrokenError
    from nnbuild.files.job import Job
    from nnbuild.tasks.export.choice import Chooser, preferred
    from nnbuild.tasks.export.remedies import refusal, remedies

    writer = import_module(f"nnbuild.files.{FORMATS[path.suffix.lower()].module}")
    kinds = preferred(writer.CANDIDATES, source)
    if layout and not (kinds := [kind for kind in writer.CANDIDATES if kind.layout == layout]):
        raise InputError(f"a {path.suffix} file has no layout '{brief(layout)}'")
    chooser = Chooser(kinds, dtype, clock)
    try:
        promise, candidate, guarantee, evidence = chooser.choose(source)
    except BrokenError as broken:
        raise refusal(broken, remedies(source, chooser, broken)) from None
    asked = source.tree.request.tails if isinstance(source.tree, Approx) else "tame"
    tails = "tame" if asked == "any" else asked  # they cost a table nothing
    files = writer.files(Job(source.name, path, candidate, guarantee, evidence, clock, tails))
    doubts = _undecided(promise.undecided)
    if guarantee.tol and evidence.runs != "proved":
        doubts.append(_ONLY_SAMPLED + candidate.dtype)
    doubts += [said for head, said in evidence.lines if head == "warning"]
    lines = [line for line in evidence.lines if line[0] != "warning"]
    return files, candidate.dtype, [("guarantee", guarantee.describe()), *lines], doubts


def _cnn(source: Source, path: Path, clock: Clock) -> "_Prepared":
    from nnbuild.cnn.export import ConvExport
    from nnbuild.files.candidates import BrokenError
    from nnbuild.tasks.export.remedies import looser_tol, refusal

    exported = None
    try:
        exported = ConvExport(source, clock)
        guarantee, lines = exported.kept()
    except BrokenError as broken:
        raise refusal(broken, looser_tol(broken, exported.kept) if exported else ()) from None
    doubts = [*_undecided(exported.undecided), _ONLY_SAMPLED + FLOAT32]
    return {path: [exported.onnx(guarantee)]}, FLOAT32, lines, doubts


def _undecided(claims: Iterable[str]) -> list[str]:
    return [f"the source's claim '{claim}' is undecided" for claim in claims]


def _refuse_stale_bounds(path: Path, files: "Files") -> None:
    from nnbuild.files.job import bounds_path

    if (bounds := bounds_path(path)) not in files and os.path.exists(bounds):  # noqa: PTH110
        cause = "OMLT would take it for the new model's domain; remove it or choose another name"
        raise InputError(cause, str(bounds))


def _write(files: "Files", inputs: Sequence[Path]) -> None:
    """No file takes its place until all of them are written."""
    for path in files:
        if os.path.exists(path) and any(map(path.samefile, inputs)):  # noqa: PTH110
            raise InputError("it would replace its own input; choose another name", str(path))
    with ExitStack() as drafts:
        for path, chunks in files.items():
            file = drafts.enter_context(replacing(path))
            file.writelines(chunks)
            file.flush()
