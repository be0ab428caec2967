"""A tape without the inputs that are fixed, and without the kinks and sums that only those feed.

What goes is put into the bias and the slack of its readers. So the new tape encloses the old one
wherever in its side each fixed input lies.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from nnbuild.proof.rules import ops
from nnbuild.proof.rules.intervals import EPS, TINY
from nnbuild.proof.rules.models import inflate
from nnbuild.proof.rules.tape import Tape
from nnbuild.run.jit.compiling import kernel


@np.errstate(over="ignore")
def frozen(tape: Tape) -> Tape:
    """An input is fixed if it is a variable of its own, and its side has no float inside."""
    lo, hi = tape.box.T
    is_fixed = np.nextafter(lo, np.inf) >= hi
    if is_fixed.all() or not is_fixed.any() or (tape.follows != np.arange(len(tape.domain))).any():
        return tape
    steps, variables = tape.steps, len(lo)
    goes = np.isin(steps.ops, (ops.LINEAR, ops.RELU))
    products = np.flatnonzero(steps.ops == ops.PRODUCT)
    goes[np.concatenate([steps.results, products - 1, products - 2])] = False
    goes[:variables] = is_fixed
    bias, slack, is_exact = steps.bias.copy(), steps.slack.copy(), tape.is_exact.copy()
    bias[:variables], slack[:variables] = lo, np.where(is_fixed, hi - lo, 0.0)
    made = np.zeros_like(steps.starts), np.empty_like(steps.sources), np.empty_like(steps.weights)
    terms = steps.starts, steps.sources, steps.weights
    count = _fold(steps.ops, terms, variables, (goes, bias, slack, is_exact), made)
    stays = ~goes
    places = np.cumsum(stays) - 1
    bias[:variables] = slack[:variables] = 0.0
    steps = steps._replace(
        ops=steps.ops[stays],
        starts=made[0][np.append(True, stays)],
        sources=places[made[1][:count]].view(np.uint64),
        weights=made[2][:count],
        bias=bias[stays],
        slack=slack[stays],
        known=steps.known[stays],
        details=steps.details[stays],
        results=places[steps.results],
    )
    follows = np.where(is_fixed, -1, places[:variables])
    return replace(
        tape, steps=steps, box=tape.box[~is_fixed], follows=follows, is_exact=is_exact[stays]
    )


@kernel
def _fold(kinds: Any, terms: Any, variables: int, each: Any, made: Any) -> int:
    """A step that goes ends up with its value as its bias, give or take its slack."""
    (starts, sources, weights), (goes, bias, slack, is_exact), count = terms, each, 0
    for step in range(variables, len(kinds)):
        first, level, size, doubt, folded = count, bias[step], abs(bias[step]), 0.0, 0
        for term in range(starts[step], starts[step + 1]):
            source, weight = sources[term], weights[term]
            if not goes[source]:
                made[1][count], made[2][count] = source, weight
                count += 1
            elif bias[source] != 0 or slack[source] != 0:
                level += weight * bias[source]
                size += abs(weight * bias[source])
                doubt += abs(weight) * slack[source] + TINY * (abs(bias[source]) + slack[source])
                folded += 1
        if folded:
            # Each term is rounded as a weight, as a product, and in each later sum.
            doubt += (folded + 3) * EPS * size
            bias[step], slack[step] = level, inflate(slack[step] + doubt, 4 * folded)
            is_exact[step] = False
        goes[step] &= count == first
        made[0][step + 1] = count
        if goes[step] and not is_exact[step] and not folded:
            slack[step] = inflate(slack[step] + EPS * size, 0)
        if goes[step] and kinds[step] == ops.RELU and level < 0:
            bias[step], slack[step] = 0.0, 0.0 if slack[step] < -level else slack[step]
    return count
