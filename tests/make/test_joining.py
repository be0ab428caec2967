"""Calls and derivatives as one graph, against mpmath and fractions."""

from fractions import Fraction

import numpy as np
import pytest
from mpmath import mp

from nnbuild.core.errors import InputError
from nnbuild.core.formula.expression import Callee, needs_joining
from nnbuild.core.formula.parse import Parser
from nnbuild.core.layer import Layer
from nnbuild.core.network import Network
from nnbuild.core.operations import JUMPS
from nnbuild.make.joining import joined, lies_on_kink
from nnbuild.proof import Prover
from tests.support import unit_graphs
from tests.support.unit_graphs import PARTIAL, TOTAL, random_network, single

CONTINUOUS = [name for name in (*TOTAL, *PARTIAL, "exp") if name not in JUMPS]
STEP = Fraction(1, 10**15)


def read(network, source, **networks):
    callees = {x: Callee(x, (y.inputs, y.outputs), lambda y=y: y) for x, y in networks.items()}
    outputs = [f"out{i + 1}" for i in range(network.outputs)]
    return Parser("xy"[: network.inputs], outputs, callees).read(source)


def value(network, source, point, **networks):
    graph, formulas = joined(network, [read(network, source, **networks)])
    assert not needs_joining(formulas)
    ((lo, hi),) = Prover(graph).values_at(formulas, tuple(point))
    assert hi - lo < 1e-50
    return Fraction(int(lo.numerator), int(lo.denominator))


def true(network, point, output=0):
    return unit_graphs.values(network, point)[output]


@mp.workdps(60)
def is_near(found, wanted):
    return abs(mp.mpf(found.numerator) / found.denominator - wanted) <= 1e-20 * (1 + abs(wanted))


@mp.workdps(60)
def slope(f, point, axis):
    h = mp.mpf(10) ** -14 * (np.arange(len(point)) == axis)
    return (f(point + h) - f(point - h)) / (2 * h[axis])


def in_fractions(network, point):
    for layer in network.layers:
        rows = zip(layer.dense().tolist(), layer.bias.tolist())
        sums = [sum(Fraction(w) * x for w, x in zip(row, point)) + Fraction(b) for row, b in rows]
        point = [max(each, 0) for each in sums]
    return sums[0]


@pytest.mark.parametrize("seed", range(40))
def test_derivatives_of_any_units_match_differences(seed):
    rng = np.random.default_rng(seed)
    network, point = random_network(rng, 2, CONTINUOUS, widest=3), rng.uniform(-1, 1, 2)
    for axis, name in enumerate("xy"):
        wanted = slope(lambda at: true(network, at), point, axis)
        assert is_near(value(network, f"diff(out1, {name})", point), wanted)


@pytest.mark.parametrize("name", [name for name in CONTINUOUS if name != "relu"])
def test_second_derivatives_match_differences(name):
    rng = np.random.default_rng(len(name))
    network, point = random_network(rng, 2, [name], widest=3), rng.uniform(-1, 1, 2)
    for axis, by in enumerate("xy"):
        wanted = slope(lambda p: slope(lambda at: true(network, at), p, 0), point, axis)
        assert is_near(value(network, f"diff(diff(out1, x), {by})", point), wanted)


FORMULAS = {
    "x^3/y - 0.1*x": lambda x, y: x**3 / y - x / 10,
    "x^y + x^0.3 + x^-2 + x^1.5": lambda x, y: x**y + x ** (mp.mpf(3) / 10) + x**-2 + x**1.5,
    "tan(x*y) + asin(x) + acos(x/2)": lambda x, y: mp.tan(x * y) + mp.asin(x) + mp.acos(x / 2),
    "log2(x) + cosh(pi*x) + e*x": lambda x, y: mp.log(x, 2) + mp.cosh(mp.pi * x) + mp.e * x,
    "abs(x - 1)*max(x, y, 2*x) + min(x^2, y)": lambda x, y: (1 - x) * 2 * x + x**2,
}


@pytest.mark.parametrize("source", FORMULAS)
def test_derivatives_of_formulas_match_differences(source):
    network, point = Network((Layer.from_dense([[1, 1]]),)), np.array([0.375, 0.625])
    wanted = slope(lambda at: FORMULAS[source](*map(mp.mpf, at)), point, 0)
    assert is_near(value(network, f"diff({source}, x)", point), wanted)


@pytest.mark.parametrize("seed", range(10))
def test_a_call_takes_any_formulas_and_rounds_nothing(seed):
    rng = np.random.default_rng(seed)
    own, other = (random_network(rng, 2, CONTINUOUS, widest=3) for _ in range(2))
    point, last = rng.uniform(-1, 1, 2), other.outputs
    source = f"V(x + 0.1*y, sin(pi*out1)/3)[{last}]"

    @mp.workdps(60)
    def called(at):
        x, y = map(mp.mpf, at)
        return true(other, [x + y / 10, mp.sin(mp.pi * true(own, at)) / 3], last - 1)

    assert is_near(value(own, source, point, V=other), called(point))
    assert is_near(value(own, f"diff({source}, y)", point, V=other), slope(called, point, 1))


@pytest.mark.parametrize("seed", range(30))
def test_on_kinks_it_covers_the_derivatives_from_both_sides(seed):
    """Small whole weights put most of these points on several kinks at once, some of them shared."""
    rng = np.random.default_rng(seed)
    shapes = (4, 2), (3, 4), (3, 3), (1, 3)
    layers = (Layer.from_dense(rng.integers(-2, 3, x), rng.integers(-1, 2, x[0])) for x in shapes)
    network = Network(tuple(layers))
    formula = read(network, "diff(out1, x)")
    graph, formulas = joined(network, [formula])
    for point in rng.integers(-2, 3, (12, 2)) / 2:
        x, y = map(Fraction, point)
        before, at, after = (in_fractions(network, [x + k * STEP, y]) for k in (-1, 0, 1))
        right = (after - at) / STEP
        left, ((lo, hi),) = (at - before) / STEP, Prover(graph).values_at(formulas, tuple(point))
        assert lo <= min(left, right) <= max(left, right) <= hi
        assert lies_on_kink(network, [formula], tuple(point)) or right == left


def test_kinks_that_cancel_leave_the_true_derivative():
    network = single("relu")
    assert value(network, "diff(out1 - relu(-2*x)/2, x)", [0.0]) == 1
    assert value(network, "diff(relu(x)^2 + abs(x) - abs(-x), x)", [0.0]) == 0


def test_a_flat_region_is_no_kink():
    network = single("relu")
    formula = read(network, "diff(relu(out1 + relu(x - 1)), x)")
    assert [lies_on_kink(network, [formula], (x,)) for x in (-1.0, 0.0, 0.5)] == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("name", "source", "said"),
    [
        ("floor", "diff(out1, x)", "jumps at its floor units"),
        ("round", "diff(x - out1, x)", "jumps at its round units"),
        ("step", "diff(out1, x)", "jumps at its step units"),
        ("relu", "diff(diff(out1, x), x)", "jumps at a kink"),
        ("tanh", "diff(diff(abs(out1), x), x)", "jumps at a kink"),
        ("elu", "diff(diff(diff(out1, x), x), x)", "jumps at a kink"),
    ],
)
def test_no_derivative_is_taken_across_a_jump(name, source, said):
    with pytest.raises(InputError, match=said):
        value(single(name), source, [0.5])


def test_a_jump_along_another_input_is_no_obstacle():
    network = Network((Layer.from_dense([[1, 1]]),))
    assert value(network, "diff(x*F(y), x)", [0.5, 2.5], F=single("floor")) == 2


def test_what_is_computed_twice_is_shared():
    network = random_network(np.random.default_rng(0), 2, ["tanh"])
    twin = Network(network.steps)
    graph, _ = joined(network, [read(network, "V(x, y)[1] + V(x + 0, 1*y)[1]", V=twin)])
    assert (graph.outputs, graph.neurons <= network.neurons) == (network.outputs, True)


def test_with_nothing_to_join_nothing_changes():
    network = single("relu")
    formulas = [read(network, "out1 - x")]
    assert joined(network, formulas) == (network, formulas)


def test_a_vast_power_is_refused_at_once():
    with pytest.raises(InputError, match="overflows"):
        value(single("relu"), "diff(x*3^(2^80), x)", [0.5])
