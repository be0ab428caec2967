"""The table of `--instances`, a row at a time. It is plain text, as rich is slow to load."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from nnbuild.core.digits import counted
from nnbuild.core.errors import printable
from nnbuild.core.report import NoReport, Report
from nnbuild.files.vnnlib.competition import Instance

_WIDEST = 60


def result_of(outcome: Report | NoReport) -> str:
    if isinstance(outcome, Report):
        return str(outcome.result)
    return "unknown" if outcome.verdict == "undecided" else outcome.verdict


def as_data(row: Instance, outcome: Report | NoReport, seconds: float) -> dict[str, Any]:
    """Every row has these keys, even one with no report."""
    result = "unknown" if outcome.verdict == "undecided" else None
    own = {"property": row.property, "result": result, "witness": None, "seconds": seconds}
    return own | outcome.to_dict() if isinstance(outcome, NoReport) else outcome.to_dict()


class InstanceTable:
    def __init__(self, rows: Sequence[Instance]) -> None:
        columns = zip(("network", "property"), *(row[:2] for row in rows))
        self._widths = [min(max(map(len, column)), _WIDEST) for column in columns]
        self.head = self._line("network", "property", "result", "seconds")

    def _line(self, network: str, property: str, result: str, seconds: str) -> str:
        names = (name[:200].ljust(width) for name, width in zip((network, property), self._widths))
        return printable(f"{'  '.join(names)}  {result:7}  {seconds:>7}")

    def row(self, row: Instance, outcome: Report | NoReport, seconds: float) -> str:
        seconds = getattr(outcome, "seconds", seconds)
        line = self._line(row.network, row.property, result_of(outcome), f"{seconds:.3f}")
        differs = (result_of(outcome), getattr(outcome, "run_meets", None))
        return line + "  a run differs" * (differs in (("sat", False), ("unsat", True)))

    @staticmethod
    def foot(outcomes: Sequence[tuple[Report | NoReport, float]]) -> str:
        counts = Counter(result_of(outcome) for outcome, _ in outcomes)
        kinds = (each for each in ("unsat", "sat", "unknown", "error", "fault") if counts[each])
        said = ", ".join(f"{counts[each]:,} {each}" for each in kinds)
        return f"{counted(len(outcomes), 'instance')}: {said}"
