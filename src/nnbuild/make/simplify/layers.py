"""Fewer neurons, layer by layer, in exact arithmetic."""

from collections.abc import Iterable, Sequence

from nnbuild.core.box import Box
from nnbuild.core.builder import from_stages
from nnbuild.core.layer import BIAS, Floats, Layer
from nnbuild.core.network import Network
from nnbuild.core.rational import (
    ONE,
    ZERO,
    Rational,
    exact,
    exact_biases,
    exact_weights,
)
from nnbuild.proof import Terms, add_into

_MAX_PRODUCTS = 20_000_000


class _Stage:
    """The neurons kept in one layer. Those that are positive multiples of one another are one."""

    def __init__(self) -> None:
        self.rows: list[Terms] = []
        self._known: dict[object, tuple[int, Rational]] = {}

    def relu(self, form: Terms) -> Terms:
        lead = abs(form[max(form)])
        key = tuple(sorted((column, weight / lead) for column, weight in form.items()))
        neuron, first = self._known.setdefault(key, (len(self.rows), lead))
        if neuron == len(self.rows):
            self.rows.append(form)
        return {neuron: lead / first}


def prune(
    network: Network, box: Box, ceilings: Iterable[Floats], *, may_fold: bool = True
) -> Network:
    """The same function on the box, given each hidden layer's proved signs.

    A form is a sum over the last kept layer, with its constant in column BIAS. Weights that had to
    be rounded keep their exact values in `Layer.unrounded`.
    """
    stages: list[list[Terms]] = []
    forms: list[Terms] = [
        {i: ONE} if lo < hi else {BIAS: exact(lo)} for i, (lo, hi) in enumerate(box)
    ]
    for layer, after, bounds in zip(network.layers, network.layers[1:], ceilings):
        forms = [form if high > 0 else {} for form, high in zip(_apply(layer, forms), bounds[:, 0])]
        read = set(after.columns.tolist())
        varying = [i for i, form in enumerate(forms) if i in read and form.keys() - {BIAS}]
        on = [i for i in varying if bounds[i, 1] <= 0]
        forms = [
            form if form.keys() - {BIAS} else {BIAS: max(form.get(BIAS, ZERO), ZERO)}
            for form in forms
        ]
        below = {column for i in on for column in forms[i]} - {BIAS}
        foldable = (
            may_fold
            and len(after.weights) * max((len(forms[i]) for i in on), default=0) < _MAX_PRODUCTS
        )
        if len(on) == len(varying) and (foldable or not on):
            continue  # no neuron of this layer bends, so the next one takes in its sums
        stage, passed = _Stage(), set(on if foldable and len(below) < len(on) else ())
        # Neurons that are always on only pass on what they read, and that may be fewer values.
        carried = {
            column: _carry(stage, column, ZERO if stages else exact(box[column][0]))
            for column in sorted(below)
            if passed
        }
        for i in varying:
            forms[i] = _substitute(forms[i], carried) if i in passed else stage.relu(forms[i])
        stages.append(stage.rows)
    stages.append(_apply(network.layers[-1], forms))
    return Network(from_stages(network.inputs, stages))


def _carry(stage: _Stage, column: int, least: Rational) -> Terms:
    return {**stage.relu({column: ONE, BIAS: -least} if least else {column: ONE}), BIAS: least}


def _substitute(row: Terms, forms: Sequence[Terms] | dict[int, Terms]) -> Terms:
    total: Terms = {}
    for column, weight in row.items():
        add_into(total, weight, {BIAS: ONE} if column == BIAS else forms[column])
    return total


def _apply(layer: Layer, forms: Sequence[Terms]) -> list[Terms]:
    terms = list(zip(layer.columns.tolist(), exact_weights(layer)))
    rows = zip(layer.starts.tolist(), layer.starts[1:].tolist(), exact_biases(layer))
    return [_substitute({**dict(terms[a:b]), BIAS: bias}, forms) for a, b, bias in rows]
