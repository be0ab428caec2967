"""From what a user names (text, data, a path or a network) to a `Source`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from nnbuild.core.errors import InputError, located
from nnbuild.core.model import NETWORK, OTHER_KINDS, Model, hook, kind_of
from nnbuild.files import reading
from nnbuild.make.nodes.loaded import Load
from nnbuild.spec.document import place_of
from nnbuild.spec.source import Source
from nnbuild.spec.tree import KEYED, TreeReader, alone, keys_of
from nnbuild.spec.written import read_spec, split_spec

if TYPE_CHECKING:
    from onnx import ModelProto

SourceLike: TypeAlias = (
    "str | os.PathLike[str] | Mapping[str, Any] | Model | ModelProto | Sequence[Any]"
)
SPEC_SUFFIXES = (".yaml", ".yml")


def open_source(source: SourceLike) -> Source:
    """A network, a spec as data or as text, `-` for standard input, or the path of either."""
    if network := source if isinstance(source, Model) else reading.from_memory(source):
        return _from_network(network, "network")
    written = read_spec(source)
    if written.path and written.is_network_file:
        opened = replace(
            _from_network(reading.read(written.path), written.name), files=(written.path,)
        )
    else:
        with located(written.place):
            opened = from_spec(written.data, written.name, written.folder)
    return replace(opened, path=written.path)


def from_spec(data: Any, name: str, folder: Path) -> Source:
    networks, given = split_spec(data)
    if not networks:
        raise InputError("the spec names no network, such as xpn or load")
    ((kind, key),) = networks.items()
    opened: dict[str, Source] = {}

    def load(path: str) -> Load:
        if path not in opened:
            opened[path] = _from_network(reading.read(folder / path), path)
        if (inner := opened[path]).kind != NETWORK:
            raise alone(inner.kind)
        return Load(path, inner.network, inner.settings.targets, inner.settings.box)

    if kind == "load" and isinstance(data[key], str):
        with located(place_of(data, key)):
            file = folder / data[key]
            inner = _from_network(reading.read(file), data[key])
        return replace(inner, name=name, given=(*inner.given, given), files=(file,))
    if kind in KEYED and isinstance(data[key], dict):
        inside = {str(own).lower() for own in data[key]}
        for name_beside in (given.keys() - inside) & {*keys_of(kind).SHARED}:
            data[key][name_beside] = given[name_beside][0]
    tree = TreeReader(load, folder).node(kind, data[key], place_of(data, key))
    files = tuple(folder / path for path in opened)
    return _source_class(kind)(name, tree, {kind: data[key]}, (given,), files=files)


def _source_class(*keys: str) -> type[Source]:
    """For the first of these that names another kind of model than a network."""
    found: type[Source] = hook(next(filter(OTHER_KINDS.__contains__, keys), NETWORK), "source")
    return found


class _NeedsFileError(Exception):
    pass


def _refuse_to_load(path: str) -> NoReturn:
    raise _NeedsFileError


def _from_network(network: Model, name: str) -> Source:
    """`meta` says what to audit. It is read as any spec is, and no file that it names is opened here."""
    meta, tree, tree_data = network.meta, None, {}
    with located(name if name == "network" else f"{name}: meta"):
        networks, given = split_spec(meta.get("spec") or {})
        given |= {
            key: (meta[key], None) for key in ("domain", "target") if meta.get(key) is not None
        }
        for kind, key in networks.items():
            tree_data = {kind: meta["spec"][key]}
            try:
                tree = TreeReader(_refuse_to_load).node(kind, tree_data[kind], None)
            except _NeedsFileError:
                break
            if (tree.shape.inputs, tree.shape.outputs) != (network.inputs, network.outputs):
                raise InputError(f"the weights do not have the inputs and outputs of {tree.label}")
        return _source_class(kind_of(network), *networks)(name, tree, tree_data, (given,), network)
