"""A network's arithmetic step by step, as its file has it.

Layers say which function a network is. Steps say what a runtime computes, and so what it rounds:
`(x + c) - c` is no layer at all, and two steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from nnbuild.core.layer import Floats, Layer
from nnbuild.core.number_formats import NumberFormat


@dataclass(frozen=True, eq=False)
class Step:
    """It rounds the values that it reads to `dtype`, and forms each of the layer's sums in that type.

    Unlike a network's, this layer may have its columns in any order, and the same one twice.
    """

    reads: tuple[int, ...]
    """The steps whose results, end to end, are the layer's inputs. 0 is the network's inputs."""
    layer: Layer
    dtype: NumberFormat
    then: Literal["relu", "max"] | None = None
    """`max` takes the larger of each sum in the first half, and its fellow in the second."""
    divisors: Floats | None = None
    doubt: float = 0.0
    """By what share of their sizes a runtime may have other numbers than these."""

    @property
    def outputs(self) -> int:
        return self.layer.outputs // (2 if self.then == "max" else 1)


Steps = tuple[Step, ...]
"""Numbered from 1. The last one gives the outputs."""


def steps_of(layers: Sequence[Layer], dtype: NumberFormat) -> Steps:
    last = len(layers) - 1
    return tuple(
        Step((number,), layer, dtype, "relu" if number < last else None)
        for number, layer in enumerate(layers)
    )


def retyped(steps: Steps, dtype: NumberFormat) -> Steps:
    return tuple(replace(step, dtype=dtype) for step in steps)


def last_readers(steps: Steps) -> dict[int, int]:
    """For each step that is read, the last that does so."""
    return {read: number for number, step in enumerate(steps, start=1) for read in step.reads}
