"""The networks and variables that a property declares, in version 1 or 2."""

import re
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import NamedTuple

from nnbuild.core.errors import InputError, brief
from nnbuild.files.disk import require_few_ends

_FLAT = re.compile(r"([XY])((?:_\d{1,9}){1,8})")
_NAME = re.compile(r"[A-Za-z]\w*")
_SHAPE = re.compile(r"\[\s*(?:\d{1,9}(?:(?:\s*,\s*|\s+)\d{1,9}){0,15}\s*)?\]")
_TYPES = ("real", "float16", "bfloat16", "float32", "float64")
_MOST_NETWORKS = 64
ROLES = ("input", "hidden", "output")


class Port(NamedTuple):
    """A tensor of variables."""

    role: str
    name: str
    variables: list[int]
    """In row-major order."""
    type: str = "Real"
    shape: tuple[int, ...] | None = None
    """Version 1 has none: it flattens all the inputs into one list, and all the outputs."""
    node: str | None = None
    """Its name in the ONNX file."""


@dataclass
class Declared:
    """One network."""

    name: str
    ports: list[Port] = field(default_factory=list)
    equal_to: str | None = None
    isomorphic_to: str | None = None

    def variables(self, *roles: str) -> list[int]:
        return [each for port in self.ports if port.role in roles for each in port.variables]


class Declarations:
    """Variables are numbered in the order of their declaration."""

    def __init__(self) -> None:
        self.version = 1
        self.numbers: dict[str, int] = {}
        self.networks: dict[str, Declared] = {}
        self._tensors: set[str] = set()
        self._flat: dict[str, dict[tuple[int, ...], int]] = {"X": {}, "Y": {}}

    def number_of(self, name: str) -> int:
        spelled = "".join(name.split()).removesuffix("[]")
        if spelled in self.numbers:
            return self.numbers[spelled]
        if (tensor := spelled.partition("[")[0]) in self._tensors:
            raise InputError(f"'{brief(spelled)}' does not fit the shape of {brief(tensor)}")
        raise InputError(f"'{brief(spelled)}' is neither a number nor a declared variable")

    def constant(self, name: str, sort: str) -> None:
        """A variable of version 1."""
        if self.networks:
            raise InputError("declare-const is of version 1, and declare-network of version 2")
        if not (found := _FLAT.fullmatch(name)):
            raise InputError(f"'{brief(name)}' must be named X_0, X_1, ... or Y_0, Y_1, ...")
        if sort != "Real":
            raise InputError(f"{name} must be Real, not '{brief(sort)}'")
        index, same_kind = tuple(map(int, found[2][1:].split("_"))), self._flat[found[1]]
        if index in same_kind:
            raise InputError(f"{name} is declared twice")
        require_few_ends(len(same_kind) + 1)
        same_kind[index] = self.numbers[name] = len(self.numbers)

    def network(self, name: str) -> Declared:
        if self.numbers and not self.networks:
            raise InputError("declare-const is of version 1, and declare-network of version 2")
        if len(self.networks) == _MOST_NETWORKS:
            raise InputError(f"too large: more than {_MOST_NETWORKS} networks")
        if name in self.networks:
            raise InputError(f"the network {brief(name)} is declared twice")
        self.version = 2
        return self.networks.setdefault(_named(name), Declared(name))

    def relate(self, network: Declared, relation: str, other: str) -> None:
        if other not in self.networks or other == network.name:
            raise InputError(f"no network '{brief(other)}' is declared before this one")
        if network.equal_to or network.isomorphic_to:
            raise InputError("a network may be equal or isomorphic to only one other")
        setattr(network, relation.replace("-", "_"), other)

    def tensor(self, role: str, name: str, sort: str, shape: str, node: str | None) -> Port:
        if _named(name) in self._tensors:
            raise InputError(f"{brief(name)} is declared twice")
        if sort.lower() not in _TYPES:
            raise InputError(f"the type must be one of {', '.join(_TYPES)}, not '{brief(sort)}'")
        if not _SHAPE.fullmatch(shape):
            raise InputError(f"expected a shape such as [1, 5], not '{brief(shape)}'")
        if role == "hidden" and node is None:
            raise InputError(f"{name} needs the name of its node, in double quotes")
        sizes, first = tuple(map(int, re.findall(r"\d+", shape))), len(self.numbers)
        if 0 in sizes:
            raise InputError(f"{name} has no elements")
        require_few_ends(first + prod(sizes))
        self._tensors.add(name)
        indices = map(",".join, product(*([*map(str, range(size))] for size in sizes)))
        names = (f"{name}[{index}]" for index in indices) if sizes else [name]
        variables = list(range(first, first + prod(sizes)))
        self.numbers.update(zip(names, variables))
        return Port(role, name, variables, sort, sizes, node)

    def finished(self) -> list[Declared]:
        if self.networks:
            return list(self.networks.values())
        return [
            Declared("network", [self._flat_port("input", "X"), self._flat_port("output", "Y")])
        ]

    def _flat_port(self, role: str, letter: str) -> Port:
        if not (found := self._flat[letter]):
            raise InputError(f"it declares no {role}, such as {letter}_0")
        count = prod(max(axis) + 1 for axis in zip(*found))
        if count != len(found) or len(set(map(len, found))) > 1:
            raise InputError(f"the {role}s must be numbered from {letter}_0, with none left out")
        return Port(role, letter, [found[index] for index in sorted(found)])


def _named(name: str) -> str:
    if not _NAME.fullmatch(name) or len(name) > 100:
        raise InputError(f"'{brief(name)}' is not a name of up to 100 letters, digits and _")
    return name
