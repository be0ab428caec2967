"""The public functions. The commands are thin shells over these."""

from os import PathLike
from pathlib import Path
from typing import Literal

from nnbuild.core.clock import Clock
from nnbuild.core.model import Model
from nnbuild.files import reading
from nnbuild.spec.opening import SourceLike, open_source


def build(source: SourceLike, *, timeout: float | None = None) -> Model:
    """The network of a spec: a path, YAML text such as `"sqr: {q: 3, eps: 0.1}"`, or a mapping.

    It also takes an `onnx.ModelProto`, or a list of (W, b) with a ReLU between each and the next.
    """
    with Clock(timeout).enforced():
        return open_source(source).model


def load(path: str | PathLike[str], *, timeout: float | None = None) -> Model:
    """The network in an .npz, .onnx, .nnet, .safetensors or .csv file, which may end in .gz too."""
    with Clock(timeout).enforced():
        return reading.read(Path(path))


def save(
    network: Model, path: str | PathLike[str], *, layout: Literal["dense", "sparse"] | None = None
) -> None:
    """Write an .npz file, whole or not at all. The layout is sparse above 1e7 params."""
    from nnbuild.files import npz

    npz.write(network, Path(path), layout)
