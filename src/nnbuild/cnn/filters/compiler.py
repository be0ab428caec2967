"""A ridge function on [-1, 1] to a deep CNN that equals it, up to rounding.

Every layer but the last must stay affine, so a shift keeps each ReLU's argument above 0, and the
next bias takes it out again. The last layer's ReLUs are the ridge function's own.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from nnbuild.cnn.core.model import ConvNet, Convolution
from nnbuild.cnn.core.ridge import Ridge
from nnbuild.cnn.filters import forms
from nnbuild.cnn.filters.layouts import LayerPlan
from nnbuild.core.errors import InputError
from nnbuild.core.layer import Floats

Shifts = Literal["tight", "paper"]


def compile_ridge(ridge: Ridge, plan: LayerPlan, shifts: Shifts = "tight") -> ConvNet | None:
    """None if this layout has no accurate filters for it."""
    directions, offsets, weights = ridge.table[:, :-2], *ridge.table[:, -2:].T.copy()
    norms = np.abs(directions).sum(axis=1)
    weights[0] = norms[0] > 0
    # Rows of one size share the rounding evenly, but rescaling them would undo a common factor.
    norms[(norms <= 1e-150 * (1 + np.abs(offsets))) | (plan.layout == "common")] = 1
    if (filters := plan.filters(directions / norms[:, None])) is None:
        return None
    return assemble(filters, plan, offsets[0], -(offsets / norms)[1:], weights * norms, shifts)


def assemble(
    filters: Sequence[Floats],
    plan: LayerPlan,
    b0: float,
    t: Floats,
    weights: Floats,
    shifts: Shifts,
) -> ConvNet:
    """Biases for these filters. The readout's weights are the affine part's, then the units'."""
    signals = forms.inputs(plan.channels, plan.length, np.ones(1))
    norms, layers = np.ones(plan.channels), []
    with np.errstate(all="ignore"):
        for taps in filters:
            signals = forms.convolved(taps, signals)
            norms = np.abs(taps).sum(axis=2) @ norms * (1 + 2.0**-51)  # rounded up
            carried = np.array([signal[forms.CONSTANT] for signal in signals])
            if shifts == "paper":
                shift = norms[:, None] + np.zeros_like(carried)
            else:
                # The eighth leaves room for a run in float32, and the floor for rounded biases.
                shift = 1.125 * np.array([forms.swing(each, plan.length) for each in signals])
                shift += 1e-6 * shift.max(axis=1, keepdims=True)
            layers.append(Convolution(np.ascontiguousarray(taps), carried - shift))
            if not np.isfinite(layers[-1].bias).all():
                raise InputError(
                    f"the {shifts} shifts overflow float64 in layer {len(layers)} of {len(filters)}"
                )
            for signal, constant in zip(signals, shift):
                signal[forms.CONSTANT] = constant
    linear, kinks = plan.positions[0], plan.positions[1:]
    bias, readout = layers[-1].bias[0], np.zeros(shift.shape[1])
    off = np.arange(len(bias)) != linear
    bias[off] = (carried + shift)[0, off]
    bias[kinks] = carried[0, kinks] + t
    readout[plan.positions] = weights
    return ConvNet(tuple(layers), readout, float(b0 - weights[0] * shift[0, linear]))
