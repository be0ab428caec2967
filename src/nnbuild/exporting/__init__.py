"""A network in another tool's format, written only if the file keeps the network's guarantee."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from nnbuild.errors import InputError, brief, located, unknown
from nnbuild.formats.files import replacing
from nnbuild.network import FloatType
from nnbuild.proof.clock import Clock, Progress
from nnbuild.source import Source, SourceLike, open_source

if TYPE_CHECKING:
    from nnbuild.exporting.guarantee import Lines, NewClock
    from nnbuild.exporting.job import Files


class Format(NamedTuple):
    module: str
    """It has `CANDIDATE`, the class of what its files hold, and `files`, which writes them."""
    max_params: int | None = None
    """For a format that stores zeros too."""


FORMATS = {
    ".onnx": Format("onnx", 100_000_000),
    ".nnet": Format("nnet", 30_000_000),
    ".safetensors": Format("safetensors", 250_000_000),
    ".c": Format("c99"),
    ".csv": Format("knots"),
    ".vnnlib": Format("vnnlib", 100_000_000),
    ".lp": Format("lp"),
}


@dataclass(frozen=True)
class Exported:
    files: tuple[Path, ...]
    dtype: FloatType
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
    dtype: FloatType | None = None,
    domain: Any = None,
    target: str | float | Sequence[str | float] | None = None,
    tol: str | float | None = None,
    side: Literal["above", "below", "either"] | None = None,
    timeout: float = 60.0,
) -> Exported:
    """Write a network or a spec in the format that the suffix of `path` names.

    `dtype` is by default the network's own, and float32 for a CNN. If the file would lose the
    guarantee, nothing is written and the `InputError` says what would work. `timeout` is for each
    proof.
    """
    opened = open_source(source).overridden(domain=domain, target=target, tol=tol, side=side)
    return export_source(opened, Path(path), dtype, timeout)


def export_source(
    source: Source,
    path: Path,
    dtype: FloatType | None,
    timeout: float,
    progress: Progress | None = None,
) -> Exported:
    def new_clock() -> Clock:
        return Clock(timeout, progress)

    with located(source.name):
        _require_possible(source, path, dtype)
        dtype = dtype or ("float32" if source.is_cnn else source.model.dtype)
        prepare = _cnn if source.is_cnn else _network
        files, findings, undecided = prepare(source, path, dtype, new_clock)
        _refuse_stale_bounds(path, files)
        _write(files, source.files)
    doubts = [f"the source's claim '{claim}' is undecided" for claim in undecided]
    return Exported(tuple(files), dtype, tuple(findings), (*source.warnings(), *doubts))


def _require_possible(source: Source, path: Path, dtype: str | None) -> None:
    """Refuses what it can before anything is built."""
    if (suffix := path.suffix.lower()) not in FORMATS:
        cause = unknown("suffix", suffix, FORMATS)
        raise InputError("nnbuild build writes .npz" if suffix == ".npz" else cause, str(path))
    if dtype not in (None, "float64", "float32"):
        raise InputError(f"dtype must be float64 or float32, not '{brief(dtype)}'")
    if not os.path.isdir(path.parent):  # noqa: PTH112
        raise InputError("cannot be written: its folder does not exist", str(path))
    if source.is_cnn:
        if suffix != ".onnx":
            raise InputError(f"a cnn exports to .onnx only, and not to {suffix}")
        if dtype == "float64":
            raise InputError("a cnn exports in float32 only, as onnxruntime has no float64 Conv")
        return
    if suffix == ".c":
        from nnbuild.exporting.c99 import require_name

        require_name(path)
    if suffix == ".csv" and (inputs := source.outline.inputs) != 1:
        raise InputError(f"a table of knots needs one input, and this network has {inputs}")
    if (most := FORMATS[suffix].max_params) and (params := source.shape.params) > most:
        raise InputError(
            f"too large for {suffix}, which stores zeros too: {params:,} params, where the limit "
            f"is {most:,}; a .c file stores none"
        )


def _refusal(broken: Exception, remedies: Iterable[str]) -> InputError:
    found = ", or ".join(remedies)
    return InputError(f"not exported: {broken}" + f"; what works: {found}" * bool(found))


def _network(
    source: Source, path: Path, dtype: FloatType, new_clock: "NewClock"
) -> tuple["Files", "Lines", list[str]]:
    from nnbuild.exporting.candidates import BrokenError
    from nnbuild.exporting.guarantee import Promise
    from nnbuild.exporting.job import Job
    from nnbuild.exporting.remedies import remedies

    writer = import_module(f"{__name__}.{FORMATS[path.suffix.lower()].module}")
    promise = Promise(source, new_clock)
    guarantee = promise.guarantee(dtype)
    try:
        candidate = writer.CANDIDATE(promise.network, guarantee.box, dtype)
        evidence = promise.kept_by(candidate, guarantee)
    except BrokenError as broken:
        found = remedies(source, promise, writer.CANDIDATE, dtype, broken, new_clock)
        raise _refusal(broken, found) from None
    files = writer.files(Job(source.name, path, candidate, guarantee, evidence, new_clock))
    return files, [("guarantee", guarantee.describe()), *evidence.lines], promise.undecided


def _cnn(
    source: Source, path: Path, dtype: FloatType, new_clock: "NewClock"
) -> tuple["Files", "Lines", list[str]]:
    from nnbuild.exporting.candidates import BrokenError
    from nnbuild.exporting.cnn import ConvExport
    from nnbuild.exporting.remedies import looser_tol

    exported = None
    try:
        exported = ConvExport(source, new_clock)
        guarantee, lines = exported.kept()
    except BrokenError as broken:
        raise _refusal(broken, looser_tol(broken, exported.kept) if exported else ()) from None
    return {path: [exported.onnx(guarantee)]}, lines, exported.undecided


def _refuse_stale_bounds(path: Path, files: "Files") -> None:
    from nnbuild.exporting.job import bounds_path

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
