"""safetensors, with the keys of `torch.nn.Sequential(Linear, ReLU, ..., Linear)`."""

import json
import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from nnbuild.core.number_formats import FLOAT32, FLOAT64
from nnbuild.files import stamp
from nnbuild.files.candidates import Candidate
from nnbuild.files.job import Files, Job

CANDIDATES = (Candidate,)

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


def files(job: Job) -> Files:
    said = "These lines load it."
    if (dtype := job.network.dtype) == FLOAT64:
        said += " Without .double(), PyTorch silently rounds the weights to float32."
    code = _LOADING.format(path=str(job.path), cast=_CASTS[dtype])
    job.evidence.lines.append(("PyTorch", said + code))
    return {job.path: _chunks(job)}


def _chunks(job: Job) -> Iterator[bytes]:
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
