"""From networks and a property file to a report, keeping what the next ones may use again."""

from collections.abc import Callable, Collection, Hashable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from nnbuild.core.box import describe
from nnbuild.core.cases import Case
from nnbuild.core.clock import STOPWATCH, Clock
from nnbuild.core.errors import brief, located
from nnbuild.core.formula.expression import number
from nnbuild.core.formula.floats import sample
from nnbuild.core.layer import Floats
from nnbuild.core.report import ClaimResult
from nnbuild.core.standing import Finding, Standing
from nnbuild.files.reading import is_network_file
from nnbuild.files.vnnlib.competition import witness_lines
from nnbuild.files.vnnlib.query import Query, read
from nnbuild.proof import Prover
from nnbuild.tasks.check.sizes import step_outlines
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
    is_path = isinstance(source, str | PathLike) and is_network_file(Path(source))
    return (
        Path(source) if is_path and (Path(source).is_file() or ": " not in str(source)) else source
    )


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
        network, findings = prover.network, self._findings(query, joined, decision)
        return QueryReport(
            source=names[0],
            property=names[1],
            depth=network.depth,
            layers=list(network.widths),
            params=network.params,
            nonzeros=network.nonzeros,
            neurons=network.neurons,
            dtype=str(network.dtype),
            steps=step_outlines(network),
            inputs=query.input_names,
            domain=list(map(list, query.hull)),
            boxes=query.boxes,
            **dict.fromkeys(("target", "error", "errors", "range", "reached", "rounding")),  # type: ignore[arg-type]
            **findings,
            seconds=STOPWATCH.now() - start,
        )

    def _findings(self, query: Query, joined: Joined, decision: Decision | None) -> dict[str, Any]:
        if decision is None:
            return _fields("unsat", Finding("holds", runs=Standing.PROVED))
        answer, dtype = decision.answer, joined.parts[0].network.dtype
        values = joined.run(answer.point)
        is_met, notes = _is_met(decision.cases, values), []
        if any(x.type.lower() != "real" for network in query.networks for x in network.ports):
            notes.append("its variables are taken as real numbers, whatever type they declare")
        if answer.result == "sat":
            assignment = dict(
                zip(query.names, values[0, query.columns[: len(query.names)]].tolist())
            )
            lines = witness_lines(query.networks, query.names, assignment)
            finding = Finding("fails", answer.point, runs=Standing.SAMPLED)
            return _fields("sat", finding, notes) | {
                "witness": list(answer.point),
                "assignment": assignment,
                "replays": is_met,
                "result_file": "\n".join(["sat", *lines, ""]),
            }
        if is_met:
            where = brief(", ".join(map(repr, answer.point)), 200)
            notes.append(f"through its rounding, a run in {dtype} meets the property at ({where})")
        if not decision.open_boxes:
            return _fields("unsat", Finding("holds", runs=Standing.SAMPLED), notes)
        is_late = self.clock.is_up()
        finding = Finding("undecided", answer.point, _progress(query, decision, is_late))
        return _fields("unknown", finding, notes) | (
            {"result_file": "timeout\n"} if is_late else {}
        )


def _fields(result: str, finding: Finding, notes: Collection[str] = ()) -> dict[str, Any]:
    return {
        "result": result,
        "verdict": {"unsat": "pass", "sat": "fail", "unknown": "undecided"}[result],
        "claims": [ClaimResult.of(CLAIM, finding, None, None)],
        "runs": finding.runs or Standing.SAMPLED,
        "notes": list(notes),
        "result_file": f"{result}\n",
    }


def _is_met(cases: list[Case], values: Floats) -> bool:
    found = iter(
        sample([x.value for case in cases for x in case] or [number(0)], values)[0].tolist()
    )
    holds = [[(x := next(found)) > 0 or (x == 0 and y.at_zero) for y in case] for case in cases]
    return any(map(all, holds))


def _progress(query: Query, decision: Decision, is_late: bool) -> str:
    left = decision.answer.remainder
    if query.boxes > 1 or not left:
        said = f"{decision.open_boxes:,} of {query.boxes:,} boxes stayed open"
    else:
        said = (
            f"about {100 * left.share:.2g}% of the box stayed open, most in {describe(left.hull)}"
        )
    advice = "more time (--timeout) may decide it" if is_late else "more time would not help"
    return f"{said}; {advice}"
