"""The cells of a CSV file, as people and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from nnbuild.errors import InputError, brief
from nnbuild.layer import Floats, Integers

_HEAD = 200_000
_STARTS_AS_DATA = re.compile(
    r"\s*(#[A-Z]|[-+−]?[.,]?[0-9]|[-+]?(nan?|n/a|inf|null)\s*$)", re.IGNORECASE
)
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # but not a spreadsheet's #DIV/0!
_MAYBE_THOUSANDS = re.compile(r"\s*[-+]?[1-9][0-9]{0,2},[0-9]{3}\s*")


class Cells:
    """The text of a CSV file, cut into a header and rows. `names` are the columns wanted."""

    def __init__(self, text: str, name: str, names: Sequence[str]) -> None:
        ending = reversed(text.rstrip()[-100_000:].splitlines())
        last = next(
            (line for line in ending if re.search("[0-9]", line) and not _COMMENT.match(line)), ""
        )
        separator = next((mark for mark in "\t;|," if mark in last), " " if len(names) > 1 else ",")
        plain = _plain_numbers(text, separator, names) if len(text) > _HEAD else None
        header, body = _split_header(_rows(_head(text) if plain else text, separator, name), names)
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
        self.numbers = plain[0] if plain else None
        self.lines: Integers = plain[1] if plain else np.array([line for line, _ in body])
        self.titles = [cell.strip() for cell in header or ()]

    def named(self, names: Sequence[str]) -> list[Floats]:
        if self.numbers is not None:
            return [self.numbers[:, index] for index in _choose(self.header, self.width, names)]
        titles = self.titles or [""] * self.width
        return [
            _column(self.body, index, titles[index], self.name, self.separator)
            for index in _choose(self.header, self.width, names)
        ]


_Rows = list[tuple[int, list[str]]]


def _head(text: str) -> str:
    return text[: text.rfind("\n", 0, _HEAD) + 1]


def _plain_numbers(
    text: str, separator: str, names: Sequence[str]
) -> tuple[Floats, Integers] | None:
    """A long file's rows and their lines, if all are just numbers: NumPy reads those far faster."""
    if text.count("\r") != text.count("\r\n"):  # the two readers would count lines differently
        return None
    with suppress(ValueError):
        header, body = _split_header(_rows(_head(text), separator, ""), names)
        if not body or (header and len(header) != len(body[0][1])):
            return None
        content, first = text.encode().rstrip(), body[0][0]
        options: dict[str, Any] = {"delimiter": separator, "comments": None, "ndmin": 2}
        numbers = np.loadtxt(io.BytesIO(content), skiprows=first - 1, encoding="utf-8", **options)
        lines = np.arange(first, content.count(b"\n") + 2)
        if numbers.shape == (len(lines), len(body[0][1])) and np.isfinite(numbers).all():
            return numbers, lines
    return None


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
