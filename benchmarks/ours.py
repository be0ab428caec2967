"""Timing nnbuild's proofs and runs, and making sure of what they return."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import nnbuild
from benchmarks.table import Timing, figure
from benchmarks.timing import best, timed
from nnbuild import Network, Report

Span = tuple[float, float]


def _check(path: Path, reading: bool, least: int, **options: Any) -> tuple[float, Report]:
    # A Network keeps what it has worked out, so each trial loads its own.
    def trial() -> tuple[float, Report]:
        return timed(nnbuild.check, path if reading else nnbuild.load(path), **options)

    return best(trial, least)


def _shortfall(inner: float, outer: float, gap: float) -> str:
    reached = 1 - inner / outer if outer else 0.0
    return f"gap {figure(100 * reached)}%" if reached > gap else ""


def prove_error(
    path: Path,
    gap: float = 0.01,
    *,
    known: float | None = None,
    sampled: float = 0.0,
    reading: bool = False,
    least: int = 2,
    timeout: float = 20,
    **options: Any,
) -> Timing:
    """Enclose a saved network's sup error. Reading the file is timed only if `reading`.

    The bounds must contain `known`, to six digits, and may not lie below `sampled`.
    """
    seconds, report = _check(path, reading, least, gap=gap, timeout=timeout, **options)
    lower, upper = report.error.lower, report.error.upper
    upper = math.inf if upper is None else upper
    attained, fault = known or sampled, ""
    if max(lower, attained * (1 - 1e-6)) > upper or (known and lower > known * (1 + 1e-6)):
        fault = f"proved [{lower:.9g}, {upper:.9g}], which leaves out {attained:.9g}"
    elif report.verdict == "fail":
        fault = "refuted a true claim"
    return Timing(seconds, unfinished=_shortfall(lower, upper, gap), fault=fault)


def prove_ranges(
    path: Path, box: list[Span], gap: float, sampled: Span, timeout: float = 20
) -> tuple[Timing, Report]:
    """Enclose each output's range. The first must contain `sampled`, to six decimals."""
    seconds, report = _check(path, False, 2, domain=box, gap=gap, timeout=timeout)
    proved = np.array(report.range, dtype=float)  # an end with no bound becomes NaN
    inner, outer = np.diff(report.reached), np.nan_to_num(np.diff(proved), nan=np.inf)
    (lo, hi), fault = proved[0], ""
    if sampled[0] < lo - 1e-6 or sampled[1] > hi + 1e-6:
        fault = f"proved [{lo:.9g}, {hi:.9g}], which leaves out part of {list(sampled)}"
    return Timing(seconds, None, _shortfall((inner / outer).min(), 1, gap), fault), report


def in_batches(
    run: Callable[[np.ndarray], np.ndarray], points: np.ndarray, size: int
) -> tuple[float, np.ndarray]:
    """The seconds to run the points, `size` at a time, and the outputs."""
    batches = [points[start : start + size] for start in range(0, len(points), size)]
    seconds, outputs = best(lambda: timed(lambda: [run(batch) for batch in batches]))
    return seconds, np.concatenate(outputs)


def evaluate(network: Network, points: np.ndarray, size: int | None = None) -> Timing:
    """Run the points in their own float type: all at once, or `size` at a time."""
    run = partial(network, dtype=points.dtype.name)
    return Timing(in_batches(run, points, size or len(points))[0])
