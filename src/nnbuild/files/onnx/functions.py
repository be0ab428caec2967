"""A model's local functions, written out in place of their calls."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

from onnx import ModelProto, NodeProto, checker, defs, inliner

from nnbuild.core.errors import InputError, brief
from nnbuild.files.onnx.graph import STANDARD_DOMAINS, branches

_MAX_NODES = 200_000
_MAX_BYTES = 500_000_000
_MAX_NESTING = 100

_Name = tuple[str, str, str]


def inlined(model: ModelProto) -> ModelProto:
    if not model.functions:
        return model
    for function in model.functions:
        domain = "" if function.domain in STANDARD_DOMAINS else function.domain
        if bytes in (type(function.name), type(domain)):  # as protobuf gives what is not UTF-8
            raise InputError("the name of a local function is not text")
        if defs.has(function.name, domain):
            raise InputError("the model redefines a standard operation")
    _require_small_when_inlined(model)
    _pass_defaults(model)
    try:
        return inliner.inline_local_functions(model)
    except (RuntimeError, ValueError, checker.ValidationError) as error:
        raise InputError(f"its local functions are malformed: {brief(error, 100)}") from None


def _all_nodes(nodes: Iterable[NodeProto]) -> Iterable[NodeProto]:
    for node in nodes:
        yield node
        for branch in branches(node):
            yield from _all_nodes(branch.node)


def _called(node: NodeProto) -> _Name:
    return node.domain, node.op_type, node.overload


def _require_small_when_inlined(model: ModelProto) -> None:
    """Each function may call the next one twice, so a tiny file can stand for any number of nodes."""
    bodies = {(f.domain, f.name, f.overload): [*_all_nodes(f.node)] for f in model.functions}
    if len(bodies) < len(model.functions):
        raise InputError("a local function is defined twice")
    calls = {name: bodies.keys() & map(_called, body) for name, body in bodies.items()}
    counts: dict[_Name, int] = {}
    depths: dict[_Name, int] = {}

    def count(nodes: Iterable[NodeProto]) -> int:
        return min(sum(1 + counts.get(_called(node), 0) for node in nodes), _MAX_NODES + 1)

    try:
        for name in TopologicalSorter(calls).static_order():
            counts[name] = count(bodies[name])
            depths[name] = 1 + max((depths[inner] for inner in calls[name]), default=0)
    except CycleError:
        raise InputError("a local function calls itself") from None
    callers = [node for node in _all_nodes(model.graph.node) if _called(node) in bodies]
    # An attribute of a call may be copied to every node below it.
    parts = [*callers, *(node for body in bodies.values() for node in body)]
    sizes = [part.ByteSize() for part in parts]
    sizes += [default.ByteSize() for f in model.functions for default in f.attribute_proto]
    nodes, largest = count(callers), max(sizes, default=0)
    if nodes > _MAX_NODES or nodes * largest > _MAX_BYTES or max(depths.values()) > _MAX_NESTING:
        raise InputError("too large once its local functions are written out")
    if any(branches(node) for node in parts if _called(node) in bodies):
        raise InputError("a local function is given a graph, which is not supported")


def _pass_defaults(model: ModelProto) -> None:
    """onnx's inliner leaves out an attribute that the call does not give, even if it has a default."""
    defaults = {(f.domain, f.name, f.overload): f.attribute_proto for f in model.functions}
    for owner in (model.graph, *model.functions):
        for node in _all_nodes(owner.node):
            given = {attribute.name for attribute in node.attribute}
            node.attribute.extend(a for a in defaults.get(_called(node), ()) if a.name not in given)
