"""What can be told from a graph's wiring alone: the order of its nodes, and what each is for."""

from collections import Counter
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

from onnx import AttributeProto, GraphProto, NodeProto, SparseTensorProto, TensorProto

from nnbuild.core.errors import InputError, brief

STANDARD_DOMAINS = ("", "ai.onnx")
ML = "ai.onnx.ml."

_CHOOSING = {"ArgMax", "ArgMin"}
_DECIDING = {"Greater", "GreaterOrEqual", "Less", "LessOrEqual", ML + "Binarizer"}
_RENAMING = {"Cast", "Flatten", "Gather", "Identity", "Reshape", "Squeeze", "Unsqueeze"} | {
    ML + name for name in ("ArrayFeatureExtractor", "CategoryMapper", "LabelEncoder")
}
"""What exporters put between the choice of a class and its label."""


def operation(node: NodeProto) -> str:
    return node.op_type if node.domain in STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"


def described(node: NodeProto) -> str:
    label = node.name or next(filter(None, node.output), "")
    return f"{brief(operation(node))} node '{brief(label)}'"


def branches(node: NodeProto) -> list[GraphProto]:
    if not node.attribute:
        return []
    inner = [graph for attribute in node.attribute for graph in attribute.graphs]
    return inner + [each.g for each in node.attribute if each.type == AttributeProto.GRAPH]


def stored(graph: GraphProto) -> list[tuple[str, TensorProto | SparseTensorProto]]:
    dense = [(tensor.name, tensor) for tensor in graph.initializer]
    return [*dense, *((tensor.values.name, tensor) for tensor in graph.sparse_initializer)]


def reads(node: NodeProto) -> list[str]:
    """Its inputs, and whatever its branches name."""
    names = [name for name in node.input if name]
    for branch in branches(node):
        names += [name for inner in branch.node for name in reads(inner)]
        names += [port.name for port in branch.output]
    return names


def needed_nodes(graph: GraphProto, outputs: Iterable[str]) -> list[NodeProto]:
    """Those that the outputs depend on, each after the nodes that it reads."""
    nodes = list(graph.node)
    defined = Counter(name for node in nodes for name in node.output if name)
    defined.update(constants := [name for name, _ in stored(graph)])
    defined.update(Counter(port.name for port in graph.input) - Counter(constants))
    for name, count in defined.most_common(1):
        if count > 1:
            raise InputError(f"'{brief(name)}' is defined twice")
    makers = {name: number for number, node in enumerate(nodes) for name in node.output if name}
    before: dict[int, list[int]] = {}
    waiting = [makers[name] for name in outputs if name in makers]
    while waiting:
        if (number := waiting.pop()) not in before:
            before[number] = [makers[name] for name in reads(nodes[number]) if name in makers]
            waiting += before[number]
    if all(earlier < number for number in before for earlier in before[number]):
        return [nodes[number] for number in sorted(before)]
    try:
        return [nodes[number] for number in TopologicalSorter(before).static_order()]
    except CycleError as error:
        raise InputError(f"{described(nodes[error.args[1][0]])} depends on itself") from None


def signals(nodes: Sequence[NodeProto], inputs: Iterable[str]) -> set[str]:
    """The names whose values may depend on the inputs' values. The nodes are in order."""
    found = set(inputs)
    for node in nodes:
        if operation(node) not in ("Shape", "Size") and not found.isdisjoint(reads(node)):
            found.update(node.output)
    return found


def scores_and_labels(graph: GraphProto, inputs: Iterable[str]) -> tuple[list[str], list[str]]:
    """The values to read, and the outputs to leave out because they name a class."""
    outputs = [port.name for port in graph.output]
    if {*map(operation, graph.node)}.isdisjoint({*_CHOOSING, *_DECIDING, ML + "LinearClassifier"}):
        return outputs, []
    nodes = needed_nodes(graph, outputs)
    varying = signals(nodes, inputs)
    labels: dict[str, list[str]] = {}  # with the scores that each was chosen from
    for node in nodes:
        name, sources = operation(node), [each for each in node.input if each in varying]
        if len(sources) != 1 or not node.output:
            continue
        if name in _CHOOSING or name in _DECIDING:
            labels[node.output[0]] = sources if name in _CHOOSING else []
        elif name == ML + "LinearClassifier":
            labels[node.output[0]] = node.output[1:]
        elif name in _RENAMING and sources[0] in labels:
            labels[node.output[0]] = labels[sources[0]]
    left_out = [name for name in outputs if name in labels]
    scores = [name for name in outputs if name not in labels]
    scores = scores or [*dict.fromkeys(score for name in left_out for score in labels[name])]
    return (scores, left_out) if scores else (outputs, [])


def has_only_quantised_weights(graph: GraphProto) -> bool:
    """Whether some matrix product has a quantised second factor, and an unquantised first."""
    restored = {
        name for node in graph.node if node.op_type == "DequantizeLinear" for name in node.output
    }
    products = (node.input for node in graph.node if node.op_type in ("Gemm", "MatMul"))
    return any([name in restored for name in factors[:2]] == [False, True] for factors in products)
