"""A recording in a table, as windows for training, validation and test."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nnbuild.cnn.request import Task
from nnbuild.cnn.ridge import Ridge, Scaling
from nnbuild.cnn.windows import Windows, sliding
from nnbuild.errors import InputError
from nnbuild.formats import table
from nnbuild.layer import Floats, Integers

_LOG = logging.getLogger("nnbuild")
_TIME_NAMES = ("t", "time", "timestamp")
_FEWEST_WINDOWS = 10
_MOST_CELLS = 100_000_000


class Recording(NamedTuple):
    values: Floats
    runs: Integers
    """For each row, the number of gaps before it."""

    def full(self, start: int, stop: int, span: int) -> Integers:
        """The first rows of all stretches of `span` rows, in this range, that cross no gap."""
        first = np.arange(start, max(stop - span + 1, start))
        return np.extract(self.runs[first] == self.runs[span - 1 :][first], first)


def read_recording(path: Path, names: Sequence[str], time: str | bool) -> Recording:
    """A gap is a line with no numbers between two rows, or a time step over 1.5 times the usual."""
    clocks = [time] if isinstance(time, str) else _TIME_NAMES if time else ()
    read = table.read_columns(path, names, optional=clocks)
    if isinstance(time, str) and len(read.names) == len(names):
        _LOG.warning("warning: %s has no column of numbers named '%s' to find gaps in", path, time)
    if (vast := np.abs(read.values) > 1e150).any():
        row, column = np.argwhere(vast)[0]
        raise InputError(f"a value of '{read.names[column]}' is above 1e150", read.place(row))
    gaps = np.zeros(len(read.values) - 1, bool)
    for steps in map(np.diff, (read.lines, *read.values.T[len(names) :])):
        # A column that does not keep rising is no clock, whatever its name.
        if len(steps) and (steps > 0).mean() > 0.75:
            usual = np.median(steps)
            gaps |= (steps > 1.5 * usual) | (steps < 0)
    if gaps.any():
        _LOG.warning(
            "warning: %s: a gap comes before this row (%d in all); windows across one are left out",
            read.place(int(gaps.argmax()) + 1),
            gaps.sum(),
        )
    return Recording(read.values[:, : len(names)], np.append(0, np.cumsum(gaps)))


def full_windows(path: Path, task: Task, length: int) -> tuple[Integers, Floats]:
    """The index of the last row of each, and its inputs."""
    recording = read_recording(path, task.inputs, task.time)
    if not len(first := recording.full(0, len(recording.values), length)):
        raise InputError(f"has no {length} rows in a row, which one window needs", str(path))
    return first + length - 1, sliding(recording.values, length)[first]


def read_task(task: Task, length: int) -> tuple[Scaling, list[Windows]]:
    """The box, and the three parts. No window crosses from one part to the next."""
    recording = read_recording(task.csv, [*task.inputs, *task.outputs], task.time)
    x, y = np.hsplit(recording.values, [len(task.inputs)])
    rows, span, place = len(x), length + task.horizon, str(task.csv)
    if x.size * length > _MOST_CELLS:
        raise InputError(f"its windows would hold more than {_MOST_CELLS:,} numbers", place)
    cuts = [0, *(task.split or (rows * 70 // 100, rows * 85 // 100)), rows]
    if cuts[2] >= rows:
        raise InputError(f"has {rows:,} rows, but split starts the test at row {cuts[2]:,}", place)
    parts, windows = [], sliding(x, length)
    for name, start, stop in zip(("training", "validation", "test"), cuts, cuts[1:]):
        if len(first := recording.full(start, stop, span)) < _FEWEST_WINDOWS:
            raise InputError(
                f"too few rows: the {stop - start:,} {name} rows from row {start:,} hold "
                f"{len(first)} windows of {span:,} rows, and {_FEWEST_WINDOWS} are needed",
                place,
            )
        now, later = y[first + length - 1], y[first + span - 1]
        origin = now if task.difference else 0
        parts.append(Windows(first + length - 1, windows[first], later - origin, now - origin))
    seen = x[: cuts[1]]
    if (constant := np.ptp(seen, axis=0) == 0).any():
        raise InputError(
            f"the column '{task.inputs[constant.argmax()]}' is constant on the training rows "
            f"0 to {cuts[1] - 1:,}, so nothing can be learnt from it; leave it out of inputs",
            place,
        )
    centre = seen.mean(axis=0)
    radius = 2 * np.abs(seen - centre).max(axis=0)
    box = np.column_stack([centre - radius, centre + radius])
    return Scaling(box.repeat(length, axis=0)), parts


def ridge_regression(training: Windows, scaling: Scaling) -> tuple[Ridge, ...]:
    """The linear baseline for each output, as a function of z: standardised inputs, penalty 1."""
    z = scaling.inward(training.x)
    centre, spread, mean = z.mean(axis=0), z.std(axis=0) + 1e-12, training.y.mean(axis=0)
    x = (z - centre) / spread
    slopes = np.linalg.solve(x.T @ x + np.eye(len(centre)), x.T @ (training.y - mean)).T / spread
    return tuple(Ridge.of(np.append(a, b - a @ centre), [], []) for a, b in zip(slopes, mean))
