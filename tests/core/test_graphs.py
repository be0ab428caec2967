"""Networks as graphs: their sizes, their plain layers, and the calculus on them."""

from fractions import Fraction

import numpy as np
import pytest

import nnbuild
from nnbuild.core.builder import from_stages
from nnbuild.core.layer import BIAS, Layer
from nnbuild.core.network import Network
from nnbuild.core.operations import RELU, Operation
from nnbuild.core.steps import Step
from nnbuild.make import calculus
from tests.support.unit_graphs import fraction, random_network, single, values


def ones(rows, columns):
    return Layer.from_dense(np.ones((rows, columns)))


def test_a_skip_costs_no_neuron_until_plain_layers_are_asked_for():
    network = Network((Step((0,), ones(8, 2), RELU), Step((0, 1), ones(1, 10))))
    assert (network.neurons, network.depth, network.params) == (8, 2, 24 + 11)
    assert [layer.outputs for layer in network.layers] == [8 + 2 * 2, 1]


def test_a_chain_of_relus_is_plain_however_it_was_made():
    network = Network((Step((0,), ones(3, 2), RELU), Step((1,), ones(1, 3))))
    assert network.is_plain and network.as_plain() is network


def test_a_curve_has_no_plain_layers():
    with pytest.raises(nnbuild.InputError, match="tanh"):
        single("tanh").layers  # noqa: B018


@pytest.mark.parametrize(
    "steps",
    [
        [Step((0,), ones(1, 1), Operation("swish")), Step((1,), ones(1, 1))],
        [Step((0,), ones(2, 1), Operation("max")), Step((1,), ones(1, 1))],
        [Step((0,), ones(3, 1), Operation("product")), Step((1,), ones(1, 1))],
        [Step((0,), ones(1, 1), Operation("power", 2.0)), Step((1,), ones(1, 1))],
        [Step((0,), ones(1, 1), Operation("power", np.nan)), Step((1,), ones(1, 1))],
        [Step((0,), ones(1, 1), RELU), Step((2,), ones(1, 1))],
        [Step((0,), ones(1, 1), RELU), Step((1, 0), ones(1, 2))],
        [Step((0,), ones(1, 1), RELU), Step((0, 1), ones(1, 3))],
        [Step((0,), ones(1, 1), RELU)],
    ],
)
def test_steps_that_make_no_network_are_refused(steps):
    with pytest.raises(nnbuild.InputError, match="step"):
        Network(tuple(steps))


@pytest.mark.parametrize("seed", range(30))
def test_plain_layers_are_exactly_the_same_function(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 2, ["relu", "relu", "linear"])
    assert network.as_plain().is_plain
    for point in rng.integers(-64, 64, (4, 2)) / 16:
        assert [*map(fraction, values(network.as_plain(), point))] == [
            *map(fraction, values(network, point))
        ]


@pytest.mark.parametrize("seed", range(20))
def test_the_calculus_works_on_graphs(seed):
    rng = np.random.default_rng(seed)
    f = random_network(rng, 2, ["tanh", "relu", "product", "sin"])
    g = random_network(rng, f.outputs, ["gelu", "relu", "linear"])
    x, y = rng.normal(size=(9, 2)), rng.normal(size=(9, f.outputs))
    assert calculus.compose(g, f)(x) == pytest.approx(g(f(x)), abs=1e-9)
    assert calculus.stack(f, g)(np.hstack([x, y])) == pytest.approx(np.hstack([f(x), g(y)]))
    assert calculus.add(f, calculus.scale(2, f))(x) == pytest.approx(3 * f(x))
    assert calculus.compose(g, f).neurons == f.neurons + g.neurons


def test_the_builder_leaves_out_unused_neurons_and_keeps_what_it_rounds():
    hidden = [{0: 1.0}, {0: 5.0}, {0: Fraction(1, 3), BIAS: 2.0}]
    network = Network(from_stages(1, [hidden, [{0: 1.0, 2: -1.0}]]))
    assert network.widths == (1, 2, 1)
    assert network.layers[0].unrounded == {(1, 0): Fraction(1, 3)}
