"""Models whose runs can differ from their exact function by far more than a last bit."""

import numpy as np
import onnx
import onnxruntime
import pytest

import nnbuild
from tests.support.onnx_models import model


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
