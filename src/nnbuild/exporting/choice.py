"""What goes in the file: the first form whose runs are proved, or else one that is sampled."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from nnbuild.constructions.approx import Approx
from nnbuild.errors import InputError
from nnbuild.exporting.candidates import BrokenError, Candidate
from nnbuild.exporting.guarantee import Guarantee, NewClock
from nnbuild.exporting.promise import Evidence, Promise
from nnbuild.exporting.variants import variants
from nnbuild.formula.expression import Expr
from nnbuild.network import FloatType
from nnbuild.source import Source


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
        """Raises `BrokenError` if no file keeps the guarantee."""
        try:
            chosen = self.kept(Promise(source, self.new_clock))
        except (BrokenError, InputError):
            if compiled := self._compiled_for_the_file(source):
                return compiled
            raise
        if chosen.evidence.runs_proved or not chosen.guarantee.tol:
            return chosen
        return self._compiled_for_the_file(source) or chosen

    def kept(self, promise: Promise, tol: Expr | None = None) -> Chosen:
        """For this very network, with its own tol or another."""
        dtype = self.dtype or promise.network.dtype
        guarantee, chosen = promise.guarantee(dtype), None
        guarantee = replace(guarantee, tol=tol or guarantee.tol)
        # With no guarantee to keep, only the network itself is known to do.
        for kind in self.kinds if guarantee.tol else self.kinds[-1:]:
            try:
                candidate = kind(promise.network, guarantee.box, dtype)
                evidence = promise.kept_by(candidate, guarantee)
            except BrokenError as error:
                broken = error
                continue
            chosen = Chosen(promise, candidate, guarantee, evidence)
            if evidence.runs_proved:
                break
        if not chosen:
            raise broken
        return chosen

    def _compiled_for_the_file(self, source: Source) -> Chosen | None:
        as_table = self.kinds[0].layout == "pieces"
        for change, variant, dtype in variants(source, self.dtype, as_table=as_table):
            with suppress(BrokenError, InputError):
                chosen = replace(self, dtype=dtype).kept(Promise(variant, self.new_clock))
                if chosen.evidence.runs_proved and chosen.candidate.dtype == dtype:
                    chosen.evidence.lines.append(("compiled", f"for this file, with {change}"))
                    return chosen
        return None


def preferred(kinds: Sequence[type[Candidate]], source: Source) -> Sequence[type[Candidate]]:
    """Only the last is the network everywhere, and only one from `approx` need not be."""
    return kinds if isinstance(source.tree, Approx) else kinds[-1:]
