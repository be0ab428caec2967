"""The chapter's claims, as they came out: one table for many, or a page for one."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.progress import track
from rich.table import Table
from rich.text import Text

from nnbuild.core.digits import rounded
from nnbuild.tasks.errata.catalogue import SYMBOLS, Entry
from nnbuild.tasks.errata.evidence import Evidence, Instance, Verdict
from nnbuild.tasks.errata.verdicts import Tried
from nnbuild.views.tables import facts

_STYLES = {
    "holds": "green",
    "typo": "cyan",
    "false": "magenta",
    "refuted": "magenta",
    "vacuous": "blue",
    "undecided": "yellow",
    "broken": "bold red",
}
_MEANINGS: dict[Verdict, str] = {
    "holds": "no counterexample on the instances tried, each proved on its own domain (to 1e-8 of "
    "the bound, plus the rounding of the weights); this is no proof for all parameters",
    "typo": "refuted as printed; no counterexample once the slip is mended",
    "false": "refuted by a counterexample, which is proved unless a caveat (*) says otherwise",
    "vacuous": "no counterexample, but the printed bound does not shrink with eps",
    "undecided": "an instance was neither proved nor refuted",
    "broken": "a built network misses a true bound: a fault of nnbuild, so please report it",
}


def watched(entries: Sequence[Entry]) -> Iterable[Entry]:
    return track(entries, "trying claims", console=Console(stderr=True), transient=True)


def overview(results: Sequence[Tried]) -> RenderableType:
    table = _table("claim", "verdict", "tried", "what was found")
    table.columns[2].justify = "right"
    for tried in results:
        entry, evidence = tried.entry, tried.evidence
        found = Text(_reason(evidence) or entry.statement)
        if entry.correction:
            found.append("\ncorrection: ", "dim").append(entry.correction)
        mark = " *" * bool(evidence.caveat)
        count = len(evidence.instances) + len(evidence.mended)
        table.add_row(Text(entry.id + mark), _coloured(evidence.verdict), str(count), found)
    seen = {tried.evidence.verdict for tried in results}
    key: list[tuple[str, str]] = [row for row in _MEANINGS.items() if row[0] in seen]
    key += [("*", each) for each in dict.fromkeys(t.evidence.caveat for t in results) if each]
    key.append(("more", "nnbuild claims ID shows every instance, and defines the symbols"))
    return Group(table, facts(key), Text(), _summary(results))


def page(tried: Tried) -> RenderableType:
    entry, evidence = tried.entry, tried.evidence
    example = evidence.counterexample
    rows = {
        "printed": entry.statement,
        "verdict": f"{evidence.verdict}: {_MEANINGS[evidence.verdict]}",
        "refuted by" if example else "because": _reason(evidence),
        "vacuous too": evidence.vacuity if example else None,
        "correction": entry.correction,
        "caveat (*)": evidence.caveat,
        "symbols": "\n".join(_symbols(f"{entry.statement} {entry.correction or ''}")),
    }
    said = facts([(name, text) for name, text in rows.items() if text])
    parts: list[RenderableType] = [Text(entry.id, "bold"), said]
    if evidence.table:
        parts.append(_statistics(evidence.table))
    parts.append(_instances("as printed", evidence.instances))
    if evidence.mended:
        parts.append(_instances("as mended", evidence.mended))
    if example and example.spec:
        parts.append(Text(f"nnbuild check '{example.spec}'\n"))
    return Group(*parts, _summary([tried]))


def _reason(evidence: Evidence) -> str | None:
    telling, verdict = evidence.counterexample, evidence.verdict
    if verdict in ("undecided", "broken"):
        instances = (*evidence.instances, *evidence.mended)
        telling = next((each for each in instances if each.outcome == verdict), None)
    return f"{telling.subject}: {telling.finding}" if telling else evidence.vacuity


def _symbols(text: str) -> list[str]:
    """Those in the text, and those in their own definitions."""

    def used(symbol: str, within: str) -> bool:
        return bool(re.search(rf"(?<![A-Za-hj-m_]){symbol}" + r"\b" * (symbol[-1] != "_"), within))

    lines = {key: it if key[-1] == "_" else f"{key} = {it}" for key, it in SYMBOLS.items()}
    pending = [text]
    for each in pending:
        pending += [line for key, line in lines.items() if used(key, each) and line not in pending]
    return pending[1:]


def _table(*titles: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, header_style="bold")
    for title in titles:
        table.add_column(title, overflow="fold", no_wrap=title != titles[-1])
    return table


def _coloured(word: str) -> Text:
    return Text(word, _STYLES[word])


def _instances(title: str, instances: Sequence[Instance]) -> Table:
    table = _table(title, "outcome", "found")
    table.columns[0].no_wrap, table.columns[0].max_width = False, 34
    for each in instances:
        table.add_row(Text(each.subject), _coloured(each.outcome), Text(each.finding))
    return table


def _statistics(rows: dict[str, dict[str, float]]) -> Table:
    table = _table("", *next(iter(rows.values())))
    for column in table.columns[1:]:
        column.justify = "right"
    for name, row in rows.items():
        table.add_row(name, *(rounded(value, 7 if value > 1e-3 else 3) for value in row.values()))
    return table


def _summary(results: Sequence[Tried]) -> Text:
    counts = Counter(tried.evidence.verdict for tried in results)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in _MEANINGS if counts[verdict])
    others = [
        f"\n{each.entry.id} came out {each.evidence.verdict}, and they say {each.entry.documented}"
        for each in results
        if not each.agrees
    ]
    head = ("DIFFERS", "bold red") if others else ("AGREES", "bold green")
    return Text.assemble(head, f" {'from' if others else 'with'} the errata: {tally}", *others)
