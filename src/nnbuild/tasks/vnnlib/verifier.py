"""From networks and a property file to a report, keeping what the next ones may use again."""

import os
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from nnbuild.core.cases import Answer, Case
from nnbuild.core.clock import STOPWATCH, Clock
from nnbuild.core.digits import exactly
from nnbuild.core.errors import brief, located
from nnbuild.core.formula.floats import sample
from nnbuild.core.layer import Floats
from nnbuild.core.report import ClaimResult, finite
from nnbuild.core.standing import Finding, Standing
from nnbuild.files.reading import is_network_file
from nnbuild.files.vnnlib.competition import witness_lines
from nnbuild.files.vnnlib.query import Query, read
from nnbuild.proof import Prover
from nnbuild.tasks.check.sizes import size_fields
from nnbuild.tasks.vnnlib.deciding import Decision, decide
from nnbuild.tasks.vnnlib.networks import Joined, Opened, open_network, parts_of
from nnbuild.tasks.vnnlib.report import CLAIM, QueryReport

Kept = TypeVar("Kept")


def verify(source: Any, networks: Mapping[str, Any], property: Path, clock: Clock) -> QueryReport:
    """`source`, unless it is None, is the first declared network that `networks` does not name."""
    given: dict[str | None, Any] = {None: source} if source is not None else {}
    sources = {name: _as_path(each) for name, each in (given | dict(networks)).items()}
    return Verifier(clock).report(sources, property, named(sources), str(property))


def named(sources: Mapping[Any, Any]) -> str:
    """Such as `f=old.onnx g=new.onnx`."""
    spelled = {key: x if isinstance(x, str | PathLike) else "network" for key, x in sources.items()}
    return " ".join(f"{key}=" * bool(key) + brief(x, 200) for key, x in spelled.items())


def _as_path(source: Any) -> Any:
    """A network file needs nothing that reads specs."""
    is_file = isinstance(source, str | PathLike) and os.path.isfile(source)  # noqa: PTH113
    return Path(source) if is_file and is_network_file(Path(source)) else source


class Verifier:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self._kept: dict[tuple[tuple[Hashable, ...], Hashable], Any] = {}
        """By the files that each was made from, and what it is."""

    def _made(self, sources: Collection[Any], what: Hashable, make: Callable[[], Kept]) -> Kept:
        if not all(isinstance(each, Path) for each in sources):
            return make()
        if (key := (tuple(sources), what)) not in self._kept:
            self._kept[key] = make()
        kept: Kept = self._kept[key]
        return kept

    def keep_only(self, is_wanted: Callable[[Any], bool]) -> None:
        """Forget what was made from any other file."""
        self._kept = {key: x for key, x in self._kept.items() if all(map(is_wanted, key[0]))}

    def report(self, sources: Mapping[str | None, Any], path: Path, *names: str) -> QueryReport:
        """`names` are what the report calls the networks and the property."""
        start = STOPWATCH.now()
        query = self._made([path], "query", lambda: read(path))

        def opener(source: Any, nodes: Any) -> Opened:
            return self._made([source], nodes, lambda: open_network(source, nodes))

        with located(str(path)):
            parts = parts_of(query, sources, opener)
        with located(names[0]):
            files, joined = sources.values(), Joined(query.inputs, parts)
            prover = self._made(files, parts, lambda: Prover(joined.network, self.clock))
            self.clock.start_proof()
            decision = decide(query, prover) if query.boxes else None
        if decision:
            findings = _findings(query, joined, decision, self.clock)
        else:
            findings = _fields("unsat", Finding("holds", runs=Standing.PROVED))
        network = prover.network
        return QueryReport(
            source=names[0],
            property=names[1],
            **size_fields(network),
            inputs=query.input_names,
            domain=list(map(list, query.hull)),
            boxes=query.boxes,
            **findings,
            seconds=STOPWATCH.now() - start,
        )


def _findings(query: Query, joined: Joined, decision: Decision, clock: Clock) -> dict[str, Any]:
    answer, values = decision.answer, joined.run([decision.answer.point])
    is_met, notes = _is_met(decision.cases, values), []
    if is_met and answer.result != "sat":
        notes.append(f"a run in {joined.dtype} meets the property at {_spelled(answer.point)}")
    finding = Finding("fails", answer.point) if answer.result == "sat" else Finding("holds")
    if decision.open_boxes:
        finding = Finding("undecided", answer.point, _progress(query, decision, clock.is_up()))
    elif query.is_about_runs:
        finding = _in_runs(query, joined, answer, clock, is_met=is_met) or finding
    if finding.outcome == "fails":
        declared = values[0, query.columns[: len(query.names)]].tolist()
        found = _fields("sat", finding, *witness_lines(query.networks, query.names, declared))
        found["witness"] = list(answer.point)
        found["assignment"] = dict(zip(query.names, map(finite, declared)))
    elif finding.outcome == "undecided":
        found = _fields("unknown", finding)
        found["result_file"] = "timeout\n" if clock.is_up() else "unknown\n"
    else:
        found = _fields("unsat", finding)
    return found | {"run_meets": is_met, "notes": notes}


def _in_runs(
    query: Query, joined: Joined, answer: Answer, clock: Clock, *, is_met: bool
) -> Finding | None:
    """Runs must bear out the answer for the exact network. None if it stands as it is."""
    from nnbuild.tasks.vnnlib.runs import sampled_runs

    if answer.result == "sat" and not query.is_in_type(answer.point):
        note = f"the exact network meets it at {_spelled(answer.point)}, which is not of its type"
        return Finding("undecided", answer.point, note)
    if answer.result == "sat":
        note = f"the exact network meets it at {_spelled(answer.point)}, but a run does not"
        return None if is_met else Finding("undecided", answer.point, note)
    found = Finding("fails", answer.point)
    if (
        not is_met
        and (found := sampled_runs(query, joined, answer.point, clock)).outcome == "holds"
    ):
        return found
    if not found.witness:
        return found
    how = "does" if found.outcome == "fails" else "is within its rounding of doing so"
    note = f"the exact network never meets it, but a run in {joined.dtype} {how}"
    return replace(found, outcome="undecided", note=f"{note} at {_spelled(found.witness)}")


def _spelled(point: Sequence[float]) -> str:
    return f"({brief(', '.join(map(exactly, point)), 200)})"


def _fields(result: str, finding: Finding, *lines: str) -> dict[str, Any]:
    return {
        **dict.fromkeys(("target", "error", "errors", "range", "reached", "rounding")),
        "result": result,
        "verdict": {"unsat": "pass", "sat": "fail", "unknown": "undecided"}[result],
        "claims": [ClaimResult.of(CLAIM, finding, None, None)],
        "runs": finding.runs or Standing.SAMPLED,
        "result_file": "\n".join([result, *lines, ""]),
    }


def _is_met(cases: list[Case], values: Floats) -> bool:
    def holds(case: Case) -> bool:
        found = sample([each.value for each in case], values)[0].tolist() if case else []
        return all(each.holds_at(x) for each, x in zip(case, found))

    return bool(np.isfinite(values).all()) and any(map(holds, cases))


def _progress(query: Query, decision: Decision, is_late: bool) -> str:
    left = decision.answer.remainder
    if query.boxes > 1 or not left:
        said = f"{decision.open_boxes:,} of {query.boxes:,} boxes stayed open"
    else:
        said = left.in_words(query.input_names, query.hull)
    advice = "more time (--timeout) may decide it" if is_late else "more time would not help"
    return f"{said}; {advice}"
