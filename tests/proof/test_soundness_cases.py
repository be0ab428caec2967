"""The search for a case, held against exact linear regions and against points that were hidden.

Each `try_` function runs one seeded case, asserts that it is sound, and returns what stayed open.
"""

import math
from fractions import Fraction

import numba
import numpy as np
import pytest
from gmpy2 import mpq

import nnbuild
from nnbuild.core.cases import Comparison
from nnbuild.core.clock import Clock
from nnbuild.core.formula.expression import number, total, variable
from nnbuild.core.number_formats import FLOAT32
from nnbuild.proof import Extent, Prover
from nnbuild.proof.engines import methods, pursuit, race
from nnbuild.proof.engines.search import Search
from nnbuild.proof.rules.backward import Backward
from tests.proof import test_soundness
from tests.proof.test_soundness_conditions import Form
from tests.support import generators, oracle
from tests.support.generators import network, pick

WORK = 100_000_000


def trained(rng, *widths):
    sizes = zip(widths, widths[1:])
    return [(rng.normal(size=(m, n)) / n**0.5, rng.normal(size=m) / 3) for n, m in sizes]


def spread_over(layers, copies):
    """The same function of two sums of inputs. So units are cut, and the truth is still known."""
    (weights, bias), *rest = layers
    return [(weights.repeat(copies, axis=1), bias), *rest]


def comparison(form, copies, at_zero):
    sums = [total(variable(copies * i + j) for j in range(copies)) for i in range(2)]
    values = [*sums, *(variable(2 * copies + i) for i in range(len(form.weights) - 2))]
    terms = (weight * value for weight, value in zip(form.weights, values) if weight)
    return Comparison(total(terms) - number(form.offset), at_zero)


def try_cases(seed):
    """Cases of up to three comparisons, of which the first barely can or cannot be met."""
    rng = np.random.default_rng(seed)
    layers, copies = trained(rng, 2, *pick(rng, [14], [9, 7]), 2), pick(rng, 1, 4, 8)
    if rng.random() < 0.3:
        layers = [tuple(np.round(4 * each) / 4 for each in layer) for layer in layers]
    exact, box = oracle.Exact(layers), ((-1 / copies, 1 / copies),) * (2 * copies)
    regions, cases, is_met = exact.regions([[-1, 1]] * 2), [], False
    for _ in range(pick(rng, 1, 1, 3)):
        parts, (first, *guards) = regions, [Form(rng, 2, 2) for _ in range(pick(rng, 1, 2, 3))]
        for guard in guards:
            values = sorted(guard.on(parts))
            parts = guard.through(values[len(values) // 2] - Fraction(1, 1000)).cut(parts)
        room = pick(rng, -1e-7, 1e-7, 1e-7, 1e-3, 1e-3)
        first.through(max(first.on(parts)) + Fraction(room))
        cases.append(pick(rng, [first, *guards], [*guards, first]))
        is_met |= room < 0
    asked = [tuple(comparison(x, copies, pick(rng, True, False)) for x in case) for case in cases]
    answer = Prover(network(spread_over(layers, copies))).find(asked, box, work=WORK)
    assert answer.result != ("unsat" if is_met else "sat")
    if answer.result == "sat":
        assert all(lo <= x <= hi for x, (lo, hi) in zip(answer.point, box))
        point = [sum(map(Fraction, each)) for each in np.reshape(answer.point, (2, -1)).tolist()]
        assert any(all(form(point, exact(point)) >= 0 for form in case) for case in cases)
    return ["unknown"] * (answer.result == "unknown")


def try_extremes(seed):
    """Hard numbers, with or without an assumption, by the backward method."""
    rng = np.random.default_rng(seed)
    layers, box = generators.dense(rng, 2)
    exact, prover, box = oracle.Exact(layers), Prover(network(layers)), tuple(map(tuple, box))
    regions, point = exact.regions(box), tuple(generators.inside(rng, box))
    if rng.random() < 0.5:
        guard = Form(rng, 2, len(layers[-1][1]))
        guard.offset = guard(point, exact(point))
        regions, prover = guard.cut(regions), prover.assuming((comparison(guard, 1, True),), point)
    aim = Extent(1e-3, insist=False, spare=WORK // 30, pieces=2)
    ((high, low),) = prover.extremes([variable(2)], box, aim)
    least, most = map(mpq, oracle.extremes(regions, 0))
    assert high.attained <= most and (high.bound is None or most <= high.bound)
    assert low.attained <= -least and (low.bound is None or -least <= low.bound)
    return []


def with_needle(layers, centre, width, height):
    """It adds `height` at the centre, and nothing beyond that distance in the 1-norm."""
    (w1, b1), (w2, b2), (w3, b3) = layers
    eye, inputs = np.eye(len(centre)), len(centre)
    first = np.vstack([w1, eye, -eye]), np.r_[b1, -centre, centre]
    second = np.block(
        [[w2, np.zeros((len(b2), 2 * inputs))], [np.zeros(len(b1)), -np.ones(2 * inputs)]]
    )
    return [first, (second, np.r_[b2, width]), (np.c_[w3, [height / width]], b3)]


def try_needle(seed):
    """The only counterexamples fill a share of the box under 1e-12, so no sample finds them."""
    rng = np.random.default_rng(seed)
    inputs = pick(rng, 2, 3, 5, 8)
    layers, centre = trained(rng, inputs, 16, 12, 1), rng.uniform(-1, 1, inputs)
    (w1, b1), (w2, b2), (w3, b3) = layers
    most = abs(w3) @ (abs(w2) @ (abs(w1).sum(axis=1) + abs(b1)) + abs(b2)) + abs(b3)
    layers = with_needle(layers, centre, 10 ** rng.uniform(-9, -6), 3 * float(most[0]))
    case = (Comparison(variable(inputs) - number(float(most[0])), True),)
    answer = Prover(network(layers)).find([case], ((-1.0, 1.0),) * inputs, work=WORK)
    assert answer.result != "unsat"
    assert answer.result == "unknown" or oracle.Exact(layers)(answer.point)[0] >= most[0]
    return ["not found"] * (answer.result == "unknown")


TRIALS = {"cases": try_cases, "backward": try_extremes, "needle": try_needle}


@pytest.mark.parametrize(("name", "count"), [("cases", 30), ("backward", 30), ("needle", 12)])
def test_trials(name, count):
    assert sum(map(len, map(TRIALS[name], range(count)))) <= count // 10


def above(inputs, level):
    return [(Comparison(variable(inputs) - number(Fraction(level)), True),)]


def test_a_witness_is_of_the_type_and_inside_the_inner_box():
    layers = [(np.abs(w), b) for w, b in trained(np.random.default_rng(0), 3, 12, 12, 1)]
    inner = ((-0.3, 0.1), (-0.7, 0.7), (0.1, 0.1))
    box = tuple((math.nextafter(lo, -9), math.nextafter(hi, 9)) for lo, hi in inner)
    level = oracle.Exact(layers)([0.1, 0.7, 0.1])[0] - Fraction(1, 10**5)
    answer = Prover(network(layers)).find(above(3, level), box, inner=inner, dtype=FLOAT32)
    assert answer.result == "sat" and oracle.Exact(layers)(answer.point)[0] >= level
    assert all(lo <= x <= hi for x, (lo, hi) in zip(answer.point, inner))
    assert [float(np.float32(x)) == x for x in answer.point] == [True, True, False]


def test_a_point_outside_the_inner_box_is_no_witness():
    prover, box = Prover(network([(np.ones((1, 2)), np.zeros(1))])), ((0.0, 1.0), (0.0, 1.0))
    inner = ((0.0, math.nextafter(1, 0)), (0.0, 1.0))
    assert prover.find(above(2, 2), box).point == (1.0, 1.0)
    assert prover.find(above(2, 2), box, inner=inner).result == "unknown"


@pytest.mark.parametrize(
    ("at_zero", "result"), [(True, "sat"), (False, "unsat"), (None, "unknown")]
)
@pytest.mark.parametrize("is_guard", [False, True])
def test_a_tie(at_zero, result, is_guard):
    layers = [(w, b) for w, b in trained(np.random.default_rng(0), 2, 30, 1)]
    layers[-1] = -np.abs(layers[-1][0]) * (np.arange(30) < 1), np.zeros(1)
    case = (Comparison(variable(0) + 5, False),) * is_guard + (Comparison(variable(2), at_zero),)
    answer = Prover(network(layers)).find([case], ((-3.0, 3.0),) * 2, work=WORK // 30)
    assert answer.result == result


def test_fixed_inputs_take_no_column(monkeypatch):
    sizes, start = [], Backward.__init__
    monkeypatch.setattr(
        Backward, "__init__", lambda self, x: start(self, x) or sizes.append(len(x.box))
    )
    layers, box = (
        trained(np.random.default_rng(0), 40, 20, 1),
        ((0.25, 0.25),) * 38 + ((0.0, 1.0),) * 2,
    )
    assert Prover(network(layers)).find(above(40, 100), box).result == "unsat"
    assert sizes == [2]


def bounds(layers, aim):
    inputs = layers[0][0].shape[1]
    return Prover(network(layers), Clock()).extremes(
        [variable(inputs)], ((-1.0, 1.0),) * inputs, aim
    )


def test_threads_change_nothing(monkeypatch):
    layers, found = trained(np.random.default_rng(0), 5, 40, 40, 1), []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        found.append(bounds(layers, Extent(1e-3)))
    assert found[0] == found[1]


def test_rounded_weights_are_bounded_as_layers():
    layers = [
        tuple(np.round(64 * x) / 64 for x in each)
        for each in trained(np.random.default_rng(0), 3, 30, 30, 1)
    ]
    assert Prover(network(layers)).method(((-1.0, 1.0),) * 3).endswith("layers")


def test_searches_that_take_turns_keep_true_bounds(monkeypatch):
    monkeypatch.setattr(race, "_FIRST_STAGE", 100_000)
    for module in (methods, pursuit):
        monkeypatch.setattr(module, "LATER", 0)
    for rng in map(np.random.default_rng, range(6)):
        layers = trained(rng, *pick(rng, (1, 20, 20, 1), (2, 4, 4, 3, 1)))
        ((high, low),) = bounds(layers, Extent(1e-6))
        box = [[-1, 1]] * layers[0][0].shape[1]
        least, most = map(mpq, oracle.extremes(oracle.Exact(layers).regions(box), 0))
        assert high.attained <= most <= high.bound < most + 1e-4
        assert low.attained <= -least <= low.bound < -least + 1e-4


@pytest.mark.parametrize(("at_zero", "result"), [(True, "sat"), (False, "unsat")])
def test_a_guard_that_is_exactly_zero(at_zero, result):
    layers = trained(np.random.default_rng(0), 2, 12, 12, 2)
    layers[1][0][0], layers[1][1][0] = -np.abs(layers[1][0][0]), -1.0
    layers[2][0][1], layers[2][1][1] = np.arange(12) == 0, 0.0
    case = Comparison(variable(2) + 100, False), Comparison(variable(3), at_zero)
    assert Prover(network(layers)).find([case], ((-1.0, 1.0),) * 2, work=WORK).result == result


def test_a_copy_with_rounded_weights_is_bounded_by_its_difference():
    layers = trained(np.random.default_rng(0), 5, 24, 24, 1)
    copy = [(np.round(weights * 1024) / 1024, bias) for weights, bias in layers]
    error = nnbuild.check(network(copy), against=network(layers), domain=[-1, 1], gap=0.5).error
    points = np.random.default_rng(1).choice([-1.0, 0.3, 1.0], (200, 5))
    seen = np.abs(network(copy)(points) - network(layers)(points)).max()
    assert seen <= error.upper <= 2 * error.lower


def test_formulas_of_outputs_that_stay_opaque():
    layers = trained(np.random.default_rng(0), 2, 12, 12, 2)
    measure = "log(5 + (out1 - out2)^2 + out1*x)"
    (found,) = nnbuild.check(network(layers), domain=[-1, 1], measure=measure).measures
    points = np.random.default_rng(1).uniform(-1, 1, (500, 2))
    a, b = network(layers)(points).T
    values = np.log(5 + (a - b) ** 2 + a * points[:, 0])
    assert found.range[0] <= values.min() and values.max() <= found.range[1] < values.max() + 0.2


def test_a_margin_near_the_rounding_is_left_to_another_method():
    layers = trained(np.random.default_rng(0), 2, 9, 9, 9, 1)
    most = oracle.extremes(oracle.Exact(layers).regions([[-1, 1]] * 2), 0)[1]
    cases = above(2, most + Fraction(1, 10**13))
    assert Prover(network(layers)).find(cases, ((-1.0, 1.0),) * 2, work=WORK).result == "unsat"


@pytest.mark.parametrize(("at_zero", "is_attained"), [(True, True), (False, False), (None, False)])
def test_a_point_on_the_edge_of_an_assumption_counts_only_if_it_meets_it(at_zero, is_attained):
    prover, x = Prover(network([(np.ones((1, 1)), np.zeros(1))])), variable(0)
    prover = prover.assuming((Comparison(1 - x, at_zero),), (0.5,))
    ((high, _),) = prover.extremes([variable(1)], ((0.0, 1.0),), Extent(0.0, pieces=2))
    assert high.bound >= 1 and (high.attained == 1) == is_attained


def test_what_is_clipped_away_is_retired_at_the_goal(monkeypatch):
    def keeping_whole_boxes(self, parts, goals, states):
        found = bound(self, parts, goals, states)
        return found._replace(kept=parts.boxes)

    bound, nothing = Backward.bound, np.full((1, 2), -np.inf)
    monkeypatch.setattr(Backward, "bound", keeping_whole_boxes)
    view = Prover(network(trained(np.random.default_rng(0), 2, 20, 1))).layer_view(
        ((-1.0, 1.0),) * 2
    )
    team = methods.backward(view.tape(view.formulas.values([variable(2)])))
    search = Search(team, Extent(1e-3), nothing, -nothing)
    assert (search._retired > -np.inf).all()


def test_a_stall_of_the_finest_method_leads_straight_to_the_exact_network():
    assert not test_soundness.TRIALS["dense-1"](500202)
