"""One network, ready to run in one float type, on whichever kernel suits the batch."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from nnbuild.errors import InputError
from nnbuild.jit import aligned, in_parallel
from nnbuild.layer import Floats, Layer
from nnbuild.runtime import dense
from nnbuild.runtime.evaluate import evaluate
from nnbuild.runtime.program import Program

_SMALL_WORK = 2_000_000
_FITS_IN_CACHE = 96


class Runner:
    def __init__(self, layers: Sequence[Layer], program: Callable[[], Program], dtype: str) -> None:
        self._layers, self._program, self._dtype = layers, program, np.dtype(dtype)
        widths = [layers[0].inputs, *(layer.outputs for layer in layers)]
        self._widths, self._outputs = np.array(widths), widths[-1]
        lanes, weights = (
            dense.CHUNK_BYTES // self._dtype.itemsize,
            sum(len(x.weights) for x in layers),
        )
        self._size = dense.padded_size(widths, lanes)
        self._buffer_size = 2 * dense.POINTS * lanes * (max(widths) // lanes + 1)
        self._spare: list[np.ndarray] = []
        # The sparse kernel always computes a block of 2 * lanes points, and slows as it leaves cache.
        is_dense = 2 * weights > dense.padded_size(widths, 1)
        is_wide = max(widths) > _FITS_IN_CACHE and self._size < 2 * weights
        self._dense_up_to = (
            0 if not is_dense else np.inf if is_wide else 2 * lanes * weights // self._size
        )

    @cached_property
    def _weights(self) -> np.ndarray:
        packed = aligned(self._size, self._dtype)
        with np.errstate(over="ignore"):
            dense.pack(self._layers, packed)
        return packed

    def __call__(self, points: np.ndarray) -> Floats:
        """For an array of shape (points, inputs) of real numbers."""
        if len(points) <= self._dense_up_to:
            given = points if points.dtype == self._dtype else points.astype(np.float64)
            given = given if given.flags.carray else np.array(given, order="C")
            results, finite = np.empty((len(points), self._outputs)), list[bool]()
            if len(points) * self._size < _SMALL_WORK:
                finite.append(self._run_dense(given, results))
            else:
                in_parallel(
                    lambda part: finite.append(self._run_dense(given[part], results[part])),
                    len(points),
                    self._size / 32,
                )
            if all(finite):
                return results
        # After an overflow the dense kernel's zeros are no longer harmless, so this one decides.
        if not np.isfinite(points).all():
            raise InputError(
                f"point {np.argmin(np.isfinite(points).all(axis=1)) + 1} is NaN or infinite"
            )
        return evaluate(self._program(), points, self._dtype.name)

    def _run_dense(self, points: np.ndarray, results: Floats) -> bool:
        try:
            buffer = self._spare.pop()
        except IndexError:
            buffer = aligned(self._buffer_size, self._dtype)
        finite = dense.run(self._weights, self._widths, buffer, points, results)
        self._spare.append(buffer)
        return finite
