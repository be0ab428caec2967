"""Running a network step by step, with its sums in the orders that other runtimes might use."""

from typing import Any, Literal

import numpy as np

from nnbuild.core.layer import Floats, Layer
from nnbuild.core.number_formats import FLOAT32
from nnbuild.core.operations import ACTIVATIONS, JUMPS, LINEAR, MAX, RELU
from nnbuild.core.steps import Step, Steps, last_readers
from nnbuild.run.activations import applied
from nnbuild.run.jit.compiling import kernel

Order = Literal["listed", "shuffled", "blas", "jittered"]
"""The last is no real run: it moves each rounded result by a last bit, as another runtime might."""

_LIBRARY_BITS, _GATE_CLOSED = 8, 20.0
"""No standard says how accurate a tanh is. onnxruntime's functions are within so many roundoffs."""
_NEAR_A_TIE = 1 / 64
"""Runtimes quantise in integers, or with another product, so a near tie may go either way."""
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
        if order != "jittered":
            results[number] = _rounded(step, applied(step.operation, step.dtype.rounded(values)))
        else:
            signs = _signs(number, len(values), points)
            if step.blur:
                values += _blurred(step, joined) * signs
            results[number] = _jittered(step, values, signs)
    return results[len(steps)].T


def _rounded(step: Step, results: np.ndarray) -> np.ndarray:
    return results if step.operation in (LINEAR, RELU, MAX) else step.dtype.rounded(results)


def _signs(number: int, rows: int, points: Floats) -> Floats:
    """For each row and point, 1 or -1 at random, but always alike at one point."""
    odd = (
        np.random.default_rng(number).integers(0, 1 << 63, points.shape[1] + rows, np.uint64) * 2
        + 1
    )
    keys = (np.ascontiguousarray(points, np.float64).view(np.uint64) * odd[rows:]).sum(axis=1)
    bits = np.multiply.outer(odd[:rows], (keys ^ keys >> 32) | 1).view(np.int64)
    return np.asarray(np.copysign(1.0, bits))


def _blurred(step: Step, inputs: np.ndarray) -> Floats:
    """About 3.5 standard deviations of a matrix product's error, if its inputs are rounded."""
    layer = step.layer
    squares = np.bincount(
        layer.rows, layer.weights**2 * (np.abs(layer.weights) != 1), layer.outputs
    )
    return np.outer(np.sqrt(squares), 2 * step.blur * np.abs(inputs).max(axis=0, initial=0.0))


def _jittered(step: Step, sums: np.ndarray, signs: Floats) -> np.ndarray:
    """Each sum that rounds is moved by a last bit, and each library function by a few."""
    layer, name = step.layer, step.operation.name
    rounds = np.diff(layer.starts) + (layer.bias != 0) > 1
    rounds[layer.rows[np.abs(np.frexp(layer.weights)[0]) != 0.5]] = True
    rounds |= bool(step.doubt) or step.divisors is not None
    share = 1.01 * max(step.dtype.unit, min(step.doubt, FLOAT32.unit))
    sums += sums * (share * rounds[:, None] * signs).astype(sums.dtype)
    if name == "round":
        sums += _NEAR_A_TIE * signs
    results = applied(step.operation, step.dtype.rounded(sums))
    if name in ("linear", "relu", "max", "gate", "select", *JUMPS):
        return results
    sizes = np.abs(results)
    if name in ACTIVATIONS or name in ("sin", "cos", "log"):  # libraries keep their absolute error
        sizes = np.maximum(sizes, 1.0)
    if name in ACTIVATIONS and ACTIVATIONS[name].right[0]:  # and that of a gate, times its input
        sizes = np.maximum(sizes, np.minimum(np.abs(sums), _GATE_CLOSED))
    error = max(_LIBRARY_BITS * step.dtype.working.unit, 1.01 * step.dtype.unit)
    return step.dtype.rounded(results + error * sizes * signs[: len(results)])


def _sums(step: Step, values: np.ndarray, order: Order) -> np.ndarray:
    layer = step.layer
    weights, bias = (np.array(step.dtype.rounded(x)) for x in (layer.weights, layer.bias))
    may_be_dense = order in ("blas", "jittered") and 0 < layer.inputs * layer.outputs < _MOST_DENSE
    if may_be_dense and (not step.is_entrywise or np.isfinite(values).all()):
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
