"""Running what nnbuild writes, in the programs that users run it in."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

_TYPES = {"tensor(double)": np.float64, "tensor(float)": np.float32, "tensor(float16)": np.float16}
_LEVELS = onnxruntime.GraphOptimizationLevel


def onnxruntime_runs(path, points):
    """The outputs for a model of one input: as it is written, and as onnxruntime rewrites it."""
    for level in (_LEVELS.ORT_DISABLE_ALL, _LEVELS.ORT_ENABLE_ALL):
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        options.graph_optimization_level = level
        session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
        (port,) = session.get_inputs()
        given = points.astype(_TYPES[port.type])
        batch = session.run(None, {port.name: given})[0].astype(np.float64)
        yield batch.copy()
        # One point takes another kernel than many do.
        for index in range(0, len(given), 16):
            batch[index] = session.run(None, {port.name: given[index : index + 1]})[0][0]
        yield batch


def compiled(name, dtype, *flags):
    """The function in NAME.c, as one from (points, inputs) to (points, outputs)."""
    if not (compiler := shutil.which("cc")):
        pytest.skip("there is no C compiler")
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    library = Path(f"{name}{len(flags)}.so").resolve()
    subprocess.run([compiler, *strict, *flags, f"{name}.c", "-o", library, "-lm"], check=True)
    function = getattr(ctypes.CDLL(str(library)), Path(name).name)

    def run(points, outputs=1):
        results = np.empty((len(points), outputs), dtype)
        for x, y in zip(points.astype(dtype), results):
            function(ctypes.c_void_p(x.ctypes.data), ctypes.c_void_p(y.ctypes.data))
        return results

    return run
