"""Bounds on networks with skips and curved units, held against mpmath."""

from functools import partial

import numpy as np
import pytest
from mpmath import mp

import nnbuild
from nnbuild.core.clock import Clock
from nnbuild.core.formula.expression import variable
from nnbuild.core.formula.functions import SATURATED, TAIL_ERROR
from nnbuild.core.layer import Layer
from nnbuild.core.network import Network
from nnbuild.core.number_formats import FLOAT32
from nnbuild.core.operations import ACTIVATIONS, Operation
from nnbuild.core.steps import Step
from nnbuild.proof import Extent, Magnitude, Prover
from nnbuild.proof.engines.view import View
from nnbuild.proof.rules import activations
from nnbuild.proof.rules.enclose import Encloser
from tests.support import unit_graphs
from tests.support.unit_graphs import TRUTH, fraction, random_network, single, values

SLACK = 1e-45
"""The oracle's own error."""


def test_the_oracle_knows_every_activation():
    assert set(ACTIVATIONS) == set(unit_graphs.ACTIVATIONS)


@pytest.mark.parametrize("name", ACTIVATIONS)
@mp.workdps(60)
def test_a_table_holds_the_taylor_coefficients_closely(name):
    rng, table, found = np.random.default_rng(0), activations.table(name), np.empty((5, 2))
    edges = rng.integers(-40, 40, 8) / 4 + 1e-9 * rng.choice([-1, 1], 8)
    for x in np.r_[rng.normal(0, 3, 12), rng.uniform(-60, 60, 8), edges, 47.9, -48.1]:
        activations.at_point(table, x, 5, found)
        for k, true in enumerate(mp.taylor(TRUTH[name], mp.mpf(x), 5, chop=False)):
            (lo, hi), (least, most) = activations.ranges(table, (x, x), k)
            assert least - SLACK <= true <= most + SLACK
            assert k == 5 or found[k, 0] - SLACK <= true <= found[k, 1] + SLACK
            assert k or lo <= true <= hi
        assert found[0, 1] - found[0, 0] < 2e-14 * max(x, 1)


@pytest.mark.parametrize("name", ACTIVATIONS)
@mp.workdps(60)
def test_an_activation_is_as_near_to_its_asymptotes_as_its_entry_says(name):
    for way, (slope, level) in zip((-1, 1), ACTIVATIONS[name][:2]):
        for x in way * SATURATED * np.array([1, 1.01, 1.5, 20]):
            line = [level + slope * mp.mpf(x), slope, 0, 0, 0, 0]
            series = mp.taylor(TRUTH[name], mp.mpf(x), 5)
            assert all(abs(a - b) < TAIL_ERROR / 4 for a, b in zip(series, line))


@pytest.mark.parametrize("name", ACTIVATIONS)
@mp.workdps(60)
def test_a_function_stays_near_its_chord(name):
    rng = np.random.default_rng(1)
    for middle, half in zip(rng.normal(0, 2, 20), 10 ** rng.uniform(-1, 2, 20)):
        lo, hi = middle - half, middle + half
        slope, offsets, image = activations.about_chord(activations.table(name), (lo, hi))
        for x in np.r_[lo, hi, rng.uniform(lo, hi, 20), np.clip([-1.28, -1.19, -0.7518], lo, hi)]:
            true = TRUTH[name](x := mp.mpf(x))
            assert image[0] <= true <= image[1]
            assert offsets[0] <= true - slope * (x - lo) <= offsets[1]


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("name", [*ACTIVATIONS, "round", "floor"])
def test_the_model_of_a_unit_holds_where_its_linear_part_cancels(name, order):
    """A range alone would hide a wrong model, as the unit's own interval caps it."""
    rng, unit = np.random.default_rng(2), single(name).steps[0]
    for middle, half in zip(
        rng.normal(0, 1, 12) * np.tile([0.02, 2], 6), 10 ** rng.uniform(-1.5, 0.6, 12)
    ):
        lo, hi = middle - half, middle + half
        slope = (
            1
            if name in ("round", "floor")
            else float(TRUTH[name](mp.mpf(hi)) - TRUTH[name](mp.mpf(lo))) / (hi - lo)
        )
        network = Network((unit, Step((0, 1), Layer.from_dense([[-slope, 1]]))))
        ((above, below),) = ceilings(network, np.array([[[lo], [hi]]]), order)
        x = np.linspace(lo, hi, 101)
        assert -below - 1e-14 <= network(x).min() <= network(x).max() <= above + 1e-14


@pytest.mark.parametrize("order", [2, 3, 4])
def test_the_straight_side_of_elu_says_nothing_of_the_other(order):
    network = Network((single("elu").steps[0], Step((0, 1), Layer.from_dense([[-1, 1]]))))
    assert ceilings(network, np.array([[[-0.1], [0.11]]]), order)[0, 0] >= np.expm1(-0.1) + 0.1


def ceilings(network, boxes, order):
    view = View(network.program, ((-1e3, 1e3),) * network.inputs, Clock())
    tape = view.tape(view.formulas.values([variable(network.inputs)]))
    return Encloser(tape, order).enclose(boxes).ceilings[:, 0]


def try_boxes(seed):
    """The kernel alone, at each order, on boxes of all sizes."""
    rng = np.random.default_rng(seed)
    network = random_network(rng, inputs := int(rng.integers(1, 4)))
    middles = rng.normal(size=(6, inputs)) * rng.choice([1, 1, 30], (6, 1))
    halves = rng.random((6, inputs)) * 10 ** rng.uniform(-6, 0.5, (6, 1))
    boxes = np.stack([middles - halves, middles + halves], axis=1)
    found = [ceilings(network, boxes, order) for order in (1, 2, 3, 4)]
    for index, (lo, hi) in enumerate(boxes):
        for point in (lo, hi, rng.uniform(lo, hi), np.where(rng.random(inputs) < 0.5, lo, hi)):
            true = values(network, point)[0]
            for above, below in (each[index] for each in found):
                assert -below - SLACK <= true <= above + SLACK


def try_check(seed, names=None):
    """A whole check: its range holds what samples reach, and its witnesses reach what it says."""
    rng = np.random.default_rng(seed)
    inputs = int(rng.integers(1, 3))
    network = random_network(rng, inputs, **{"names": names} if names else {})
    box = np.sort(rng.normal(0, 1.5, (inputs, 2)), axis=1)
    report = nnbuild.check(network, domain=box.tolist(), target=[0] * network.outputs, timeout=3)
    points = rng.uniform(*box.T, (4000, inputs))
    for output, error in enumerate(report.errors or [report.error]):
        assert error.lower <= abs(values(network, error.witness)[output]) + SLACK
        worst = points[np.abs(network(points)[:, output]).argmax()]
        assert error.upper is None or abs(values(network, worst)[output]) <= error.upper + SLACK
    if (bound := report.rounding.float32.bound) is not None:
        assert not network.curves
        assert np.abs(network(points, dtype=FLOAT32) - network(points)).max() <= bound
    return [] if report.verdict == "pass" else [repr(report)]


TRIALS = {
    "unit-boxes": try_boxes,
    "units": try_check,
    "skips": partial(try_check, names=["relu", "relu", "linear"]),
}


@pytest.mark.parametrize(
    ("trial", "seeds"), [("unit-boxes", range(80)), ("units", range(50)), ("skips", range(15))]
)
def test_what_is_proved_is_true(trial, seeds):
    assert sum(bool(TRIALS[trial](seed)) for seed in seeds) <= 2


@pytest.mark.parametrize("seed", range(30))
def test_a_witness_has_its_value_to_many_digits(seed):
    rng = np.random.default_rng(seed)
    network, point = random_network(rng, 2), tuple(rng.normal(size=2).tolist())
    ((lo, hi),) = Prover(network).values_at([variable(2)], point)
    true = fraction(values(network, point)[0])
    assert lo - true < SLACK and true - hi < SLACK and hi - lo < 1e-50


def test_an_irrational_value_is_never_taken_for_exact():
    ((lo, hi),) = Prover(single("sqrt")).values_at([variable(1)], (2.0,))
    assert lo**2 < 2 < hi**2


def test_a_negative_weight_on_a_positive_value_is_no_proof_of_a_sign():
    with pytest.raises(nnbuild.InputError, match="sqrt in the network is negative"):
        nnbuild.check(single("sqrt", 0, -1, 1), domain=[0.5, 2])


@pytest.mark.parametrize("name", [*ACTIVATIONS, "sin", "exp"])
def test_a_unit_is_exactly_its_own_formula(name):
    assert nnbuild.check(single(name), domain=[-3, 3], target=f"{name}(x)").error.upper == 0


def test_a_tie_rounds_to_even_and_a_step_is_0_at_0():
    assert nnbuild.check(single("round"), domain=[0.5, 2.5]).range == [[0, 2]]
    assert nnbuild.check(single("step"), domain=[-1, 0]).range == [[0, 0]]
    report = nnbuild.check(single("round"), domain=[0, 9], target="x", gap=1e-3)
    assert 0.499 < report.error.lower <= 0.5 <= report.error.upper < 0.501


@pytest.mark.parametrize(
    ("name", "exponent", "domain", "cause"),
    [
        ("log", 0, [0, 1], r"log in the network is zero or negative at \(0\)"),
        ("sqrt", 0, [-1e-9, 1], "sqrt in the network is negative"),
        ("reciprocal", 0, [-1, 2], "divides by zero"),
        ("reciprocal", 0, [0, 2], "is zero at"),
        ("power", -0.5, [0, 2], "zero or negative"),
        ("exp", 0, [0, 800], "over 1e300"),
    ],
)
def test_a_network_with_no_value_somewhere_is_refused(name, exponent, domain, cause):
    """Also where a sine would hide it from every bound."""
    unit, last = single(name, exponent).steps
    hidden = Network((unit, Step((1,), last.layer, Operation("sin")), Step((2,), last.layer)))
    for network in (single(name, exponent), *[hidden] * (name != "exp")):
        with pytest.raises(nnbuild.InputError, match=cause):
            nnbuild.check(network, domain=domain)


def test_a_root_may_touch_zero_and_a_divisor_may_be_negative():
    squares = Step((0,), Layer.from_dense([[1, 1], [1, -1]]), Operation("square"))
    root = Step((1,), Layer.from_dense([[0.5, 0.5]]), Operation("sqrt"))
    norm = Network((squares, root, Step((2,), Layer.from_dense([[1]]))))
    assert nnbuild.check(norm, domain=[-1, 1]).range[0] == pytest.approx([0, 2**0.5], abs=0.02)
    assert nnbuild.check(single("sqrt", 0, -2, 2), domain=[0, 1]).range[0][0] == 0
    assert nnbuild.check(single("reciprocal"), domain=[-2, -1]).range == [[-1, -0.5]]


def test_no_run_of_a_library_function_is_called_proved():
    report = nnbuild.check(single("tanh"), domain=[-1, 1], target="x", tol=1)
    assert (report.verdict, report.runs, report.rounding.float32.bound) == ("pass", "sampled", None)
    assert 0 < report.rounding.float64.sampled < 1e-15


@pytest.mark.parametrize("aim", [Extent(0.01), Magnitude(0.01)])
def test_a_search_goes_on_while_its_bound_is_infinite(aim):
    assert not aim.is_decided(np.ones((1, 2)), np.full((1, 2), np.inf))
