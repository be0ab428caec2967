"""The same tape, with each ReLU that is much like another written as that one plus their difference.

Bounded apart, the two would each lose in proportion to the box. But relu(b) - relu(a) lies between
0 and b - a, so a copy of a network need lose no more than its rounding. A poor choice of pairs only
costs time.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nnbuild.core.layer import Floats, Integers
from nnbuild.proof.rules import ops
from nnbuild.proof.rules.intervals import EPS
from nnbuild.proof.rules.models import inflate
from nnbuild.proof.rules.tape import Tape


def paired(tape: Tape, likes: Mapping[int, int]) -> Tape:
    """`likes` has, for some ReLU steps, an earlier one that is not itself among them."""
    steps, places = tape.steps, np.zeros(len(tape.steps.ops), np.int64)
    made: list[tuple[int, int, Integers, Floats, float, float]] = []  # with the step that it copies
    partners: dict[int, int] = {}

    def terms(step: int) -> tuple[Integers, Floats, float, float]:
        row = slice(*steps.starts[step : step + 2])
        return places[steps.sources[row]], steps.weights[row], steps.bias[step], steps.slack[step]

    for step, op in enumerate(steps.ops.tolist()):
        if (like := likes.get(step)) is None:
            made.append((op, step, *terms(step)))
        else:
            assert op == steps.ops[like] == ops.RELU and like < step and like not in likes
            made.append((op, step, *terms(step)))
            partners[len(made)] = places[like]
            b, a = terms(step), terms(like)
            slack = inflate(b[3] + a[3] + EPS * (abs(b[2]) + abs(a[2])), 0)
            made.append(
                (ops.DIFFERENCE, -1, np.r_[b[0], a[0]], np.r_[b[1], -a[1]], b[2] - a[2], slack)
            )
            made.append(
                (ops.LINEAR, -1, np.array([places[like], len(made) - 1]), np.ones(2), 0.0, 0.0)
            )
        places[step] = len(made) - 1

    kinds, copied, sources, weights, bias, slacks = zip(*made)
    origins = np.array(copied)
    details = steps.details[origins]
    details[[*partners], 0] = [*partners.values()]
    steps = steps._replace(
        ops=np.array(kinds),
        starts=np.cumsum([0, *map(len, sources)]).astype(np.uint64),
        sources=np.concatenate(sources).astype(np.uint64),
        weights=np.concatenate(weights),
        bias=np.array(bias),
        slack=np.array(slacks),
        known=np.where(origins[:, None] < 0, (-np.inf, np.inf), steps.known[origins]),
        details=details,
        results=places[steps.results],
    )
    return replace(tape, steps=steps, is_exact=tape.is_exact[origins] & (origins >= 0))
