"""Small ONNX models for tests, and two ways of running them that share no code with nnbuild."""

from fractions import Fraction

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from nnbuild.core.layer import BIAS


def node(line, **attributes):
    """`node("y = Gemm x w", transB=1)`. The name `_` is an input left out."""
    outputs, (operation, *inputs) = (side.split() for side in line.split("="))
    inputs = ["" if name == "_" else name for name in inputs]
    domain = "ai.onnx.ml" if onnx.defs.has(operation, "ai.onnx.ml") else ""
    return helper.make_node(operation, inputs, outputs, domain=domain, **attributes)


def model(nodes, inputs, constants=None, *, outputs=("y",), opset=18, dtype=np.float32):
    """`inputs` is the shape of x, or shapes by name. A tuple in `constants` is a random tensor."""
    rng = np.random.default_rng(0)
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    stored = []
    for name, value in (constants or {}).items():
        array = rng.normal(size=value) if isinstance(value, tuple) else np.asarray(value)
        if array.dtype.kind == "f" and not isinstance(value, np.ndarray):
            array = np.asarray(array, dtype)
        stored.append(numpy_helper.from_array(array, name))
    shapes = inputs if isinstance(inputs, dict) else {"x": inputs}
    graph = helper.make_graph(
        [node(step) if isinstance(step, str) else step for step in nodes],
        "test",
        [helper.make_tensor_value_info(name, kind, shape) for name, shape in shapes.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        stored,
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def run_onnxruntime(path, points, batch=1):
    """One row of outputs for each row of `points`, fed `batch` rows at a time."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    results = []
    for rows in np.split(points, len(points) // batch):
        feed = {}
        for port in session.get_inputs():
            shape = [size if isinstance(size, int) else batch for size in port.shape]
            taken, rows = np.split(rows, [int(np.prod(shape)) // batch], axis=1)
            dtype = {"tensor(double)": "f8", "tensor(float)": "f4", "tensor(float16)": "f2"}
            feed[port.name] = taken.reshape(shape).astype(dtype[port.type])
        assert rows.size == 0
        # A list holds a ZipMap's scores, and what is no float is a class label.
        outputs = [
            [[*row.values()] for row in y] if type(y) is list else y
            for y in session.run(None, feed)
        ]
        scores = [y for y in map(np.asarray, outputs) if y.dtype.kind == "f"]
        results.append(np.hstack([y.reshape(batch, -1) for y in scores]))
    return np.vstack(results, dtype=np.float64)


def fractions(values):
    return np.frompyfunc(Fraction, 1, 1)(np.asarray(values, dtype=np.float64))


def run_exactly(network, point):
    """The value that proofs are about. Also checks what they assume of `unrounded`."""
    values = fractions(point)
    for layer in network.layers:
        assert layer.weights.all() and layer.sparse().has_canonical_format
        matrix = fractions(np.column_stack([layer.dense(), layer.bias]))
        for (row, column), exact in layer.unrounded.items():
            assert type(exact) is Fraction and type(exact.numerator) is int
            assert 0 != matrix[row, column] == float(exact) != exact
            matrix[row, column] = exact
        outputs = matrix[:, :BIAS] @ values + matrix[:, BIAS]
        values = np.maximum(outputs, 0)
    return list(outputs)
