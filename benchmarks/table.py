"""Measurements, targets, and the Markdown that shows them."""

import os
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path


def figure(value: float) -> str:
    """Three significant digits, with no exponent for large values."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    if seconds >= 0.1:
        return f"{figure(seconds)} s"
    return f"{figure(seconds * 1e3)} ms" if seconds >= 1e-4 else f"{figure(seconds * 1e6)} µs"


def memory(size: float) -> str:
    return f"{figure(size / 1e9)} GB" if size >= 1e9 else f"{figure(size / 1e6)} MB"


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak: float | None = None
    """Resident memory, in bytes."""
    unfinished: str = ""
    """How far the work got, if it stopped short. `seconds` is then a lower bound."""
    fault: str = ""
    """What was wrong with the result."""

    def __str__(self) -> str:
        text = duration(self.seconds) + (f", {memory(self.peak)}" if self.peak else "")
        return f"{self.unfinished} after {text}" if self.unfinished else text


Peers = dict[str, Timing | None]
"""By name; None for one that is not installed."""


@dataclass(frozen=True)
class Row:
    """One piece of work. Its target is all of `speedup`, `seconds` and `peak` that are given."""

    work: str
    ours: Timing | None
    """None if the row was skipped, and `note` says why."""
    peers: Peers | None = None
    speedup: float | None = None
    """Over the fastest peer."""
    seconds: float | None = None
    peak: float | None = None
    note: str = ""

    def cells(self) -> dict[str, str]:
        peers = [f"{name}: {timing or 'absent'}" for name, timing in (self.peers or {}).items()]
        target = [
            self.speedup and f"{self.speedup:g}×",
            self.seconds and duration(self.seconds),
            self.peak and memory(self.peak),
        ]
        ratio = ""
        if self.ours and not self.ours.unfinished and (rival := self.rival()):
            ratio = (
                "over " * bool(rival.unfinished) + f"{figure(rival.seconds / self.ours.seconds)}×"
            )
        return {
            "work": self.work,
            "nnbuild": str(self.ours or ""),
            "peer": "; ".join(peers),
            "ratio": ratio,
            "target": ", ".join(filter(None, target)),
            "result": self.result(),
        }

    def rival(self) -> Timing | None:
        """The fastest peer. One that answered wrongly still counts, which is the harder test."""
        ran = filter(None, (self.peers or {}).values())
        return min(ran, key=lambda timing: timing.seconds, default=None)

    def result(self) -> str:
        ours, rival = self.ours, self.rival()
        if not ours:
            return "skipped"
        if ours.fault:
            return "**wrong**"
        if not (self.speedup or self.seconds or self.peak):
            return ""
        if (
            ours.unfinished
            or (self.seconds and ours.seconds > self.seconds)
            or (self.peak and ours.peak > self.peak)
        ):
            return "**missed**"
        if self.speedup and rival and rival.seconds < self.speedup * ours.seconds:
            return "unknown" if rival.unfinished else "**missed**"
        return "unknown" if self.speedup and not all(self.peers.values()) else "met"

    def remarks(self) -> list[str]:
        timings = {"nnbuild": self.ours, **(self.peers or {})}
        faults = [f"{name} {each.fault}" for name, each in timings.items() if each and each.fault]
        return [f"- {self.work}: {remark}." for remark in [self.note, *faults] if remark]


def markdown(rows: Sequence[Row]) -> str:
    """The rows, without columns that are empty throughout, and then their remarks."""
    cells = [row.cells() for row in rows]
    columns = [name for name in cells[0] if any(row[name] for row in cells)]
    lines = [columns, ["---"] * len(columns), *([row[name] for name in columns] for row in cells)]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    remarks = "\n".join(remark for row in rows for remark in row.remarks())
    return f"{table}\n\n{remarks}".strip()


def machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    packages = ["nnbuild", "numpy", "numba", "onnxruntime", "maraboupy", "highspy"]
    versions = ", ".join(f"{name} {version(name)}" for name in packages if find_spec(name))
    return (
        f"{model[1] if model else platform.machine()}, one thread of {os.cpu_count()}; "
        f"{platform.system()}, Python {platform.python_version()}, {versions}.\n"
        "Times are warm and the best of a few. A ratio is the fastest peer's time over ours."
    )
