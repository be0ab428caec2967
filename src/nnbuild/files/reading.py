"""Opening a network file, by its suffix."""

import stat
from importlib import import_module
from pathlib import Path

from nnbuild.core.errors import InputError, located
from nnbuild.core.model import Model
from nnbuild.core.number_formats import require_standard_arithmetic
from nnbuild.files.disk import reading, require_few_ends

READERS = {".npz": "npz", ".onnx": "onnx.reader", ".nnet": "nnet"}
"""The module whose `read` takes each suffix. It is imported only when it is needed."""


def read(path: Path) -> Model:
    require_standard_arithmetic()
    with located(str(path)), reading(str(path)):
        if (module := READERS.get(path.suffix.lower())) is None:
            raise InputError(f"a network file must end in {', '.join(READERS)}")
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError("cannot be read: not a regular file")
        network: Model = import_module(f"{__package__}.{module}").read(path)
        require_few_ends(max(network.inputs, network.outputs))
        return network.require_finite()
