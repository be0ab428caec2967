"""Models as exporters write them: their labels, functions, constants and sizes."""

import gzip
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import nnbuild
from nnbuild.files.onnx.reader import from_model
from nnbuild.proof.rules.step_rounding import step_bounds
from tests.support.artefacts import onnxruntime_runs
from tests.support.onnx_models import model, node, run_onnxruntime

CASES = Path(__file__).parents[1] / "cases"
SAMPLES = sorted([*CASES.glob("exported/*.onnx"), *CASES.glob("smooth/*.onnx")])


def assert_agrees(proto, batch=1):
    network = from_model(proto)
    points = np.random.default_rng(1).normal(size=(12, network.inputs))
    expected = run_onnxruntime(proto.SerializeToString(), points, batch)
    assert network(points) == pytest.approx(expected, abs=2e-5 * max(abs(expected).max(), 1))
    return network


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_sample_agrees_with_onnxruntime(path):
    assert_agrees(onnx.load(path))


def test_the_models_of_the_verification_competition(shared_nets):
    for folder in sorted(shared_nets.with_name("vnncomp").glob("*/onnx")):
        path = min(folder.rglob("*.onnx*"))
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        network = nnbuild.load(path)
        points = np.random.default_rng(0).normal(size=(5, network.inputs))
        expected = run_onnxruntime(content, points)
        assert network(points) == pytest.approx(expected, abs=1e-4 * max(abs(expected).max(), 1))


@pytest.mark.parametrize(
    ("name", "ends"),
    [
        ("constant_product.onnx", [-11, 11]),
        ("unsorted_nodes.onnx", [1, 3]),
        ("long_header.nnet", [0, 1]),
    ],
)
def test_files_that_were_refused(name, ends):
    values = nnbuild.load(CASES / name)(np.linspace(-1, 1, 9))
    assert [values.min(), values.max()] == ends


def test_a_maximum_of_many_values_is_a_balanced_tree():
    assert assert_agrees(model(["y = ReduceMax x"], [1, 100])).depth == 8
    parts = [f"p{i}" for i in range(16)]
    split = node(f"{' '.join(parts)} = Split x", axis=1, num_outputs=16)
    assert assert_agrees(model([split, f"y = Min {' '.join(parts)}"], [1, 16])).depth == 5


@pytest.mark.parametrize(
    "step",
    [
        node("y = MaxPool x", kernel_shape=[2], pads=[1, 1]),
        node("y = AveragePool x", kernel_shape=[2], strides=[2], ceil_mode=1),
        node("y = MaxPool x", kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1),
        node("y = Pad x pads c"),
        node("y = ReduceMin x last"),
        node("y = CumSum x axis"),
        node("y = ScatterElements x places x", axis=2),
    ],
    ids=lambda step: step.op_type,
)
def test_an_example_batch_is_still_one_sample(step):
    constants = {"pads": [0, 0, 1, 0, 0, 2], "c": (), "last": [-1], "axis": 2}
    constants["places"] = np.tile([2, 0, 1], (4, 2, 1))
    assert assert_agrees(model([step], [4, 2, 3], constants), batch=4).inputs == 6


@pytest.mark.parametrize("step", ["y = ReduceMax x first", "y = CumSum x axis", "y = Pad x pads"])
def test_a_step_across_the_first_axis_is_no_batch(step):
    constants = {"first": [0], "axis": 0, "pads": [1, 0, -1, 0]}
    assert assert_agrees(model([step], [2, 2], constants)).inputs == 4


SCORES = {"w": (2, 3), "classes": [4, 5, 6], "half": 0.5}
LINEAR = {"coefficients": [1.0, 2, -3, 0.5, 0, 1], "intercepts": [0.1, 0.2, 0.3]}
LABELLED = {
    "ArgMax": ["y = MatMul x w", node("a = ArgMax y", axis=1), "label = Gather classes a"],
    "threshold": ["y = MatMul x w", "label = Greater y half"],
    "LinearClassifier": [
        node("label y = LinearClassifier x", classlabels_ints=[4, 5, 6], **LINEAR)
    ],
}


@pytest.mark.parametrize("name", LABELLED)
def test_a_label_is_left_out_with_a_note(name, caplog):
    both = assert_agrees(model(LABELLED[name], ["n", 2], SCORES, outputs=["label", "y"]))
    assert caplog.messages == [
        "warning: model: the class label 'label' is left out, and the outputs are the scores 'y'"
    ]
    if name != "threshold":
        alone = from_model(model(LABELLED[name], ["n", 2], SCORES, outputs=["label"]))
        assert (alone([1, 2]) == both([1, 2])).all() and len(caplog.messages) == 2


def test_a_value_that_a_choice_picks_is_no_label():
    steps = [node("a = ArgMax x", axis=1), node("best = Gather x a", axis=1), "y = Relu x"]
    with pytest.raises(nnbuild.InputError, match="ArgMax node 'a': not supported"):
        from_model(model(steps, ["n", 2], outputs=["best", "y"]))


def test_the_steps_of_a_pipeline():
    steps = [
        node("i = Imputer x", imputed_value_floats=[1.0], replaced_value_float=np.nan),
        "c = ArrayFeatureExtractor i column",
        node("f = FeatureVectorizer c i", inputdimensions=[1, 2]),
        node("y = LinearRegressor f", coefficients=LINEAR["coefficients"], targets=2),
    ]
    assert assert_agrees(model(steps, ["n", 2], {"column": [1]})).widths == (2, 2)


def test_a_refusal_lists_all_that_is_in_the_way():
    steps = [
        "k = Hardmax c",
        "a = Hardmax x",
        "b = Det a",
        "r = RandomUniformLike c",
        "y = Sum b k r",
    ]
    with pytest.raises(nnbuild.InputError) as refusal:
        from_model(model(steps, [2, 2], {"c": (2,)}))
    assert str(refusal.value) == (
        "Hardmax, Det and RandomUniformLike: not supported; export the model without them, or cut it "
        "with onnx.utils.extract_model; export the model for inference, with no random numbers"
    )


def with_functions(calls, bodies, **defaults):
    """Each body is of a function from a to b."""

    def placed(steps):
        steps = [node(step) if isinstance(step, str) else step for step in steps]
        for step in steps:
            step.domain = "local" if step.op_type in bodies else ""
        return steps

    proto = model(placed(calls), ["n", 2])
    proto.ir_version = 10
    proto.opset_import.add(domain="local", version=1)
    given = [helper.make_attribute(*pair) for pair in defaults.items()]
    for name, body in bodies.items():
        opsets = proto.opset_import
        function = helper.make_function("local", name, "a", "b", placed(body), opsets, [], given)
        proto.functions.append(function)
    return proto


def test_local_functions_with_their_attributes_and_defaults():
    leaky, inner = node("b = LeakyRelu a"), node("t = Leaky a")
    for step, name in ((leaky, "alpha"), (inner, "slope")):
        step.attribute.add(name=name, ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    bodies = {"Leaky": [leaky], "Block": [inner, "b = Add t a"]}
    calls = [node("h = Block x", slope=0.25), "y = Block h"]
    network = from_model(with_functions(calls, bodies, slope=0.5))
    assert network([-8, 1]).tolist() == [[-8 * 1.25 * 1.5, 4]]


@pytest.mark.parametrize(
    ("bodies", "message"),
    [
        ({"F0": ["b = F1 a"], "F1": ["b = F0 a"]}, "calls itself"),
        ({f"F{i}": [f"t = F{i + 1} a", f"b = F{i + 1} t"] for i in range(60)}, "too large once"),
        ({f"F{i}": [f"b = F{i + 1} a"] for i in range(5000)}, "too large once"),
    ],
)
def test_local_functions_cannot_blow_up(bodies, message):
    with pytest.raises(nnbuild.InputError, match=message):
        from_model(with_functions(["y = F0 x"], bodies))


@pytest.mark.parametrize("width", [1, 2])
def test_a_branch_that_a_shape_decides(width):
    def branch(*steps):
        return helper.make_graph([*map(node, steps)], "branch", [], [onnx.ValueInfoProto(name="b")])

    choice = node("y = If is", then_branch=branch("b = Relu h"), else_branch=branch("b = Neg h"))
    steps = [choice, "s = Size x", "is = Equal s one", "h = Add x x"]
    assert_agrees(model(steps, [1, width], {"one": 1}))


WORKED_OUT = {
    "MatMul": ["k = MatMul c c"],
    "Gemm": [node("k = Gemm c c c", alpha=-0.3)],
    "weight norm": ["n = ReduceL2 c", "k = Div c n"],
    "mean": ["m = ReduceMean c", "k = Mul c m"],
    "Softplus": ["k = Softplus c"],
    "Sigmoid": ["far = Sub c nine", "k = Sigmoid far"],
    "Exp": ["big = Mul c nine", "k = Exp big"],
    "Pow": ["a = Abs c", "k = Pow a nine"],
    "root": ["a = Abs c", "r = Sqrt a", "k = Reciprocal r"],
    "Sin": ["big = Mul c nine", "k = Sin big"],
    "mask": ["is = Greater c zero", "k = Where is c nine"],
    "Floor": ["big = Mul c nine", "k = Floor big"],
    "Softmax": ["k = Softmax c"],
}


@pytest.mark.parametrize("name", WORKED_OUT)
def test_what_depends_on_constants_alone_is_worked_out_within_its_doubt(name):
    proto = model(
        [*WORKED_OUT[name], "y = Mul x k"], ["n", 1, 1], {"c": (8, 8), "nine": 9.0, "zero": 0.0}
    )
    network = assert_agrees(proto)
    ours, theirs = (
        network([1.0], dtype="float64"),
        run_onnxruntime(proto.SerializeToString(), np.ones((1, 1))),
    )
    doubt = network.written[-1].doubt
    assert doubt == np.inf if name == "Softmax" else (abs(ours - theirs) <= doubt * abs(ours)).all()
    assert (doubt == 0) == (name in ("mask", "Floor")) and (doubt < 0.5 or name == "Softmax")


def test_the_bound_on_runs_covers_a_batch_normalization(tmp_path):
    constants = {
        "w": (1, 6),
        "s": (6,),
        "b": (6,),
        "m": [900.0] * 6,
        "v": [1e-3, 0.3, 3, 7, 0, 1e4],
    }
    proto = model(["h = MatMul x w", "y = BatchNormalization h s b m v"], ["n", 1], constants)
    onnx.save(proto, path := tmp_path / "net.onnx")
    x, bound = (
        np.linspace(-1, 1, 99)[:, None],
        nnbuild.check(path, domain=[-1, 1]).rounding.float32.bound,
    )
    exact = nnbuild.load(path)(x, dtype="float64")
    assert nnbuild.load(path).written[-1].doubt > 3 * 2.0**-24
    assert bound / 1000 < max(abs(run - exact).max() for run in onnxruntime_runs(path, x)) < bound


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (["third = Div one three", "p = Mul third three", "k = Floor p"], "last bits"),
        (["third = Div one three", "is = Equal third one", "k = Where is one three"], "last bits"),
        (["k = ReduceSum cancelling"], "its constants cancel"),
        (["k = ConstantOfShape vast"], "too large"),
        (["k = Expand one vast"], "too large"),
        (["k = Range one far one"], "too large"),
        (["m = ConstantOfShape large", "k = MatMul m m"], "too large"),
        ([node("k = QuantizeLinear cancelling lone", block_size=2**40, axis=0)], "too large"),
        (["k = SequenceConstruct one"], "no tensor"),
        (["k = Log minus"], "NaN or infinite"),
        ([node("k = Cast far", to=TensorProto.INT8)], "cast to INT8"),
    ],
)
def test_constants_that_cannot_be_worked_out(steps, message):
    constants = {
        "one": 1.0,
        "three": 3.0,
        "minus": -1.0,
        "far": 1e12,
        "cancelling": [1e9, 0.5, -1e9],
    }
    constants |= {"lone": [1.0], "vast": [2**20, 2**20], "large": [2000, 2000]}
    with pytest.raises(nnbuild.InputError, match=message):
        from_model(model([*steps, "y = Mul x k"], [1], constants, opset=21))


def mostly_zeros(*shape):
    rng = np.random.default_rng(0)
    return (rng.normal(size=shape) * (rng.random(shape) < 0.02)).astype(np.float32)


@pytest.mark.parametrize(
    ("steps", "shape"),
    [
        (["y = MatMul x w"], [4, 2, 200]),
        (["y = MatMul w x"], [1, 100, 3]),
        (["y = MatMul w x"], [100]),
        ([node("y = Gemm x w", transB=1)], [1, 100]),
        ([node("y = Gemm w x", transA=1, transB=1)], [1, 200]),
        (["i = Identity w", "t = Transpose i", "y = MatMul x t"], [1, 100]),
        (["k = Abs w", "y = MatMul x k"], [1, 200]),
    ],
)
@pytest.mark.parametrize("form", ["raw", "floats", "listed"])
def test_a_matrix_that_is_mostly_zeros(steps, shape, form):
    proto, weights = model(steps, shape), mostly_zeros(200, 100)
    if form == "listed":
        values = numpy_helper.from_array(weights[weights != 0], "w")
        places = numpy_helper.from_array(np.flatnonzero(weights))
        proto.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [200, 100]))
    else:
        data = weights.tobytes() if form == "raw" else weights.ravel()
        proto.graph.initializer.append(helper.make_tensor("w", 1, [200, 100], data, form == "raw"))
    assert_agrees(proto, batch=4 if shape[0] == 4 else 1)


def test_zeros_take_no_memory(tmp_path):
    content = model(
        ["y = MatMul x w"], [1, 5000], {"w": np.eye(5000, dtype="f4")}
    ).SerializeToString()
    (path := tmp_path / "net.onnx.gz").write_bytes(gzip.compress(content, 1))
    tracemalloc.start()
    network, (_, peak) = nnbuild.load(path), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (network(np.arange(5000)) == np.arange(5000)).all() and peak < len(content) / 4


def test_a_large_tensor_cannot_be_changed_after_its_data(tmp_path):
    def field(number, content):
        size = [len(content) >> shift & 127 | 128 for shift in (0, 7, 14)]
        return bytes([number << 3 | 2, *size, 0]) + content

    tensor = numpy_helper.from_array(mostly_zeros(200, 100), "w").SerializeToString()
    rest = model(["y = MatMul x w"], [1, 200]).SerializeToString()
    (path := tmp_path / "net.onnx").write_bytes(rest + field(7, field(5, tensor)))
    assert nnbuild.load(path).widths == (200, 100)
    for more in (TensorProto(raw_data=bytes(80_000)), TensorProto(data_type=TensorProto.INT32)):
        path.write_bytes(rest + field(7, field(5, tensor + more.SerializeToString())))
        with pytest.raises(nnbuild.InputError, match="not an ONNX model"):
            nnbuild.load(path)


def test_no_run_is_proved_where_a_runtime_may_quantise_more_than_the_file_says():
    constants = {"q": np.int8([[3, -100], [7, 50]]), "s": [0.1, 0.03], "z": np.int8([1, -2])}
    proto = model(["w = DequantizeLinear q s z", "y = MatMul x w"], ["n", 2], constants)
    assert nnbuild.check(assert_agrees(proto), domain=[0, 1]).rounding.float32.bound is None
    scaled = model(["w = DequantizeLinear q s z", "y = Mul x w"], [1, 2], constants)
    assert nnbuild.check(scaled, domain=[0, 1]).rounding.float32.bound is None
    assert not nnbuild.load(CASES / "exported" / "onnxruntime_qdq.onnx").written[0].blur


@pytest.mark.parametrize("kind", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("shape", [(), (4,), (1, 2)])
def test_quantisation_saturates_and_rounds_as_onnxruntime_does(kind, shape):
    rng, blocks = np.random.default_rng(0), {"block_size": 2} if len(shape) == 2 else {}
    steps = [node("q = QuantizeLinear x s z", **blocks), "t = Identity q"]
    steps.append(node("y = DequantizeLinear t s z", **blocks))
    scales = rng.uniform(0.5, 2, shape) / np.iinfo(kind).max
    constants = {"s": np.asarray(scales, "f4"), "z": np.asarray(rng.integers(1, 90, shape), kind)}
    assert_agrees(model(steps, [1, 4], constants, opset=21))


@pytest.mark.parametrize(("how", "norm"), [("LOGISTIC", "L1"), ("SOFTMAX", "MAX"), ("NONE", "L2")])
def test_a_classifiers_probabilities(how, norm):
    labels = {"classlabels_strings": ["a", "b", "c"]}
    steps = [node("label s = LinearClassifier x", post_transform=how, **labels, **LINEAR)]
    steps += [node("p = Normalizer s", norm=norm), node("y = ZipMap p", **labels)]
    assert assert_agrees(model(steps, ["n", 2])).outputs == 3


def test_a_softmax_keeps_its_digits_beside_a_mask():
    steps = ["m = Add x mask", "y = Softmax m"]
    assert_agrees(model(steps, ["n", 5], {"mask": [-1e9, 0, 0, 0, -1e9]}))


def test_branches_that_do_not_meet_jump():
    steps = ["is = Greater x zero", "h = MatMul x w", "y = Where is h x"]
    assert assert_agrees(model(steps, ["n", 2], {"zero": 0.0, "w": (2, 2)})).curves
    steps = ["h = MatMul x w", "is = Greater h zero", "k = MatMul x v", "y = Where is k zero"]
    assert assert_agrees(model(steps, ["n", 2], {"zero": 0.0, "w": (2, 2), "v": (2, 2)})).curves


@pytest.mark.parametrize("name", ["Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal"])
def test_a_comparison_at_a_tie(name):
    proto, x = (
        model([f"is = {name} x c", "y = Where is c d"], [1], {"c": 1.0, "d": 5.0}),
        np.c_[0:3.0],
    )
    assert (from_model(proto)(x) == run_onnxruntime(proto.SerializeToString(), x)).all()


@pytest.mark.parametrize("line", ["y = Where is x zero", "y = Where was noisy zero"])
def test_the_bound_covers_a_where_that_takes_the_other_branch(line):
    """At this x, rounding makes the noisy copy 0 or far from x, and so can turn the comparison."""
    steps = ["t = Add x far", "u = Sub t far", "noisy = Sub u shift", "clean = Sub x shift"]
    steps += ["is = Greater u zero", "was = Greater clean zero", line]
    proto = model(steps, ["n", 1], {"far": 1024.0, "zero": 0.0, "shift": 2.0**-15})
    network, x = from_model(proto), 2.0**-14
    off = abs(
        run_onnxruntime(proto.SerializeToString(), np.array([[x]])) - network([x], dtype="float64")
    )
    assert not network.curves and x / 2 < off.item() <= step_bounds(network.written, ((x, x),))
