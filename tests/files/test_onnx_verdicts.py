"""Models whose runs can differ from their exact function by far more than a last bit."""

import numpy as np
import onnx
import onnxruntime
import pytest

import nnbuild
from tests.support.onnx_models import model, node


def runtime(proto, points):
    return onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": points})[0]


@pytest.mark.parametrize(
    "nodes",
    [
        ["r = Sqrt x", "bad = IsNaN r", "y = Where bad c x"],
        ["r = Reciprocal x", "z = Mul r zero", "y = Add x z"],
    ],
)
def test_a_step_with_no_value_counts_although_no_output_seems_to_read_it(nodes):
    proto = model(nodes, [1, 1], {"c": 100.0, "zero": 0.0})
    with pytest.raises(nnbuild.InputError, match="narrow the domain"):
        nnbuild.check(proto, domain=[-1, 1], target="x", tol=1e-3)
    assert nnbuild.check(proto, domain=[1, 2], target="x", tol=1e-3).verdict == "pass"


@pytest.mark.parametrize("first", ["r = Exp x", "r = Mul x c"])
def test_a_test_for_infinity_is_false_only_while_runs_do_not_overflow(first):
    proto = model([first, "bad = IsInf r", "y = Where bad c x"], [1, 1], {"c": 1e37})
    assert runtime(proto, np.float32([[99]])) > 1e36
    assert nnbuild.check(proto, domain=[0, 100], target="x", tol=1).verdict == "fail"
    assert nnbuild.check(proto, domain=[0, 1], target="x", tol=1e-3).verdict == "pass"


def test_a_jump_is_run_where_the_file_has_it(run):
    proto = model(["q = Div x c", "y = Floor q"], [1, 1], {"c": 41.0})
    assert nnbuild.build(proto)([[41.0]]) == runtime(proto, np.float32([[41]])) == 1
    assert nnbuild.check(proto, domain=[41, 42], target=1, tol=0.1, timeout=3).verdict != "fail"
    onnx.save(proto, "floor.onnx")
    assert "other side" in run("build", "floor.onnx").err
    assert "other side" in run("export", "floor.onnx", "-o", "floored.c").err


def test_a_pass_leaves_room_for_a_runtime_that_quantises_what_the_file_does_not():
    rng = np.random.default_rng(0)
    constants = {
        "a": (1, 64),
        "q": rng.integers(-127, 128, (64, 1), np.int8),
        "s": 0.01,
        "z": np.int8(0),
    }
    nodes = ["h = MatMul x a", "r = Relu h", "w = DequantizeLinear q s z", "y = MatMul r w"]
    proto, points = (
        model(nodes, ["n", 1], constants, opset=21),
        np.linspace(0, 1, 999, dtype="f")[:, None],
    )
    target = f"{nnbuild.build(proto)([[1.0]], dtype='float64').item()!r}*x"
    worst = np.abs(runtime(proto, points) - nnbuild.build(proto)(points)).max()
    tight, loose = (nnbuild.check(proto, domain=[0, 1], target=target, tol=t) for t in (1e-3, 0.5))
    assert (tight.verdict, loose.verdict, loose.runs) == ("undecided", "pass", "sampled")
    assert worst < 0.5


def test_a_library_function_may_leave_its_range_by_a_last_bit():
    proto = model(["t = Tanh x", "d = Sub one t", "y = Sqrt d"], [1, 1], {"one": 1.0})
    settings = {"target": "sqrt(1 - tanh(x))", "tol": 0.01}
    (claim,) = nnbuild.check(proto, domain=[0, 12], **settings).claims
    assert claim.verdict == "undecided" and "may have no value" in claim.note
    assert nnbuild.check(proto, domain=[0, 3], **settings).verdict == "pass"


def test_an_overflow_in_the_branch_that_is_not_taken_does_no_harm():
    nodes = ["high = Greater x c", "e = Exp x", "s = Add e one", "l = Log s", "y = Where high x l"]
    proto, point = model(nodes, [1, 2], {"c": 20.0, "one": 1.0}), np.float32([[100, 1]])
    assert nnbuild.build(proto)(point) == pytest.approx(runtime(proto, point))
    targets = ["softplus(x)", "softplus(y)"]
    assert (
        nnbuild.check(proto, domain=[[0, 100], [1, 1]], target=targets, tol=0.1).verdict == "pass"
    )


def test_sinh_keeps_the_digits_of_a_small_input():
    assert nnbuild.build(model(["y = Sinh x"], [1, 1]))([[1e-8]]) == pytest.approx(1e-8, 1e-6, 0)


@pytest.mark.parametrize(
    "first",
    [
        node("k = BatchNormalization c s s s v"),
        node("k = ConvTranspose c w s", group=2),
        node("k = MaxPool c", kernel_shape=[2, 3], strides=[2, 1], pads=[1, 0, 0, 2], ceil_mode=1),
    ],
)
def test_operations_on_constants_are_those_of_a_runtime(first):
    constants = {"c": (1, 4, 3, 4), "s": (4,), "v": [1.0, 2.0, 3.0, 4.0], "w": (4, 2, 2, 2)}
    proto, point = model([first, "y = Add k x"], [1], constants, opset=13), np.float32([0.5])
    assert nnbuild.build(proto)(point)[0] == pytest.approx(runtime(proto, point).ravel(), abs=1e-5)


def assert_no_pass_where_a_runtime_is_off(proto, points, target, truth):
    """At a tol just under the error of onnxruntime's own run."""
    off = np.nan_to_num(np.abs(runtime(proto, points) - truth), nan=1.0, posinf=1.0).max()
    domain = [float(points.min()), float(points.max())]
    report = nnbuild.check(proto, domain=domain, target=target, tol=0.7 * float(off), timeout=2)
    assert off == 0 or report.verdict != "pass"


def test_a_comparison_of_rounded_values_may_take_the_other_branch():
    nodes = ["far = Add x c", "back = Sub far c", "low = LessOrEqual back zero", "n = Neg x"]
    proto = model([*nodes, "y = Where low n x"], ["n", 1], {"c": 1000.0, "zero": 0.0})
    points = np.float32(np.r_[-1, 1, np.linspace(-1e-4, 1e-4, 201)])[:, None]
    assert_no_pass_where_a_runtime_is_off(proto, points, "abs(x)", np.abs(points))
    assert nnbuild.check(proto, domain=[-1, 1], target="abs(x)", tol=0.01).runs == "proved"


def test_a_group_normalization_runs_with_the_variance_that_the_standard_gives_it():
    norm = node("g = GroupNormalization r one zero", num_groups=1, epsilon=0.0)
    constants = {"b": [[[1.0, -1.0] * 16]], "one": [1.0], "zero": [0.0], "first": 0}
    nodes = ["r = Add x b", norm, node("y = Gather g first", axis=2)]
    points = np.linspace(100, 300, 800, dtype="f")[:, None, None]
    assert_no_pass_where_a_runtime_is_off(
        model(nodes, ["n", 1, 1], constants, opset=21), points, 1, 1
    )


def test_the_tanh_form_of_gelu_has_float32_constants_in_any_type():
    proto = model([node("y = Gelu x", approximate="tanh")], ["n", 1], opset=20, dtype=np.float64)
    points = np.linspace(-1, 1, 200)[:, None]
    assert_no_pass_where_a_runtime_is_off(
        proto, points, "gelu_tanh(x)", nnbuild.build(proto)(points)
    )


def test_a_tol_that_is_lost_beside_a_vast_output_is_not_taken_for_touched():
    proto = model(["y = Exp x"], [1, 1], dtype=np.float64)
    assert nnbuild.check(proto, domain=[100, 300], target="exp(x)", tol=1).verdict != "pass"


def test_a_ceiling_jumps_only_at_whole_numbers():
    assert nnbuild.check(model(["y = Ceil x"], [1, 1]), domain=[0.25, 0.75]).range == [[1, 1]]


def test_the_root_of_a_clipped_value_needs_no_search_to_be_defined():
    nodes = ["h = MatMul x a", "t = Tanh h", "z = MatMul t b", "c = Clip z zero one", "y = Sqrt c"]
    proto = model(nodes, [1, 2], {"a": (2, 16), "b": (16, 1), "zero": 0.0, "one": 1.0})
    assert nnbuild.check(proto, domain=[-1, 1]).range[0] == pytest.approx([0, 1], abs=0.01)


def test_a_truth_may_be_cast_to_a_truth():
    nodes = ["a = Greater x zero", "b = Less x one", "c = And a b", node("d = Cast c", to=9)]
    proto = model([*nodes, "y = Where d x zero"], ["n", 1], {"zero": 0.0, "one": 1.0})
    assert nnbuild.build(proto)([-1, 0.5, 2]).ravel().tolist() == [0, 0.5, 0]


def test_samples_find_the_one_small_piece_in_which_the_output_is_not_zero():
    nodes = ["d = Sub x c", "a = Abs d", "s = MatMul a w", "t = Add s top", "y = Relu t"]
    constants = {"c": [0.25, -0.625], "w": [[-3.0], [-7.0]], "top": 0.015625}
    proto = model(nodes, ["n", 2], constants)
    target = "relu(0.015625 - 3*abs(x - 0.25) - 7*abs(y + 0.625))"
    assert nnbuild.check(proto, domain=[-1, 1], target=target, tol=1e-12).verdict == "fail"
