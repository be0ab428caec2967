"""A recording, as windows for training, validation and test."""

import numpy as np

from nnbuild.cnn.request import Task
from nnbuild.cnn.ridge import Ridge, Scaling
from nnbuild.cnn.windows import Recording, Windows, sliding
from nnbuild.errors import InputError

_FEWEST_WINDOWS = 10
_MOST_CELLS = 100_000_000


def split(recording: Recording, task: Task, length: int) -> tuple[Scaling, list[Windows]]:
    """The box, and the three parts. No window crosses from one part to the next."""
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
