"""A file's runs are bounded and sampled for its own steps, in its own type."""

from fractions import Fraction
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import nnbuild
from nnbuild.proof.rules.step_rounding import step_bounds
from nnbuild.run.stepwise import run_steps
from tests.support.artefacts import onnxruntime_runs
from tests.support.onnx_models import model, node, run_exactly

CASES = Path(__file__).parents[1] / "cases"
HALF_A_BIT = 2.0**-24


@pytest.fixture
def save(tmp_path):
    def save(proto):
        onnx.save(proto, tmp_path / "net.onnx")
        return tmp_path / "net.onnx"

    return save


@pytest.mark.parametrize(
    ("name", "domain", "target", "tol", "dtype", "f"),
    [
        ("float16", [0, 4], "x^2", 5e-4, "float16", np.square),
        ("add_then_subtract", [-1, 1], "relu(x)", 1e-6, "float32", lambda x: max(x, 0)),
    ],
)
def test_a_claim_fails_at_a_point_where_onnxruntime_breaks_it(name, domain, target, tol, dtype, f):
    report = nnbuild.check(path := CASES / f"{name}.onnx", domain=domain, target=target, tol=tol)
    (claim,) = report.claims
    assert (report.verdict, report.dtype, report.error.upper <= tol) == ("fail", dtype, True)
    assert report.to_dict()["rounding"].keys() == {"float64", "float32", dtype}
    for run in onnxruntime_runs(path, np.array([claim.witness])):
        assert abs(run.item() - f(claim.witness[0])) > tol


def test_a_plot_of_the_exact_network_says_that_it_is_runs_that_fail(run):
    asked = ["--domain=[0,4]", "--target=x^2", "--tol=5e-4"]
    assert "tol fails for runs in float16" in run("plot", CASES / "float16.onnx", *asked).err


def test_the_bound_covers_three_products_in_a_row():
    report, x = (
        nnbuild.check(path := CASES / "three_matmuls.onnx", domain=[-1, 1]),
        np.linspace(-1, 1, 4097),
    )
    exact = nnbuild.load(path)(x, dtype="float64")
    seen = max(abs(run - exact).max() for run in onnxruntime_runs(path, x[:, None]))
    assert 2e-6 < seen <= report.rounding.float32.bound
    assert seen / 3 < report.rounding.float32.sampled


def test_gemm_keeps_its_leading_axes_from_opset_29():
    values = nnbuild.load(CASES / "gemm_opset29.onnx")([1, 1])
    assert values[0] == pytest.approx([0.2306303, -0.6677743, 1.0020177], abs=1e-7)


@pytest.mark.parametrize(("index", "version"), [(0, 30), (1, 6)])
def test_a_newer_opset_is_not_read_on_trust(save, index, version):
    proto = model(["y = Relu x"], [1])
    proto.opset_import[index].version = version
    with pytest.raises(nnbuild.InputError, match=f"opset {version} .* is newer"):
        nnbuild.load(save(proto))


def test_bfloat16_is_read_and_run_in_its_own_type(save):
    weights = {
        "w": np.array([[1.5, -3.0]], ml_dtypes.bfloat16),
        "v": np.array([[1.0], [1]], ml_dtypes.bfloat16),
    }
    path = save(
        model(
            ["a = MatMul x w", "h = Relu a", "y = MatMul h v"],
            [1, 1],
            weights,
            dtype=ml_dtypes.bfloat16,
        )
    )
    assert nnbuild.load(path)([1 + 2.0**-7]).item() == 1.515625  # 1.51171875, to 8 bits
    report = nnbuild.check(path, domain=[0, 1], target="1.5*x", tol=1e-3)
    assert (report.verdict, report.dtype) == ("fail", "bfloat16")
    assert 2.0**-8 <= report.rounding.bfloat16.sampled <= report.rounding.bfloat16.bound


def test_half_precision_is_stored_and_exported_in_float32(tmp_path):
    net = nnbuild.load(CASES / "float16.onnx")
    nnbuild.save(net, tmp_path / "net.npz")
    assert nnbuild.load(tmp_path / "net.npz").dtype == "float32"
    assert (
        nnbuild.export(net, tmp_path / "net.onnx", domain=[0, 4], target="x^2", tol=0.1).dtype
        == "float32"
    )


@pytest.mark.parametrize(("far", "dtype"), [(1e8, np.float32), (2048.0, np.float16)])
def test_constants_that_runtimes_disagree_on_are_refused(save, far, dtype):
    nodes = ["a = Add far one", "b = Sub a far", "y = Add x b"]
    with pytest.raises(nnbuild.InputError, match="Sub node 'b': its constants cancel"):
        nnbuild.load(save(model(nodes, ["n", 1], {"far": far, "one": 1.0}, dtype=dtype)))
    exact = nnbuild.load(save(model(nodes, ["n", 1], {"far": 8.0, "one": 1.0}, dtype=dtype)))
    assert exact([2.0]).item() == 3


REWRITTEN = {
    "a product with 1/c": (["k = Div one c", "y = Mul k x"], {"one": 1.0, "c": 0.9721035}, 1.99),
    "constants in a chain": (
        ["a = Div c d", "k = Mul a a", "y = Mul k x"],
        {"c": 1.0, "d": 3.0},
        2,
    ),
    "fused, overflows": (["a = Mul x c", "y = MatMul a w"], {"c": 1e-20, "w": [[1e20]]}, 1e20),
    "fused, underflows": (
        ["a = Mul x c", "b = MatMul a w", "y = Mul b c"],
        {"c": 1e-25, "w": [[1e25]]},
        1e10,
    ),
    "dropped": (["a = Relu x", "b = Mul a c", "y = Relu b"], {"c": 1 + 2e-8}, 2),
}


@pytest.mark.parametrize("name", REWRITTEN)
def test_the_bound_covers_what_an_optimiser_makes_of_the_steps(save, name):
    nodes, constants, hi = REWRITTEN[name]
    dtype = np.float64 if name == "dropped" else np.float32
    constants = {key: np.array(value, dtype) for key, value in constants.items()}
    net = nnbuild.load(path := save(model(nodes, ["n", 1], constants, dtype=dtype)))
    x = np.linspace(hi / 2, hi, 20_001)[:, None]
    bound = nnbuild.check(net, domain=[hi / 2, hi]).rounding.by_type()[net.dtype].bound
    for run in onnxruntime_runs(path, x):
        assert bound is None or abs(run - net(x, dtype="float64")).max() <= bound
    assert bound or name.startswith("fused")


def test_a_half_type_is_also_tried_with_its_steps_fused(save):
    nodes, constants = ["a = Mul x c", "y = Mul a c"], {"c": 300.0}
    path = save(model(nodes, ["n", 1], constants, dtype=np.float16))
    assert nnbuild.check(path, domain=[0, 0.1], target="90000*x", tol=100).verdict == "fail"


def test_a_file_has_the_narrowest_type_that_it_computes_in(save):
    wide = node("wide = Cast a", to=onnx.TensorProto.DOUBLE)
    path = save(model(["a = Mul x c", wide, "y = Relu wide"], [1], {"c": 3.0}))
    assert nnbuild.load(path).dtype == "float32"


def test_a_plain_model_gets_the_tighter_bound_of_its_layers(save):
    constants = {"w": (2, 3), "b": (3,), "v": (3, 1), "zero": np.zeros(2, np.float32)}
    steps = ["s = Sub x zero", "a = MatMul s w", "z = Add a b", "h = Relu z", "y = MatMul h v"]
    assert nnbuild.load(save(model(steps, [1, 2], constants))).runs_as_layers
    twice = [node("s = Concat x x", axis=1), *steps[1:]]
    assert not nnbuild.load(save(model(twice, [1, 1], constants))).runs_as_layers


def test_a_nnet_file_scales_its_inputs_in_a_step_of_its_own(tmp_path):
    rows = ["1,1,1,1", "1,1", "0", "-1e9", "1e9", "1e9,1e9", "1,1", "1", "0"]
    (path := tmp_path / "net.nnet").write_text("".join(f"{row},\n" for row in rows))
    report = nnbuild.check(path, domain=[0, 1], target="x", tol=1e-9)
    assert (report.error.upper, report.verdict) == (0, "fail")


ONE_ROUNDING = {
    "input": (["y = Neg x"], {}, 1 + HALF_A_BIT),
    "sum": (["a = Add x c", "y = Sub a c"], {"c": 1024.0}, 2.0**-14),
    "product": (
        ["a = Mul x c", "y = Add a d"],
        {"c": 1 + 2.0**-12, "d": -1 - 2.0**-11},
        1 + 2.0**-12,
    ),
    "quotient": (["y = Div x c"], {"c": 3.0}, 1.0),
    "underflow": (["a = Mul x c", "y = Div a c"], {"c": 2.0**-100}, 2.0**-60),
    "underflow alone": (["y = Mul x c"], {"c": 2.0**-100}, 2.0**-60),
    "overflow": (["a = Mul x c", "y = Div a c"], {"c": 2.0**100}, 2.0**60),
    "overflow times zero": (
        ["a = Mul x c", "b = Mul a z", "y = Add b x"],
        {"c": 2.0**100, "z": 0.0},
        2.0**60,
    ),
    "through a kink": (
        ["a = Add x c", "b = Sub a c", "h = Relu b", "y = Mul h c"],
        {"c": 1024.0},
        2.0**-14,
    ),
    "the smaller may win": (
        ["a = Add x c", "b = Sub a c", "y = Max z b"],
        {"c": 1024.0, "z": 1.6 * 2.0**-14},
        1.5 * 2.0**-14,
    ),
    "clipped": (
        ["a = Add x c", "b = Sub a c", "y = Clip b z c"],
        {"c": 1024.0, "z": -1.0},
        2.0**-14,
    ),
}


@pytest.mark.parametrize("name", ONE_ROUNDING)
def test_each_rounding_of_a_step_is_sampled_and_bounded(save, name):
    nodes, constants, x = ONE_ROUNDING[name]
    net = nnbuild.load(path := save(model(nodes, ["n", 1], constants)))
    real, (exact,) = next(onnxruntime_runs(path, np.array([[x]]))).item(), run_exactly(net, [x])
    order = "blas" if name == "overflow times zero" else "listed"
    assert np.array_equal(
        run_steps(net.written, np.array([[x]]), order).item(), real, equal_nan=True
    )
    bound = step_bounds(net.written, ((x, x),)).item()
    assert 0 < abs(Fraction(real) - exact) <= bound if np.isfinite(real) else bound == np.inf


def test_a_narrow_input_is_rounded_before_it_is_widened(save):
    nodes = [node("wide = Cast x", to=onnx.TensorProto.FLOAT), "y = Relu wide"]
    report = nnbuild.check(
        save(model(nodes, [1], dtype=np.float16)), domain=[1, 2], target="x", tol=1e-5
    )
    assert report.verdict == "fail"


def test_every_addition_of_a_long_sum_is_counted(save):
    weights = {"w": np.array([[1.0]] + [[HALF_A_BIT]] * 200, np.float32), "c": 1.5}
    net = nnbuild.load(save(model(["a = MatMul x w", "y = Mul a c"], [1, 201], weights)))
    lost = run_exactly(net, [1.0] * 201)[0] - Fraction(
        run_steps(net.written, np.ones((1, 201))).item()
    )
    assert 299 * HALF_A_BIT < lost <= step_bounds(net.written, ((1.0, 1.0),) * 201).item()


def test_a_quotient_rounds_where_its_input_does_not(save):
    net = nnbuild.load(save(model(["y = Div x c"], [1], {"c": 3.0}, dtype=np.float64)))
    assert abs(Fraction(1 / 3) - Fraction(1, 3)) <= step_bounds(net.written, ((1.0, 1.0),)).item()


def test_a_few_lucky_orders_at_the_one_point_that_matters_are_not_believed(save):
    """At x = 1e4 the exact network leaves 1e-9 of room, and some orders stray by 2.7e-9."""
    weights = {
        "w": np.full((1, 3), 0.0217289),
        "b": np.full(3, -1.29045666),
        "v": np.array([[1.68776721], [262941.071], [-262941.071]]),
    }
    nodes = ["a = Gemm x w b", "h = Relu a", "y = MatMul h v"]
    path = save(model(nodes, ["n", 1], weights, dtype=np.float64))
    asked = {"domain": [0, 1e4], "target": "x"}
    error = nnbuild.check(path, **asked, gap=1e-15).error.lower
    assert nnbuild.check(path, **asked, tol=error + 1e-9).verdict != "pass"


def test_an_output_that_never_changes_still_needs_room_for_its_rounding(save):
    nodes = ["h = Relu x", "a = Add h one", "y = Div a c"]
    path = save(model(nodes, ["n", 1], {"one": 1.0, "c": 3.0}, dtype=np.float64))
    assert nnbuild.check(path, domain=[-2, -1], target="1/3", tol=2e-17).verdict == "undecided"
