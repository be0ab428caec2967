"""A network of one input as a CSV of its linear pieces, which are found in exact arithmetic."""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from nnbuild.box import Box
from nnbuild.errors import InputError
from nnbuild.exporting.candidates import Candidate, rounded
from nnbuild.exporting.job import Files, Job, encoded
from nnbuild.layer import Floats
from nnbuild.network import FloatType, Network
from nnbuild.proof.exact.rational import ZERO, exact, float_above, nearest
from nnbuild.proof.exact.regions import broken_outputs

MAX_KNOTS = 100_000


class Table(Candidate):
    """On `[knots[i], knots[i + 1]]`, output j is `lines[i, j, 0] * x + lines[i, j, 1]`."""

    orders = "as slope * x + intercept"

    def __init__(self, network: Network, box: Box | None, dtype: FloatType) -> None:
        if box is None:
            raise InputError("a table of knots needs a domain; give one, as in --domain '[-1, 1]'")
        self.network, self.dtype, ((lo, hi),) = network, dtype, box
        if (outputs := broken_outputs(network, exact(lo), exact(hi), MAX_KNOTS)) is None:
            raise InputError("too many knots for a table; narrow the --domain")
        starts = [exact(lo), *sorted({knot for output in outputs for knot in output.gains})]
        pieces = list(zip(*(output.lines(starts) for output in outputs)))
        inner = rounded(np.array([nearest(knot) for knot in starts[1:]]), dtype)
        self.knots = np.array([lo, *np.unique(inner[(lo < inner) & (inner < hi)]), hi])
        ends = [exact(knot) for knot in self.knots.tolist()]
        chosen = [pieces[bisect_right(starts, (a + b) / 2) - 1] for a, b in zip(ends, ends[1:])]
        self.lines = rounded(np.vectorize(nearest, [float])(np.array(chosen, object)), dtype)
        # Between the knots of both, the difference is linear, so it is largest at one of them.
        distance = ZERO
        for a, b, row in zip(ends, ends[1:], self.lines.tolist()):
            for x in (a, *starts[bisect_right(starts, a) : bisect_right(starts, b)], b):
                for (slope, intercept), true in zip(row, pieces[bisect_right(starts, x) - 1]):
                    apart = (exact(slope) - true[0]) * x + exact(intercept) - true[1]
                    distance = max(distance, abs(apart))
        self.distance = float_above(distance)

    def runs(self, points: Floats) -> Iterator[Floats]:
        lines = self.lines[np.searchsorted(self.knots[1:-1], points[:, 0], "right")]
        slopes, intercepts = np.moveaxis(lines.astype(self.dtype), 2, 0)
        yield slopes * points.astype(self.dtype) + intercepts


CANDIDATE = Table


def files(job: Job) -> Files:
    table, count = job.candidate, job.network.outputs
    assert isinstance(table, Table)
    tags = [str(i + 1) for i in range(count)] if count > 1 else [""]
    header = ["knot", "end", *(name + tag for tag in tags for name in ("slope", "intercept"))]
    rows = np.column_stack([table.knots[:-1], table.knots[1:], table.lines.reshape(-1, 2 * count)])
    job.evidence.lines.append(("pieces", f"{len(rows):,}"))
    return {job.path: encoded([",".join(header), *(",".join(map(repr, r)) for r in rows.tolist())])}
