"""Cells as numbers, with one decimal mark for the whole file."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nnbuild.core.errors import InputError, brief
from nnbuild.core.layer import Floats

Rows = list[tuple[int, list[str]]]
"""The line of each row, and its cells."""

_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+−]?\d{1,3}([.,'’\s]\d{3})+([.,]\d+)?")  # noqa: RUF001
_WITH_MARK = {
    mark: re.compile(rf"[-+−]?(\d*|\d{{1,3}}([{other}'\s]\d{{3}})+)[{mark}]\d+([eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}
_MARK_NAMES = {".": "point", ",": "comma"}


class _Cell(NamedTuple):
    line: int
    text: str


def column(rows: Rows, index: int) -> list[str]:
    return [row[index].strip() if index < len(row) else "" for _, row in rows]


def number(cell: str) -> float:
    """NaN if it is none. Either mark is taken as decimal."""
    try:  # Python reads 1_0 as 10
        return np.nan if "_" in cell else float(cell.replace("−", "-").replace(",", "."))
    except ValueError:
        return np.nan


def numbers(rows: Rows, titles: dict[int, str], separator: str, file: str) -> Floats:
    """The columns at the keys of `titles`."""
    columns = [column(rows, index) for index in titles]
    values = np.column_stack([np.fromiter(map(number, cells), np.float64) for cells in columns])
    if not (finite := np.isfinite(values)).all():
        row, place = np.argwhere(~finite)[0]
        index, title = list(titles.items())[place]
        cause = _not_a_number(columns[place][row], title)
        if not row and title and not any(map(re.compile(r"^\W*\d").match, rows[0][1])):
            cause += "; if this line holds units, remove it or begin it with #"
        raise InputError(f"in column {index + 1}, {cause}", f"{file}:{rows[row][0]}")
    if doubt := _doubt(rows, columns, separator):
        cell, reason = doubt
        raise InputError(
            f"the {_MARK_NAMES[_mark(cell.text)]} in '{brief(cell.text)}' is ambiguous, as {reason}; "
            "save the table with commas between columns, decimal points and no thousands marks",
            f"{file}:{cell.line}",
        )
    return values


def points_are_decimal(rows: Rows, separator: str) -> bool:
    """Whether these rows settle it, for a file that has no number with a comma."""
    return _commas_separate(rows, separator) or _is_shown_decimal(rows, ".")


def _not_a_number(cell: str, title: str) -> str:
    under = f" (under '{brief(title)}')" * bool(title)
    if not cell:
        return f"a number is missing{under}"
    if _GROUPED.fullmatch(cell):
        return f"'{brief(cell)}'{under} has a mark between its thousands; remove such marks"
    return f"'{brief(cell)}' is not a finite number{under}"


def _doubt(rows: Rows, columns: Sequence[list[str]], separator: str) -> tuple[_Cell, str] | None:
    """A cell that is read, and why its mark may not be decimal."""

    def first(test: Callable[[str], object]) -> _Cell | None:
        for cells in columns:
            for text in filter(test, cells):
                return _Cell(rows[cells.index(text)][0], text)
        return None

    if (cell := first(_MAYBE_THOUSANDS.fullmatch)) is None:
        comma, point = first(lambda text: "," in text), first(lambda text: "." in text)
        return (comma, _contradicted_by(point)) if comma and point else None
    mark = _mark(cell.text)
    if other := next(_with_mark(rows, "," if mark == "." else "."), None):
        return cell, _contradicted_by(other)
    if _is_shown_decimal(rows, mark) or (mark == "." and _commas_separate(rows, separator)):
        return None
    # Semicolons are what spreadsheets write where a point marks thousands.
    if mark == "," or separator == ";" or any(map(_has_uneven_decimals, columns)):
        return cell, "it may mark thousands and no other number shows that it does not"
    return None


def _mark(text: str) -> str:
    return "," if "," in text else "."


def _contradicted_by(other: _Cell) -> str:
    return f"line {other.line} has '{brief(other.text)}'"


def _with_mark(rows: Rows, mark: str) -> Iterator[_Cell]:
    """Every number that may have it as its decimal mark, also in columns that are not read."""
    for line, row in rows:
        for cell in row:
            if mark in cell and _WITH_MARK[mark].fullmatch(text := cell.strip()):
                yield _Cell(line, text)


def _is_shown_decimal(rows: Rows, mark: str) -> bool:
    return not all(_MAYBE_THOUSANDS.fullmatch(cell.text) for cell in _with_mark(rows, mark))


def _commas_separate(rows: Rows, separator: str) -> bool:
    return separator == "," and len(rows[0][1]) > 1


def _has_uneven_decimals(cells: list[str]) -> bool:
    """What writes 1.25 as 1.250 would not write 900 without decimals."""
    padded = any("." in cell and cell.endswith("0") for cell in cells)
    return padded and any(cell.lstrip("-+−").isdigit() for cell in cells)
