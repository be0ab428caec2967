"""Files that may be packed with gzip. Each is held to the limits of its unpacked form."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from nnbuild.core.errors import InputError

_PIECE = 1 << 24


def is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def suffix_of(path: Path) -> str:
    """That of the format, so `.onnx` for `model.onnx.gz`."""
    return (Path(path.stem) if is_packed(path) else path).suffix.lower()


@contextmanager
def unpacked(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with gzip.open(path) if is_packed(path) else path.open("rb") as file:
            yield file
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise InputError(
            "not a whole .gz file: it is cut off, damaged or of another kind"
        ) from None


def content_of(path: Path, limit: int) -> bytes:
    """The size is found first, so that a small file that unpacks to a vast one takes no memory."""
    with unpacked(path) as file:
        size = 0 if is_packed(path) else path.stat().st_size
        while is_packed(path) and size <= limit and (piece := file.read(_PIECE)):
            size += len(piece)
        if size > limit:
            raise InputError(f"larger than {limit:,} bytes" + " when unpacked" * is_packed(path))
        file.seek(0)
        return file.read(size)
