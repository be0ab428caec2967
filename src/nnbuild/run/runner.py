"""One network, ready to run in one float type, on whichever kernel suits the batch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnbuild.core.errors import InputError
from nnbuild.core.fence import Fence
from nnbuild.core.layer import Floats
from nnbuild.core.program import Program
from nnbuild.core.steps import Steps, is_chain
from nnbuild.run import dense
from nnbuild.run.jit.compiling import aligned, in_parallel
from nnbuild.run.sparse import Evaluator
from nnbuild.run.stepwise import run_steps

_SMALL_WORK = 2_000_000
_FITS_IN_CACHE, _TINY = 96, 100_000


class Runner:
    def __init__(self, steps: Steps, program: Callable[[], Program], dtype: str) -> None:
        self._program, self._dtype, self._outputs = program, np.dtype(dtype), steps[-1].outputs
        self._plan = plan = dense.Plan(steps, self._dtype)
        self._size, self._spare = plan.size(plan.lanes), list[np.ndarray]()
        self._no_fence = Fence(None, steps[0].layer.inputs)
        # The sparse kernel always computes a block of 2 * lanes points, and slows as it leaves cache.
        weights = sum(len(step.layer.weights) for step in steps)
        is_dense = 2 * weights > plan.size(1) or (self._size < _TINY and not is_chain(steps))
        is_wide = plan.table[:, [1, 3]].max() > _FITS_IN_CACHE and self._size < 2 * weights
        self._dense_up_to = (
            0 if not is_dense else np.inf if is_wide else 2 * plan.lanes * weights // self._size
        )

    @cached_property
    def _sparse(self) -> Evaluator:
        return Evaluator(self._program(), self._dtype)

    def __call__(self, points: np.ndarray, fence: Fence | None) -> Floats:
        """For an array of shape (points, inputs) of real numbers."""
        fence = fence or self._no_fence
        if len(points) > self._dense_up_to:
            _look_over(points, fence)
            return self._sparse(points)
        given = points if points.dtype == self._dtype else points.astype(np.float64)
        given = given if given.flags.carray else np.array(given, order="C")
        results = np.empty((len(points), self._outputs))
        run = self._run_dense if len(points) * self._size < _SMALL_WORK else self._run_in_parts
        if doubts := run(fence.ends, given, results):
            _look_over(points, fence)
            # After an overflow the dense kernel's zeros are no longer harmless, so the other decides.
            if doubts >= dense.NOT_FINITE:
                return self._sparse(points)
        return results

    def _run_in_parts(self, ends: Floats, points: np.ndarray, results: Floats) -> int:
        doubts = [0]
        in_parallel(
            lambda part: doubts.append(self._run_dense(ends, points[part], results[part])),
            len(points),
            self._size / 32,
        )
        return max(doubts)

    def _run_dense(self, ends: Floats, points: np.ndarray, results: Floats) -> int:
        try:
            buffer = self._spare.pop()
        except IndexError:
            buffer = aligned(self._plan.buffer_size, self._dtype)
        doubts = dense.run(*self._plan.arrays, buffer, ends, points, results)
        self._spare.append(buffer)
        return doubts


@dataclass(frozen=True)
class StepRunner:
    """For a file that folding would change by more than a last bit: with jumps, or of a half type."""

    steps: Steps

    def __call__(self, points: np.ndarray, fence: Fence | None) -> Floats:
        _look_over(points, fence or Fence(None, points.shape[1]))
        return run_steps(self.steps, points.astype(np.float64))


def _look_over(points: np.ndarray, fence: Fence) -> None:
    if not points.size or (
        fence.ends[0].max() <= points.min() <= points.max() <= fence.ends[1].min()
    ):
        return
    if not (finite := np.isfinite(points)).all():
        raise InputError(f"point {np.argmin(finite.all(axis=1)) + 1} is NaN or infinite")
    fence.look_at(points, stacklevel=5)
