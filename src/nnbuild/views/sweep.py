"""A sweep as a table for 80 columns, as CSV and as LaTeX; and its progress bar."""

import csv
import io
import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console, Group, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from nnbuild.digits import above, below, rounded
from nnbuild.sweeps import SIZES, Cell, Sweep
from nnbuild.views.plots.pictures import counted, plain
from nnbuild.views.tables import VERDICT_STYLES, facts

_WIDTH = 80
_LATEX = str.maketrans(
    {each: "\\" + each for each in "#$%&_{}"}
    | {each: f"{{{each}}}" for each in "[]*"}  # after \\, these would be read as its options
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def spelled(value: Any) -> str:
    """A value as a spec would have it."""
    if isinstance(value, list):
        return f"[{', '.join(map(spelled, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {spelled(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float) and abs(value) < float("inf"):
        return next(
            text for digits in range(1, 18) if float(text := rounded(value, digits)) == value
        )
    return value if isinstance(value, str) else json.dumps(value)


def _size(cell: Cell, size: str) -> str:
    return f"{getattr(cell.report, size):,}" if cell.report else "-"


def _error(cell: Cell) -> tuple[str, str] | None:
    """The proved bound, rounded up; or, if there is none, the error that was seen, rounded down."""
    if not cell.report or not (error := cell.report.error):
        return None
    return ("≥", below(error.lower, 3)) if error.upper is None else ("≤", above(error.upper, 3))


def table(found: Sweep) -> RenderableType:
    cells = found.cells
    remarks = {remark: f"[{k}]" for k, remark in enumerate(_remarks(found), start=1)}
    values = [
        [plain(key, 40), *(plain(spelled(c.values[key]), 60) for c in cells)] for key in found.keys
    ]
    sizes = {size: [size, *(_size(cell, size) for cell in cells)] for size in SIZES}
    errors = ["sup error", *(" ".join(_error(cell) or "-") for cell in cells)]
    verdicts = ["verdict", *(f"{c.verdict} {remarks.get(c.remark, '')}".strip() for c in cells)]
    for size in ("params", "neurons", "depth"):
        needed = sum(
            min(max(map(len, each)), 20) + 2
            for each in (*values, *sizes.values(), errors, verdicts)
        )
        if needed - 2 > _WIDTH:
            del sizes[size]

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in values:
        grid.add_column(Text(column[0]), justify="right", overflow="fold")
    for size in sizes:
        grid.add_column(size, justify="right", no_wrap=True)
    for column in (errors, verdicts):
        grid.add_column(column[0], no_wrap=True)
    for cell, row in zip(cells, list(zip(*values, *sizes.values(), errors, verdicts))[1:]):
        grid.add_row(*map(Text, row[:-1]), Text(row[-1], VERDICT_STYLES.get(cell.verdict, "red")))
    counts = ", ".join(f"{n} {verdict}" for verdict, n in Counter(c.verdict for c in cells).items())
    notes = (
        [facts([(mark, plain(remark, 400)) for remark, mark in remarks.items()])] if remarks else []
    )
    summary = Text(f"{counted(len(cells), 'cell')}: {counts}")
    return Group(Text(plain(found.source, 200), "bold"), grid, "", *notes, summary)


def _remarks(found: Sweep) -> list[str]:
    return list(dict.fromkeys(filter(None, (cell.remark for cell in found.cells))))


def as_csv(found: Sweep) -> str:
    """Every number with the digits that give it back exactly."""
    rows, text = found.rows(), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(rows[0])
    writer.writerows(["" if x is None else spelled(x) for x in row.values()] for row in rows)
    return text.getvalue()


def as_latex(found: Sweep) -> str:
    """A tabular to `\\input`."""

    def line(entries: list[str]) -> str:
        return " & ".join(entries) + r" \\"

    def row(cell: Cell) -> list[str]:
        values = [
            f"${_math(spelled(value))}$"
            if type(value) in (int, float)
            else _escaped(spelled(value))
            for value in cell.values.values()
        ]
        error = "--"
        if bound := _error(cell):
            error = "$" + {"≤": r"\le ", "≥": r"\ge "}[bound[0]] + _math(bound[1]) + "$"
        sizes = [_size(cell, size).replace("-", "--") for size in SIZES]
        return [*values, *sizes, error, cell.verdict]

    lines = [
        rf"% {plain(found.source, 200)}. Needs \usepackage{{booktabs}}.",
        rf"\begin{{tabular}}{{{'r' * (len(found.keys) + len(SIZES))}ll}}",
        r"\toprule",
        line([*map(_escaped, found.keys), *SIZES, "sup error", "verdict"]),
        r"\midrule",
        *(line(row(cell)) for cell in found.cells),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return plain(text, 200).translate(_LATEX)


def _math(number: str) -> str:
    digits, _, power = number.partition("e")
    return f"{digits} \\times 10^{{{power}}}".removeprefix(r"1 \times ") if power else digits


@contextmanager
def cell_bar() -> Iterator[Callable[[int, int], None]]:
    columns = "cells", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
