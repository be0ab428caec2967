"""Ridge functions compiled into filters, against plain NumPy and against exact arithmetic."""

from dataclasses import replace
from fractions import Fraction
from functools import reduce
from math import comb

import numpy as np
import pytest

import nnbuild
from nnbuild.cnn.core.ridge import Ridge, rationals
from nnbuild.cnn.filters.compiler import compile_ridge
from nnbuild.cnn.filters.factor import factor
from nnbuild.cnn.filters.layouts import LayerPlan
from nnbuild.cnn.filters.recover import enclose_run, recover

LAYOUTS = ["single", "common", "concat", "depthwise", "delay"]


def random_ridge(inputs, units, seed=0):
    random = np.random.default_rng(seed)
    return {
        "b0": 0.3,
        "a0": random.normal(size=inputs),
        "a": random.normal(size=(units, inputs)),
        "t": random.uniform(-0.5, 0.5, units),
        "c": random.normal(size=units),
    }


def table_of(ridge):
    kinks = np.column_stack([ridge["a"], -ridge["t"]])
    return Ridge.of(np.append(ridge["a0"], ridge["b0"]), kinks, ridge["c"])


def relative_error(cnn, ridge):
    x = np.random.default_rng(1).uniform(-1, 1, (32, cnn.inputs))
    x[16:] = np.sign(x[16:])
    y = ridge["b0"] + x @ ridge["a0"] + np.maximum(x @ ridge["a"].T - ridge["t"], 0) @ ridge["c"]
    return np.abs(cnn(x)[:, 0] - y).max() / np.abs(y).max()


def by_definition(net, h, number=np.asarray):
    for filters, bias in net.layers:
        sums = [sum(map(np.convolve, number(taps), h)) for taps in filters]
        h = np.maximum(np.array(sums) - number(bias), 0)
    return number(net.readout) @ h[0] + number([net.offset])[0]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("channels", "length", "units", "taps"),
    [(1, 1, 1, 3), (2, 1, 3, 4), (1, 5, 2, 40), (3, 4, 7, 3), (6, 8, 31, 5)],
)
def test_every_layout_is_its_ridge_function(layout, channels, length, units, taps):
    ridge = random_ridge(channels * length, units)
    cnn = nnbuild.build(
        {"cnn": {"channels": channels, "ridge": ridge, "taps": taps, "layout": layout}}
    )
    assert relative_error(cnn, ridge) < 1e-10
    x = np.random.default_rng(2).uniform(-1, 1, (channels, length))
    assert cnn(x[None])[0, 0] == pytest.approx(by_definition(cnn.nets[0], x), abs=1e-8)


@pytest.mark.parametrize(("units", "taps", "allowed"), [(249, 3, 1e-10), (511, 17, 1e-9)])
def test_long_filters_stay_accurate(units, taps, allowed):
    ridge = random_ridge(8, units, seed=6)
    cnn = nnbuild.build({"cnn": {"ridge": ridge, "layout": "depthwise", "taps": taps}})
    assert set(cnn.nets[0].shapes) == {(1, 1, taps)}
    assert cnn.depth - 1 == 8 * (units + 1) // (taps - 1)
    assert relative_error(cnn, ridge) < allowed


@pytest.mark.parametrize(
    "long",
    [
        [0.0] * 6,
        [0, 0, 0, 2, 0, 0, 0],
        [1.0] * 40,
        [comb(7, k) for k in range(8)],
        [comb(30, k) for k in range(31)],
        np.exp(-(np.linspace(-6, 6, 64) ** 2)),
        [1e-17, *np.random.default_rng(0).normal(size=60), 1e-17],
        [1e-300, 1, 2, 1e-200],
        0.5 ** np.arange(60),
    ],
)
def test_hard_filters_are_factored(long):
    long = np.array(long, float)
    product = reduce(np.convolve, factor(long, 3))
    assert (
        np.abs(product - np.pad(long, (0, len(product) - len(long)))).sum()
        <= 1e-10 * abs(long).sum()
    )


def test_a_planted_common_factor_is_found_and_a_missing_one_is_reported():
    random, ridge = np.random.default_rng(0), random_ridge(24, 7)
    spec = {"channels": 3, "layout": "common"}
    report = nnbuild.check({"cnn": {**spec, "ridge": ridge}})
    assert (report.verdict, report.cnn.layout) == ("pass", "single")
    assert "common was not possible" in report.notes[0]

    shared = random.normal(size=60)
    longs = np.array([np.convolve(random.normal(size=5), shared) for _ in range(3)])
    rows = longs.reshape(3, 8, 8)[:, :, ::-1].transpose(1, 0, 2).reshape(8, 24)
    ridge |= {"a0": rows[0], "a": rows[1:]}
    cnn = nnbuild.build({"cnn": {**spec, "ridge": ridge}})
    assert cnn.nets[0].shapes == [(1, 3, 5)] + [(1, 1, 3)] * 30
    assert relative_error(cnn, ridge) < 1e-11
    assert nnbuild.check(cnn).verdict == "pass"


def test_inputs_outside_the_box_are_clipped():
    cnn = nnbuild.build({"cnn": {"ridge": random_ridge(8, 31), "domain": [2, 5]}})
    x = np.random.default_rng(0).uniform(-20, 20, (50, 8))
    x[0] = 1e308
    assert np.array_equal(cnn(x), cnn(np.clip(x, 2, 5)))
    assert np.array_equal(cnn(x)[7:8], cnn(x[7]))


@pytest.mark.parametrize("seed", range(40))
def test_recovered_bounds_contain_the_exact_network_whatever_its_weights(seed):
    random = np.random.default_rng(seed)
    channels, length, units = random.integers(1, 4, 3).tolist()
    layout = random.choice(["single", "concat", "depthwise", "delay"])
    plan = LayerPlan(layout, channels, length, units, int(random.integers(3, 6)))
    ridge = table_of(random_ridge(channels * length, units, seed))
    net = compile_ridge(ridge, plan, "paper" if seed % 5 == 0 else "tight")
    if seed % 4:
        arrays = net.arrays[:-1]
        changed = arrays[random.integers(len(arrays)) if seed % 4 > 1 else -2]
        changed.flat[random.integers(changed.size)] += random.choice([-3, 1e-9, 1e-3, 3])
        net = replace(net, offset=net.offset + 1e-7)
    found = recover(net, plan, prove=True)
    assert seed % 4 or found.slack < 1e-12
    for x in np.clip(random.uniform(-2, 2, (6, channels, length)), -1, 1):
        exact = rationals(x) * Fraction(2**70 - 1, 2**70 + 1)
        true = by_definition(net, exact, rationals)
        assert abs(true - found.ridge(exact.reshape(1, -1))[0]) <= found.slack
        assert abs(true - ridge.exact()(exact.reshape(1, -1))[0]) <= found.distance(ridge.exact())
        value, slack = enclose_run(net, exact, lambda: False)
        assert abs(true - value) <= slack < 1e-30


@pytest.mark.parametrize("seed", range(10))
def test_the_distance_between_any_two_ridge_functions_is_a_bound(seed):
    one, two = (table_of(random_ridge(2, 1 + (seed + k) % 3, seed + k)) for k in (0, 1))
    two = Ridge.of(one.affine, two.kinks, two.c)
    x = np.clip(np.random.default_rng(0).uniform(-1.5, 1.5, (500, 2)), -1, 1)
    assert np.abs(one(x) - two(x)).max() <= one.distance(two) + 1e-12
