"""From the bytes of an ONNX file to its model and its stored numbers.

protobuf parses everything but the data of large tensors. Those are taken from the stream as it
passes, and only their nonzeros are kept (https://protobuf.dev/programming-guides/encoding/).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import GraphProto, ModelProto, SparseTensorProto, TensorProto, helper
from onnx.numpy_helper import to_array

from nnbuild.core.errors import InputError, brief
from nnbuild.core.network import MAX_NONZEROS
from nnbuild.files.folding import require_small
from nnbuild.files.onnx.sparse import Array, Sparse, nonzeros_of
from nnbuild.files.onnx.tensors import FLOAT_TYPES, MISFITS, WHOLE_TYPES

MAX_BYTES = 2**31 - 1
_MAX_PARSED_BYTES = 500_000_000
_MAX_FIELDS = 2_000_000
_LARGE = 1 << 16
"""In bytes. A shorter field is left to protobuf, with all that is inside it."""

_VARINT, _SIZED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}
_GRAPH, _INITIALIZER = ModelProto.GRAPH_FIELD_NUMBER, GraphProto.INITIALIZER_FIELD_NUMBER
_PLAIN_DATA = {
    (TensorProto.FLOAT_DATA_FIELD_NUMBER, TensorProto.FLOAT),
    (TensorProto.DOUBLE_DATA_FIELD_NUMBER, TensorProto.DOUBLE),
    *((TensorProto.RAW_DATA_FIELD_NUMBER, kind) for kind in FLOAT_TYPES),
}
"""The fields and types whose bytes are the entries, end to end."""
_DATA_FIELDS = {"raw_data", "float_data", "double_data", "int32_data", "external_data"}


@contextmanager
def about(subject: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error.cause}") from None


def parse(file: BufferedIOBase, folder: Path | None) -> tuple[ModelProto, "Store"]:
    """`folder` is where side files are, if the model has a file."""
    model, stream = ModelProto(), _Stream(file)
    try:
        stream.merge(model, None)
    except (DecodeError, UnicodeDecodeError):
        model.Clear()
    if not model.HasField("graph") or not model.opset_import:
        raise InputError("not an ONNX model, or cut off")
    return model, Store(stream.taken, folder)


class _Stream:
    def __init__(self, file: BufferedIOBase) -> None:
        self.file, self.place = file, 0
        self.fields = self.parsed = self.nonzeros = 0
        self.taken: dict[str, Sparse | Array] = {}

    def read(self, count: int) -> bytes:
        self.place += count
        if len(content := self.file.read(count)) < count:
            raise DecodeError
        return content

    def varint(self, spelled: bytearray) -> int:
        value = 0
        for shift in range(0, 70, 7):
            spelled += self.read(1)
            value |= (spelled[-1] & 0x7F) << shift
            if spelled[-1] < 0x80:
                return value
        raise DecodeError

    def merge(self, message: Any, end: int | None) -> Sparse | None:
        """Fills a message from the bytes up to `end`. Returns the data that it took out of it."""
        data = None
        while self.file.peek(1) if end is None else self.place < end:  # type: ignore[attr-defined]
            number, size, spelled = self.field(end)
            if size >= _LARGE and (type(message), number) == (ModelProto, _GRAPH):
                self.merge(message.graph, self.place + size)
            elif size >= _LARGE and (type(message), number) == (GraphProto, _INITIALIZER):
                self.initializer(message.initializer.add(), size)
            elif size >= _LARGE and data is None and _is_all_data(message, number, size):
                data = nonzeros_of(self.read, _dtype(message), tuple(message.dims))
            else:
                self.parsed += size
                if self.parsed > _MAX_PARSED_BYTES:
                    raise InputError(f"too large: over {_MAX_PARSED_BYTES:,} bytes beside weights")
                message.MergeFromString(bytes(spelled) + self.read(size))
        return data

    def field(self, end: int | None) -> tuple[int, int, bytearray]:
        """The next one's number, the bytes of it that are still unread, and those that are read."""
        number, kind = divmod(self.varint(spelled := bytearray()), 8)
        if kind in (_VARINT, _SIZED):
            size = self.varint(spelled) * (kind == _SIZED)
        elif (size := _FIXED_SIZES.get(kind, 0)) == 0:
            raise DecodeError
        if self.place + size > (MAX_BYTES if end is None else end):
            raise DecodeError
        self.fields += 1
        if self.fields > _MAX_FIELDS:
            raise InputError(f"too large: it has more than {_MAX_FIELDS:,} parts")
        return number, size, spelled

    def initializer(self, tensor: TensorProto, size: int) -> None:
        if (data := self.merge(tensor, self.place + size)) is None:
            return
        # A later field could give it other data, or another type or shape.
        has_more = not _DATA_FIELDS.isdisjoint(field.name for field, _ in tensor.ListFields())
        if has_more or (data.shape, data.values.dtype) != (tuple(tensor.dims), _dtype(tensor)):
            raise DecodeError
        self.nonzeros += data.size
        if self.nonzeros > MAX_NONZEROS:
            raise InputError(f"too large: more than {MAX_NONZEROS:,} weights are not zero")
        self.taken[tensor.name] = data.if_worth_it()


def _dtype(tensor: TensorProto) -> np.dtype:
    if tensor.data_type not in (*FLOAT_TYPES, *WHOLE_TYPES):
        raise InputError("its type is not a float or an integer of 8 bits or more, or bool")
    return np.dtype(helper.tensor_dtype_to_np_dtype(tensor.data_type))


def _is_all_data(message: Any, number: int, size: int) -> bool:
    return (
        isinstance(message, TensorProto)
        and (number, message.data_type) in _PLAIN_DATA
        and len(message.dims) < 32
        and min(message.dims, default=0) > 0
        and size == prod(message.dims) * _dtype(message).itemsize
    )


class Store:
    """The numbers of a model's tensors, wherever they are kept."""

    def __init__(self, taken: dict[str, Sparse | Array], folder: Path | None) -> None:
        self._taken, self._folder = taken, folder

    def initializer(self, name: str, tensor: TensorProto | SparseTensorProto) -> Sparse | Array:
        with about(f"tensor '{brief(name)}'"):
            return self._taken[name] if name in self._taken else self.numbers(tensor)

    def numbers(self, tensor: TensorProto | SparseTensorProto) -> Sparse | Array:
        try:
            if min(tensor.dims, default=0) < 0:
                raise ValueError
            if isinstance(tensor, SparseTensorProto):
                return self._listed(tensor).if_worth_it()
            dtype = _dtype(tensor)
            if tensor.data_location == TensorProto.EXTERNAL:
                return self._beside(tensor, dtype).if_worth_it()
            require_small(prod(tensor.dims))
            return to_array(tensor)
        except InputError:
            raise
        except MISFITS:
            raise InputError(f"its data do not fit its shape {brief(list(tensor.dims))}") from None

    def _listed(self, tensor: SparseTensorProto) -> Sparse:
        """The standard has the places ascending, each as one number or as one for each axis."""
        shape, places = tuple(tensor.dims), np.asarray(self.numbers(tensor.indices))
        values = np.asarray(self.numbers(tensor.values))
        places = np.ravel_multi_index(tuple(places.T), shape) if places.ndim == 2 else places
        ends = np.concatenate([[-1], places, [prod(shape)]], dtype=np.int64, casting="safe")
        if places.shape != values.shape or (ends[1:] <= ends[:-1]).any():
            raise ValueError
        return Sparse(shape, ends[1:-1], values)

    def _beside(self, tensor: TensorProto, dtype: np.dtype) -> Sparse:
        """Weights in a side file, which must be a plain file in the model's folder or below."""
        if self._folder is None:
            raise InputError(
                "it is in a side file; give the model's path, or load it with its data"
            )
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, offset = entries.get("location", ""), int(entries.get("offset", 0))
        length = prod(tensor.dims) * dtype.itemsize
        if offset < 0 or int(entries.get("length", length)) != length:
            raise ValueError
        with about(f"side file '{brief(location)}'"):
            try:
                side = (self._folder / location).resolve()
                if not side.is_relative_to(self._folder.resolve()):
                    raise InputError("outside the model's folder")
                if not side.is_file():
                    raise InputError("missing; keep it beside the model")
                if offset + length > side.stat().st_size:
                    raise InputError("cut off")
                with side.open("rb") as file:
                    file.seek(offset)
                    return nonzeros_of(file.read, dtype, tuple(tensor.dims))
            except (OSError, RuntimeError):  # The second is a loop of links.
                raise InputError("cannot be read") from None
