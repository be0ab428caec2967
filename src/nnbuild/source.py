"""Whatever a user names, as a network and what to audit of it."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from nnbuild import formats
from nnbuild.cnn.model import CNN, Model
from nnbuild.cnn.request import Progress, Task
from nnbuild.constructions import NODES
from nnbuild.constructions.cnn import ALONE, Cnn
from nnbuild.constructions.loaded import Load
from nnbuild.constructions.node import Estimate, Node
from nnbuild.constructions.shape import Shape
from nnbuild.errors import InputError, brief, located
from nnbuild.formats.files import read_text
from nnbuild.formula.expression import default_names, text
from nnbuild.layer import Floats
from nnbuild.network import Network
from nnbuild.spec import cnn, request
from nnbuild.spec.document import MAX_CHARACTERS, place_of, read_document
from nnbuild.spec.settings import SETTINGS, Given, Settings, resolve
from nnbuild.spec.tree import TreeReader
from nnbuild.spec.values import known_keys

SourceLike = str | os.PathLike[str] | Mapping[str, Any] | Model
SPEC_SUFFIXES = (".yaml", ".yml")
_SHARED = {"approx": request.SHARED, "cnn": cnn.SHARED}
_INLINE = re.compile(r"\s*(\{|#|\w+\s*:(?![\\/]))|.*\n")


@dataclass(frozen=True)
class Source:
    name: str
    tree: Node | None
    """The tree that it was built from, if that is known."""
    tree_data: Mapping[str, Any]
    given: tuple[Given, ...]
    loaded: Model | None = None
    files: tuple[Path, ...] = ()
    """The network files that it was read from."""
    path: Path | None = None
    watcher: Callable[[], AbstractContextManager[Progress | None]] = nullcontext
    """Opened for as long as a fit lasts, and told how far it is."""

    @property
    def is_cnn(self) -> bool:
        return isinstance(self.tree, Cnn)

    @property
    def task(self) -> Task | None:
        """The columns of a recording that it reads and predicts, if it was fitted to one."""
        return self.tree.request.data if isinstance(self.tree, Cnn) else None

    @property
    def shape(self) -> Shape | Model:
        """The sizes, without building anything unless only a search can tell them."""
        return self.outline if self.tree is None or self.tree.is_sized else self.model

    @property
    def outline(self) -> Shape | Model:
        """The inputs and outputs, and any other size that is known without a search."""
        sized = self.loaded or (self.tree.shape if self.tree else None)
        assert sized is not None
        return sized

    def warnings(self) -> list[str]:
        """The theory's doubts about using this network on its domain."""
        if not (theory := self.theory) or not (box := self.settings.box):
            return []
        return list(dict.fromkeys(theory.warnings([Estimate(*side) for side in box])))

    def doubts_about(self, points: Floats) -> Iterator[str]:
        """What is known of a model holds only on a box, and these points may not lie in it."""

        def outside(box: ArrayLike) -> int:
            lo, hi = np.array(box).T
            return int(np.count_nonzero(((points < lo) | (points > hi)).any(axis=1)))

        if isinstance(self.model, CNN) and (count := outside(self.model.scaling.box)):
            yield f"{count} of {len(points)} points lie outside the CNN's box, and were clipped to it"
        elif self.settings.box and (count := outside(self.settings.box)):
            ends = brief(", ".join(f"[{a:g}, {b:g}]" for a, b in self.settings.box), 80)
            yield (
                f"{count} of {len(points)} points lie outside the domain, "
                f"and the proof stops at {ends}"
            )

    @property
    def theory(self) -> Node | None:
        """The tree, unless part of it came from a file: no theory speaks of that."""
        pending = [self.tree]
        while pending:
            if (node := pending.pop()) is None or isinstance(node, Load):
                return None
            pending += node.parts
        return self.tree

    @cached_property
    def settings(self) -> Settings:
        with located(self.name):
            knows = self.tree and not self.loaded and (self.theory or self.tree.own_box)
            own = self.tree.own_settings() if self.tree and knows else {}
            default: Given = {key: (value, None) for key, value in own.items() if value}
            return resolve(
                (default, *self.given),
                self.outline.inputs,
                self.outline.outputs,
                self.tree.targets if self.tree else None,
            )

    @property
    def network(self) -> Network:
        """The model, for whatever needs plain layers."""
        if self.is_cnn:
            raise InputError("this works on plain networks, and not on a cnn", self.name)
        assert isinstance(self.model, Network)
        return self.model

    @property
    def cnn(self) -> CNN:
        assert isinstance(self.model, CNN)
        return self.model

    @cached_property
    def model(self) -> Model:
        """The weights, with what to audit in `meta`."""
        settings = self.settings
        with located(self.name):
            return (self.loaded or self._built()).described(self._meta(settings))

    def _built(self) -> Model:
        if isinstance(self.tree, Cnn):
            with self.watcher() as progress:
                return self.tree.compiled(progress or (lambda *_: None))
        return self._placed.build().require_finite()

    @cached_property
    def _placed(self) -> Node:
        assert self.tree is not None
        inputs = [Estimate(*side) for side in self.settings.box or ()]
        return self.tree if self.tree.is_sized else self.tree.placed(inputs)

    def remarks(self) -> list[tuple[str, str]]:
        """What building it chose, and why."""
        return [] if self.loaded else list(self._placed.remarks())

    def describe(self, network: Network) -> Network:
        """Weights that were made some other way, with this source's `meta`."""
        return network.described(self._meta(self.settings))

    def _meta(self, settings: Settings) -> dict[str, Any]:
        names, pairs = settings.names, settings.box and [list(side) for side in settings.box]
        asked = {
            "tol": settings.tol and text([settings.tol], names)[0],
            "side": settings.side,
            "limits": settings.limits,
        }
        targets = settings.target_text
        return {
            "spec": {**self.tree_data, **{key: value for key, value in asked.items() if value}},
            "target": targets and (targets[0] if len(targets) == 1 else list(targets)),
            "domain": dict(zip(names, pairs))
            if pairs and names != default_names(len(names))
            else pairs,
        }

    def overridden(self, prefix: str = "", /, **settings: Any) -> "Source":
        """With these settings in place of its own. Messages name each as `prefix` and its key."""
        given = {
            key: (_plain(value), prefix + key)
            for key, value in settings.items()
            if value is not None
        }
        for key, (value, place) in given.items():
            if isinstance(value, str) and (key == "domain" or value.lstrip().startswith("[")):
                given[key] = read_document(value, place, numbered=False), place
        return replace(self, given=(*self.given, {**given}))


def _plain(data: Any) -> Any:
    """Python data as if it had been read from a file, with arrays as lists."""
    try:
        return json.loads(
            json.dumps(data, default=lambda x: dict(x) if isinstance(x, Mapping) else x.tolist())
        )
    except (AttributeError, TypeError, ValueError, RecursionError):
        raise InputError(
            "a spec or setting may hold only numbers, text, lists and mappings"
        ) from None


def open_source(source: SourceLike) -> Source:
    """A network, a spec as data or as text, `-` for standard input, or the path of either."""
    if isinstance(source, Model):
        return _from_network(source, "network")
    if isinstance(source, Mapping):
        return _from_spec(_plain(source), "spec", Path())
    if source == "-":
        return _from_text(
            read_text(sys.stdin.buffer, "stdin", MAX_CHARACTERS), "stdin", "stdin", Path()
        )
    if isinstance(source, str) and _INLINE.match(source) and not os.path.exists(source):  # noqa: PTH110
        return _from_text(source, brief(source, 200), "spec", Path())
    path = Path(source)
    if path.suffix.lower() in formats.READERS:
        return replace(_from_network(formats.read(path), str(source)), path=path, files=(path,))
    if os.path.isdir(path):  # noqa: PTH112
        raise InputError(
            "a folder with no spec in it, or one where a single source is needed", str(source)
        )
    text = read_text(path, str(source), MAX_CHARACTERS)
    return replace(_from_text(text, str(source), str(source), path.parent), path=path)


def _from_text(text: str, name: str, place: str, folder: Path) -> Source:
    with located(place):
        return _from_spec(
            read_document(text, place, numbered=place != "spec" or "\n" in text), name, folder
        )


def _split(data: Any) -> tuple[dict[str, str], Given]:
    """The network keys of a spec, and its settings."""
    if not isinstance(data, dict):
        found = "nothing" if data is None else f"'{brief(data)}'"
        raise InputError(
            f"expected a spec, such as 'xpn: {{n: 6, q: 2.5, eps: 0.01}}', but found {found}"
        )
    keys = known_keys(data, [*NODES, *SETTINGS])
    given = {
        name: (data[key], place_of(data, key))
        for name, key in keys.items()
        if name in SETTINGS and data[key] is not None
    }
    networks = {name: key for name, key in keys.items() if name in NODES}
    if len(networks) > 1:
        first, second = list(networks.values())[:2]
        raise InputError(
            f"both '{first}' and '{second}' are given; join them with compose, stack or sum",
            place_of(data, second),
        )
    return networks, given


def _from_spec(data: Any, name: str, folder: Path) -> Source:
    networks, given = _split(data)
    if not networks:
        raise InputError("the spec names no network, such as xpn or load")
    ((kind, key),) = networks.items()
    opened: dict[str, Source] = {}

    def load(path: str) -> Load:
        if path not in opened:
            opened[path] = _from_network(formats.read(folder / path), path)
        if (inner := opened[path]).is_cnn:
            raise InputError(ALONE)
        return Load(path, inner.network, inner.settings.targets, inner.settings.box)

    if kind == "load" and isinstance(data[key], str):
        with located(place_of(data, key)):
            file = folder / data[key]
            inner = _from_network(formats.read(file), data[key])
        return replace(inner, name=name, given=(*inner.given, given), files=(file,))
    if kind in _SHARED and isinstance(data[key], dict):
        for name_beside in given.keys() & set(_SHARED[kind]) - {
            str(own).lower() for own in data[key]
        }:
            data[key][name_beside] = given[name_beside][0]
    tree = TreeReader(load, folder).node(kind, data[key], place_of(data, key))
    files = tuple(folder / path for path in opened)
    return Source(name, tree, {kind: data[key]}, (given,), files=files)


class _NeedsFileError(Exception):
    pass


def _refuse_to_load(path: str) -> NoReturn:
    raise _NeedsFileError


def _from_network(network: Model, name: str) -> Source:
    """`meta` says what to audit. It is read as any spec is, and names no file that is opened."""
    meta, tree, tree_data = network.meta, None, {}
    with located(name if name == "network" else f"{name}: meta"):
        networks, given = _split(meta.get("spec") or {})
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
        if isinstance(network, CNN) or isinstance(tree, Cnn):
            wanted = isinstance(tree, Cnn) and (tree.request.channels, bool(tree.request.data))
            if not isinstance(network, CNN) or wanted != (network.channels, bool(network.held_out)):
                raise InputError("its spec and its weights are not of one cnn")
    return Source(name, tree, tree_data, (given,), network)
