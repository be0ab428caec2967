"""The .npz file: docs/files.md describes both layouts, and docs/cnn.md a CNN's."""

import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from nnbuild.cnn import npz
from nnbuild.cnn.model import CNN, Model
from nnbuild.core.errors import InputError, brief, located
from nnbuild.core.layer import Layer
from nnbuild.core.network import MAX_DEPTH, MAX_NEURONS, Network
from nnbuild.core.number_formats import FLOAT32, FLOAT64
from nnbuild.files import npy, stamp
from nnbuild.files.disk import replacing

FORMAT = 1
_FORMATS = (FORMAT, npz.FORMAT_WITH_ORIGIN)
SPARSE_ABOVE = 10_000_000
MAX_DENSE_PARAMS = 250_000_000
_MAX_NUMBERS = 280_000_000
_LAYER_KEY = re.compile(r"([Wb])(0|[1-9][0-9]{0,8})", re.IGNORECASE)

Layout = Literal["dense", "sparse"]


def choose_layout(params: int, wanted: Layout | None) -> Layout:
    if wanted == "dense" and params > MAX_DENSE_PARAMS:
        raise InputError(
            f"the dense layout would take {8 * params / 1e9:,.1f} GB; use --layout sparse"
        )
    return wanted or ("sparse" if params > SPARSE_ABOVE else "dense")


def write(network: Model, path: Path, layout: Layout | None = None) -> str:
    """Returns the layout that was written."""
    if isinstance(network, CNN):
        # Its biases, which are nearly all of it, do not compress.
        written, arrays, method = "cnn", npz.arrays(network), zipfile.ZIP_STORED
        said = npz.meta(network, path)
    else:
        network = network.as_stored()
        written, method = choose_layout(network.params, layout), zipfile.ZIP_DEFLATED
        arrays = _dense_arrays(network) if written == "dense" else _sparse_arrays(network)
        said = dict(network.meta)
    meta = {"format": FORMAT, "layout": written, "dtype": network.dtype, **said}
    # Not numpy.savez, which would hold every dense layer in memory at once.
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w", method, compresslevel=3) as archive,
    ):
        _add(archive, "meta", np.array(json.dumps(meta)))
        for name, array in arrays:
            _add(archive, name, array)
    if isinstance(network, CNN):
        npz.warn_of_rows(network, path)
    return written


def _add(archive: zipfile.ZipFile, name: str, array: np.ndarray) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        np.lib.format.write_array(member, array, allow_pickle=False)


def _dense_arrays(network: Network) -> Iterator[tuple[str, np.ndarray]]:
    for number, layer in enumerate(network.layers, start=1):
        yield f"W{number}", layer.dense()
        yield f"b{number}", layer.bias


def _sparse_arrays(network: Network) -> Iterator[tuple[str, np.ndarray]]:
    layers = network.layers
    yield "layers", np.array(network.widths, dtype=np.int64)
    yield "counts", np.concatenate([np.diff(layer.starts) for layer in layers], dtype=np.int32)
    yield "columns", np.concatenate([layer.columns for layer in layers], dtype=np.int32)
    yield "weights", np.concatenate([layer.weights for layer in layers])
    yield "biases", np.concatenate([layer.bias for layer in layers])


def read(path: Path) -> Model:
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                # A damaged name would hide its array, and a damaged length of a comment the rest.
                archive.open(member).close()
                if b"PK\1\2" in member.comment:
                    raise zipfile.BadZipFile
            return _read_network(_Arrays(archive), path)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, RuntimeError):
        raise InputError(
            "not a whole .npz file: it is cut off, damaged or of another kind"
        ) from None


class _Arrays:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.members = {
            member.filename.removesuffix(".npy"): member for member in archive.infolist()
        }
        self.float_sizes: set[int] = set()
        self.numbers = 0

    def get(self, name: str, kinds: str) -> np.ndarray:
        if (member := self.members.get(name)) is None:
            raise InputError(f"the array {name} is missing")

        def approve(dtype: np.dtype, count: int) -> None:
            if dtype.kind not in kinds or (dtype.kind == "f" and dtype.itemsize > 8):
                raise InputError(f"the array {name} cannot be of type {brief(dtype)}")
            if dtype.kind in "US":
                stamp.require_short(member.file_size // dtype.alignment, name)
            self.numbers += count
            if self.numbers > _MAX_NUMBERS:
                raise InputError(f"too large: it holds more than {_MAX_NUMBERS:,} numbers")

        with self.archive.open(member) as file:
            array = npy.read(file, member.file_size, approve)
        dtype = array.dtype
        if dtype.kind == "f":
            self.float_sizes.add(dtype.itemsize)
        elif dtype.kind in "iu" and array.size and max(int(array.max()), -int(array.min())) > 2**53:
            raise InputError(f"the array {name} has integers too large for float64")
        return array


def _read_network(arrays: _Arrays, path: Path) -> Model:
    meta = _read_meta(arrays) if "meta" in arrays.members else {}
    audited: dict[str, Any] = {
        key: meta[key] for key in ("spec", "target", "domain") if key in meta
    }
    if meta.get("layout") == "cnn":
        return npz.Reader(arrays.get, set(arrays.members)).cnn(audited, meta.get("recording"), path)
    layers = _sparse_layers(arrays) if meta.get("layout") == "sparse" else _dense_layers(arrays)
    single = meta.get("dtype") == FLOAT32 or max(arrays.float_sizes, default=8) < 8
    return Network(tuple(layers), FLOAT32 if single else FLOAT64, audited)


def _read_meta(arrays: _Arrays) -> dict[str, Any]:
    text = arrays.get("meta", "US")
    meta = stamp.json_object(text.item() if text.size == 1 else "", "meta")
    if meta.get("format", FORMAT) not in _FORMATS:
        raise InputError(
            f"its format is {brief(meta['format'])}, and this nnbuild reads up to {max(_FORMATS)}; "
            "upgrade nnbuild"
        )
    return meta


def _dense_layers(arrays: _Arrays) -> list[Layer]:
    matches = list(filter(None, map(_LAYER_KEY.fullmatch, arrays.members)))
    names = {(match[1].lower(), int(match[2])): match[0] for match in matches}
    if not names:
        raise InputError(
            f"expected the arrays W1, b1, W2, ..., not [{brief(', '.join(arrays.members))}]"
        )
    if len(names) < len(matches):
        raise InputError("the names of two arrays differ only in letter case")
    numbers = [number for _, number in names]
    if max(numbers) > MAX_DEPTH:
        raise InputError(f"more than {MAX_DEPTH:,} layers")
    layers = []
    for number in range(min(1, *numbers), max(numbers) + 1):
        weights = arrays.get(names.get(("w", number), f"W{number}"), "fiub")
        bias = arrays.get(names.get(("b", number), f"b{number}"), "fiub")
        with located(f"{arrays.archive.filename}: W{number}"):
            layers.append(
                Layer.from_dense(
                    weights, bias.ravel() if bias.size == max(bias.shape, default=1) else bias
                )
            )
    return layers


def _sparse_layers(arrays: _Arrays) -> list[Layer]:
    widths, counts, columns = (arrays.get(name, "i") for name in ("layers", "counts", "columns"))
    weights, biases = (
        arrays.get(name, "f").astype(np.float64, copy=False) for name in ("weights", "biases")
    )
    misfit = InputError("the sparse arrays do not fit one another")
    if (
        any(array.ndim != 1 for array in (widths, counts, columns, weights, biases))
        or not 1 < len(widths) <= MAX_DEPTH + 1
    ):
        raise misfit
    if (
        widths.min() < 1
        or widths.max() > MAX_NEURONS
        or not widths[1:].sum() == len(counts) == len(biases)
    ):
        raise misfit
    if (
        counts.min() < 0
        or counts.max() > len(columns)
        or not counts.sum() == len(columns) == len(weights)
    ):
        raise misfit
    starts, layers, row = np.append(0, np.cumsum(counts, dtype=np.int64)), [], 0
    for inputs, outputs in zip(widths.tolist(), widths[1:].tolist()):
        own = starts[row : row + outputs + 1]
        terms = slice(own[0], own[-1])
        layer = Layer(
            inputs, own - own[0], columns[terms], weights[terms], biases[row : row + outputs]
        )
        positions = layer.rows * inputs + layer.columns
        if (
            np.any(layer.columns < 0)
            or np.any(layer.columns >= inputs)
            or np.any(np.diff(positions) <= 0)
        ):
            raise misfit
        layers.append(
            layer if layer.weights.all() else Layer.from_sparse(layer.sparse().copy(), layer.bias)
        )
        row += outputs
    return layers
