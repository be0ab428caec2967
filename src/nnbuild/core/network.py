"""The Network value: frozen sparse layers, and their sizes."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from nnbuild.core.errors import InputError, brief
from nnbuild.core.fence import Fence
from nnbuild.core.layer import Floats, Layer
from nnbuild.core.number_formats import FLOAT64, FORMATS, NumberFormat, float_format
from nnbuild.core.steps import Steps, retyped, steps_of

if TYPE_CHECKING:
    from nnbuild.core.program import Program
    from nnbuild.run.runner import Runner, StepRunner

MAX_DEPTH = 100_000
MAX_NEURONS = 20_000_000
MAX_NONZEROS = 100_000_000


def count_params(widths: Sequence[int]) -> int:
    """Weights and biases of dense layers with these widths, zeros included."""
    return sum(outputs * (inputs + 1) for inputs, outputs in pairwise(widths))


def as_batch(points: ArrayLike, inputs: int) -> Floats:
    """Real numbers of shape (points, inputs), or a refusal."""
    batch = np.asarray(points)
    if batch.dtype.kind not in "biuf":
        raise InputError(f"inputs must be real numbers, not of type {batch.dtype}")
    if batch.ndim < 2:
        batch = batch.reshape((-1, 1) if inputs == 1 else (1, -1))
    if batch.ndim != 2 or batch.shape[1] != inputs:
        raise InputError(f"expected points of shape (n, {inputs}), not {batch.shape}")
    return batch


def finite_batch(points: ArrayLike, inputs: int) -> Floats:
    batch = as_batch(points, inputs).astype(np.float64)
    if not (finite := np.isfinite(batch).all(axis=1)).all():
        raise InputError(f"point {finite.argmin() + 1} is NaN or infinite")
    return batch


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Affine layers with a ReLU after each but the last.

    `dtype` is the type that the network runs in. `meta` says what to audit (the keys `spec`,
    `target` and `domain`, as plain JSON values), never what was found.
    """

    layers: tuple[Layer, ...]
    dtype: NumberFormat = FLOAT64
    meta: Mapping[str, Any] = field(default_factory=dict)
    steps: Steps | None = None
    """For a file that other tools run: the arithmetic that it asks of them."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", FORMATS[self.dtype])
        if not self.layers:
            raise InputError("a network needs at least one layer")
        for number, (before, after) in enumerate(pairwise(self.layers), start=1):
            if before.outputs != after.inputs:
                raise InputError(
                    f"layer {number} has {before.outputs} outputs, "
                    f"but layer {number + 1} takes {after.inputs} inputs"
                )

    def require_finite(self) -> "Network":
        """This network, unless a weight is NaN or infinite."""
        for number, layer in enumerate(self.layers, start=1):
            if not (np.isfinite(layer.weights).all() and np.isfinite(layer.bias).all()):
                raise InputError(f"layer {number} has a weight or bias that is NaN or infinite")
        return self

    def described(self, meta: Mapping[str, Any]) -> "Network":
        """The same network with other `meta`. What was worked out about its weights is kept."""
        twin = copy(self)
        object.__setattr__(twin, "meta", meta)
        vars(twin).pop("_fence", None)
        return twin

    def as_stored(self) -> "Network":
        """As an .npz file holds it: plain layers of float64 weights, that run in float32 or float64."""
        if not (self.steps or any(layer.unrounded for layer in self.layers)):
            return self
        layers = tuple(replace(layer, unrounded={}) for layer in self.layers)
        return Network(layers, self.dtype.working, self.meta)

    @property
    def runs_as_layers(self) -> bool:
        """Whether its layers are all the arithmetic that there is."""
        return not self.steps or [step.layer for step in self.steps] == list(self.layers)

    def steps_in(self, dtype: NumberFormat) -> Steps:
        if not self.steps:
            return steps_of(self.layers, dtype)
        return self.steps if dtype == self.dtype else retyped(self.steps, dtype)

    @property
    def inputs(self) -> int:
        return self.layers[0].inputs

    @property
    def outputs(self) -> int:
        return self.layers[-1].outputs

    @property
    def depth(self) -> int:
        return len(self.layers)

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """The inputs, then each layer's outputs."""
        return (self.inputs, *(layer.outputs for layer in self.layers))

    @property
    def params(self) -> int:
        return count_params(self.widths)

    @property
    def neurons(self) -> int:
        return sum(self.widths[1:-1])

    @cached_property
    def nonzeros(self) -> int:
        return sum(len(layer.weights) + int(np.count_nonzero(layer.bias)) for layer in self.layers)

    @cached_property
    def program(self) -> "Program":
        """The same function with each repeated neuron computed once."""
        from nnbuild.core.program import merge_twins

        return merge_twins(self.require_finite().layers)

    def __call__(self, points: ArrayLike, *, dtype: DTypeLike | None = None) -> Floats:
        """Map an array of shape (points, inputs) to one of shape (points, outputs).

        With one input a flat list is many points; with more, it is one point. The arithmetic is
        done in `dtype`, by default the network's own, and does not depend on the batch. The first
        call with a point outside the domain gives an `OutsideDomainWarning`.
        """
        return self.run(as_batch(points, self.layers[0].inputs), dtype or self.dtype, self._fence)

    def run(self, batch: Floats, dtype: DTypeLike, fence: Fence | None = None) -> Floats:
        """As a call, but with no look at the domain unless a fence is given."""
        if (runner := self._runners.get(dtype)) is None:
            runner = self._runners[dtype] = self.require_finite()._runner(dtype)
        return runner(batch, fence)

    def _runner(self, dtype: DTypeLike) -> "Runner | StepRunner":
        from nnbuild.run.runner import Runner, StepRunner

        if dtype == self.dtype != self.dtype.working:
            return StepRunner(self.steps_in(self.dtype))
        return Runner(self.layers, lambda: self.program, float_format(dtype))

    @cached_property
    def _runners(self) -> dict[DTypeLike, "Runner | StepRunner"]:
        return {}

    @cached_property
    def _fence(self) -> Fence:
        return Fence(self.meta.get("domain"), self.inputs, self.dtype)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_runners"}

    def __repr__(self) -> str:
        target = f" for {brief(self.meta['target'])}" if self.meta.get("target") else ""
        return (
            f"<Network {self.inputs} -> {self.outputs}{target}: depth {self.depth}, "
            f"{self.neurons:,} neurons, {self.params:,} params, {self.dtype}>"
        )
