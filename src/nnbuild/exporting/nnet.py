""".nnet, with the domain as its input limits and no scaling."""

from collections.abc import Iterable, Iterator

from nnbuild.exporting.candidates import Candidate
from nnbuild.exporting.job import Files, Job, encoded
from nnbuild.formats.nnet import NO_LIMIT, STAMP_LINE

CANDIDATES = (Candidate,)
_STAMP_WIDTH = 1000  # some readers hold a line in a buffer of fixed size


def files(job: Job) -> Files:
    return {job.path: encoded(_lines(job))}


def _row(numbers: Iterable[float]) -> str:
    return "".join(f"{each!r},".replace(".0,", ",") for each in numbers)


def _lines(job: Job) -> Iterator[str]:
    network, stamp = job.network, job.stamp
    yield from (f"//  {line}" for line in job.heading)
    for start in range(0, len(stamp), _STAMP_WIDTH):
        yield STAMP_LINE + stamp[start : start + _STAMP_WIDTH]
    yield _row([network.depth, network.inputs, network.outputs, max(network.widths)])
    yield _row(network.widths)
    yield _row([0])
    yield from map(_row, zip(*job.guarantee.box or [(-NO_LIMIT, NO_LIMIT)] * network.inputs))
    yield _row([0] * (network.inputs + 1))
    yield _row([1] * (network.inputs + 1))
    for layer in network.layers:
        yield from (_row(row.tolist()) for row in layer.dense())
        yield from (_row([bias]) for bias in layer.bias.tolist())
