"""safetensors, with the keys of `torch.nn.Sequential(Linear, ReLU, ..., Linear)`."""

import json
import math
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nnbuild.core.errors import InputError, brief, unknown
from nnbuild.core.network import Network
from nnbuild.core.number_formats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FORMATS
from nnbuild.core.operations import ACTIVATIONS, Operation
from nnbuild.files import stamp
from nnbuild.files.folding import exact, require_small
from nnbuild.files.packed import content_of
from nnbuild.files.reading import FROM_PYTORCH
from nnbuild.files.tracing import Trace

if TYPE_CHECKING:
    from nnbuild.files.job import Files, Job


_LOADING = """
import json
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn
widths = json.loads(safe_open({path!r}, "pt").metadata()["widths"])
layers = [part for a, b in zip(widths, widths[1:]) for part in (nn.Linear(a, b), nn.ReLU())]
net = nn.Sequential(*layers[:-1]).{cast}()
net.load_state_dict(load_file({path!r}))"""
_CASTS = {FLOAT32: "float", FLOAT64: "double"}
_TYPES = {"F64": FLOAT64, "F32": FLOAT32, "F16": FLOAT16, "BF16": BFLOAT16}
_MAX_BYTES = 2**31
_DAMAGED = "not a whole .safetensors file: it is cut off, damaged or of another kind"


def read(path: Path) -> Network:
    """The keys do not tell the activation, so the metadata must."""
    content = memoryview(content_of(path, _MAX_BYTES))
    start = 8 + int.from_bytes(content[:8], "little")
    if start > len(content) or bytes(content[8:9]) != b"{":
        raise InputError(_DAMAGED)
    header = stamp.json_object(bytes(content[8:start]), "its header")
    about = header.pop("__metadata__", None) or {}
    if not isinstance(about, dict) or not all(isinstance(text, str) for text in about.values()):
        raise InputError(_DAMAGED)
    activation = about.get("activation", "relu" if stamp.KEY in about else None)
    if activation is None:
        raise InputError(f"it does not name its activation; export the model with: {FROM_PYTORCH}")
    if (name := activation.lower()) not in ("relu", *ACTIVATIONS):
        raise InputError(unknown("activation", activation, ["relu", *ACTIVATIONS]))
    tensors = {key: _tensor(entry, content[start:]) for key, entry in header.items()}
    network = _sequential(tensors, Operation(name))
    return replace(network, meta=stamp.read(about.get(stamp.KEY, "{}"))[0])


def _tensor(entry: Any, data: memoryview) -> np.ndarray:
    import ml_dtypes  # noqa: F401  (it tells NumPy of bfloat16)

    try:
        if (dtype := _TYPES.get(entry["dtype"])) is None:
            raise InputError(
                f"weights must be floats of 16 bits or more, not {brief(entry['dtype'])}"
            )
        start, end = entry["data_offsets"]
        if not 0 <= start <= end <= len(data) or min(entry["shape"], default=1) < 1:
            raise ValueError
        return np.frombuffer(data[start:end], np.dtype(dtype)).reshape(entry["shape"])
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, OverflowError):
        raise InputError(_DAMAGED) from None


def _sequential(tensors: dict[str, np.ndarray], activation: Operation) -> Network:
    """Every second module is a Linear, which may have no bias."""
    dtypes = {tensor.dtype.name for tensor in tensors.values()}
    layers: list[tuple[np.ndarray, np.ndarray]] = []
    while (weights := tensors.pop(f"{(at := 2 * len(layers))}.weight", None)) is not None:
        bias = tensors.pop(f"{at}.bias", np.zeros(weights.shape[:1]))
        if weights.ndim != 2 or bias.shape != weights.shape[:1]:
            raise InputError(f"module {at} does not have the shapes of a Linear")
        layers.append((weights, bias))
    if tensors or len(dtypes) != 1:
        raise InputError(
            "its tensors are not those of Sequential(Linear, activation, ..., Linear) in one type; "
            f"export the model with: {FROM_PYTORCH}"
        )
    trace = Trace(inputs := layers[0][0].shape[1])
    values = trace.inputs(np.arange(inputs), FORMATS[dtypes.pop()])
    for number, (weights, bias) in enumerate(layers):
        if weights.shape[1] != values.size:
            raise InputError(
                f"module {2 * number} takes {weights.shape[1]} values, not {values.size}"
            )
        require_small(int(np.count_nonzero(weights)))
        picks = np.broadcast_to(np.arange(values.size), weights.shape)
        values = values.apply(activation) if number else values
        values = values.transform(picks, exact(weights)).shift(exact(bias))
    return trace.network(values)


def files(job: "Job") -> "Files":
    said = "These lines load it."
    if (dtype := job.network.dtype) == FLOAT64:
        said += " Without .double(), PyTorch silently rounds the weights to float32."
    code = _LOADING.format(path=str(job.path), cast=_CASTS[dtype])
    job.evidence.lines.append(("PyTorch", said + code))
    return {job.path: _chunks(job)}


def _chunks(job: "Job") -> Iterator[bytes]:
    network, end = job.network, 0
    kind = np.dtype(network.dtype).newbyteorder("<")
    about = {"format": "pt", "widths": json.dumps(network.widths), stamp.KEY: job.stamp}
    header: dict[str, Any] = {"__metadata__": about}
    for number, layer in enumerate(network.layers):
        for name, shape in (("weight", [layer.outputs, layer.inputs]), ("bias", [layer.outputs])):
            start, end = end, end + kind.itemsize * math.prod(shape)
            entry = {"dtype": f"F{8 * kind.itemsize}", "shape": shape, "data_offsets": [start, end]}
            header[f"{2 * number}.{name}"] = entry
    spelled = json.dumps(header).encode()
    spelled += b" " * (-len(spelled) % 8)  # so that the tensors are aligned
    yield struct.pack("<Q", len(spelled)) + spelled
    for layer in network.layers:
        yield layer.dense().astype(kind).tobytes()
        yield layer.bias.astype(kind).tobytes()
