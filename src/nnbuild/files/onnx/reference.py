"""One operation on arrays, by onnx's own evaluator, once it is known to be small."""

import warnings
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from onnx import NodeProto, TypeProto, defs, helper, numpy_helper, shape_inference

from nnbuild.core.errors import InputError
from nnbuild.files.folding import require_small
from nnbuild.files.onnx.sparse import Array

RANDOM = {"Bernoulli", "Multinomial"} | {
    f"Random{kind}{like}" for kind in ("Normal", "Uniform") for like in ("", "Like")
}
CONTROL_FLOW = {"Loop", "Scan", "SequenceMap"}

_NO_LARGER = {"Compress", "NonZero", "Unique"}
"""The sizes of their results depend on the values, but stay near those of the operands."""
_NESTED_LOOPS = {"Attention", "Col2Im", "DFT", "Det", "GRU", "GridSample", "LRN", "LSTM", "RNN"} | {
    *("Conv", "ConvInteger", "ConvTranspose", "DeformConv", "QLinearConv", "Resize", "RoiAlign"),
    *("AveragePool", "LpPool", "MaxPool", "MaxUnpool", "STFT", "TfIdfVectorizer", "Upsample"),
}
"""The evaluator may visit every entry of an operand for each entry of their results."""
_MOST_PRODUCTS = 2_000_000_000
_MOST_SIZES = 64
"""An operand with more entries is no list of sizes or axes."""


def knows(name: str) -> bool:
    """It pads a pool otherwise than runtimes do."""
    return (
        isinstance(name, str) and defs.has(name) and name not in RANDOM | CONTROL_FLOW | {"LpPool"}
    )


def run(
    name: str,
    opset: int,
    operands: Sequence[Array | None],
    attributes: Mapping[str, Any],
    outputs: int = 1,
) -> list[Array]:
    """Raises ValueError if the operands or the attributes do not fit."""
    from onnx.reference import ReferenceEvaluator  # It takes a while to import.

    if _is_misread(name, opset, operands, attributes):
        raise InputError(
            f"not supported on constants alone in opset {opset}; export with a later one"
        )
    names = ["" if each is None else f"x{i}" for i, each in enumerate(operands)]
    given = {key: each for key, each in zip(names, operands) if each is not None}
    spelled: dict[str, Any] = {
        key: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for key, value in attributes.items()
    }
    try:
        node = helper.make_node(name, names, [f"y{i}" for i in range(outputs)], **spelled)
        types = _result_types(node, opset, given)
        _require_little_work(name, types, [*given.values()], attributes)
        ports = [[helper.make_empty_tensor_value_info(n) for n in x] for x in (given, node.output)]
        graph = helper.make_graph([node], name, ports[0], ports[1])
        with warnings.catch_warnings(action="ignore"):
            results = ReferenceEvaluator(graph, opsets={"": opset}).run(None, given)
        kinds = (helper.tensor_dtype_to_np_dtype(each.tensor_type.elem_type) for each in types)
        arrays = [np.asarray(result, kind) for result, kind in zip(results, kinds, strict=True)]
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The evaluator's own errors have no common class.
        raise ValueError from error
    if any(array.dtype.kind in "OSUc" for array in arrays):
        raise InputError("its result is not made of real numbers")
    return arrays


def _is_misread(
    name: str, opset: int, operands: Sequence[Any], attributes: Mapping[str, Any]
) -> bool:
    """The evaluator gives these old forms their later meaning."""
    if name in ("Hardmax", "LogSoftmax", "Softmax") and opset < 13:
        return attributes.get("axis", 1) not in (-1, operands[0].ndim - 1)
    return opset < 7 and (name == "PRelu" or {"axis", "broadcast"} <= attributes.keys())


def _result_types(node: NodeProto, opset: int, given: Mapping[str, Array]) -> list[TypeProto]:
    types = {
        key: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for key, x in given.items()
    }
    data = {key: numpy_helper.from_array(x) for key, x in given.items() if x.size <= _MOST_SIZES}
    schema, opsets = defs.get_schema(node.op_type, opset), [helper.make_opsetid("", opset)]
    if not schema.has_type_and_shape_inference_function:  # as for GreaterOrEqual before opset 16
        schema = defs.get_schema(node.op_type)
    found = shape_inference.infer_node_outputs(schema, node, types, data, opset_imports=opsets)
    return [found[name] for name in node.output]


def _require_little_work(
    name: str, types: Sequence[TypeProto], operands: Sequence[Array], attributes: Mapping[str, Any]
) -> None:
    largest = max((each.size for each in operands), default=1)
    if block := attributes.get("block_size"):  # The evaluator repeats each scale so many times.
        require_small(operands[1].size * block)
    for result in types:
        axes = result.tensor_type.shape.dim
        is_known = result.tensor_type.HasField("shape") and all(
            a.HasField("dim_value") for a in axes
        )
        if not is_known and name not in _NO_LARGER:
            raise InputError("its result is no tensor of a known size")
        require_small(size := prod(max(axis.dim_value, 1) for axis in axes))
        if name in _NESTED_LOOPS:
            lists = (value for value in attributes.values() if isinstance(value, list))
            counts = (abs(value) for value in attributes.values() if isinstance(value, int))
            require_small(size * largest * max([1, *counts]))
            require_small(prod(abs(n) + 1 for each in lists for n in each if isinstance(n, int)))
        products = size * max((max(each.shape, default=1) for each in operands), default=1)
        if name == "Einsum":
            products = prod(each.size for each in operands)
        if ("MatMul" in name or name in ("Einsum", "Gemm")) and products > _MOST_PRODUCTS:
            raise InputError("too large: export the model with its constants folded")
