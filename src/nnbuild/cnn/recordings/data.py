"""A recording, as windows for training, validation and test."""

import numpy as np

from nnbuild.cnn.core.ridge import Ridge, Scaling
from nnbuild.cnn.core.windows import Recording, Windows, sliding
from nnbuild.cnn.request import Task
from nnbuild.core.errors import InputError
from nnbuild.core.layer import Floats, Integers

_FEWEST_WINDOWS = 10
_MOST_CELLS = 100_000_000
_PARTS = ("training", "validation", "test")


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
            raise InputError(
                f"too few rows: the {stop - start:,} {name} rows{where} hold "
                f"{len(first)} windows of {span:,} rows, and {_FEWEST_WINDOWS} are needed",
                place,
            )
        parts.append(windows_at(np.sort(order[first]) + length - 1, recording.values, task, length))
    seen = recording.values[order[: cuts[1]], : len(task.inputs)]
    if (constant := np.ptp(seen, axis=0) == 0).any():
        where = "" if shuffled else f" 0 to {cuts[1] - 1:,}"
        raise InputError(
            f"the column '{task.inputs[constant.argmax()]}' is constant on the training rows"
            f"{where}, so nothing can be learnt from it; leave it out of inputs",
            place,
        )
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
