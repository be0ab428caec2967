"""Reading ONNX: run the graph on affine functions in place of numbers, and keep the ReLUs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from inspect import signature
from itertools import accumulate
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper
from onnx.numpy_helper import to_array

from nnbuild.core.errors import InputError, brief
from nnbuild.core.network import Network
from nnbuild.files import stamp
from nnbuild.files.folding import require_small
from nnbuild.files.onnx.constants import ARITHMETIC, cast_doubt, doubt_if_dropped, fold
from nnbuild.files.onnx.operations import (
    FLOAT_TYPES,
    OPERATIONS,
    Array,
    NotABatchError,
    Shape,
    Tensor,
    Value,
    as_matrix,
)
from nnbuild.files.tracing import Trace, stack

_STANDARD_DOMAINS = ("", "ai.onnx")
_STORED_TYPES = {*FLOAT_TYPES, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL}
_OLDEST_OPSET = 6
_NEWEST_OPSETS = {"": 29, "ai.onnx": 29, "ai.onnx.ml": 5}
"""The last whose operations were read against the standard. A later one may have changed any."""
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_OLD_DEFAULTS: dict[str, tuple[int, dict[str, Any]]] = {
    "Clip": (10, {"min": -_FLOAT32_MAX, "max": _FLOAT32_MAX}),
    "Dropout": (6, {"is_test": 0}),
}
"""The defaults that an operation had up to some opset."""

_MISFITS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What NumPy and the operations raise when given shapes or attributes that make no sense."""


def read(path: Path) -> Network:
    """The model's function of one sample, with its inputs and outputs flattened in their order."""
    model = _parse(path)
    network = _network(model, path.parent)
    stamps = [entry.value for entry in model.metadata_props if entry.key == stamp.KEY]
    return replace(network, meta=stamp.read(stamps[0])[0]) if stamps else network


def _network(model: ModelProto, folder: Path) -> Network:
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = [port for port in model.graph.input if port.name not in stored]
    if not inputs or not model.graph.output:
        raise InputError("the model has no input or no output")
    shapes = list(map(_input_shape, inputs))
    # A first axis may be an example batch, or the rows of one column vector or image.
    lengths = {shape[0] if len(shape) > 1 else 1 for shape in shapes}
    if len(lengths) == 1:
        with suppress(NotABatchError):
            return _Reading(model, folder, inputs, shapes, lengths.pop()).network()
    return _Reading(model, folder, inputs, shapes, 1).network()


def _parse(path: Path) -> ModelProto:
    if path.stat().st_size >= 2**31:
        raise InputError("too large: an ONNX file holds under 2 GB")
    model = ModelProto()
    try:
        model.ParseFromString(path.read_bytes())
    except (DecodeError, UnicodeDecodeError):
        model.Clear()
    if not model.HasField("graph") or not model.opset_import:
        raise InputError("not an ONNX model, or cut off")
    if model.graph.sparse_initializer:
        raise InputError("sparse initializers are not supported")
    if any(
        _operation(function.domain, function.name) in OPERATIONS for function in model.functions
    ):
        raise InputError("the model redefines a standard operation")
    return model


def _opset(model: ModelProto) -> int:
    for entry in model.opset_import:
        if entry.version > (newest := _NEWEST_OPSETS.get(entry.domain, entry.version)):
            raise InputError(
                f"opset {entry.version} of {entry.domain or 'ai.onnx'} is newer than this nnbuild "
                f"knows; export the model with opset {newest} or earlier, or upgrade nnbuild"
            )
    versions = {entry.version for entry in model.opset_import if entry.domain in _STANDARD_DOMAINS}
    if min(versions, default=_OLDEST_OPSET) < _OLDEST_OPSET:
        raise InputError(f"opset {min(versions)} is too old: {_OLDEST_OPSET} or later is needed")
    return int(min(versions, default=_OLDEST_OPSET))


def _operation(domain: str, name: str) -> str:
    return name if domain in _STANDARD_DOMAINS else f"{domain}.{name}"


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error.cause}") from None


def _input_shape(port: ValueInfoProto) -> Shape:
    """The declared shape, with a symbolic batch as 1."""
    declared = port.type.tensor_type
    with _about(f"input '{brief(port.name)}'"):
        if declared.elem_type not in FLOAT_TYPES:
            raise InputError("must be a tensor of float16, bfloat16, float32 or float64")
        sizes = [dim.dim_value for dim in declared.shape.dim]
        if not declared.HasField("shape") or min(sizes[1:], default=1) < 1:
            raise InputError("every axis but the first needs a fixed size")
        shape = tuple(max(size, 1) for size in sizes)
        require_small(prod(shape))
    return shape


def _needed_nodes(graph: GraphProto) -> list[NodeProto]:
    """The nodes that the outputs depend on. ONNX lists each node after those that it reads."""
    defined = Counter(name for node in graph.node for name in node.output if name)
    defined.update(tensor.name for tensor in graph.initializer)
    stored = {tensor.name for tensor in graph.initializer}
    defined.update(port.name for port in graph.input if port.name not in stored)
    for name, count in defined.most_common(1):
        if count > 1:
            raise InputError(f"'{brief(name)}' is defined twice")
    wanted, nodes = {port.name for port in graph.output}, []
    for node in reversed(graph.node):
        if not wanted.isdisjoint(node.output):
            wanted.update(filter(None, node.input))
            nodes.append(node)
    return nodes[::-1]


class _Reading:
    """One pass over the graph."""

    def __init__(
        self,
        model: ModelProto,
        folder: Path,
        inputs: list[ValueInfoProto],
        shapes: list[Shape],
        batch: int,
    ) -> None:
        self.graph, self.opset, self.folder = model.graph, _opset(model), folder
        self.stored = {tensor.name: tensor for tensor in model.graph.initializer}
        edges = [0, *accumulate(prod(shape) // batch for shape in shapes)]
        self.trace = Trace(edges[-1])
        self.circuit = self.trace.circuit
        self.values: dict[str, Value] = {}
        self.doubts: dict[str, float] = {}
        for port, shape, start, end in zip(inputs, shapes, edges, edges[1:]):
            dtype = FLOAT_TYPES[port.type.tensor_type.elem_type]
            forms = self.trace.inputs(np.arange(start, end), dtype)
            self.values[port.name] = Tensor(forms, shape, batch, is_input=True)

    def network(self) -> Network:
        for node in _needed_nodes(self.graph):
            name = _operation(node.domain, node.op_type)
            label = node.name or next(filter(None, node.output), "")
            with _about(f"{brief(name)} node '{brief(label)}'"):
                results = self._run(name, node)
            self.values.update(zip(node.output, results))
        outputs = [self._output(port.name) for port in self.graph.output]
        return self.trace.network(stack([output.forms for output in outputs]))

    def _output(self, name: str) -> Tensor:
        value = self._value(name)
        if not isinstance(value, Tensor):
            raise InputError(f"output '{brief(name)}' does not depend on the input")
        return value

    def _value(self, name: str) -> Value:
        if name not in self.values:
            if name not in self.stored:
                raise InputError(f"'{brief(name)}' is used before it is defined")
            with _about(f"tensor '{brief(name)}'"):
                self.values[name] = self._array(self.stored[name])
        return self.values[name]

    def _run(self, name: str, node: NodeProto) -> list[Value]:
        if name not in OPERATIONS:
            raise InputError("not supported: it has no exact form as affine layers and ReLUs here")
        if name == "PRelu" and self.opset < 7:
            raise InputError("not supported before opset 7, when its slopes had another layout")
        operands: list[Any] = [self._value(source) if source else None for source in node.input]
        try:
            attributes = self._attributes(name, node)
            if name == "Gemm" and self.opset < 29:
                operands[0] = as_matrix(operands[0], bool(attributes.get("transA")))
            with np.errstate(all="ignore"):
                result = self._apply(name, node, operands, attributes)
            results = result if isinstance(result, list) else [result]
            self.circuit.spend(sum(value.size for value in results))
        except InputError:
            raise
        except _MISFITS:
            raise InputError(_misfit(name, node, operands)) from None
        return results

    def _apply(
        self, name: str, node: NodeProto, operands: list[Any], attributes: dict[str, Any]
    ) -> Value | list[Value]:
        """Also notes how far runtimes may differ on the constants that it makes or uses."""
        doubts = [self.doubts.get(source, 0.0) for source in node.input]
        fixed = [each for each in operands if isinstance(each, np.ndarray)]
        if any(isinstance(each, Tensor) for each in operands):
            self.trace.doubt += sum(doubts) + sum(doubt_if_dropped(name, each) for each in fixed)
            return OPERATIONS[name](*operands, **attributes)
        result: Any
        if name in ARITHMETIC:
            signature(OPERATIONS[name]).bind(*operands, **attributes)
            result, doubt = fold(self.circuit, name, *operands, *doubts)
        else:
            result, doubt = OPERATIONS[name](*operands, **attributes), max(doubts, default=0.0)
            doubt = cast_doubt(fixed[0], result, doubt) if name == "Cast" else doubt
        self.doubts.update(dict.fromkeys(node.output, 0.0 if name == "Shape" else doubt))
        return result  # type: ignore[no-any-return]

    def _attributes(self, name: str, node: NodeProto) -> dict[str, Any]:
        last_opset, defaults = _OLD_DEFAULTS.get(name, (0, {}))
        attributes = dict(defaults) if self.opset <= last_opset else {}
        for attribute in node.attribute:
            value = helper.get_attribute_value(attribute)
            if value is None:
                raise InputError(f"attribute '{brief(attribute.name)}' has no type")
            is_tensor = isinstance(value, TensorProto)
            attributes[attribute.name] = self._array(value) if is_tensor else value
        if len({attribute.name for attribute in node.attribute}) < len(node.attribute):
            raise InputError("an attribute is given twice")
        count = len(node.output)
        if name == "Split" and attributes.setdefault("num_outputs", count) != count:
            raise InputError(f"it has {count} outputs, which is not its num_outputs")
        return attributes

    def _array(self, tensor: TensorProto) -> Array:
        if tensor.data_type not in _STORED_TYPES:
            raise InputError(
                "its type is not float16, bfloat16, float32, float64, int32, int64 or bool"
            )
        try:
            if min(tensor.dims, default=0) < 0:
                raise ValueError
            self.circuit.spend(prod(tensor.dims))
            if tensor.data_location == TensorProto.EXTERNAL:
                return _side_array(tensor, self.folder)
            return to_array(tensor)
        except InputError:
            raise
        except _MISFITS:
            raise InputError(f"its data do not fit its shape {brief(list(tensor.dims))}") from None


def _misfit(name: str, node: NodeProto, operands: list[Value | None]) -> str:
    known = signature(OPERATIONS[name]).parameters
    for attribute in node.attribute:
        if attribute.name not in known and name != "Constant":
            return f"attribute '{brief(attribute.name)}' is not supported"
    shapes = ", ".join(str(list(value.shape)) for value in operands if value is not None)
    return f"its attributes or the shapes of its inputs do not fit: {brief(shapes or 'none', 60)}"


def _side_array(tensor: TensorProto, folder: Path) -> Array:
    """Weights in a side file, which must be a plain file in the model's folder or below."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type).newbyteorder("<")
    count, offset = prod(tensor.dims), int(entries.get("offset", 0))
    length = count * dtype.itemsize
    if offset < 0 or int(entries.get("length", length)) != length:
        raise ValueError
    with _about(f"side file '{brief(location)}'"):
        try:
            side = (folder / location).resolve()
            if not side.is_relative_to(folder.resolve()):
                raise InputError("outside the model's folder")
            if not side.is_file():
                raise InputError("missing; keep it beside the model")
            if offset + length > side.stat().st_size:
                raise InputError("cut off")
            return np.fromfile(side, dtype, count, offset=offset).reshape(tuple(tensor.dims))
        except (OSError, RuntimeError):  # The second is a loop of links.
            raise InputError("cannot be read") from None
