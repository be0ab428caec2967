"""The evaluation kernels.

Each neuron adds its terms in column order and then its bias, with no fused operations. So twins
agree to the last bit, which the chapter's networks need, and no result depends on the batch.
"""

from typing import Any

import numpy as np

from nnbuild.core.layer import Floats
from nnbuild.core.program import Program
from nnbuild.run.jit.compiling import aligned, in_parallel, inner, kernel
from nnbuild.run.jit.lanes import fused, loader, spread, store, zero_where_negative

_BLOCK_BYTES = 512
_PAIR_BYTES = 256
_load_block = loader(_BLOCK_BYTES)
_load_half = loader(_PAIR_BYTES)


def evaluate(program: Program, points: np.ndarray, dtype: str) -> Floats:
    """The outputs at each point, with weights, inputs and arithmetic in `dtype`."""
    return _launch(_run, program, points, np.dtype(dtype), parts=1)[0]


def evaluate_twofold(program: Program, points: Floats) -> tuple[Floats, Floats]:
    """The outputs to about 32 digits, each as the sum of a leading and a trailing float64."""
    leading, trailing = _launch(_run_twofold, program, points, np.dtype(np.float64), parts=2)
    return leading, trailing


def _launch(
    run: Any, program: Program, points: np.ndarray, dtype: np.dtype, parts: int
) -> list[Floats]:
    stride = _BLOCK_BYTES // dtype.itemsize
    with np.errstate(over="ignore"):
        weights, bias = program.weights.astype(dtype), program.bias.astype(dtype)
        inputs = np.require(points, dtype, ["C", "W"])
    places = program.slots * stride
    code = (program.starts, places[program.sources], weights, bias, program.repeats, places)
    results = [np.empty((len(points), program.outputs)) for _ in range(parts)]

    def task(part: slice) -> None:
        buffer = aligned(places.max() + stride, dtype)
        run(code, buffer, stride // parts, inputs[part], *(result[part] for result in results))

    in_parallel(task, len(points), len(weights) / 8, stride)
    return results


@inner
def _read_block(points: Any, first: int, count: int, places: Any, buffer: Any) -> None:
    for column in range(points.shape[1]):
        for i in range(count):
            buffer[places[column] + i] = points[first + i, column]


@inner
def _write_block(results: Any, first: int, count: int, places: Any, buffer: Any, skip: int) -> None:
    outputs = results.shape[1]
    for column in range(outputs):
        place = places[len(places) - outputs + column] + skip
        for i in range(count):
            results[first + i, column] = buffer[place + i] + 0.0  # -0.0 becomes 0.0


@kernel
def _run(code: Any, buffer: Any, block: int, points: Any, results: Any) -> None:
    starts, sources, weights, bias, repeats, places = code
    inputs, hidden = points.shape[1], len(bias) - results.shape[1]
    zero = spread(0.0, _load_block(buffer, 0))
    for first in range(0, len(points), block):
        count = min(block, len(points) - first)
        _read_block(points, first, count, places, buffer)
        total = zero
        for unit in range(np.uint64(len(bias))):
            if not repeats[unit]:
                total = zero
                for j in range(np.uint64(starts[unit]), np.uint64(starts[unit + np.uint64(1)])):
                    total = total + spread(weights[j], zero) * _load_block(buffer, sources[j])
            value = total + spread(bias[unit], zero)
            if unit < hidden:
                value = zero_where_negative(value, value)
            store(buffer, places[np.uint64(inputs) + unit], value)
        _write_block(results, first, count, places, buffer, 0)


@inner
def _two_sum(a: Any, b: Any) -> Any:
    """The rounded sum and its exact error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@kernel
def _run_twofold(
    code: Any, buffer: Any, block: int, points: Any, leading: Any, trailing: Any
) -> None:
    starts, sources, weights, bias, _, places = code
    inputs, hidden = points.shape[1], len(bias) - leading.shape[1]
    zero = spread(0.0, _load_half(buffer, 0))
    for first in range(0, len(points), block):
        count = min(block, len(points) - first)
        _read_block(points, first, count, places, buffer)
        for column in range(inputs):
            store(buffer, places[column] + block, zero)
        for unit in range(len(bias)):
            high, low = spread(bias[unit], zero), zero
            for j in range(starts[unit], starts[unit + 1]):
                weight, value = spread(weights[j], zero), _load_half(buffer, sources[j])
                product = weight * value
                low = low + fused(weight, value, zero - product)
                high, lost = _two_sum(high, product)
                low = fused(weight, _load_half(buffer, sources[j] + block), low + lost)
            high, low = _two_sum(high, low)
            if unit < hidden:
                high, low = zero_where_negative(high, high), zero_where_negative(low, high)
            store(buffer, places[inputs + unit], high)
            store(buffer, places[inputs + unit] + block, low)
        _write_block(leading, first, count, places, buffer, 0)
        _write_block(trailing, first, count, places, buffer, block)
