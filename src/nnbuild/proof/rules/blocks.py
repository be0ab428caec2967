"""A tape laid out in dense blocks, and its products with eight vectors at once.

A block is a run of units that read much the same sources, such as a layer, or the channels of a
convolution at one place. It holds the tape's own weights and zeros, so nothing is rounded.
"""

from typing import Any, NamedTuple

import numpy as np

from nnbuild.core.layer import Floats, Integers
from nnbuild.proof.rules import ops
from nnbuild.proof.rules.intervals import EPS
from nnbuild.proof.rules.models import inflate
from nnbuild.proof.rules.tape import Tape
from nnbuild.run.jit.compiling import inlined, kernel
from nnbuild.run.jit.lanes import item, loader, multiply_add, spread, store

LANES = 8
load = loader(8 * LANES)
_LEAST_NORM = 2.0**-900
"""It covers weights that were rounded to subnormal numbers, once it is scaled by a last bit."""


class Blocks(NamedTuple):
    """The variables come first, and then the units. Those of one level do not read each other."""

    level_starts: Integers
    """The first block of each level."""
    unit_starts: Integers
    column_starts: Integers
    sources: Integers
    """The unit that each column reads."""
    rows: Integers
    """Where each unit's weights start."""
    weights: Floats
    norms: Floats
    """At least the sum of the sizes of each unit's weights."""
    ops: Integers
    factors: Integers
    """The two units of a product or a difference."""
    is_factor: np.ndarray
    is_exact: np.ndarray
    bias: Floats
    slack: Floats
    known: Floats
    details: Floats
    tables: Floats
    results: Integers
    longest: int
    """Enough vectors for the sums of any block, or of its transpose."""
    rounding: float
    """The most that rounding can change a substitution, as a share of the sizes of all its terms."""


def blocks_of(tape: Tape) -> Blocks:
    """Without the units that no result needs."""
    steps, variables = tape.steps, len(tape.box)
    starts, sources = steps.starts.view(np.int64), steps.sources.view(np.int64)
    levels, leads = np.zeros((2, len(steps.ops)), np.int64)
    pairs = np.where(steps.ops == ops.PRODUCT, np.arange(len(levels)) - [[1], [2]], -1).T.copy()
    for step in np.flatnonzero(steps.ops == ops.DIFFERENCE).tolist():
        pairs[step] = step - 1, steps.details[step, 0]
    _rank(pairs, starts, sources, steps.results, variables, levels, leads)
    order = np.lexsort((leads, levels))[np.count_nonzero(levels < 0) :]
    places = np.zeros(len(levels), np.int64)
    places[order] = np.arange(len(order))

    units, columns, rows = np.zeros((3, len(order) + 1), np.int64)
    read, weights = np.empty(len(sources), np.int64), np.zeros(2 * len(sources) + 1)
    norms, marks = np.zeros(len(order)), np.full((2, len(levels)), -1)
    made = units, columns, read, rows, weights, norms
    count = _pack(starts, sources, steps.weights, order, levels, variables, marks, made)
    block_levels = levels[order[units[:count]]]
    factors = places[pairs[order]]
    is_factor = np.zeros(len(order), bool)
    is_factor[factors[steps.ops[order] == ops.PRODUCT]] = True
    return Blocks(
        np.searchsorted(block_levels, np.arange(1, block_levels[-1] + 2)),
        units[: count + 1],
        columns[: count + 1],
        places[read[: columns[count]]],
        rows,
        weights,
        norms,
        steps.ops[order],
        factors,
        is_factor,
        tape.is_exact[order],
        steps.bias[order],
        steps.slack[order],
        steps.known[order],
        steps.details[order],
        steps.tables,
        places[steps.results],
        int(max(np.diff(units[: count + 1]).max(), np.diff(columns[: count + 1]).max())) + LANES,
        # A coefficient is summed from its readers, and the bound from three terms for each unit.
        # Whole last bits are twice what these cost, which covers the rounding of the sizes too.
        (int(np.bincount(read[: columns[count]], minlength=1).max()) + 4 * len(order) + 16) * EPS,
    )


@kernel
def _rank(
    pairs: Any, starts: Any, sources: Any, results: Any, variables: int, levels: Any, leads: Any
) -> None:
    """Write each step's level, or -1 if it is not needed, and the first step that it reads."""
    for step in range(variables, len(pairs)):
        levels[step] = -1
    for step in results:
        levels[step] = 1
    for step in range(len(pairs) - 1, variables - 1, -1):
        if levels[step] > 0:
            for term in range(starts[step], starts[step + 1]):
                levels[sources[term]] = sources[term] >= variables
            if pairs[step, 0] >= 0:
                levels[pairs[step, 0]] = levels[pairs[step, 1]] = 1
    for step in range(variables, len(pairs)):
        if levels[step] > 0:
            level = (
                max(levels[pairs[step, 0]], levels[pairs[step, 1]]) if pairs[step, 0] >= 0 else 0
            )
            leads[step] = step
            for term in range(starts[step], starts[step + 1]):
                level = max(level, levels[sources[term]])
                leads[step] = min(leads[step], sources[term])
            levels[step] = level + 1


@kernel
def _pack(
    starts: Any,
    sources: Any,
    values: Any,
    order: Any,
    levels: Any,
    variables: int,
    marks: Any,
    made: Any,
) -> int:
    """Gather the steps into blocks that are at least half full, and count those."""
    units, columns, read, rows, weights, norms = made
    column_of, last_reader = marks[0], marks[1]
    count, first, used, filled = 0, variables, 0, 0
    while first < len(order):
        units[count], columns[count] = first, used
        end, terms, is_alone = first, 0, False
        while end < len(order) and levels[order[end]] == levels[order[first]] and not is_alone:
            step, new = order[end], 0
            length = starts[step + 1] - starts[step]
            for term in range(starts[step], starts[step + 1]):
                new += column_of[sources[term]] < columns[count]
                is_alone |= last_reader[sources[term]] == step + len(levels) * count
                last_reader[sources[term]] = step + len(levels) * count
            room = (end + 1 - first) * (used - columns[count] + new)
            if end > first and (is_alone or 2 * new > length or room > 2 * (terms + length)):
                is_alone = False
                break
            for term in range(starts[step], starts[step + 1]):
                if is_alone or column_of[sources[term]] < columns[count]:
                    column_of[sources[term]], read[used] = used, sources[term]
                    used += 1
            end, terms = end + 1, terms + length
        for unit in range(first, end):
            start, stop, norm = starts[order[unit]], starts[order[unit] + 1], 0.0
            for term in range(start, stop):
                # A step that reads one source twice is alone, and has a column for each term.
                column = term - start if is_alone else column_of[sources[term]] - columns[count]
                weights[filled + column] = values[term]
                norm += abs(values[term])
            rows[unit], norms[unit] = filled, inflate(norm, stop - start) + _LEAST_NORM
            filled += used - columns[count]
        count, first = count + 1, end
    units[count], columns[count] = first, used
    return count


@inlined
def multiply(weights: Any, outer: Any, inner: Any, vectors: Any, sums: Any) -> None:
    """Set vector i of `sums` to the sum over j of `weights[outer[i] + inner[j]]` times vector j.

    `outer` is a list, its first entry and their number. `inner` also lists where its vectors are.
    So rows outside and columns inside give a block's product, and the reverse its transpose's.
    """
    (offsets, first, count), (positions, places, start, length) = outer, inner
    zero = spread(0.0, load(sums, 0))
    if length < 3 or count < 3:
        for i in range(count):
            total, offset = zero, item(offsets, first + i)
            for j in range(start, start + length):
                weight = spread(item(weights, offset + item(positions, j)), zero)
                total = multiply_add(weight, load(vectors, LANES * item(places, j)), total)
            store(sums, LANES * i, total)
        return
    last = first + count - 1
    for i in range(first, last + 1, 8):  # eight sums at once keep the multipliers busy
        a, b = item(offsets, i), item(offsets, min(i + 1, last))
        c, d = item(offsets, min(i + 2, last)), item(offsets, min(i + 3, last))
        e, f = item(offsets, min(i + 4, last)), item(offsets, min(i + 5, last))
        g, h = item(offsets, min(i + 6, last)), item(offsets, min(i + 7, last))
        p = q = r = s = t = u = v = w = zero
        for j in range(start, start + length):
            at, vector = item(positions, j), load(vectors, LANES * item(places, j))
            p = multiply_add(spread(item(weights, a + at), zero), vector, p)
            q = multiply_add(spread(item(weights, b + at), zero), vector, q)
            r = multiply_add(spread(item(weights, c + at), zero), vector, r)
            s = multiply_add(spread(item(weights, d + at), zero), vector, s)
            t = multiply_add(spread(item(weights, e + at), zero), vector, t)
            u = multiply_add(spread(item(weights, f + at), zero), vector, u)
            v = multiply_add(spread(item(weights, g + at), zero), vector, v)
            w = multiply_add(spread(item(weights, h + at), zero), vector, w)
        at = LANES * (i - first)
        store(sums, at, p)
        store(sums, at + LANES, q)
        store(sums, at + 2 * LANES, r)
        store(sums, at + 3 * LANES, s)
        store(sums, at + 4 * LANES, t)
        store(sums, at + 5 * LANES, u)
        store(sums, at + 6 * LANES, v)
        store(sums, at + 7 * LANES, w)
