"""Dates and clock times, as seconds."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial

import numpy as np

from nnbuild.core.errors import InputError, brief
from nnbuild.core.layer import Floats

DAY = 86_400
_LONGEST = 64
_DATE = re.compile(
    r"\d{4}-\d\d|\d{8}T\d|\d{4}[/.]\d\d?[/.]\d|\d[-/]\d\d?[-/]\d\d|\d\.\d\d?\.\d{4}"
    r"|\d[- ][a-z]{3,9}[- ]\d\d|[a-z]{3} \d\d?, \d{4}",
    re.IGNORECASE,
)
_TIME = re.compile(
    r"(?P<date>.*?)[T, ]*(?P<first>\d+):(?P<second>\d\d)(:(?P<third>\d\d))?(?P<fraction>[.,]\d+)?"
    r" ?(?P<half>[AP]M)?( ?(Z|UTC))?",
    re.IGNORECASE,
)
_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%d-%m-%Y", "%m-%d-%Y"),
)


def has_date(cell: str) -> bool:
    return len(cell) <= _LONGEST and bool(_DATE.search(cell))


def has_time(cell: str) -> bool:
    return len(cell) <= _LONGEST and bool(re.search(r"\d:\d\d|\dT\d", cell))


def seconds(cells: Sequence[str], place: Callable[[int], str]) -> Floats:
    """From some origin. All cells must be in one format; `place` names a row for a message."""
    formats = _DATE_FORMATS if has_date(cells[0]) else ("",)
    readings = [_as_far_as_possible(_iso, cells)]
    if len(readings[0]) < len(cells):
        readings += [_as_far_as_possible(partial(_spelled, format=each), cells) for each in formats]
    if not (whole := [np.array(each) - each[0] for each in readings if len(each) == len(cells)]):
        row = max(map(len, readings))
        cause = f"'{brief(cells[row])}' is no date or time in a known format"
        raise InputError(cause if cells[row] else "a time is missing", place(row))
    if (differs := np.ptp(whole, axis=0) > 1).any():
        row = int(differs.argmax())
        cause = f"'{brief(cells[row])}' may have the day or the month first (write 2026-01-31)"
        raise InputError(cause, place(row))
    return np.asarray(whole[0])


def _as_far_as_possible(read: Callable[[str], float], cells: Sequence[str]) -> list[float]:
    found = []
    with suppress(ValueError):
        for cell in cells:
            found.append(read(cell))
    return found


def _iso(cell: str) -> float:
    moment = datetime.fromisoformat(cell)
    # With no zone it is taken as written, whatever the zone of this machine.
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _spelled(cell: str, format: str) -> float:
    """A date in this format, which is empty for none, and then perhaps a time of day."""
    if not 0 < len(cell) <= _LONGEST:
        raise ValueError
    if not (time := _TIME.fullmatch(cell)):
        return _midnight(cell, format)
    parts = [int(part) for part in time.group("first", "second", "third") if part]
    fraction = float((time["fraction"] or "0").replace(",", "."))
    # Of two parts, 12:34.5 has minutes and seconds, and 12:34 has hours and minutes.
    hours, minutes, rest, *_ = [0, *parts] if len(parts) == 2 and time["fraction"] else [*parts, 0]
    if time["half"]:
        hours = hours % 12 + 12 * (time["half"].upper() == "PM")
    return _midnight(time["date"], format) + 3600 * hours + 60 * minutes + rest + fraction


@lru_cache(maxsize=64)
def _midnight(date: str, format: str) -> float:
    if not (date or format):
        return 0.0
    return datetime.strptime(date, format).replace(tzinfo=UTC).timestamp()
