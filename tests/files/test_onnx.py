from fractions import Fraction

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

from nnbuild.core.errors import InputError
from nnbuild.files.onnx.reader import read
from tests.support.onnx_models import fractions, model, node, run_exactly, run_onnxruntime

SQUARE = {"w": (2, 2), "b": (2,), "v": (2, 1), "c": (1,)}
TAIL = ["r = Relu h", "y = Gemm r v c"]
MLP = ["h = Gemm x w b", *TAIL]
VIEW = [
    "s = Shape x",
    node("zero = Constant", value=numpy_helper.from_array(np.array(0))),
    "n = Gather s zero",
    "u = Unsqueeze n first",
    node("rest = Constant", value_ints=[-1]),
    node("t = Concat u rest", axis=0),
    "f = Reshape x t",
    "h = Gemm f w b",
    *TAIL,
]


@pytest.fixture
def save(tmp_path):
    def write(proto, **options):
        onnx.save(proto, tmp_path / "net.onnx", **options)
        return tmp_path / "net.onnx"

    return write


def assert_agrees(path, batch=1, tolerance=2e-5):
    network = read(path)
    points = 3 * np.random.default_rng(1).normal(size=(12, network.inputs))
    expected = run_onnxruntime(path, points, batch)
    found = np.array([run_exactly(network, point) for point in points[:3]], dtype=float)
    margin = tolerance * max(1, abs(expected).max())
    assert found == pytest.approx(expected[:3], abs=margin)
    assert network(points) == pytest.approx(expected, abs=margin)
    return network


def first_layer(*nodes, shape=(1, 2), opset=18, **constants):
    return model([*nodes, *TAIL], shape, SQUARE | constants, opset=opset)


def single(line, shape, constants=None, opset=18, **attributes):
    return model([node(line, **attributes)], shape, constants, opset=opset)


PLAIN = {
    "no attributes": first_layer("h = Gemm x w b"),
    "transB 0": first_layer(node("h = Gemm x w b", transB=0)),
    "transB 1": first_layer(node("h = Gemm x w b", transB=1)),
    "transA": first_layer(node("h = Gemm x w b", transA=1), shape=[2, 1]),
    "alpha 2": first_layer(node("h = Gemm x w b", alpha=2.0)),
    "alpha and beta": first_layer(node("h = Gemm x w b", alpha=0.3, beta=-0.7)),
    "no bias": first_layer("h = Gemm x w"),
    "bias left out": first_layer("h = Gemm x w _"),
    "scalar bias": first_layer("h = Gemm x w b", b=()),
    "Gemm(W, x)": first_layer(node("g = Gemm w x", transB=1), "h = Transpose g"),
    "MatMul(x, W)": first_layer("m = MatMul x w", "h = Add b m", shape=["N", 2]),
    "MatMul(W, x)": model(
        ["m = MatMul w x", "h = Add m b", "r = Relu h", "y = MatMul v r"],
        [2],
        SQUARE | {"v": (1, 2)},
    ),
    "column": model(
        ["h = MatMul w x", "r = Relu h", "y = MatMul v r"], [2, 1], SQUARE | {"v": (1, 2)}
    ),
    "shared weights": first_layer("i = Identity w", "t = Transpose i", "h = Gemm x t b"),
    "view": model(VIEW, ["N", 1, 2], SQUARE | {"first": [0]}),
    "dropout": first_layer("g = Gemm x w b", "h mask = Dropout g p no", p=0.5, no=False),
    "unused branch": first_layer("unused = Tanh x", "h = Gemm x w b"),
    "half weights": first_layer(
        node("k = Cast w", to=TensorProto.FLOAT16),
        node("f = Cast k", to=TensorProto.FLOAT),
        "h = Gemm x f b",
    ),
    "skl2onnx": first_layer(
        node("s = Scaler x", offset=[1.5, -0.1], scale=[0.3, 7.0]),
        node("f = Cast s", to=TensorProto.FLOAT),
        "m = MatMul f w",
        "a = Add m b",
        "h = Reshape a to",
        shape=[None, 2],
        b=(1, 2),
        to=[-1, 2],
    ),
    "MATLAB": first_layer(
        "s = Sub x mean",
        node("k = Conv s w b", kernel_shape=[1, 2]),
        "h = Flatten k",
        shape=[1, 1, 1, 2],
        opset=8,
        mean=(1, 1, 1, 2),
        w=(2, 1, 1, 2),
    ),
}


@pytest.mark.parametrize("name", PLAIN)
def test_a_plain_network_keeps_its_widths(name, save):
    network = assert_agrees(save(PLAIN[name]))
    assert (network.widths, network.dtype, network.meta) == ((2, 2, 1), "float32", {})


IMAGE = [1, 4, 5, 4]
FILTERS = {"w": (2, 4, 2, 3), "b": (2,)}
OTHERS = {
    "constant minus x": single("y = Sub c x", [1, 3], {"c": (2, 1)}),
    "Mul": single("y = Mul c x", [1, 3], {"c": (2, 3)}),
    "Div": single("y = Div x c", [1, 3], {"c": ()}),
    "Sum": single("y = Sum x c x", [1, 3], {"c": (3,)}),
    "Neg": single("y = Neg x", []),
    "Abs": single("y = Abs x", [1, 3]),
    "LeakyRelu": single("y = LeakyRelu x", [1, 3]),
    "steep LeakyRelu": single("y = LeakyRelu x", [1, 3], alpha=2.5),
    "PRelu": single("y = PRelu x s", [1, 2, 2], {"s": (2, 1)}),
    "relu6": single("y = Clip x lo hi", [1, 3], {"lo": 0.0, "hi": 6.0}),
    "wide Clip": single("y = Clip x lo hi", [1, 3], {"lo": -1e9, "hi": 1.0}),
    "negative Clip": single("y = Clip x lo hi", [1, 9], {"lo": -8.5, "hi": -1.0}),
    "crossed Clip": single("y = Clip x lo hi", [1, 3], {"lo": 2.0, "hi": 1.0}),
    "Clip above": single("y = Clip x _ hi", [1, 3], {"hi": -0.5}),
    "Clip to infinity": single("y = Clip x lo hi", [1, 3], {"lo": 0.5, "hi": np.inf}),
    "Clip of nothing": single("y = Clip x", [1, 3]),
    "old Clip": single("y = Clip x", [1, 3], opset=9, max=0.5),
    "Max": model(["m = MatMul x w", "y = Max b x m"], [1, 2], SQUARE),
    "Min": model(["m = MatMul x w", "y = Min x m b"], [1, 2], SQUARE),
    "stacked MatMul": single("y = MatMul x w", [1, 2, 3], {"w": (4, 3, 2)}),
    "MatMul by a vector": single("y = MatMul x w", [1, 2, 3], {"w": (3,)}),
    "vector by MatMul": single("y = MatMul w x", [1, 2, 3], {"w": (2,)}),
    "Transpose": single("y = Transpose x", [1, 2, 3, 2], perm=[2, 0, 3, 1]),
    "Gather": single("y = Gather x i", [1, 2, 3], {"i": [[-1, 0], [1, 1]]}, axis=-1),
    "Slice": single("y = Slice x s e a", [1, 5], {"s": [1], "e": [2**63 - 1], "a": [-1]}),
    "old Slice": single("y = Slice x", [1, 5], opset=9, starts=[0, -3], ends=[1, -1]),
    "Slice backward": single(
        "y = Slice x s e a k", [1, 4, 4], {"s": [9, -9], "e": [0, -9], "a": [1, 2], "k": [-2, -1]}
    ),
    "Split": model([node("a b y = Split x", axis=1, num_outputs=3)], [1, 5], outputs="yab"),
    "Split by sizes": single("a y = Split x s", [1, 5], {"s": [1, 4]}, axis=-1),
    "Concat": model(["r = Relu x", node("y = Concat r c x", axis=2)], [1, 2, 2], {"c": (1, 2, 1)}),
    "Squeeze": model(["s = Squeeze x", "y = MatMul s w"], [1, 2, 1], SQUARE),
    "Reshape": model(["s = Reshape x t", "y = MatMul s w"], [1, 4], SQUARE | {"t": [0, -1, 2]}),
    "sizes computed": model(
        ["s = Shape x", "d = Div s k", "t = Mul d m", "r = Reshape x t", "y = MatMul r w"],
        [1, 4],
        SQUARE | {"k": [1, -3], "m": [2, -2]},
    ),
    "weights computed": model(["d = Sub b c", "y = Div x d"], [1, 2], SQUARE),
    "residual": model(
        [
            *["g = Gemm x w b", "p = Relu g", "k = Gemm p w b", "q = Relu k", "l = Gemm q w"],
            *["s = Add l g", "t = Relu s", "u = Sub t p", "y = Add u x"],
        ],
        [1, 2],
        SQUARE,
    ),
    "several ports": model(
        ["h = Gemm x w z", *TAIL], {"z": [1, 1], "x": [1, 2]}, SQUARE, outputs="yxr"
    ),
    "Conv": single("y = Conv x w b", IMAGE, FILTERS, pads=[1, 0, 2, 1], strides=[2, 1]),
    "dilated Conv": single("y = Conv x w", IMAGE, FILTERS, dilations=[3, 1], auto_pad="VALID"),
    "grouped Conv": single("y = Conv x w", [1, 4, 5], {"w": (6, 2, 2)}, group=2),
    "upper Conv": single("y = Conv x w", IMAGE, FILTERS, auto_pad="SAME_UPPER", strides=[1, 2]),
    "lower Conv": single("y = Conv x w", IMAGE, FILTERS, auto_pad="SAME_LOWER", strides=[2, 2]),
}


@pytest.mark.parametrize("name", OTHERS)
def test_an_operation_agrees_with_onnxruntime(name, save):
    assert_agrees(save(OTHERS[name]))


def test_a_final_relu_is_one_more_layer(save):
    network = assert_agrees(save(model(["h = Gemm x w b", "y = Relu h"], [1, 2], SQUARE)))
    assert network.widths == (2, 2, 2)


def test_a_negative_input_survives_a_long_skip(save):
    network = read(save(model(["a = Relu x", "b = Relu a", "c = Relu b", "y = Add c x"], [1])))
    assert network([-2, 3]).ravel().tolist() == [-2, 6]


def test_dead_neurons_stay(save):
    assert read(save(first_layer("h = Gemm x w", w=[[0.0, 0.0]] * 2))).widths == (2, 2, 1)


@pytest.mark.parametrize(
    ("proto", "inputs"),
    [
        (model(MLP, [4, 2], SQUARE), 2),
        (model(VIEW, [4, 1, 2], SQUARE | {"first": [0]}), 2),
        (first_layer("f = Reshape x t", "h = Gemm f w", shape=[4, 2, 1], t=[4, 2]), 2),
        (model(["a = Abs x", node("y = Concat a x", axis=1)], [4, 1]), 1),
        (single("y = Conv x w b", [4, 1, 3], {"w": (2, 1, 2), "b": (2,)}, pads=[1, 1]), 3),
    ],
)
def test_an_example_batch_is_read_as_one_sample(proto, inputs, save):
    assert assert_agrees(save(proto), batch=4).inputs == inputs


@pytest.mark.parametrize(
    "proto",
    [
        single("y = Add x c", [2, 2], {"c": (2, 1)}),
        single("y = Mul x c", [2, 2], {"c": (2, 2)}),
        single("y = Transpose x", [2, 2]),
        single("y = MatMul w x", [2, 2], SQUARE),
        single("y = MatMul w x", [2, 2], {"w": (2,)}),
        single("y = Gather x i", [2, 2], {"i": [1, 0]}),
        single("y = Concat x x", [2, 2], axis=0),
        model([node("f = Gather x i", axis=1), "y = Add x f"], [2, 2], {"i": 0}),
    ],
)
def test_rows_that_mix_or_differ_are_not_a_batch(proto, save):
    assert assert_agrees(save(proto)).inputs == 4


@pytest.mark.parametrize(
    ("stored", "cast", "dtype"),
    [("f8", "f8", "float64"), ("f8", "f4", "float32"), ("f4", "f8", "float64")],
)
def test_the_type_is_that_of_the_arithmetic(stored, cast, dtype, save):
    to = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(cast))
    nodes = [node("f = Cast x", to=to), "y = MatMul f w"]
    proto = model(nodes, [1, 2], {"w": np.eye(2, dtype=cast)}, dtype=stored)
    assert assert_agrees(save(proto)).dtype == dtype


def test_float16_runs_in_its_own_type(save):
    path = save(model(MLP, [1, 2], SQUARE, dtype=np.float16))
    assert assert_agrees(path, tolerance=1e-2).dtype == "float16"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_folding_is_exact(dtype, save):
    nodes = [
        *["a = Sub x mean", "d = Div a std", node("g = Gemm d w b", alpha=0.1, beta=0.3)],
        *["h = MatMul g u", node("r = LeakyRelu h", alpha=0.2), "s = Add r d", "y = Mul s std"],
    ]
    shapes = {"mean": (3,), "std": (3,), "w": (3, 5), "b": (5,), "u": (5, 3)}
    proto = model(nodes, [1, 3], shapes, dtype=dtype)
    mean, std, w, b, u = (fractions(numpy_helper.to_array(t)) for t in proto.graph.initializer)
    alpha, beta, leak = fractions(np.float32([0.1, 0.3, 0.2]))
    network = read(save(proto))
    assert network.layers[0].unrounded
    for point in np.random.default_rng(2).normal(size=(10, 3)):
        scaled = (fractions(point) - mean) / std
        hidden = (alpha * scaled @ w + beta * b) @ u
        expected = (np.maximum(hidden, leak * hidden) + scaled) * std
        assert run_exactly(network, point) == list(expected)


def test_what_cancels_leaves_nothing_behind(save):
    nodes = ["a = Div x c", "b = Mul a c", "y = Sub b x"]
    (layer,) = read(save(model(nodes, [1, 2], {"c": 3.0}))).layers
    assert not layer.weights.size and not layer.unrounded


def test_a_tiny_term_is_not_lost(save):
    nodes = ["a = Add x one", "y = Add a tiny"]
    network = read(save(model(nodes, [1], {"one": 1.0, "tiny": 2.0**-100})))
    assert run_exactly(network, [0]) == [1 + Fraction(1, 2**100)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nothing_to_fold_means_no_rationals(dtype, save, monkeypatch):
    monkeypatch.setattr("nnbuild.files.folding._to_rational", None)
    proto = model(["m = MatMul x w", "h = Add m b", *TAIL], [1, 2], SQUARE, dtype=dtype)
    weights = numpy_helper.to_array(proto.graph.initializer[0])
    assert (read(save(proto)).layers[0].dense() == weights.T).all()


def twice(operation, factor):
    nodes = [f"a = {operation} x c", f"y = {operation} a c"]
    return model(nodes, [1], {"c": factor}, dtype=np.float64)


def doubling(operation, start, **attributes):
    steps = [node(f"c{i + 1} = {operation} c{i} c{i}", **attributes) for i in range(60)]
    return model([*steps, "y = Mul x c60"], [1], {"c0": start})


def with_dims(*dims):
    proto = model(MLP, [1, 2], SQUARE)
    proto.graph.initializer[0].dims[:] = dims
    return proto


REFUSED = [
    (single("y = Hardmax x", [1], name="act"), "Hardmax node 'act': not supported"),
    (single("y = BatchNormalization x c c c c", [1, 1], {"c": [-1.0]}), "variance is negative"),
    (single("y = Cast x", [1], to=TensorProto.INT64), "cast to INT64"),
    (single("y = Cast x", [1], to=TensorProto.FLOAT16), "cast to FLOAT16"),
    (model(["r = Relu x", node("y = Cast r", to=1)], [1], dtype="f8"), "cast to FLOAT "),
    (single("y = Conv x x", [1, 1, 1]), "needs a constant"),
    (single("y = Pow x c", [1], {"c": 1e9}), "exponent 1e"),
    (model(["q = QuantizeLinear x c", "y = Add q q"], [1], {"c": 0.5}), "on integers"),
    (single("y = BatchNormalization x c c c c", [1, 1], {"c": (1,)}, training_mode=1), "training"),
    (single("y = MaxPool x", [1, 1, 4], kernel_shape=[2], pads=[2, 0]), "nothing but padding"),
    (single("a y = MaxPool x", [1, 1, 4], kernel_shape=[2]), "its output 'y' is not supported"),
    (single("y = ScatterElements x i x", [2], {"i": [0, 0]}), "writes twice"),
    (single("y = Div x c", [1], {"c": 0.0}), "division by zero"),
    (single("y = Dropout x p t", [1], {"p": 0.5, "t": True}), "training mode"),
    (single("y = Dropout x", [1], opset=6), "training mode"),
    (single("y = Add x b", [1, 2, 2], SQUARE, opset=6, broadcast=1, axis=1), "attribute 'axis'"),
    (single("y = Relu x", [1], opset=5), "opset 5"),
    (single("y = Relu x", [1, "width"]), "input 'x': every axis"),
    (single("y = Relu x", None), "input 'x': every axis"),
    (model(["y = Relu x"], [1], dtype=np.int64), "input 'x': must be"),
    (single("y = Relu z", [1]), "'z' is used, but never defined"),
    (model(["y = Relu z", "z = Relu y"], [1]), "depends on itself"),
    (model(["y = Relu x", "y = Neg x"], [1]), "'y' is defined twice"),
    (single("y = Identity c", [1], SQUARE), "does not depend on the input"),
    (model(MLP, [1, 1], SQUARE), r"Gemm node 'h'.* do not fit: \[1, 1\], \[2, 2\], \[2\]"),
    (first_layer("h = Gemm x w b", b=(2, 2)), "do not fit"),
    (first_layer("h = Gemm x w b", b=[np.nan, 0]), "Gemm node 'h': a weight is NaN"),
    (first_layer("h = Gemm x w", w=[[np.inf, 0]] * 2), "NaN or infinite"),
    (single("y = Clip x c", [1], {"c": np.nan}), "NaN"),
    (twice("Mul", 1e200), "layer 1 overflows"),
    (twice("Div", 1e160), "layer 1 underflows"),
    (twice("Mul", 1e-200), "layer 1 underflows"),
    (with_dims(3, 2), r"tensor 'w': its data do not fit its shape \[3, 2\]"),
    (with_dims(-1, 2), "do not fit"),
    (with_dims(2**40, 2**40), "too large"),
    (single("y = Relu x", [1, 2**40]), "too large"),
    (single("y = Conv x w", [1, 1, 1], {"w": (1, 1, 1)}, pads=[2**40, 0]), "too large"),
    (single("y = Add x c", [1, 10**5], {"c": (10**3, 1)}), "too large"),
    (doubling("Mul", 1.1), "NaN or infinite"),
    (doubling("Concat", [1.0], axis=0), "too large"),
]


@pytest.mark.parametrize(("proto", "message"), REFUSED, ids=[case[1] for case in REFUSED])
def test_refusals(proto, message, save):
    with pytest.raises(InputError, match=message) as refusal:
        read(save(proto))
    assert "\n" not in str(refusal.value) and len(str(refusal.value)) < 160


@pytest.fixture
def with_side_file(save):
    options = {"save_as_external_data": True, "location": "net.onnx.data", "size_threshold": 0}
    return save(model(MLP, [1, 2], SQUARE), **options)


def test_a_side_file(with_side_file):
    assert_agrees(with_side_file)
    side = with_side_file.with_name("net.onnx.data")
    side.write_bytes(side.read_bytes()[:-1])
    with pytest.raises(InputError, match=r"'net\.onnx\.data': cut off"):
        read(with_side_file)
    side.unlink()
    with pytest.raises(InputError, match=r"'net\.onnx\.data': missing"):
        read(with_side_file)


@pytest.mark.parametrize("location", ["../net.onnx.data", "{}/net.onnx.data", "link"])
def test_a_side_file_must_be_in_the_folder(location, with_side_file, tmp_path):
    proto = onnx.load(with_side_file, load_external_data=False)
    proto.graph.initializer[0].external_data[0].value = location.format(tmp_path)
    inner = tmp_path / "inner"
    inner.mkdir()
    (inner / "link").symlink_to(tmp_path / "net.onnx.data")
    (inner / "net.onnx").write_bytes(proto.SerializeToString())
    with pytest.raises(InputError, match="outside the model's folder"):
        read(inner / "net.onnx")


def test_every_cut_is_refused(tmp_path):
    proto = model(MLP, [1, 2], SQUARE)
    del proto.opset_import[1:]
    data, path = proto.SerializeToString(), tmp_path / "cut.onnx"
    for length in range(len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(InputError, match="cut off"):
            read(path)


def test_damage_raises_nothing_but_input_error(tmp_path):
    rng, path = np.random.default_rng(3), tmp_path / "damaged.onnx"
    for proto in [*PLAIN.values(), *OTHERS.values()] * 10:
        data = bytearray(proto.SerializeToString())
        data[rng.integers(len(data))] = rng.choice([0, 1, 2, 7, 120, 255])
        path.write_bytes(data)
        try:
            read(path)
        except InputError as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("name", "widths"),
    [
        ("ACASXU_experimental_v2a_1_1", (5, *[50] * 6, 5)),
        ("TestNetwork2", (5, *[50] * 6, 5)),
        ("keras_linear_131_relu", (1, 3, 1)),
        ("trained_sin_1-32-32-1", (1, 32, 32, 1)),
        ("trained_log_1-20-20-1", (1, 20, 20, 1)),
        ("trained_xy_2-32-32-1", (2, 32, 32, 1)),
        ("trained_gauss3_3-32-32-1", (3, 32, 32, 1)),
    ],
)
def test_files_by_others(name, widths, shared_nets):
    assert assert_agrees(shared_nets / f"{name}.onnx").widths == widths


def test_gemm_on_rank_four_from_matlab(shared_nets):
    network = read(shared_nets / "acc_controller_3_20.onnx")
    sides = [30], [1.4], [30, 30.2], np.linspace(79, 100, 200), np.linspace(1.8, 2.2, 20)
    values = network(np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 5), dtype="float64")
    assert network.widths == (5, 20, 20, 20, 1)
    assert (values.min(), values.max()) == pytest.approx((-0.195557, -0.071740), abs=1e-5)


@pytest.mark.parametrize("order", ["x masked", "masked x"])
def test_a_maximum_with_a_masked_value_keeps_its_digits(save, order):
    steps = ["h = MatMul x w", "masked = Add h mask", f"y = Max {order}"]
    assert_agrees(save(model(steps, (1, 2), {"w": (2, 2), "mask": [-1e9, 0.5]})))


def test_the_default_leak_is_a_float32(save):
    path = save(model(["y = LeakyRelu x"], [1], dtype=np.float64))
    assert read(path)([-1.0]).item() == -float(np.float32(0.01))
