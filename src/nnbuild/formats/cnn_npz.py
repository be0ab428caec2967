"""The arrays of a CNN's .npz file: docs/cnn.md describes them."""

import math
from collections.abc import Callable, Iterator
from itertools import count, takewhile
from typing import Any

import numpy as np

from nnbuild.cnn.layouts import bias_shapes
from nnbuild.cnn.model import CNN, ConvNet, Convolution
from nnbuild.cnn.ridge import Ridge, Scaling
from nnbuild.cnn.windows import HeldOut, Windows
from nnbuild.errors import InputError
from nnbuild.layer import Floats

_PARTS = ("validation", "test")


def arrays(cnn: CNN) -> Iterator[tuple[str, np.ndarray]]:
    yield "box", cnn.scaling.box.reshape(cnn.channels, cnn.length, 2)
    for number, net in enumerate(cnn.nets, start=1):
        yield f"shapes{number}", np.array(net.shapes, dtype=np.int64)
        yield f"filters{number}", np.concatenate([layer.filters.ravel() for layer in net.layers])
        yield f"biases{number}", np.concatenate([layer.bias.ravel() for layer in net.layers])
        yield f"readout{number}", net.readout
        yield f"offset{number}", np.array(net.offset)
    for number, stage in enumerate(cnn.ridges, start=1):
        yield f"ridge{number}", np.array([ridge.table for ridge in stage])
    if held := cnn.held_out:
        yield "linear", np.array([ridge.table for ridge in held.linear])
        for part, windows in zip(_PARTS, held[:2]):
            yield from ((f"{part}_{name}", array) for name, array in windows._asdict().items())


class Reader:
    """`get` gives the array of a name, if it is of one of the given kinds."""

    def __init__(self, get: Callable[[str, str], np.ndarray], names: set[str]) -> None:
        self._get, self._names = get, names

    def cnn(self, meta: dict[str, Any]) -> CNN:
        box = self._floats("box", None, None, 2, most=1e301)
        if (box[..., 0] > box[..., 1]).any():
            raise InputError("a side of the array box runs backwards")
        channels, length, _ = box.shape
        nets = tuple(self._net(number, channels, length) for number in self._numbers("shapes"))
        shape = (len(nets), channels * length)
        ridges = tuple(self._ridges(f"ridge{number}", *shape) for number in self._numbers("ridge"))
        held = None
        if "linear" in self._names:
            validation, test = (self._windows(part, *shape) for part in _PARTS)
            held = HeldOut(validation, test, self._ridges("linear", *shape))
        return CNN(channels, length, Scaling(box.reshape(-1, 2)), nets, ridges, held, meta)

    def _numbers(self, stem: str) -> list[int]:
        return [1, *takewhile(lambda number: f"{stem}{number}" in self._names, count(2))]

    def _shaped(self, name: str, kinds: str, *shape: int | None) -> np.ndarray:
        array = self._get(name, kinds)
        fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape))
        if not fits or not array.size:
            raise InputError(f"the array {name} has the shape {array.shape}, which does not fit")
        return array

    def _floats(self, name: str, *shape: int | None, most: float = math.inf) -> Floats:
        array = np.ascontiguousarray(self._shaped(name, "f", *shape), np.float64)
        if not -most < array.min() <= array.max() < most:
            raise InputError(f"the array {name} has a number that is NaN or too large")
        return array

    def _net(self, number: int, channels: int, length: int) -> ConvNet:
        shapes = [tuple(row) for row in self._shaped(f"shapes{number}", "i", None, 3).tolist()]
        outs, ins, taps = zip(*shapes)
        if (channels, *outs) != (*ins, 1) or min(*outs, *taps) < 1:
            raise InputError(f"the layers in shapes{number} do not fit one another")

        def cut(name: str, parts: list[Any]) -> list[Floats]:
            sizes = [math.prod(part) for part in parts]
            pieces = np.split(self._floats(f"{name}{number}", sum(sizes)), np.cumsum(sizes)[:-1])
            return [piece.reshape(part) for piece, part in zip(pieces, parts)]

        biases = cut("biases", bias_shapes(shapes, length))
        return ConvNet(
            tuple(map(Convolution, cut("filters", shapes), biases)),
            self._floats(f"readout{number}", biases[-1].size),
            self._floats(f"offset{number}").item(),
        )

    def _ridges(self, name: str, outputs: int, inputs: int) -> tuple[Ridge, ...]:
        return tuple(map(Ridge, self._floats(name, outputs, None, inputs + 2, most=1e151)))

    def _windows(self, part: str, outputs: int, inputs: int) -> Windows:
        rows = self._shaped(f"{part}_rows", "i", None)
        widths = {"x": inputs, "y": outputs, "persistence": outputs}
        return Windows(
            rows,
            *(self._floats(f"{part}_{key}", len(rows), n, most=1e151) for key, n in widths.items()),
        )
