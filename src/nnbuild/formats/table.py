"""Tables of numbers: .npy, and CSV as people and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from nnbuild.errors import InputError, brief, located, unknown
from nnbuild.formats import npy
from nnbuild.formats.files import read_text, reading, replacing
from nnbuild.layer import Floats, Integers
from nnbuild.network import finite_batch

MAX_BYTES = 500_000_000
_STARTS_AS_DATA = re.compile(
    r"\s*(#[A-Z]|[-+−]?[.,]?[0-9]|[-+]?(nan?|n/a|inf|null)\s*$)", re.IGNORECASE
)
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # but not a spreadsheet's #DIV/0!
_MAYBE_THOUSANDS = re.compile(r"\s*[-+]?[1-9][0-9]{0,2},[0-9]{3}\s*")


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
        cells = _Cells(read_text(path, file, MAX_BYTES), file, names)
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
        return Columns(np.column_stack(columns), found, file, np.array([n for n, _ in cells.body]))


def read(path: Path, names: Sequence[str]) -> Table:
    """One column for each name: by the header if it has them all, and otherwise in order."""
    with located(str(path)):
        if path.suffix.lower() == ".npy":
            return Table(_read_npy(path), has_header=False)
        cells = _Cells(read_text(path, str(path), MAX_BYTES), str(path), names)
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


class _Cells:
    """The text of a CSV file, cut into a header and rows. `names` are the columns wanted."""

    def __init__(self, text: str, name: str, names: Sequence[str]) -> None:
        ending = reversed(text.rstrip()[-100_000:].splitlines())
        last = next(
            (line for line in ending if re.search("[0-9]", line) and not _COMMENT.match(line)), ""
        )
        separator = next((mark for mark in "\t;|," if mark in last), " " if len(names) > 1 else ",")
        header, body = _split_header(_rows(text, separator, name), names)
        if not body:
            raise InputError("has no rows of numbers")
        width = max(_width(row) for row in (header or [], *(row for _, row in body)))
        if header and width > len(header):
            line = next(line for line, row in body if _width(row) > len(header))
            raise InputError(
                "more cells than the header has; is a decimal comma read as a separator?",
                f"{name}:{line}",
            )
        self.name, self.separator, self.width = name, separator, width
        self.header, self.body = header, body
        self.titles = [cell.strip() for cell in header or ()]

    def named(self, names: Sequence[str]) -> list[Floats]:
        titles = self.titles or [""] * self.width
        return [
            _column(self.body, index, titles[index], self.name, self.separator)
            for index in _choose(self.header, self.width, names)
        ]


_Rows = list[tuple[int, list[str]]]


def _rows(text: str, separator: str, name: str) -> _Rows:
    """Those that are neither empty nor comments, each with its line."""
    # The added line is an empty row, unless an open quote takes it in with all the others.
    lines = chain(io.StringIO(text, newline=""), ["\n"])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: _Rows = []
    start = end = 0
    try:
        for row in reader:
            start, end = end + 1, reader.line_num
            if "".join(row).strip() and not _COMMENT.match(row[0]):
                rows.append((end, row))
    except csv.Error as error:
        raise InputError(str(error), f"{name}:{reader.line_num}") from None
    if start < end:
        raise InputError("a quote is never closed", f"{name}:{start}")
    return rows


def _width(row: list[str]) -> int:
    """Without the empty cells at its end."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def _split_header(rows: _Rows, names: Sequence[str]) -> tuple[list[str] | None, _Rows]:
    """The header has the names, or is the last line of words before the numbers. Above it is a title."""
    start = 0
    for index, (_, row) in enumerate(rows[:50]):
        numeric = [bool(_STARTS_AS_DATA.match(cell)) for cell in row if cell.strip()]
        if all(numeric) or (
            start and any(numeric) and len(row) == len(rows[start - 1][1]) == len(rows[-1][1])
        ):
            break
        if not any(numeric):
            start = index + 1
            if {name.lower() for name in names} <= {cell.strip().lower() for cell in row}:
                break
    return (rows[start - 1][1] if start else None), rows[start:]


def _choose(header: list[str] | None, width: int, names: Sequence[str]) -> list[int]:
    titles = [cell.strip() for cell in header or ()]
    if not set(names) <= set(titles):
        titles, names = [title.lower() for title in titles], [name.lower() for name in names]
    counts, places = Counter(titles), {title: index for index, title in enumerate(titles)}
    if repeated := [name for name in names if counts[name] > 1]:
        raise InputError(f"two columns are named '{brief(repeated[0])}'")
    if set(names) <= set(titles):
        return [places[name] for name in names]
    used = [index for index in range(width) if not titles or titles[index]]
    if len(used) == len(names) and all(places.get(name, i) == i for name, i in zip(names, used)):
        return used
    found = f"has the columns {brief(', '.join(titles))}" if titles else f"has {width} columns"
    raise InputError(
        f"{found}, but the network's inputs are {brief(', '.join(names))}; name them in a header"
    )


def _column(body: _Rows, index: int, title: str, name: str, separator: str) -> Floats:
    cells = [row[index] if index < len(row) else "" for _, row in body]
    if commas := [cell for cell in cells if "," in cell]:
        if any("." in cell for cell in cells) or (
            separator != ";" and all(map(_MAYBE_THOUSANDS.fullmatch, commas))
        ):
            line = body[cells.index(commas[0])][0]
            raise InputError(
                f"the comma in '{brief(commas[0])}' is ambiguous; use a decimal point only",
                f"{name}:{line}",
            )
        cells = [cell.replace(",", ".") for cell in cells]
    values = np.fromiter(map(_number, cells), np.float64, len(cells))
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        found = (
            f"'{brief(cells[row])}' is not a finite number"
            if cells[row].strip()
            else "a number is missing"
        )
        found += f" (under '{brief(title)}')" * bool(title)
        raise InputError(f"in column {index + 1}, {found}", f"{name}:{body[row][0]}")
    return values


def _number(cell: str) -> float:
    try:
        return np.nan if "_" in cell else float(cell.replace("−", "-"))  # Python reads 1_0 as 10
    except ValueError:
        return np.nan
