""".nnet, with the domain as its input limits and no scaling."""

from collections.abc import Iterable, Iterator
from itertools import chain

from nnbuild.files.candidates import Candidate
from nnbuild.files.job import Files, Job, encoded
from nnbuild.files.nnet import NO_LIMIT, STAMP_LINE

CANDIDATES = (Candidate,)
_STAMP_WIDTH = 1000  # some readers hold a line in a buffer of fixed size
_LONGEST_LINES = {"the C++ reader of sisl/NNet": 10_238, "Marabou's command line": 40_958}
"""Their buffers of 10,240 and 40,960 bytes also hold the line's end and a null."""


def files(job: Job) -> Files:
    rows = list(_numbers(job))
    if job.guarantee.box:
        limits = "Readers of the file clip inputs to the domain, or take it as the inputs' bounds."
        job.evidence.lines.append(("inputs", limits))
    if warning := _too_long(max(map(len, rows))):
        job.evidence.lines.append(("warning", warning))
    return {job.path: encoded(chain(_comments(job), rows))}


def _too_long(length: int) -> str | None:
    readers = [f"{who} (at most {most:,})" for who, most in _LONGEST_LINES.items() if length > most]
    if not readers:
        return None
    return (
        f"The file has a line of {length:,} characters, which is too long for "
        f"{' and for '.join(readers)}. A longer line is misread or crashes the reader. "
        "An ONNX file has no such limit, so export to .onnx instead."
    )


def _row(numbers: Iterable[float]) -> str:
    return "".join(f"{each!r},".replace(".0,", ",") for each in numbers)


def _comments(job: Job) -> Iterator[str]:
    stamp = job.stamp
    yield from (f"//  {line}" for line in job.heading)
    for start in range(0, len(stamp), _STAMP_WIDTH):
        yield STAMP_LINE + stamp[start : start + _STAMP_WIDTH]


def _numbers(job: Job) -> Iterator[str]:
    network = job.network
    yield _row([network.depth, network.inputs, network.outputs, max(network.widths)])
    yield _row(network.widths)
    yield _row([0])
    yield from map(_row, zip(*job.guarantee.box or [(-NO_LIMIT, NO_LIMIT)] * network.inputs))
    yield _row([0] * (network.inputs + 1))
    yield _row([1] * (network.inputs + 1))
    for layer in network.layers:
        yield from (_row(row.tolist()) for row in layer.dense())
        yield from (_row([bias]) for bias in layer.bias.tolist())
