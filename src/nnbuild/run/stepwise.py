"""Running a network step by step, with its sums in the orders that other runtimes might use."""

from typing import Any, Literal

import numpy as np

from nnbuild.core.layer import Floats, Layer
from nnbuild.core.steps import Step, Steps, last_readers
from nnbuild.run.jit.compiling import kernel

Order = Literal["listed", "shuffled", "blas", "jittered"]
"""The last is no real run: it moves each rounded result by a last bit, as another runtime might."""

_MOST_DENSE = 1 << 22
_MOST_VALUES = 1 << 22


def run_steps(steps: Steps, points: Floats, order: Order = "listed") -> Floats:
    """Map (points, inputs) to (points, outputs)."""
    at_once = max(_MOST_VALUES // max(step.layer.outputs for step in steps), 1)
    parts = (points[start : start + at_once] for start in range(0, max(len(points), 1), at_once))
    with np.errstate(all="ignore"):
        return np.vstack([_run(steps, part, order) for part in parts], dtype=np.float64) + 0.0


def _run(steps: Steps, points: Floats, order: Order) -> np.ndarray:
    results, last = {0: points.T}, last_readers(steps)
    for number, step in enumerate(steps, start=1):
        read = [results.pop(i) if last[i] == number else results[i] for i in step.reads]
        joined = read[0] if len(read) == 1 else np.vstack([np.empty((0, len(points))), *read])
        values = _sums(step, np.ascontiguousarray(step.dtype.rounded(joined)), order)
        if step.divisors is not None:
            values /= step.dtype.rounded(step.divisors)[:, None]
        if order == "jittered":
            values += values * _jitter(step, number, points).astype(values.dtype)
        values = step.dtype.rounded(values)
        if step.then == "relu":
            np.maximum(values, 0, out=values)
        results[number] = np.maximum(*np.split(values, 2)) if step.then == "max" else values
    return results[len(steps)].T


def _jitter(step: Step, number: int, points: Floats) -> Floats:
    """A unit roundoff for each sum and point, up or down at random, but always alike at one point."""
    layer, random = step.layer, np.random.default_rng(number)
    rounds = np.diff(layer.starts) + (layer.bias != 0) > 1
    rounds[layer.rows[np.abs(np.frexp(layer.weights)[0]) != 0.5]] = True
    rounds |= bool(step.doubt) or step.divisors is not None
    odd = random.integers(0, 1 << 63, points.shape[1] + layer.outputs, np.uint64) * 2 + 1
    keys = (np.ascontiguousarray(points, np.float64).view(np.uint64) * odd[layer.outputs :]).sum(
        axis=1
    )
    bits = np.multiply.outer(odd[: layer.outputs], (keys ^ keys >> 32) | 1).view(np.int64)
    return np.asarray(np.copysign(step.dtype.unit * 1.01 * rounds[:, None], bits))


def _sums(step: Step, values: np.ndarray, order: Order) -> np.ndarray:
    layer = step.layer
    weights, bias = (np.array(step.dtype.rounded(x)) for x in (layer.weights, layer.bias))
    if order in ("blas", "jittered") and 0 < layer.inputs * layer.outputs < _MOST_DENSE:
        return np.asarray(step.dtype.rounded(_dense(layer, weights) @ values) + bias[:, None])
    sums = np.zeros((layer.outputs, values.shape[1]), values.dtype)
    rows = layer.starts.astype(np.int64), layer.columns.astype(np.int64)
    _add_up(*rows, weights, bias, values, sums, order != "listed")
    return sums


def _dense(layer: Layer, weights: np.ndarray) -> np.ndarray:
    cells = np.bincount(
        layer.rows * layer.inputs + layer.columns, weights, layer.outputs * layer.inputs
    )
    return cells.astype(weights.dtype).reshape(layer.outputs, layer.inputs)


@kernel
def _add_up(
    starts: Any, columns: Any, weights: Any, bias: Any, values: Any, sums: Any, shuffled: bool
) -> None:
    """If shuffled, each row starts at a term of its own, and goes round in a direction of its own."""
    for row in range(len(sums)):
        count, total = starts[row + 1] - starts[row] + 1, sums[row]
        scrambled = (row + 1) * 2654435761 % 4294967291 * 40503 >> 16 if shuffled else 0
        at, stride = (scrambled >> 1) % count, count - 1 if scrambled & 1 else 1
        for _ in range(count):
            if at == count - 1:
                for point in range(len(total)):
                    total[point] += bias[row]
            else:
                weight, source = weights[starts[row] + at], values[columns[starts[row] + at]]
                for point in range(len(total)):
                    total[point] += weight * source[point]
            at = (at + stride) % count
