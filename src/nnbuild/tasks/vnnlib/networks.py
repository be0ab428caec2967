"""The networks that a query declares, each held against its declaration, as one graph."""

import filecmp
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nnbuild.core.builder import Builder, Sums, joined
from nnbuild.core.digits import counted
from nnbuild.core.errors import InputError, brief, located, unknown
from nnbuild.core.layer import Floats
from nnbuild.core.network import Network
from nnbuild.core.operations import LINEAR
from nnbuild.files import reading
from nnbuild.files.packed import suffix_of
from nnbuild.files.vnnlib.declarations import Declared, Port
from nnbuild.files.vnnlib.query import Query
from nnbuild.run.stepwise import run_steps

Shapes = Sequence[tuple[str, tuple[int, ...]]]
"""The name and the shape of each of a file's tensors."""


class Opened(NamedTuple):
    network: Network
    inputs: Shapes = ()
    outputs: Shapes = ()
    """These two are known only of an ONNX file, and matter only to version 2."""


def open_network(source: Any, nodes: tuple[str | None, ...] | None) -> Opened:
    """With `nodes`, its outputs are those tensors. A None there is the file's next output."""
    if isinstance(source, Path) and reading.is_network_file(source):
        if nodes and suffix_of(source) == ".onnx":
            return Opened(*reading.read_tensors(source, nodes))
        if isinstance(model := reading.read(source), Network):
            return Opened(model)
    from nnbuild.spec.opening import open_source  # a list of files need not wait for this

    return Opened(open_source(source).network)


class Part(NamedTuple):
    network: Network
    inputs: tuple[int, ...]
    """The query's column for each."""


def parts_of(
    query: Query, sources: Mapping[str | None, Any], opener: Callable[..., Opened]
) -> tuple[Part, ...]:
    """A source with no name is that of the first network which has no other."""
    parts = []
    for declared, source in _matched(query.networks, dict(sources)):
        results = [port for port in declared.ports if port.role != "input"]
        nodes = tuple(port.node for port in results) if query.version > 1 else None
        opened = opener(source, nodes)
        with located(brief(source, 200) if isinstance(source, Path | str) else declared.name):
            inputs = [x for port in _fitted(declared, opened) for x in port.variables]
        parts.append(Part(opened.network, tuple(query.columns[inputs].tolist())))
    return tuple(parts)


def _matched(networks: list[Declared], sources: dict[str | None, Any]) -> Iterator[Any]:
    names = [each.name for each in networks]
    for name in sources.keys() - {None, *names}:
        raise InputError(unknown("network", name, names))
    if None in sources:
        if not (left := [x.name for x in networks if not x.equal_to and x.name not in sources]):
            raise InputError("more networks are given than the property declares")
        sources[left[0]] = sources.pop(None)
    for each in networks:
        if each.equal_to:
            first = sources[each.equal_to]
            if not _is_same(first, sources.setdefault(each.name, first)):
                raise InputError(f"{each.name} is equal-to {each.equal_to}, but their files differ")
            sources[each.name] = first
        elif each.name not in sources:
            raise InputError(f"{each.name} has no file; give one with --network {each.name}=FILE")
        yield each, sources[each.name]


def _is_same(first: Any, second: Any) -> bool:
    if not (isinstance(first, Path) and isinstance(second, Path)):
        return first is second or (isinstance(first, str) and first == second)
    return first == second or (second.is_file() and filecmp.cmp(first, second, shallow=False))


def _fitted(declared: Declared, opened: Opened) -> list[Port]:
    """Its inputs, in the order of the file."""
    inputs = [port for port in declared.ports if port.role == "input"]
    results = [port for port in declared.ports if port.role != "input"]
    network, names = opened.network, [name for name, _ in opened.inputs]
    if not names and any(port.node for port in declared.ports):
        raise InputError("the property names nodes, and only an ONNX file has those")
    if any(port.node for port in inputs):
        if sorted(port.node or "" for port in inputs) != sorted(names):
            raise InputError(f"the property must name each input once: {brief(', '.join(names))}")
        inputs.sort(key=lambda port: names.index(port.node or ""))
    for kind, ports, count, shapes in (
        ("input", inputs, network.inputs, opened.inputs),
        ("output", results, network.outputs, opened.outputs),
    ):
        if (wanted := sum(len(port.variables) for port in ports)) != count:
            raise InputError(f"it has {counted(count, kind)}, but the property declares {wanted:,}")
        if shapes and len(ports) > 1 and len(ports) != len(shapes):
            raise InputError(f"it has {counted(len(shapes), kind + ' tensor')}, not {len(ports)}")
        for port, (name, shape) in zip(ports, shapes if len(ports) == len(shapes) else ()):
            own, true = ([size for size in each if size > 1] for each in (port.shape or (), shape))
            if own != true and own != [np.prod(true)]:
                said = f"'{brief(name)}' has the shape {list(shape)}"
                raise InputError(f"{said}, which is not that of {port.name}")
    return inputs


class Joined:
    """The parts in turn. Each reads free inputs, and perhaps the outputs of those before it."""

    def __init__(self, inputs: int, parts: tuple[Part, ...]) -> None:
        self.inputs, self.parts = inputs, parts
        self.dtype = max((part.network.dtype for part in parts), key=lambda each: each.unit)

    @cached_property
    def network(self) -> Network:
        first = self.parts[0]
        if len(self.parts) == 1 and first.inputs == tuple(range(self.inputs)):
            return first.network
        # The values that have a column so far, and the sums that are to have the next ones.
        builder, values, depth = Builder(self.inputs), np.arange(self.inputs), 0
        done, waiting = list[Sums](), list[Sums]()
        for number, (network, inputs) in enumerate(self.parts):
            if max(inputs) >= len(values):
                depth += max(part.network.depth for part in self.parts[:number])
                values = np.append(values, builder.add(depth, LINEAR, joined(waiting)))
                done, waiting = done + waiting, []
            waiting.append(builder.include(network.steps, values[list(inputs)], depth))
        return Network(builder.steps(joined(done + waiting)), self.dtype)

    def run(self, points: ArrayLike) -> Floats:
        """The inputs and the outputs, as each file's own arithmetic gives them."""
        values = np.array(points, float)
        for network, inputs in self.parts:
            outputs = run_steps(network.steps_in(network.dtype), values[:, inputs])
            values = np.hstack([values, outputs])
        return values
