"""The columns of a recording that tell the time, and the gaps that they show."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from nnbuild.core.errors import InputError, brief, unknown
from nnbuild.core.layer import Floats, Integers
from nnbuild.files.tables import times, titles
from nnbuild.files.tables.cells import Cells

_WORDS = {"time", "timestamp", "datetime", "date", "clock", "elapsed", "stamp"}
_UNITS = {"s", "sec", "secs", "seconds", "ms", "msec", "millis", "milliseconds", "us", "μs", "usec"}
_UNITS |= {"micros", "microseconds", "ns", "nsec", "min", "minutes", "h", "hours", "days", "years"}
_MAYBE = {"t", "ts", "epoch", "utc", "year", *_UNITS} - {"s", "h", "min"}


class _Likeness(Enum):
    NONE = "it is not a clock"
    POSSIBLE = "it is a clock if its values are in order"
    CLEAR = "it is a clock, or else the user must be told"


def jumps(steps: Floats | Integers) -> NDArray[np.bool_]:
    """The steps that go back, or are over 1.5 times the usual one."""
    forward = steps[steps > 0]
    return (steps < 0) | (steps > 1.5 * (np.median(forward) if len(forward) else 0))


@dataclass
class Clocks:
    """What the clocks of one table say. Each that can be used counts."""

    cells: Cells
    gaps: list[NDArray[np.bool_]] = field(default_factory=list)
    unusable: list[InputError] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    in_time: bool = False
    """Whether the rows follow one another in time, as far as can be told."""

    @classmethod
    def named(cls, cells: Cells, name: str) -> "Clocks":
        if not titles.has_all(cells.titles, [name]):
            raise InputError(unknown("time column", name, cells.titles), cells.name)
        clocks = cls(cells)
        clocks._read(dict.fromkeys(titles.by_name(cells.titles, [name]), _Likeness.CLEAR))
        if clocks.unusable:
            raise clocks.unusable[0]
        return clocks

    @classmethod
    def noticed(cls, cells: Cells, measured: Sequence[str]) -> "Clocks":
        """`measured` are the inputs and outputs, which are clocks only if their titles insist."""
        taken = {index for found in titles.matching(cells.titles, measured) for index in found}
        columns = {
            index: _likeness(title, cells.texts(index), is_measured=index in taken)
            for index, title in enumerate(cells.titles)
        }
        clocks = cls(cells)
        clocks._read({index: like for index, like in columns.items() if like != _Likeness.NONE})
        return clocks

    def _read(self, columns: dict[int, _Likeness]) -> None:
        ticks: dict[int, Floats] = {}
        kinds: dict[tuple[bool, bool], int] = {}
        for index in columns if len(self.cells.lines) > 1 else ():
            texts = self.cells.texts(index)
            kind = _date_and_time(texts)
            try:
                ticks[index] = (
                    times.seconds(texts, lambda row: f"{self.cells.name}:{self.cells.lines[row]}")
                    if any(kind)
                    else self.cells.numbers([index])[:, 0].clip(-1e300, 1e300)
                )
                kinds.setdefault(kind, index)
            except InputError as error:
                self._give_up(index, error.cause, error.place)
                self.in_time |= columns[index] == _Likeness.CLEAR
        if (time := kinds.get((False, True))) is not None:
            if (date := kinds.get((True, False))) is not None:
                ticks[time] += ticks.pop(date)
            else:
                past_midnight = np.diff(ticks[time], prepend=0) < -times.DAY / 2
                ticks[time] += times.DAY * np.cumsum(past_midnight)
        for index, values in ticks.items():
            self._use(index, np.diff(values), columns[index])

    def _use(self, index: int, steps: Floats, likeness: _Likeness) -> None:
        moves, rises = np.count_nonzero(steps), np.count_nonzero(steps > 0)
        if 0.25 * moves <= rises <= 0.75 * moves:
            if likeness == _Likeness.CLEAR:
                self._give_up(index, "its values do not keep rising", self.cells.name)
            return
        about = f"{self.cells.name}: the clock {self._label(index)}"
        if backwards := rises < 0.25 * moves:
            self.doubts.append(f"{about} runs backwards, but the rows are taken from the top down")
        if moves < 0.75 * len(steps):
            self.doubts.append(f"{about} often stands still, so it cannot show every gap")
        self.gaps.append(jumps(-steps if backwards else steps))
        self.in_time = True

    def _give_up(self, index: int, cause: str, place: str | None) -> None:
        cause = f"gaps in time cannot be found from the column {self._label(index)}: {cause}"
        self.unusable.append(InputError(cause, place))

    def _label(self, index: int) -> str:
        title = self.cells.titles[index]
        return f"'{brief(title)}'" if title else str(index + 1)


def _date_and_time(cells: Sequence[str]) -> tuple[bool, bool]:
    """Whether a column's first cells show each."""
    return any(map(times.has_date, cells[:5])), any(map(times.has_time, cells[:5]))


def _likeness(title: str, cells: Sequence[str], *, is_measured: bool) -> _Likeness:
    (name, unit), (first, *later) = titles.split_unit(title), titles.words(title) or [""]
    # A capital T is as often a temperature.
    is_t = name[:1] == first == "t" and set(later) <= _UNITS
    if is_t or first in _WORDS:
        return _Likeness.CLEAR
    if is_measured:
        return _Likeness.NONE
    if _WORDS.intersection(later) or any(_date_and_time(cells)):
        return _Likeness.CLEAR
    hinted = first in _MAYBE and set(later) <= _UNITS
    if hinted or unit.casefold() in _UNITS or "time" in name.casefold():
        return _Likeness.POSSIBLE
    return _Likeness.NONE
