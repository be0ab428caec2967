"""Tables of numbers, in .npy and CSV files."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nnbuild.errors import InputError, brief, located, unknown
from nnbuild.formats import npy
from nnbuild.formats.cells import Cells
from nnbuild.formats.files import read_text, reading, replacing
from nnbuild.layer import Floats, Integers
from nnbuild.network import finite_batch

MAX_BYTES = 500_000_000


@dataclass(frozen=True)
class Table:
    values: Floats
    has_header: bool


@dataclass(frozen=True)
class Columns:
    """Named columns of a file, with the line that each row was on."""

    values: Floats
    names: list[str]
    file: str
    lines: Integers

    def place(self, row: int) -> str:
        return f"{self.file}:{self.lines[row]}"


def read_columns(path: Path, names: Sequence[str], optional: Sequence[str] = ()) -> Columns:
    """As `read`, but a header must have every name. The first `optional` one of numbers is added."""
    with located(file := str(path)):
        if path.suffix.lower() == ".npy":
            values = finite_batch(_read_npy(path), len(names))
            return Columns(values, list(names), file, 1 + np.arange(len(values)))
        cells = Cells(read_text(path, file, MAX_BYTES), file, names)
        titles = {title.lower() for title in cells.titles}
        if missing := [name for name in names if titles and name.lower() not in titles]:
            raise InputError(unknown("column", missing[0], cells.titles))
        distinct = list(dict.fromkeys(names))
        by_name = dict(zip(distinct, cells.named(distinct)))
        columns, found = [by_name[name] for name in names], list(names)
        for name in filter(cells.titles.__contains__, optional):
            with suppress(InputError):
                columns += cells.named([name])
                found.append(name)
                break
        return Columns(np.column_stack(columns), found, file, cells.lines)


def read(path: Path, names: Sequence[str]) -> Table:
    """One column for each name: by the header if it has them all, and otherwise in order."""
    with located(str(path)):
        if path.suffix.lower() == ".npy":
            return Table(_read_npy(path), has_header=False)
        cells = Cells(read_text(path, str(path), MAX_BYTES), str(path), names)
        return Table(np.column_stack(cells.named(names)), cells.header is not None)


def write(path: Path, values: Floats, header: Sequence[str] | None) -> None:
    if path.suffix.lower() not in (".csv", ".npy"):
        raise InputError("a table must end in .csv or .npy", str(path))
    with replacing(path) as file:
        if path.suffix.lower() == ".npy":
            # Given a real file, NumPy writes past Python, and misses a full disk at the very end.
            content = io.BytesIO()
            np.save(content, values.astype(np.float64) if values.dtype == object else values)
            file.write(content.getbuffer())
        else:
            file.write(as_csv(values, header).encode())


def as_csv(values: Floats, header: Sequence[str] | None) -> str:
    """Every number with the digits that give it back exactly."""
    rows = map(",".join, zip(*(map(repr, column) for column in values.T.tolist())))
    return "".join(
        f"{line}\n" for line in ([",".join(map(_quoted, header)), *rows] if header else rows)
    )


def _quoted(title: str) -> str:
    return '"' + title.replace('"', '""') + '"' if re.search(r'[",\r\n]', title) else title


def _read_npy(path: Path) -> Floats:
    def approve(dtype: np.dtype, _: int) -> None:
        if dtype.kind not in "biuf":
            raise InputError(f"inputs must be real numbers, not of type {brief(dtype)}")

    try:
        with reading(str(path)), path.open("rb") as file:
            values = npy.read(file, path.stat().st_size, approve)
    except InputError:
        raise
    except (ValueError, EOFError):
        raise InputError("not a whole .npy file of numbers") from None
    with np.errstate(all="ignore"):  # a long double may overflow, and is then refused
        values = np.atleast_1d(values).astype(np.float64, copy=False)
    if not (finite := np.isfinite(values)).all():
        row = np.unravel_index(finite.argmin(), values.shape)[0]
        raise InputError(f"row {row + 1} has NaN or infinity")
    return values
