"""What goes in the file: the first form whose runs are proved, or else what would work."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from nnbuild.approx.request import Request
from nnbuild.box import between
from nnbuild.constructions.approx import Approx
from nnbuild.digits import above, below
from nnbuild.errors import InputError
from nnbuild.exporting.candidates import BrokenError, Candidate, Ordered
from nnbuild.exporting.guarantee import Guarantee, NewClock
from nnbuild.exporting.pieces import MAX_DEEP_KNOTS, AnchoredTable
from nnbuild.exporting.promise import Evidence, Promise
from nnbuild.formula.expression import Expr, number, text
from nnbuild.formula.floats import sample
from nnbuild.network import FloatType
from nnbuild.source import Source
from nnbuild.source.opening import open_source

_LARGER_Q = (2.5, 3, 4)
_Variant = tuple[str, Source, FloatType]
"""What was changed, the source with that change, and the file's type."""


class Chosen(NamedTuple):
    promise: Promise
    candidate: Candidate
    guarantee: Guarantee
    evidence: Evidence


@dataclass(frozen=True)
class Chooser:
    kinds: Sequence[type[Candidate]]
    """In order of preference."""
    dtype: FloatType | None
    """None for the network's own."""
    new_clock: NewClock

    def choose(self, source: Source) -> Chosen:
        """An `approx` spec asks for any network within its tol, so one may be made for the file."""
        promise = chosen = None
        try:
            chosen = self._kept(promise := Promise(source, self.new_clock))
            if chosen.evidence.runs_proved or not chosen.guarantee.tol:
                return chosen
        except (BrokenError, InputError) as error:
            failure = error
        if (
            found := self._first_proved(chain(self._as_line(source), self._in_our_type(source)))
            or chosen
        ):
            return found
        if promise and isinstance(failure, BrokenError):
            raise refusal(failure, self._remedies(source, promise, failure)) from None
        raise failure

    def _first_proved(self, variants: Iterable[_Variant]) -> Chosen | None:
        for change, source, dtype in variants:
            with suppress(BrokenError, InputError):
                chosen = replace(self, dtype=dtype)._kept(Promise(source, self.new_clock))
                if chosen.evidence.runs_proved and chosen.candidate.dtype == dtype:
                    chosen.evidence.lines.append(("compiled", f"for this file, with {change}"))
                    return chosen
        return None

    def _kept(self, promise: Promise, tol: Expr | None = None) -> Chosen:
        dtype = self.dtype or promise.network.dtype
        guarantee, sampled = promise.guarantee(dtype), None
        guarantee = replace(guarantee, tol=tol or guarantee.tol)
        # With no guarantee to keep, only the network itself is known to do.
        for kind in self.kinds if guarantee.tol else self.kinds[-1:]:
            try:
                candidate = kind(promise.network, guarantee.box, dtype)
                evidence = promise.kept_by(candidate, guarantee)
            except BrokenError:
                if kind is self.kinds[-1] and not sampled:
                    raise
                continue
            sampled = Chosen(promise, candidate, guarantee, evidence)
            if evidence.runs_proved:
                break
        assert sampled
        return sampled

    def _as_line(self, source: Source) -> Iterator[_Variant]:
        """One hidden layer has the fewest pieces. The table's rounding must fit in beside its error."""
        request = _request(source) if self.kinds[0].layout == "pieces" else None
        if not request or not request.tol or len(request.box) > 1:
            return
        dtype, (asked,) = self.dtype or request.dtype, text([request.tol], request.names)
        points = between(*request.box[0], np.linspace(0, 1, 4097))[:, None]
        with np.errstate(all="ignore"):
            values, tols = sample(request.targets, points), sample([request.tol], points)
            share = float((np.spacing(np.abs(values).astype(dtype)) / tols).max())
            pieces = np.sqrt(np.abs(np.diff(values, 2, axis=0)) / (16 * tols[1:-1])).sum()
        for left in (0.99 - 1.1 * share, 0.9 - 3 * share):
            if left > 0.05 and pieces < MAX_DEEP_KNOTS * left**0.5:
                tol = f"{below(left, 2)}*({asked})"
                line = _changed(source, tol=tol, max_depth=2, dtype="float64")
                line = replace(line, given=({"tol": (asked, None)}, *line.given))
                yield "one hidden layer and room for rounding", line, dtype

    def _in_our_type(self, source: Source) -> Iterator[_Variant]:
        if (request := _request(source)) and self.dtype and self.dtype != request.dtype:
            yield f"dtype: {self.dtype}", _changed(source, dtype=self.dtype), self.dtype

    def _rebuilt(self, source: Source, changes: dict[str, Any]) -> Chosen:
        return self._kept(Promise(_changed(source, **changes), self.new_clock))

    def _remedies(self, source: Source, promise: Promise, broken: BrokenError) -> Iterator[str]:
        """Each is tried before it is named."""
        dtype = self.dtype or promise.network.dtype
        if dtype != "float64" and _works(replace(self, dtype="float64")._kept, promise):
            yield "--dtype float64"
        in_c = replace(self, kinds=preferred((AnchoredTable, Ordered), source))
        if self.kinds[0] is Candidate and _works(in_c._kept, promise):
            yield "a .c file"
        if [*self.kinds] == [Ordered] and _works(
            replace(self, kinds=[AnchoredTable])._kept, promise
        ):
            yield "--layout pieces"
        if source.loaded and isinstance(source.tree, Approx):
            if _works(self.choose, _changed(source)):
                yield "exporting its spec, which is then compiled for the file"
        elif isinstance(source.tree, Approx):
            if dtype != source.network.dtype and _works(self._rebuilt, source, {"dtype": dtype}):
                yield f"dtype: {dtype} in the spec"
        elif not source.loaded:
            # A larger q shrinks the terms that must cancel.
            for q in (q for q in _LARGER_Q if q > getattr(source.theory, "q", np.inf)):
                if _works(self._rebuilt, source, {"q": q}):
                    yield f"q: {q} in the spec"
                    break
        yield from looser_tol(broken, lambda tol: self._kept(promise, tol))


def preferred(kinds: Sequence[type[Candidate]], source: Source) -> Sequence[type[Candidate]]:
    """Only the last is the network everywhere, and only one from `approx` need not be."""
    return kinds if isinstance(source.tree, Approx) else kinds[-1:]


def _request(source: Source) -> Request | None:
    """Only one with a tol of its own: that of a mere `max_neurons` would change with the network."""
    tree = None if source.loaded else source.tree
    return tree.request if isinstance(tree, Approx) and tree.request.tol else None


def _changed(source: Source, **changes: Any) -> Source:
    ((node, keys),) = source.tree_data.items()
    spec = {node: {key.lower(): value for key, value in keys.items()} | changes}
    return replace(open_source(spec), given=source.given)


def _works(attempt: Callable[..., object], *arguments: object) -> bool:
    try:
        attempt(*arguments)
    except (BrokenError, InputError):
        return False
    return True


def looser_tol(broken: BrokenError, attempt: Callable[[Expr], object]) -> Iterator[str]:
    for factor in (1.1, 2, 10) if broken.needed else ():
        tol = above(factor * (broken.needed or 0), 2)
        if tol != "inf" and _works(attempt, number(Fraction(tol))):
            yield f"--tol {tol}"
            return


def refusal(broken: BrokenError, remedies: Iterable[str]) -> InputError:
    found = ", or ".join(remedies)
    return InputError(f"not exported: {broken}" + f"; what works: {found}" * bool(found))
