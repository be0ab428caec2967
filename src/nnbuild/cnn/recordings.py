"""A recording as windows: read with its gaps found, split for a fit, and found again to score it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from nnbuild.cnn.core.model import CNN
from nnbuild.cnn.core.ridge import Ridge, Scaling
from nnbuild.cnn.core.windows import Origin, Recording, Windows, digest, sliding
from nnbuild.cnn.request import Task
from nnbuild.core.errors import InputError, brief, located, printable
from nnbuild.core.layer import Floats, Integers
from nnbuild.files.messages import warn
from nnbuild.files.tables import table
from nnbuild.files.tables.clocks import Clocks, jumps

_FEWEST_WINDOWS = 10
_MOST_CELLS = 100_000_000
_PARTS = ("training", "validation", "test")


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


def is_shuffled(recording: Recording, task: Task, length: int) -> bool:
    """Rows with no order in time may be sorted, and then their last part is unlike the rest."""
    return length == 1 and not (task.horizon or task.split or recording.in_time)


def split(
    recording: Recording, task: Task, length: int, seed: int
) -> tuple[Scaling, list[Windows]]:
    """The box, and the three parts. No window crosses from one part to the next."""
    rows, span, place = len(recording.values), length + task.horizon, str(task.csv)
    cuts = [0, *(task.split or (rows * 70 // 100, rows * 85 // 100)), rows]
    if cuts[2] >= rows:
        raise InputError(f"has {rows:,} rows, but split starts the test at row {cuts[2]:,}", place)
    shuffled = is_shuffled(recording, task, length)
    order = np.random.default_rng(seed).permutation(rows) if shuffled else np.arange(rows)
    parts = []
    for name, start, stop in zip(_PARTS, cuts, cuts[1:]):
        if len(first := recording.full(start, stop, span)) < _FEWEST_WINDOWS:
            where = "" if shuffled else f" from row {start:,}"
            part = f"the {stop - start:,} {name} rows{where}"
            held = f"{len(first)} windows of {span:,} rows, and {_FEWEST_WINDOWS} are needed"
            raise InputError(f"too few rows: {part} hold {held}", place)
        parts.append(windows_at(np.sort(order[first]) + length - 1, recording.values, task, length))
    seen = recording.values[order[: cuts[1]], : len(task.inputs)]
    if (constant := np.ptp(seen, axis=0) == 0).any():
        where = "" if shuffled else f" 0 to {cuts[1] - 1:,}"
        column = f"the column '{task.inputs[constant.argmax()]}'"
        cause = (
            f"{column} is constant on the training rows{where}, so nothing can be learnt from it"
        )
        raise InputError(f"{cause}; leave it out of inputs", place)
    centre = seen.mean(axis=0)
    radius = 2 * np.abs(seen - centre).max(axis=0)
    box = np.column_stack([centre - radius, centre + radius])
    return Scaling(box.repeat(length, axis=0)), parts


def windows_at(rows: Integers, values: Floats, task: Task, length: int) -> Windows:
    """Those that end at these rows. `values` has the task's columns."""
    x, y = np.hsplit(values, [len(task.inputs)])
    if x.size * length > _MOST_CELLS:
        raise InputError(f"its windows would hold more than {_MOST_CELLS:,} numbers", str(task.csv))
    now, later = y[rows], y[rows + task.horizon]
    origin = now if task.difference else 0
    return Windows(rows, sliding(x, length)[rows - length + 1], later - origin, now - origin)


def ridge_regression(training: Windows, scaling: Scaling) -> tuple[Ridge, ...]:
    """The linear baseline for each output, as a function of z: standardised inputs, penalty 1."""
    z = scaling.inward(training.x)
    centre, spread, mean = z.mean(axis=0), z.std(axis=0) + 1e-12, training.y.mean(axis=0)
    x = (z - centre) / spread
    slopes = np.linalg.solve(x.T @ x + np.eye(len(centre)), x.T @ (training.y - mean)).T / spread
    return tuple(Ridge.of(np.append(a, b - a @ centre), [], []) for a, b in zip(slopes, mean))


def held_out_windows(cnn: CNN, task: Task) -> tuple[Windows, Windows]:
    """For validation and test. The cause of an `InputError` reads on after "because"."""
    assert cnn.held_out
    _, windows, origin = cnn.held_out
    if windows:
        return windows
    assert origin
    values = _unchanged(origin, task)
    first, end = cnn.length - 1, len(values) - task.horizon
    if not all(first <= int(rows.min()) <= int(rows.max()) < end for rows in origin.rows):
        raise InputError("the model's file lists rows that do not fit its recording")
    validation, test = (windows_at(rows, values, task, cnn.length) for rows in origin.rows)
    return validation, test


def _unchanged(origin: Origin, task: Task) -> Floats:
    """The path came from a file and may lead anywhere, so nothing that is found there is told."""
    recording = f"the recording {printable(brief(origin.name, 120))} (relative to the model's file)"
    if not (paths := [*filter(_is_ordinary_file, origin.paths)]):
        raise InputError(f"{recording} is missing or empty; put it there, or beside that file")
    fault = "can no longer be read as a table with the model's columns"
    for path in paths:
        with suppress(InputError):
            values = table.read_columns(path, task.columns).values
            if digest(values) == origin.digest:
                return values
            fault = "has changed since the fit"
    raise InputError(f"{recording} {fault}; restore it, or build the model again")


def _is_ordinary_file(path: Path) -> bool:
    """Reading a pipe, a device or one of the kernel's files, which have no size, may never end."""
    return os.path.isfile(path) and path.stat().st_size > 0  # noqa: PTH113
