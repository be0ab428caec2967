"""safetensors, with the keys of `torch.nn.Sequential(Linear, ReLU, ..., Linear)`."""

import json
import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from nnbuild.exporting.candidates import Candidate
from nnbuild.exporting.job import Files, Job
from nnbuild.formats import stamp

CANDIDATES = (Candidate,)


def files(job: Job) -> Files:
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
