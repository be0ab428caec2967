"""A table of measurements in time, with its gaps found."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnbuild.cnn.request import Task
from nnbuild.cnn.windows import Recording, sliding
from nnbuild.errors import InputError
from nnbuild.formats import table
from nnbuild.layer import Floats, Integers

_LOG = logging.getLogger("nnbuild")
_TIME_NAMES = ("t", "time", "timestamp")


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
