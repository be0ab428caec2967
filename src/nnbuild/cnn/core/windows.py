"""A recording as windows, each with what is to be predicted from it."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nnbuild.cnn.core.ridge import Ridge
from nnbuild.core.layer import Floats, Integers


class Recording(NamedTuple):
    values: Floats
    runs: Integers
    """For each row, the number of gaps before it."""
    in_time: bool
    """Whether a clock says that the rows follow one another."""

    def full(self, start: int, stop: int, span: int) -> Integers:
        """The first rows of all stretches of `span` rows, in this range, that cross no gap."""
        first = np.arange(start, max(stop - span + 1, start))
        return np.extract(self.runs[first] == self.runs[span - 1 :][first], first)


class Windows(NamedTuple):
    rows: Integers
    """The index of each window's last row, counted from 0 below the header."""
    x: Floats
    y: Floats
    persistence: Floats
    """The prediction that nothing changes."""


class Origin(NamedTuple):
    """What finds the held-out windows in a recording again, and holds none of its numbers."""

    paths: tuple[Path, ...]
    """Where the recording may be, the likeliest first. They are absolute."""
    name: str
    """Its path as a user or a file gave it, for messages."""
    digest: str
    rows: tuple[Integers, Integers]
    """The last row of each validation window, and of each test window."""


class HeldOut(NamedTuple):
    """What a CNN that was fitted to data is scored on, and against."""

    linear: tuple[Ridge, ...]
    """Ridge regression on the training rows, for each output."""
    windows: tuple[Windows, Windows] | None
    """For validation and test. Only a fresh fit and a file of format 1 have them."""
    origin: Origin | None
    """None for a file of format 1."""


def digest(values: Floats) -> str:
    """Of the numbers, however a file spelled them. Adding 0 makes -0 and 0 alike."""
    return hashlib.sha256((values + 0.0).astype("<f8").tobytes()).hexdigest()


def sliding(recording: Floats, length: int) -> Floats:
    """(rows, channels) to (windows, channels * length), oldest row first within each channel."""
    if len(recording) < length:
        return np.empty((0, recording.shape[1] * length))
    windows = np.lib.stride_tricks.sliding_window_view(recording, length, axis=0)
    return windows.reshape(len(windows), -1)


def score(predicted: Floats, true: Floats) -> float:
    """The root of the mean squared distance, over all outputs together."""
    return float(np.sqrt(((predicted - true) ** 2).sum(axis=1).mean()))
