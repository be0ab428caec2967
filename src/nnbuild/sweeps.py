"""One spec, built and audited at every point of a grid of its keys.

The module is not called `sweep`: once imported, it would hide the function of that name.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from decimal import Decimal
from itertools import combinations, count, islice, product, takewhile
from pathlib import Path
from typing import Any, Literal

from nnbuild.approx.request import Request as ApproxRequest
from nnbuild.cnn.model import Model
from nnbuild.cnn.request import Request as CnnRequest
from nnbuild.cnn.request import Task
from nnbuild.constructions import NODES
from nnbuild.errors import InputError, brief, located, unknown
from nnbuild.proof.clock import Clock
from nnbuild.report import Report, Verdict
from nnbuild.source import SourceLike, from_spec, open_source
from nnbuild.spec.document import read_document
from nnbuild.spec.settings import LIMITS, SETTINGS
from nnbuild.spec.written import plain_data, read_spec, split_spec
from nnbuild.workers import KILLED, in_processes

MAX_CELLS = 10_000
SIZES = ("depth", "neurons", "params", "nonzeros")

Address = tuple[str | int, ...]
"""The keys and list positions that lead from the top of a spec to one value."""

_NUMBER = r"\s*([-+]?\d{1,30}(?:\.\d{1,30})?(?:[eE][-+]?\d{1,3})?)\s*"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}(?::\s*(x?){_NUMBER})?")


@dataclass(frozen=True)
class Cell:
    values: dict[str, Any]
    verdict: Verdict | Literal["error"]
    report: Report | None = None
    message: str | None = None
    """Why there is no report."""

    def to_dict(self) -> dict[str, Any]:
        rest = {"verdict": self.verdict, "message": self.message}
        return {"vary": self.values, **(self.report.to_dict() if self.report else rest)}

    @property
    def remark(self) -> str:
        """Whatever kept it from passing, and the audit's warnings."""
        if not self.report:
            return self.message or ""
        open_claims = [
            f"{claim.id} is {'refuted' if claim.verdict == 'fails' else claim.verdict}"
            for claim in self.report.claims
            if claim.verdict in ("fails", "undecided")
        ]
        return "; ".join(open_claims + self.report.notes)


@dataclass(frozen=True)
class Sweep:
    source: str
    keys: list[str]
    cells: list[Cell]
    """In the order of the grid: the last key changes fastest."""

    def rows(self) -> list[dict[str, Any]]:
        """One flat record a cell, as `pandas.DataFrame` takes them."""
        return [
            {
                # A varied limit, such as depth, must not be mistaken for the size itself.
                **{"limits." * (key in SIZES) + key: value for key, value in cell.values.items()},
                **{size: getattr(cell.report, size, None) for size in SIZES},
                **{
                    f"error_{end}": getattr(cell.report and cell.report.error, end, None)
                    for end in ("lower", "upper")
                },
                "verdict": cell.verdict,
                "remark": cell.remark,
            }
            for cell in self.cells
        ]

    def __repr__(self) -> str:
        return f"<Sweep of {self.source} over {', '.join(self.keys)}: {len(self.cells)} cells>"


def sweep(
    source: SourceLike,
    vary: Mapping[str, str | Iterable[Any]],
    *,
    domain: Any = None,
    target: str | float | Sequence[str | float] | None = None,
    tol: str | float | None = None,
    side: str | None = None,
    limits: Mapping[str, float | str] | None = None,
    gap: float | None = None,
    timeout: float = 60.0,
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Sweep:
    """Build and audit a spec for each combination of values, as in `{"n": range(1, 9)}`.

    Values may also be text, such as `"1e-2..1e-6"`. The options up to `timeout` are those of `check`,
    for each cell. `jobs` is the number of processes, by default one a core. `progress` is told how
    many cells are done, and of how many.

    A cell that cannot be built has the verdict `error`. After Ctrl-C the finished cells are returned,
    and the others are `undecided`. A fault that all cells share raises an `InputError`.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be 1 or more, not {jobs}")
    settings = {"domain": domain, "target": target, "tol": tol, "side": side, "limits": limits}
    name, data, folder = _read(source)
    points = _grid(vary)
    addresses = {key: _addresses(key, data) for key in vary}
    _require_apart(addresses, settings)
    network = source if isinstance(source, Model) else None
    study = _Study(name, data, folder, network, addresses, settings, gap, timeout)

    done: dict[int, Cell] = {}

    with suppress(KeyboardInterrupt):
        for index, cell in in_processes(study.cell, points, jobs, study.warm_up):
            done[index] = cell or Cell(points[index], "error", message=KILLED)
            if progress:
                progress(len(done), len(points))
    cells = [
        done.get(index) or Cell(values, "undecided", message="interrupted before it was done")
        for index, values in enumerate(points)
    ]
    if all((cell.verdict, cell.message) == ("error", cells[0].message) for cell in cells):
        raise InputError(cells[0].remark, name)
    return Sweep(name, list(vary), cells)


def _read(source: SourceLike) -> tuple[str, dict[str, Any], Path]:
    """A spec's name, data and folder. It is not opened, as it may lack the keys that are varied."""
    if isinstance(source, Model):
        return "network", {}, Path()
    written = read_spec(source)
    with located(written.name):
        split_spec(written.data)
    # A worker that is used again may have been started in another folder.
    return written.name, plain_data(written.data), written.folder.absolute()


def _grid(vary: Mapping[str, str | Iterable[Any]]) -> list[dict[str, Any]]:
    if not vary:
        raise InputError("a sweep needs a key to vary, such as n=1..8")
    axes = []
    for key, given in vary.items():
        with located(brief(key)):
            values = _values(given) if isinstance(given, str) else given
            if not isinstance(values, Iterable):
                raise InputError(f"expected a list of values, not {brief(values)}")
            axes.append(plain_data(list(islice(values, MAX_CELLS + 1))))
            if not axes[-1]:
                raise InputError("no values are given")
    if math.prod(map(len, axes)) > MAX_CELLS:
        raise InputError(f"the grid has more than {MAX_CELLS:,} cells; split it into several")
    return [dict(zip(vary, point)) for point in product(*axes)]


def _values(text: str) -> Iterator[Any]:
    """Values and ranges between commas. A comma within brackets or quotes belongs to its value."""
    depth, start = 0, 0
    for mark in re.finditer(r""""[^"]*"|'[^']*'|[][(){},]""", text + ","):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if mark[0] == "," and not depth:
            item, start = text[start : mark.start()].strip(), mark.end()
            if not item:
                raise InputError("a value is missing")
            is_range = re.match(rf"{_NUMBER}\.\.", item)
            yield from _range(item) if is_range else [read_document(item, "", numbered=False)]
    if depth:
        raise InputError(f"the brackets of '{brief(text)}' do not match")


def _range(text: str) -> Iterator[int | float]:
    """In decimal, so that `0.1..0.3:0.1` ends on 0.3."""
    refusal = InputError(
        f"'{brief(text)}' is not a range; write one like 1..8, 1e-2..1e-6, 0..1:0.25 or 4..64:x2"
    )
    if not (match := _RANGE.fullmatch(text)):
        raise refusal
    first, last = Decimal(match[1]), Decimal(match[2])
    if match[4]:
        by_factor, step = bool(match[3]), abs(Decimal(match[4]))
    elif (match[1] + match[2]).replace("-", "").replace("+", "").isdigit():
        by_factor, step = False, Decimal(1)
    elif first.normalize().as_tuple().digits == last.normalize().as_tuple().digits:
        by_factor, step = True, Decimal(10)
    else:
        raise refusal
    lo, hi = sorted((first, last))
    if step in (0, int(by_factor)) or (by_factor and lo <= 0) or math.isinf(max(hi, -lo)):
        raise refusal
    way = 1 if first <= last else -1
    if by_factor and step < 1:
        way = -way
    terms = (first * step ** (way * k) if by_factor else first + way * k * step for k in count())
    for term in takewhile(lambda term: lo <= term <= hi, terms):
        yield int(term) if term == int(term) and abs(term) < 2**53 else float(term)


def _accepted(owner: str) -> list[str]:
    """The keys that may stand under this one, whether or not the spec has them."""
    if owner in ("approx", "cnn"):
        request = ApproxRequest if owner == "approx" else CnnRequest
        own = [field.name for field in fields(request)] + ["inputs"] * (owner == "approx")
        return ["f", "domain", *(key for key in own if key not in ("targets", "names", "box"))]
    if kind := Task if owner == "data" else NODES.get(owner):
        return [field.name for field in fields(kind) if field.name not in ("net", "nets", "box")]
    return list({"spec": SETTINGS, "limits": LIMITS}.get(owner, ()))


def _slots(value: Any, address: Address = ()) -> Iterator[Address]:
    owner = str(address[-1]).lower() if address else "spec"
    if isinstance(value, list) and owner in NODES:
        for index, item in enumerate(value):
            yield from _slots(item, (*address, index))
    elif isinstance(value, dict | None):
        given = value or {}
        written = {key.lower() for key in given}
        absent = [key for key in _accepted(owner) if key not in written]
        for key in dict.fromkeys([*given, *absent]):
            yield (*address, key)
            if key in given or key == "limits":
                yield from _slots(given.get(key), (*address, key))


def _spellings(address: Address) -> list[str]:
    """In full, with lists counted from 1; and without the name that follows the last number."""
    parts = [
        "spec",
        *(str(part + 1) if isinstance(part, int) else part.lower() for part in address),
    ]
    forms = [parts]
    if len(address) > 2 and isinstance(address[-3], int):
        forms.append(parts[:-2] + parts[-1:])
    return ["." + ".".join(form) for form in forms]


def _addresses(key: str, data: dict[str, Any]) -> list[Address]:
    """All the keys of nodes whose paths end in `key`; if there are none, the setting."""
    slots, ending = list(_slots(data)), "." + key.lower()
    found = [slot for slot in slots if any(each.endswith(ending) for each in _spellings(slot))]
    if not found:
        if "." in key:
            names = [_spellings(slot)[0].removeprefix(".spec.") for slot in slots]
        else:
            names = [name for slot in slots if (name := str(slot[-1]).lower()) not in NODES]
        raise InputError(unknown("key", key, dict.fromkeys(names)))
    in_nodes = [slot for slot in found if str(slot[0]).lower() not in SETTINGS]
    if any(len(slot) == 2 for slot in in_nodes):
        # A setting written beside the root is the root's own, and must move with it.
        return in_nodes + [slot for slot in found if len(slot) == 1 and slot[0] in data]
    return in_nodes or found


def _require_apart(addresses: Mapping[str, list[Address]], settings: Mapping[str, Any]) -> None:
    fixed: list[Address] = [(key,) for key in SETTINGS[:-1] if settings[key] is not None]
    fixed += [("limits", key) for key in settings["limits"] or ()]
    owners = [(f"'{brief(key)}'", slots) for key, slots in addresses.items()]
    owners += [(f"the option {slot[0]}", [slot]) for slot in fixed]
    for (one, these), (other, those) in combinations(owners, 2):
        if any(a[: len(b)] == b[: len(a)] for a, b in product(these, those)):
            raise InputError(f"{one} and {other} set the same key")


@dataclass(frozen=True)
class _Study:
    """All that a worker needs for any cell."""

    name: str
    data: dict[str, Any]
    folder: Path
    network: Model | None
    addresses: dict[str, list[Address]]
    settings: dict[str, Any]
    gap: float | None
    timeout: float

    def spec(self, values: dict[str, Any]) -> dict[str, Any]:
        data: dict[str, Any] = plain_data(self.data)
        for key, value in values.items():
            for *way, last in self.addresses[key]:
                section: Any = data
                for step in way:
                    if isinstance(section, dict) and section.get(step) is None:
                        section[step] = {}
                    section = section[step]
                section[last] = plain_data(value)
        return data

    def cell(self, values: dict[str, Any]) -> Cell:
        from nnbuild.audit import audit

        try:
            if self.network:
                source = open_source(self.network).overridden(**self.spec(values))
            else:
                source = from_spec(self.spec(values), self.name, self.folder)
            report = audit(source.overridden(**self.settings), self.gap, Clock(self.timeout))
            return Cell(values, report.verdict, report)
        except InputError as error:
            message = error.cause if error.place == self.name else str(error)
        except MemoryError:
            message = "not enough memory for a network of this size"
        except Exception as error:  # not even a fault of our own may cost the other cells
            message = f"internal error: {brief(repr(error), 200)}"
        return Cell(values, "error", message=message)

    @property
    def warm_up(self) -> list[str]:
        """Tiny specs that need the same kernels as this one."""
        tiny = {"approx": "{f: exp(x), tol: 0.1}", "cnn": "{ridge: {a: [[1, 2]], t: [0], c: [1]}}"}
        kinds = {str(slot[-1]).lower() for slot in _slots(self.data)}
        return [f"{kind}: {keys}" for kind, keys in tiny.items() if kind in kinds]
