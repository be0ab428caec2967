"""The windows that a CNN is scored on, read again from the recording that it was fitted to."""

import os
from contextlib import suppress
from pathlib import Path

from nnbuild.cnn.core.model import CNN
from nnbuild.cnn.core.windows import Origin, Windows, digest
from nnbuild.cnn.recordings.data import windows_at
from nnbuild.cnn.request import Task
from nnbuild.core.errors import InputError, brief, printable
from nnbuild.core.layer import Floats
from nnbuild.files.tables import table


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
