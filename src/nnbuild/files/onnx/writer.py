"""ONNX, in the one dialect that onnxruntime, OMLT and both of Marabou's readers all load."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from nnbuild.core.layer import Floats
from nnbuild.files import stamp
from nnbuild.files.candidates import Candidate
from nnbuild.files.job import Files, Job, bounds_path, encoded

CANDIDATES = (Candidate,)
INPUT, OUTPUT = "x", "y"
_OPSET, _IR_VERSION = 13, 7


class OnnxModel:
    """Maps `x` of shape (batch, inputs) to `y` of shape (batch, outputs)."""

    def __init__(self, dtype: str) -> None:
        self._dtype = np.dtype(dtype)
        self._nodes: list[NodeProto] = []
        self._stored: list[TensorProto] = []

    def stored(self, name: str, values: ArrayLike, dtype: str | None = None) -> str:
        array = np.ascontiguousarray(values, dtype or self._dtype)
        self._stored.append(numpy_helper.from_array(array, name))
        return name

    def node(self, operation: str, output: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operation}_{output}"
        self._nodes.append(helper.make_node(operation, inputs, [output], name, **attributes))
        return output

    def affine(self, output: str, value: str, tag: object, weights: Floats, bias: Floats) -> str:
        stored = self.stored(f"W{tag}", weights), self.stored(f"b{tag}", bias)
        return self.node("Gemm", output, value, *stored, alpha=1.0, beta=1.0, transB=1)

    def serialized(self, inputs: int, outputs: int, stamped: str) -> bytes:
        kind = helper.np_dtype_to_tensor_dtype(self._dtype)
        x, y = (
            helper.make_tensor_value_info(name, kind, ["batch", size])
            for name, size in ((INPUT, inputs), (OUTPUT, outputs))
        )
        model = helper.make_model(
            helper.make_graph(self._nodes, "network", [x], [y], self._stored),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="nnbuild",
            producer_version=version("nnbuild"),
        )
        helper.set_model_props(model, {stamp.KEY: stamped})
        return bytes(model.SerializeToString())


def model(job: Job) -> bytes:
    network, graph, value = job.network, OnnxModel(job.network.dtype), INPUT
    for number, layer in enumerate(network.layers, start=1):
        if number > 1:
            value = graph.node("Relu", f"h{number - 1}", value)
        output = OUTPUT if number == network.depth else f"z{number}"
        value = graph.affine(output, value, number, layer.dense(), layer.bias)
    return graph.serialized(network.inputs, network.outputs, job.stamp)


def files(job: Job) -> Files:
    written: Files = {job.path: [model(job)]}
    if box := job.guarantee.box:
        sides = [{"key": i, "lower_bound": a, "upper_bound": b} for i, (a, b) in enumerate(box)]
        written[bounds_path(job.path)] = encoded([json.dumps(sides)])
    return written
