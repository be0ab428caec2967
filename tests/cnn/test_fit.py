"""Fitting, training through the biases, and the indices."""

from dataclasses import replace

import numpy as np
import pytest

import nnbuild
from nnbuild.cnn.core import indices
from nnbuild.cnn.fitting.train import Chain
from nnbuild.spec.opening import open_source

BELL = {"length": 2, "f": "exp(-2*sum(x^2))"}


def layer_by_layer(chain, x):
    """The paper's network, with each shift added and carried as a bias."""
    shift = np.abs(chain.first).sum()
    z = sum(map(np.convolve, chain.first, x))
    for short in chain.later:
        h, carry = np.maximum(z + shift, 0), np.convolve(short, np.full(len(z), shift))
        z, shift = np.convolve(short, h) - carry, shift * np.abs(short).sum()
    h = np.maximum(z + chain.kappa * shift - chain.tau, 0)
    return chain.c @ h + (chain.constant - chain.c[chain.kappa == 1].sum()) * shift


@pytest.mark.parametrize("seed", range(20))
def test_backpropagation_through_the_biases_matches_finite_differences(seed):
    random = np.random.default_rng(seed)
    channels, length, depth = (int(random.integers(1, most)) for most in (4, 6, 12))
    first, later = random.normal(size=(channels, 3)), random.normal(size=(depth - 1, 3)) / 2
    width = length + 2 * depth
    kappa = np.append(1, random.integers(-1, 1, width - 1))
    tau, c = random.normal(size=(2, width))
    # With this constant, the network has no unit beyond those of its last convolution.
    chain = Chain(first, later, kappa, tau * (kappa == 0), c, c[0] if seed % 2 else 0.7)
    x = random.uniform(-1, 1, (channels, length))
    y, backward = chain.run(x[None])
    assert y[0] == pytest.approx(layer_by_layer(chain, x), abs=1e-11)
    slopes, found, wanted = backward(np.ones(1)), [], []
    for name in ("first", "later", "tau", "c"):
        for index in np.ndindex((weights := getattr(chain, name)).shape):
            step = np.zeros_like(weights)
            step[index] = 1e-6
            up, down = (
                layer_by_layer(replace(chain, **{name: weights + each}), x)
                for each in (step, -step)
            )
            wanted.append((up - down) / 2e-6)
            found.append(getattr(slopes, name)[index])
    assert np.abs(np.subtract(found, wanted)).max() <= 1e-7 * np.abs(wanted).max()


def test_trained_filters_learn_and_are_the_ones_stored():
    spec = {"channels": 2, "length": 1, "f": "softplus(3*x - 2*y)", "units": 4}
    cnn = nnbuild.build({"cnn": {**spec, "method": "filters"}})
    report = nnbuild.check(cnn)
    assert (report.verdict, report.cnn.layout) == ("pass", "concat")
    assert report.error.upper < 0.08
    assert np.count_nonzero(cnn.nets[0].layers[0].filters) == 4  # it starts with two taps of 1


def test_64_units_fit_a_gaussian_with_a_proved_error():
    report = nnbuild.check({"cnn": {**BELL, "units": 64, "v": "4*(2 + 4/pi)"}})
    assert report.verdict == "pass"
    assert 0.99 * report.error.upper <= report.error.lower <= report.error.upper <= 0.007
    curve = report.cnn.curve
    assert curve.sizes == [2, 4, 8, 16, 32, 64]
    assert curve.coefficient == pytest.approx(report.error.lower / (np.log(64) ** 0.5 / 64))
    assert curve.implied_constant == pytest.approx(curve.coefficient / (8 + 16 / np.pi))
    assert curve.slope < -0.8


def test_tol_picks_the_size_and_is_then_proved():
    source = open_source("cnn: {f: sin(3*x)}\ndomain: [0, 2]\ntol: 0.02")
    report = nnbuild.check(source.model)
    assert report.claims[-1].id == "tol"
    assert (report.verdict, report.domain) == ("pass", [[0, 2]])
    assert report.cnn.units <= 24
    assert "met tol" in dict(source.remarks())["forecast"]


def test_a_hopeless_tol_is_refused_with_the_forecast():
    with pytest.raises(nnbuild.InputError, match=r"out of reach: 32 units err by .* forecasts"):
        nnbuild.build({"cnn": {**BELL, "tol": 1e-9}})


def test_the_coefficient_rule_stops_at_its_goal():
    source = open_source({"cnn": {**BELL, "units": 32, "stop": "coefficient"}})
    x = np.random.default_rng(0).uniform(-1, 1, (4000, 2))
    error = np.std(source.model(x)[:, 0] - np.exp(-2 * (x**2).sum(axis=1)))
    said = dict(source.remarks())["stopped"]
    assert said.startswith("by the coefficient's rule")
    assert error < 1.2 * float(said.rstrip(")").split()[-1])


def test_normalisation_changes_neither_the_fit_nor_the_shape():
    plain = nnbuild.build({"cnn": {"f": "sin(2*x)*y", "units": 4}})
    domain = {"x": [3000, 5000], "y": [-0.01, 0.01]}
    f = "7 + 50*(sin(2*(x - 4000)/1000)*(100*y))"
    scaled = nnbuild.build({"cnn": {"f": f, "units": 4, "domain": domain}})
    assert scaled.nets[0].shapes == plain.nets[0].shapes
    errors = [nnbuild.check(cnn).error.upper for cnn in (plain, scaled)]
    assert errors[1] == pytest.approx(50 * errors[0], rel=0.05)

    ridge = plain.ridges[-1][0]
    folded = scaled.scaling.fold(ridge)
    assert (scaled.scaling.normalise(folded).table == ridge.table).all()
    z = np.random.default_rng(0).uniform(-1, 1, (100, 2))
    assert folded.rounded()(scaled.scaling.outward(z)) == pytest.approx(plain(z)[:, 0], abs=1e-12)


def test_the_indices():
    sizes = [4, 8, 16, 32]
    assert indices.similarity(sizes, [0.4, 0.3, 0.15, 0.1], 4) == pytest.approx(0.851128, abs=1e-6)
    assert indices.similarity(sizes, [3 * indices.rate(m, 4) for m in sizes], 4) == pytest.approx(1)
    assert indices.similarity(sizes, [0.5] * 4, 4) == pytest.approx(0)
    assert indices.rate(16, 4) == pytest.approx(0.25)
    assert indices.forecast(2.0, 0.5001, 4) == 16
