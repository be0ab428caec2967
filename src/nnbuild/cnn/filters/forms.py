"""What a channel holds while no ReLU has acted: the input convolved with composed filters."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Form = dict[int, NDArray[Any]]
"""The filter from each input channel that reaches this one, and at `CONSTANT` what is added."""

CONSTANT = -1


def inputs(channels: int, length: int, one: NDArray[Any]) -> list[Form]:
    return [{i: one, CONSTANT: (0 * one).repeat(length)} for i in range(channels)]


def convolved(filters: NDArray[Any], forms: list[Form]) -> list[Form]:
    """The forms after a layer's filters, in the arithmetic of the arrays: floats or integers."""
    width = len(forms[0][CONSTANT]) + filters.shape[2] - 1
    after: list[Form] = [{} for _ in filters]
    for o, i in zip(*np.nonzero((filters != 0).any(axis=2))):
        for source, composed in forms[i].items():
            term = np.convolve(composed, filters[o, i])
            after[o][source] = after[o][source] + term if source in after[o] else term
    return [form or {CONSTANT: np.zeros(width, filters.dtype)} for form in after]


def swing(form: Form, length: int) -> NDArray[Any]:
    """How far each position moves from its constant, with the inputs in [-1, 1]."""
    sizes = [np.abs(composed) for source, composed in form.items() if source != CONSTANT]
    if not sizes:
        return np.zeros_like(form[CONSTANT])
    sums = np.cumsum(sum(sizes[1:], sizes[0]))
    sums = np.append(sums, sums[-1:].repeat(length - 1))
    sums[length:] = sums[length:] - sums[:-length]
    return sums


def row(form: Form, position: int, channels: int, length: int) -> NDArray[Any]:
    """The weight of each input at one position, and then the constant."""
    weights = np.zeros(channels * length + 1, form[CONSTANT].dtype)
    weights[-1] = form[CONSTANT][position]
    for source, composed in form.items():
        if source != CONSTANT:
            reached = np.arange(max(0, position - len(composed) + 1), min(length, position + 1))
            weights[source * length + reached] = composed[position - reached]
    return weights
