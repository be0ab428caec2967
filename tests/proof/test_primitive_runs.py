"""Bounds on floating-point runs, each held against a case where one rounding is all of the error."""

import re
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from nnbuild import export
from nnbuild.core.errors import InputError
from nnbuild.core.layer import BIAS, Layer
from nnbuild.core.network import Network
from nnbuild.core.number_formats import FORMATS
from nnbuild.files.pieces import AnchoredTable, Table
from nnbuild.proof.rules.rounding import rounding_bounds
from tests.proof.test_soundness_compiled import run_in_order
from tests.support import oracle
from tests.support.generators import network, pick

HALF_A_BIT = 2.0**-24


def arrays(*layers):
    return [(np.array(weights, float), np.array(bias, float)) for weights, bias in layers]


def is_within(run, true, bound):
    return bound == np.inf or (np.isfinite(run) and abs(Fraction(run) - true) <= bound)


@np.errstate(all="ignore")
def assert_run_is_bounded(layers, x, dtype):
    (run,) = run_in_order(layers, [x], dtype, np.negative)
    bound = rounding_bounds(network(layers), [((x, x),)], FORMATS[dtype]).item()
    assert is_within(run, oracle.Exact(layers)([x])[0], bound)


@pytest.mark.parametrize(
    ("weight", "bias", "x", "dtype"),
    [
        pytest.param(1, 0, 1 + HALF_A_BIT, "float32", id="input"),
        pytest.param(3, 0, 1 / 3, "float64", id="product"),
        pytest.param(0, 1 + HALF_A_BIT, 0.0, "float32", id="bias"),
        pytest.param(2.0**-80, 0, 2.0**-80, "float32", id="underflow"),
        pytest.param(2.0**80, 0, 2.0**80, "float32", id="overflow"),
    ],
)
def test_a_neuron_with_one_rounding(weight, bias, x, dtype):
    assert_run_is_bounded(arrays(([[weight]], [bias])), x, dtype)


@pytest.mark.parametrize("terms", [2, 3, 4])
@pytest.mark.parametrize(("weight", "sign"), [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_a_sum_that_loses_half_a_bit_at_every_addition(terms, weight, sign):
    layers, x = arrays(([[weight] * terms], [0])), [sign, *[sign * 2.0**-53] * (terms - 1)]
    (run,) = run_in_order(layers, x, "float64", lambda terms: -abs(terms))
    bound = rounding_bounds(network(layers), [tuple(zip(x, x))], FORMATS["float64"]).item()
    assert abs(Fraction(run) - oracle.Exact(layers)(x)[0]) == (terms - 1) * 2**-53 <= bound


def test_a_number_that_float64_cannot_hold():
    third = Fraction(1, 3)
    layer = replace(Layer.from_dense([[0.0]], 1 / 3), unrounded={(0, BIAS): third})
    bound = rounding_bounds(Network((layer,)), [((0.0, 0.0),)], FORMATS["float64"]).item()
    assert is_within(1 / 3, third, bound)


def test_an_error_that_crosses_the_kinks_of_a_broken_line():
    """The first neuron is half a last bit from its run, and every kink is about that near."""
    for rng in map(np.random.default_rng, range(600)):
        ways = rng.choice([-1.0, 1.0], pick(rng, 1, 2, 3))
        kinks = rng.integers(-1, 6, len(ways)) * HALF_A_BIT / 4
        layers = arrays(
            ([[1]], [-1]),
            (ways[:, None], -ways * kinks),
            ([rng.choice([-1, 1], len(ways))], [0]),
        )
        assert_run_is_bounded(layers, 1 + HALF_A_BIT, "float32")


@np.errstate(all="ignore")
def assert_table_is_bounded(kind, layers, side, points):
    table, exact = kind(network(layers), (side,), "float32"), oracle.Exact(layers)
    points = np.array(points, np.float32).astype(float)
    runs = table.at(points[:, None])[:, 0]
    gaps = table.apart.in_a_run
    cells = np.searchsorted(gaps.cells[:, 0, 0], points, "right") - 1
    for x, run, bound in zip(points.tolist(), runs.tolist(), gaps.bounds[cells].tolist()):
        assert is_within(run, exact([x])[0], bound)


def test_a_table_misses_a_spike_between_two_floats():
    kinks = 1 + np.array([1, 2, 3]) * HALF_A_BIT / 8
    layers = arrays((np.ones((3, 1)), -kinks), ([[1, -2, 1]], [0]))
    table = Table(network(layers), ((1.0, 2.0),), "float32")
    assert not table.slopes.any() and not table.levels.any()
    assert table.apart.exactly.bounds.max() >= HALF_A_BIT / 8


@pytest.mark.parametrize("kind", [Table, AnchoredTable])
@pytest.mark.parametrize(
    ("weight", "bias", "x"),
    [
        pytest.param(1, 1, HALF_A_BIT, id="sum"),
        pytest.param(2.0**-80, 0, 2.0**-80, id="underflow"),
        pytest.param(2.0**80, 0, 2.0**80, id="overflow"),
    ],
)
def test_a_table_with_one_rounding(kind, weight, bias, x):
    assert_table_is_bounded(kind, arrays(([[weight]], [bias])), (0.0, x), [x])


def test_a_table_whose_difference_and_product_round_the_same_way():
    """Near the line's zero, the last sum is exact, and its share of the bound hides nothing."""
    slope, start = 1 + 2.0**-12, HALF_A_BIT
    points = 1 + 2.0**-23 * np.arange(2000, 2100)
    layers = arrays(([[slope]], [-1 - slope * start]))
    assert_table_is_bounded(AnchoredTable, layers, (start, points[-1]), points)


def exported(tmp_path, suffix, weight, bias, **asked):
    """What the export of one float64 neuron to float32 says; nothing, if it is refused."""
    net = network(arrays(([[weight]], [bias])))
    with suppress(InputError):
        return str(export(net, tmp_path / f"net{suffix}", dtype="float32", domain=[0, 1], **asked))
    return ""


@pytest.mark.parametrize(("sign", "side"), [(1, "below"), (-1, "above")])
def test_a_table_that_rounds_out_of_its_band_is_refused(tmp_path, sign, side):
    """In float32, 0.1 is 1.49e-9 larger."""
    level, inner, outer = (sign * each for each in (0.1, 0.099, 0.100000001))
    assert not exported(tmp_path, ".csv", 0, level, target=inner, tol=1.000001e-3)
    assert not exported(tmp_path, ".csv", 0, level, target=outer, tol=1e-3, side=side)
    said = exported(tmp_path, ".csv", 0, level, target=level, tol=1e-3)
    assert float(re.search(r"error of at most (\S+)", said)[1]) > 1.49e-9


@pytest.mark.parametrize("suffix", [".csv", ".onnx"])
def test_a_side_that_a_run_leaves_is_not_proved_for_runs(tmp_path, suffix):
    said = exported(tmp_path, suffix, 1, 1, target="x + 1", tol=1e-3, side="above")
    assert "not proved that every run" in said


def test_a_file_whose_runs_just_break_its_tol_is_refused(tmp_path):
    net = network(arrays(([[1]], [1024.5]), ([[1]], [-1024.5])))
    asked = {"dtype": "float32", "domain": [0, 1], "target": "x", "tol": 0.9 * 2.0**-14}
    with pytest.raises(InputError, match="rounding moves a run"):
        export(net, tmp_path / "net.onnx", **asked)


def test_a_table_must_keep_the_tol_between_two_floats_too(tmp_path):
    kinks = 0.5 + np.array([1, 2, 3]) * 2.0**-28
    net = network(arrays((np.ones((3, 1)), -kinks), ([[2.0**28, -(2.0**29), 2.0**28]], [0])))
    spike = "relu(1 - abs(2^28*(x - 0.5) - 2))"
    assert export(net, tmp_path / "wide.csv", domain=[0, 1], target=spike, tol=0.1)
    with pytest.raises(InputError, match="not exported"):
        export(net, tmp_path / "net.csv", dtype="float32", domain=[0, 1], target=spike, tol=0.1)
