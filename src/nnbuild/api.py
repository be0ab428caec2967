"""The public functions. The commands are thin shells over these."""

from collections.abc import Callable
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, Literal, ParamSpec, Protocol, TypeVar, cast, overload

from nnbuild import exporting, formats
from nnbuild.audit import check
from nnbuild.cnn.model import CNN, Model
from nnbuild.errors import InputError
from nnbuild.network import Network
from nnbuild.report import Report
from nnbuild.source import SourceLike, open_source
from nnbuild.sweeps import Sweep, sweep
from nnbuild.views import plots
from nnbuild.views import sweep as sweep_views

__all__ = [
    "CNN",
    "InputError",
    "Network",
    "Report",
    "build",
    "check",
    "export",
    "load",
    "plot",
    "save",
    "sweep",
]

_P = ParamSpec("_P")
_Q = ParamSpec("_Q")
_R_co = TypeVar("_R_co", covariant=True)
_S_co = TypeVar("_S_co", covariant=True)


class _Either(Protocol[_P, _R_co, _Q, _S_co]):
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> _R_co: ...
    @overload
    def __call__(self, *args: _Q.args, **options: _Q.kwargs) -> _S_co: ...


def _either(
    of_network: Callable[_P, _R_co], of_sweep: Callable[_Q, _S_co]
) -> _Either[_P, _R_co, _Q, _S_co]:
    """One function for both. A sweep cannot have such methods: it lies below the views."""

    @wraps(of_network)
    def chosen(*args: Any, **options: Any) -> Any:
        is_sweep = args and isinstance(args[0], Sweep)
        return of_sweep(*args, **options) if is_sweep else of_network(*args, **options)

    chosen.__module__ = __name__  # where pickle will find it
    chosen.__name__ = chosen.__qualname__ = of_network.__name__.lstrip("_")
    chosen.__doc__ = f"{of_network.__doc__}\n\n    {of_sweep.__doc__}"
    return cast(_Either[_P, _R_co, _Q, _S_co], chosen)


def build(source: SourceLike) -> Model:
    """The network of a spec: a path, YAML text such as `"sqr: {q: 3, eps: 0.1}"`, or a mapping."""
    return open_source(source).model


def load(path: str | PathLike[str]) -> Model:
    """The network in an .npz, .onnx or .nnet file."""
    return formats.read(Path(path))


def _save(
    network: Model, path: str | PathLike[str], *, layout: Literal["dense", "sparse"] | None = None
) -> None:
    """Write an .npz file, whole or not at all. The layout is sparse above 1e7 params."""
    from nnbuild.formats import npz

    npz.write(network, Path(path), layout)


save = _either(_save, sweep_views.save)
export = _either(exporting.export, sweep_views.save)
plot = _either(plots.plot, sweep_views.plot)
