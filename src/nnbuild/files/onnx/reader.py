"""Reading ONNX: run the graph on signals in place of numbers, and keep what it does to them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from io import BufferedReader, BytesIO
from itertools import accumulate
from math import inf, prod
from pathlib import Path
from typing import Any

import numpy as np
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    ValueInfoProto,
    helper,
)

from nnbuild.core.errors import InputError, brief
from nnbuild.core.network import Network
from nnbuild.core.number_formats import FLOAT64
from nnbuild.files import stamp
from nnbuild.files.folding import exact, require_small
from nnbuild.files.messages import warn
from nnbuild.files.onnx import graph, obstacles
from nnbuild.files.onnx.constants import Call, doubt_if_dropped, work_out
from nnbuild.files.onnx.functions import inlined
from nnbuild.files.onnx.operations.catalogue import (
    AMPLIFY_DOUBT,
    OPERATIONS,
    TAKE_SPARSE,
    on_signals,
    opset_of,
)
from nnbuild.files.onnx.parsing import MAX_BYTES, Store, about, parse
from nnbuild.files.onnx.sparse import Array, Shape, Sparse
from nnbuild.files.onnx.tensors import (
    FLOAT_TYPES,
    MISFITS,
    NotABatchError,
    Tensor,
    Value,
    constant,
    signal,
)
from nnbuild.files.packed import unpacked
from nnbuild.files.tracing import Trace, stack

Shapes = Sequence[tuple[str, Shape]]

_WORKED_OUT_AS_SIGNALS = {"AveragePool", "BatchNormalization", "Conv", "ConvTranspose", "MaxPool"}
"""With some attributes or opsets, onnx's evaluator gives these other results than runtimes do."""
_EIGHT_BITS = 1 / 254
"""If only the weights are quantised, onnxruntime by default rounds what they multiply to 8 bits too."""


def read(path: Path) -> Network:
    """The model's function of one sample, with its inputs and outputs flattened in their order."""
    return read_tensors(path)[0]


def read_tensors(path: Path, nodes: Sequence[str | None] = ()) -> tuple[Network, Shapes, Shapes]:
    """With its inputs and its outputs. Those are `nodes`, if given; None is the file's next one."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError("too large: an ONNX file holds under 2 GB")
    with unpacked(path) as file:
        model, store = parse(file, path.parent)
    return _network(model, store, str(path), nodes)


def from_model(model: ModelProto) -> Network:
    return _network(*parse(BufferedReader(BytesIO(model.SerializeToString())), None), "model")[0]


def _network(
    model: ModelProto, store: Store, name: str, nodes: Sequence[str | None] = ()
) -> tuple[Network, Shapes, Shapes]:
    opset_of(model)
    model = inlined(model)
    stored = dict(graph.stored(model.graph))
    ports = [port for port in model.graph.input if port.name not in stored]
    if not ports or not model.graph.output:
        raise InputError("the model has no input or no output")
    outputs, labels = graph.scores_and_labels(model.graph, (port.name for port in ports))
    if any(nodes):
        left = iter(outputs)
        outputs = [node or next(left, "") for node in nodes]
        if not all(outputs):
            raise InputError("it has fewer outputs than the property declares")
    shapes = list(map(_input_shape, ports))
    found, reading = None, (model, store, ports, shapes)
    # A first axis may be an example batch, or the rows of one column vector or image.
    lengths = {shape[0] if len(shape) > 1 else 1 for shape in shapes}
    if len(lengths) == 1:
        with suppress(NotABatchError):
            found = _Reading(*reading, lengths.pop()).network(outputs)
    network, results = found or _Reading(*reading, 1).network(outputs)
    if labels:
        warn(
            f"{name}: the class label '{brief(', '.join(map(str, labels)))}' is left out, "
            f"and the outputs are the scores '{brief(', '.join(map(str, outputs)))}'"
        )
    stamps = [entry.value for entry in model.metadata_props if entry.key == stamp.KEY]
    network = replace(network, meta=stamp.read(stamps[0])[0]) if stamps else network
    return network, [(port.name, shape) for port, shape in zip(ports, shapes)], results


def _input_shape(port: ValueInfoProto) -> Shape:
    """The declared shape, with a symbolic batch as 1."""
    declared = port.type.tensor_type
    with about(f"input '{brief(port.name)}'"):
        if declared.elem_type not in FLOAT_TYPES:
            raise InputError("must be a tensor of float16, bfloat16, float32 or float64")
        sizes = [dim.dim_value for dim in declared.shape.dim]
        if not declared.HasField("shape") or min(sizes[1:], default=1) < 1:
            raise InputError("every axis but the first needs a fixed size")
        shape = tuple(max(size, 1) for size in sizes)
        require_small(prod(shape))
    return shape


class _Reading:
    """One pass over the graph."""

    def __init__(
        self,
        model: ModelProto,
        store: Store,
        inputs: list[ValueInfoProto],
        shapes: list[Shape],
        batch: int,
    ) -> None:
        self.graph, self.opset, self.store = model.graph, opset_of(model), store
        edges = [0, *accumulate(prod(shape) // batch for shape in shapes)]
        self.trace = Trace(edges[-1])
        self.trace.blur = _EIGHT_BITS * graph.has_only_quantised_weights(model.graph)
        self.circuit = self.trace.circuit
        self.stored: dict[str, TensorProto | SparseTensorProto] = {}
        self.values: dict[str, Value | Sparse] = {}
        self.doubts: dict[str, float] = {}
        for port, shape, start, end in zip(inputs, shapes, edges, edges[1:]):
            dtype = FLOAT_TYPES[port.type.tensor_type.elem_type]
            forms = self.trace.inputs(np.arange(start, end), dtype)
            self.values[port.name] = Tensor(forms, shape, batch, is_input=True)

    def network(self, outputs: Sequence[str]) -> tuple[Network, Shapes]:
        self._run_graph(self.graph, outputs)
        results = list(map(self._output, outputs))
        network = self.trace.network(stack([each.forms for each in results]))
        return network, [(name, each.shape) for name, each in zip(outputs, results)]

    def _run_graph(self, body: GraphProto, outputs: Sequence[str]) -> None:
        """The whole model's, or a branch. The standard lets no branch hide a name from outside."""
        nodes = graph.needed_nodes(body, outputs)
        varying = (name for name, value in self.values.items() if isinstance(value, Tensor))
        obstacles.require_none(nodes, varying)
        wanted = cache(lambda: {*outputs, *(name for node in nodes for name in graph.reads(node))})
        own = [*dict(graph.stored(body)), *(name for node in nodes for name in node.output if name)]
        for name in own:
            if name in self.values or name in self.stored:
                raise InputError(f"'{brief(name)}' is defined twice")
        self.stored.update(graph.stored(body))
        for node in nodes:
            with about(graph.described(node)):
                results = self._branch(node) if graph.operation(node) == "If" else self._run(node)
                for number, name in enumerate(node.output):
                    if number < len(results) and (result := results[number]) is not None:
                        self.values[name] = result
                    elif name in wanted():
                        raise InputError(f"its output '{brief(name)}' is not supported")

    def _branch(self, node: NodeProto) -> list[Any]:
        """PyTorch writes an If where a shape decides, as in `squeeze`."""
        try:
            (condition,) = map(self._value, node.input)
            key = "then_branch" if constant(condition).item() else "else_branch"
            (body,) = (attribute.g for attribute in node.attribute if attribute.name == key)
        except InputError:
            raise
        except MISFITS:
            raise InputError("it needs one condition and two branches") from None
        outputs = [port.name for port in body.output]
        outside = self.stored, self.values
        self.stored, self.values = dict(self.stored), dict(self.values)
        self.circuit.spend(len(self.stored) + len(self.values))
        self._run_graph(body, outputs)
        results = list(map(self._value, outputs))
        doubts = [self.doubts.get(name, 0.0) for name in outputs]
        self.doubts.update(zip(node.output, doubts))
        self.stored, self.values = outside
        return results

    def _output(self, name: str) -> Tensor:
        value = self._value(name)
        if not isinstance(value, Tensor):
            raise InputError(f"output '{brief(name)}' does not depend on the input")
        return value

    def _value(self, name: str) -> Value | Sparse:
        if name not in self.values:
            if name not in self.stored:
                raise InputError(f"'{brief(name)}' is used, but never defined")
            self.values[name] = self.store.initializer(name, self.stored[name])
            self.circuit.spend(self.values[name].size)
        return self.values[name]

    def _dense(self, value: Any) -> Any:
        if isinstance(value, Sparse):
            self.circuit.spend(prod(value.shape))
            return value.dense()
        return value

    def _run(self, node: NodeProto) -> list[Any]:
        name = graph.operation(node)
        operands: list[Any] = [self._value(source) if source else None for source in node.input]
        try:
            call = Call(name, self.opset, self._attributes(name, node), len(node.output))
            with np.errstate(all="ignore"):
                results = self._apply(call, node, operands)
            self.circuit.spend(sum(value.size for value in results if value is not None))
        except InputError:
            raise
        except MISFITS as error:
            raise InputError(_misfit(node, operands, error)) from None
        return results

    def _apply(self, call: Call, node: NodeProto, operands: list[Any]) -> list[Any]:
        """Also notes how far runtimes may differ on the constants that it makes or uses."""
        name, doubts = call.name, [self.doubts.get(source, 0.0) for source in node.input]
        varies = any(isinstance(each, Tensor) for each in operands)
        if name == "CastLike":  # It looks only at the type of its second operand.
            varies, doubts = isinstance(operands[0], Tensor), doubts[:1]
        if name not in TAKE_SPARSE or not (varies or len(operands) == 1):
            operands = list(map(self._dense, operands))
        if not varies and not any(isinstance(each, Sparse) for each in operands):
            if name in _WORKED_OUT_AS_SIGNALS:
                results, doubt = [self._as_a_signal(call, *operands)], inf
            else:
                results, doubt = work_out(self.circuit, call, operands, doubts)
            self.doubts.update(dict.fromkeys(node.output, doubt))
            return results
        if name not in OPERATIONS:
            raise InputError("not supported on a value that depends on the input")
        if name in AMPLIFY_DOUBT and any(doubts):
            self.trace.doubt = inf
        fixed = [each for each in operands if isinstance(each, np.ndarray)]
        self.trace.doubt += sum(doubts) + sum(doubt_if_dropped(name, each) for each in fixed)
        return on_signals(name, self.opset, operands, call.attributes)

    def _as_a_signal(self, call: Call, first: Array, *others: Array | None) -> Array:
        """The result on constants, from a network of this one node."""
        trace = Trace(first.size)
        x = Tensor(trace.inputs(np.arange(first.size), FLOAT64), first.shape, 1)
        trace.circuit.allowance = self.circuit.allowance
        y = signal(on_signals(call.name, call.opset, [x, *others], call.attributes)[0])
        self.circuit.allowance = trace.circuit.allowance
        values = trace.network(y.forms).run(exact(first).reshape(1, -1), FLOAT64)
        return values.reshape(y.shape).astype(first.dtype)

    def _attributes(self, name: str, node: NodeProto) -> dict[str, Any]:
        attributes = {}
        for attribute in node.attribute:
            value = helper.get_attribute_value(attribute)
            if value is None:
                raise InputError(f"attribute '{brief(attribute.name)}' has no type")
            if isinstance(value, TensorProto | SparseTensorProto):
                value = self._dense(self.store.numbers(value))
            attributes[attribute.name] = value
        if len(attributes) < len(node.attribute):
            raise InputError("an attribute is given twice")
        count = len(node.output)
        if name == "Split" and attributes.setdefault("num_outputs", count) != count:
            raise InputError(f"it has {count} outputs, which is not its num_outputs")
        # Before opset 14, only its outputs tell that it is in training mode.
        if name == "BatchNormalization" and any(node.output[1:]):
            attributes["training_mode"] = 1
        return attributes


def _misfit(node: NodeProto, operands: list[Any], error: Exception) -> str:
    for attribute in node.attribute:
        if f"unexpected keyword argument '{attribute.name}'" in str(error):
            return f"attribute '{brief(attribute.name)}' is not supported"
    shapes = ", ".join(str(list(value.shape)) for value in operands if value is not None)
    return f"its attributes or the shapes of its inputs do not fit: {brief(shapes or 'none', 60)}"
