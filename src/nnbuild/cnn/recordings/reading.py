"""A table of measurements in time, with its gaps found."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nnbuild.cnn.core.windows import Recording, sliding
from nnbuild.cnn.request import Task
from nnbuild.core.errors import InputError, brief, located
from nnbuild.core.layer import Floats, Integers
from nnbuild.files.messages import warn
from nnbuild.files.tables import table
from nnbuild.files.tables.clocks import Clocks, jumps


def read_recording(task: Task) -> Recording:
    """The inputs and then the outputs, for a fit. A clock that the task names must be usable."""
    read = _columns(task.csv, task.columns)
    return _with_gaps(read, _clocks(read, task))


def full_windows(path: Path, task: Task, length: int) -> tuple[Integers, Floats]:
    """The index of the last row of each, and its inputs."""
    read = _columns(path, task.inputs)
    try:
        clocks = _clocks(read, task)
    except InputError as error:  # only the inputs are needed of another recording
        warn(str(error))
        clocks = _clocks(read, replace(task, time=True))
    recording = _with_gaps(read, clocks)
    if not len(first := recording.full(0, len(recording.values), length)):
        raise InputError(f"has no {length} rows in a row, which one window needs", str(path))
    return first + length - 1, sliding(recording.values, length)[first]


def _columns(path: Path, names: Sequence[str]) -> table.Columns:
    read = table.read_columns(path, names)
    if (vast := np.abs(read.values) > 1e150).any():
        row, column = np.argwhere(vast)[0]
        raise InputError(f"a value of '{names[column]}' is above 1e150", read.place(row))
    return read


def _clocks(read: table.Columns, task: Task) -> Clocks | None:
    if not isinstance(task.time, str):
        return Clocks.noticed(read.cells, task.columns) if task.time and read.cells else None
    with located(read.file):
        if not read.cells or not read.cells.titles:
            raise InputError(f"has no header, and so no time column '{brief(task.time)}'")
        return Clocks.named(read.cells, task.time)


def _with_gaps(read: table.Columns, clocks: Clocks | None) -> Recording:
    """A gap is a line with no numbers between two rows, or a jump of a clock."""
    gaps = jumps(np.diff(read.lines))
    if clocks:
        gaps = np.any([gaps, *clocks.gaps], axis=0)
        for doubt in (*clocks.unusable, *clocks.doubts):
            warn(f"{doubt}; the key time of data names the clock, or is false if there is none")
    if gaps.any():
        warn(
            f"{read.place(int(gaps.argmax()) + 1)}: a gap comes before this row "
            f"({gaps.sum()} in all); windows across one are left out"
        )
    return Recording(read.values, np.append(0, np.cumsum(gaps)), bool(clocks and clocks.in_time))
