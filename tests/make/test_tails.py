"""Outside its domain a network from `approx` is tame, and a call there warns once."""

import pickle
import warnings

import numpy as np
import pytest
from matplotlib.text import Text

import nnbuild
from nnbuild import nets
from tests.support.artefacts import compiled, onnxruntime_runs

E, FAR = np.e, 1e9
CURVES = {
    "gelu(x)": ([-5, 5], {-FAR: 0, -10: 0, -6: 0, -5.1: 0, 6: 6, FAR: FAR}),
    "tanh(x)": ([-3, 3], {-FAR: -1, -4: -1, 3.1: 0.99604, 1000: 1, FAR: 1}),
    "exp(x)": ([-1, 1], {-FAR: 0, -1.5: 0.5 / E, 3: 3 * E}),
    "sin(x)": ([0, 3], {-100: -100, 4: np.sin(3) + np.cos(3)}),
    "x - x^2": ([-1, 2], {-11: -32, 12: -32}),
    "1/x": ([0.5, 4], {0: 4, 6: 0.125, FAR: 0}),
    "sqrt(x)": ([0, 1], {-FAR: 0, 3: 2}),
    "sqrt(1 + x^2)": ([-2, 2], {-100: 100, 2.5: 6 / 5**0.5}),
    "exp(-x)*sin(5*x)": ([0, 1e6], {-1: -5, FAR: 0}),
}


def assert_follows(run, expected, tol):
    values = run(np.array([*expected], float)[:, None])[:, 0]
    assert values == pytest.approx([*expected.values()], rel=2e-3, abs=3 * tol + 1e-5)


@pytest.mark.parametrize("f", CURVES)
@pytest.mark.parametrize(("tol", "dtype"), [(1e-6, "float64"), (1e-3, "float32")])
def test_a_curve_follows_its_tangent_and_then_its_asymptote(f, tol, dtype, tmp_path):
    domain, expected = CURVES[f]
    net = nets.approx(f, domain, tol, dtype=dtype)
    assert_follows(net, expected, tol)
    nnbuild.export(net, tmp_path / "net.onnx")
    assert_follows(lambda x: next(onnxruntime_runs(tmp_path / "net.onnx", x)), expected, tol)
    for layout in ("pieces", "neurons") if dtype == "float32" else ():
        nnbuild.export(net, tmp_path / f"{layout}.c", layout=layout, tol=2 * tol)
        assert_follows(compiled(tmp_path / layout, dtype), expected, tol)


@pytest.mark.parametrize(("tails", "at_four"), [("flat", 0.995), ("tame", 1), ("any", 1)])
def test_a_table_in_c_stays_level_out_to_infinity(tails, at_four, tmp_path):
    keys = {"f": "tanh(x)", "domain": [-3, 3], "tol": 1e-2, "max_depth": 2, "tails": tails}
    nnbuild.export({"approx": keys}, tmp_path / "net.c")
    values = compiled(tmp_path / "net", "float64")(
        np.array([[4], [1000], [-np.inf], [np.inf], [np.nan]])
    )[:, 0]
    assert values[:4] == pytest.approx([at_four, 1, -1, 1], abs=0.015)
    assert values[0] == values[1] and np.isnan(values[4])


def test_each_of_several_outputs_keeps_its_own_tails():
    net = nets.approx(["-x", "log(x)", "abs(x - 1)", "-x^2"], [0.5, 2], 1e-7)
    expected = [[9.5, np.log(0.5) - 20, 10.5, 9.75], [-12, np.log(2) + 5, 11, -44]]
    assert net([-9.5, 12]) == pytest.approx(np.array(expected), rel=1e-5)


def test_the_curves_of_several_inputs_follow_their_tangents():
    net = nets.approx("sin(x) + exp(y) - z^2", [-1, 1], 1e-6)
    assert net([1.5, -1.5, 2]).item() == pytest.approx(
        np.sin(1) + np.cos(1) / 2 + 0.5 / E - 3, abs=1e-4
    )


def test_tails_cost_a_few_neurons_and_any_saves_them():
    sizes = {
        tails: nets.approx("tanh(x)", [-3, 3], 1e-2, max_depth=2, tails=tails).neurons
        for tails in ("any", "linear", "flat", "tame")
    }
    assert sizes == {"any": 9, "linear": 9, "flat": 10, "tame": 13}


@pytest.mark.parametrize("count", [1, 5000])
@pytest.mark.parametrize(
    "spec",
    [
        "approx: {f: exp(x), tol: 1e-2}",
        "approx: {f: exp(x), tol: 1e-7}",
        "{aff: {w: [1, 2]}, domain: {a: [-1, 1], b: [-9, 9]}}",
        "cnn: {ridge: {a: [[1, 2]], t: [0], c: [1]}}",
    ],
)
def test_a_call_outside_the_domain_warns_once(spec, count):
    net = pickle.loads(pickle.dumps(nnbuild.build(spec)))
    points = np.ones((count, net.inputs))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        inside = net(points)
        assert not caught
        points[-1, 0] = 1.5
        assert np.array_equal(net(points)[:-1], inside[:-1])
        net(points)
    assert [(each.category, each.filename) for each in caught] == [
        (nnbuild.OutsideDomainWarning, __file__)
    ]
    assert f"1 of {count} points" in str(caught[0].message)
    points[0, 0] = np.nan
    with pytest.raises(nnbuild.InputError, match="NaN"):
        net(points)


@pytest.mark.parametrize(
    ("keys", "levels"),
    [
        ({"f": "sigmoid(x)", "domain": [-8, 8], "tol": 1e-5}, (0, 1)),
        ({"f": "tanh(x)", "domain": [-3, 3], "tol": 1e-2, "max_depth": 5}, (-1, 1)),
    ],
)
def test_level_tails_stay_level_in_float32_where_clipping_would_round_too_much(keys, levels):
    net = nnbuild.build({"approx": keys | {"dtype": "float32"}})
    far = 10.0 ** np.arange(1.2, 37, 0.1)[:, None]
    for way, level in zip((-1, 1), levels):
        assert abs(net.run(way * far, "float32") - level).max() <= 2 * keys["tol"]


def test_build_says_how_far_a_tail_holds_that_has_no_layer_to_clip(run):
    spec = "approx: {f: tanh(x), domain: [-3, 3], tol: 1e-2, max_depth: 2, dtype: float32}"
    assert "spoils a tail from about |x| = 1e6" in run("build", spec).out
    assert "spoils" not in run("build", spec.replace("max_depth: 2, ", "")).out


@pytest.mark.parametrize(
    "keys", ["f: x^2, max_neurons: 2", "f: sigmoid(4*x), tol: 1e-2, max_neurons: 8"]
)
def test_a_refusal_for_want_of_the_tails_neurons_says_so(run, keys):
    assert "tails: any builds" in run("build", f"approx: {{{keys}}}").refusal()


def test_a_plot_marks_the_knots_behind_the_layers_that_clip():
    spec = "approx: {f: tanh(x), domain: [-3, 3], tol: 1e-2}"
    assert nnbuild.build(spec).depth > 2
    assert "8 knots" in [text.get_text() for text in nnbuild.plot(spec).findobj(Text)]
