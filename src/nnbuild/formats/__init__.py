"""Network files and tables of points: one module a format."""

import stat
from importlib import import_module
from pathlib import Path

from nnbuild.cnn.model import Model
from nnbuild.errors import InputError, located
from nnbuild.formats.files import reading

READERS = {".npz": "npz", ".onnx": "onnx", ".nnet": "nnet"}
"""The module whose `read` takes each suffix. It is imported only when it is needed."""
MAX_ENDS = 1_000_000
"""The most inputs or outputs. A tiny file can declare any number, and each needs a name."""


def read(path: Path) -> Model:
    with located(str(path)), reading(str(path)):
        if (module := READERS.get(path.suffix.lower())) is None:
            raise InputError(f"a network file must end in {', '.join(READERS)}")
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError("cannot be read: not a regular file")
        network: Model = import_module(f"{__name__}.{module}").read(path)
        if max(network.inputs, network.outputs) > MAX_ENDS:
            raise InputError(f"too large: more than {MAX_ENDS:,} inputs or outputs")
        return network.require_finite()
