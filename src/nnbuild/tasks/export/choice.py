"""What goes in the file: the first form whose runs are proved, or else one that is sampled."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from nnbuild.core.clock import Clock
from nnbuild.core.errors import InputError
from nnbuild.core.number_formats import NumberFormat
from nnbuild.core.standing import Standing
from nnbuild.files.candidates import BrokenError, Candidate
from nnbuild.files.guarantee import Evidence, Guarantee
from nnbuild.make.nodes.approx import Approx
from nnbuild.spec.source import Source
from nnbuild.tasks.export.promise import Promise
from nnbuild.tasks.export.variants import variants


class Chosen(NamedTuple):
    promise: Promise
    candidate: Candidate
    guarantee: Guarantee
    evidence: Evidence


@dataclass(frozen=True)
class Chooser:
    kinds: Sequence[type[Candidate]]
    """In order of preference."""
    dtype: NumberFormat | None
    """None for the network's own."""
    clock: Clock

    def choose(self, source: Source) -> Chosen:
        """Raises `BrokenError` if no file keeps the guarantee."""
        try:
            chosen = self.kept(Promise(source, self.clock))
        except (BrokenError, InputError):
            if compiled := self._compiled_for_the_file(source):
                return compiled
            raise
        if chosen.evidence.runs is Standing.PROVED or not chosen.guarantee.tol:
            return chosen
        return self._compiled_for_the_file(source) or chosen

    def kept(self, promise: Promise, **changes: Any) -> Chosen:
        """For this very network, with its own guarantee or a changed one."""
        dtype = self.dtype or promise.dtype
        guarantee, chosen = promise.guarantee(dtype), None
        guarantee = replace(guarantee, **changes)
        # With no guarantee to keep, only the network itself is known to do.
        for kind in self.kinds if guarantee.tol else self.kinds[-1:]:
            try:
                candidate = kind(promise.network, guarantee.box, dtype)
                evidence = promise.kept_by(candidate, guarantee)
            except BrokenError as error:
                broken = error
                continue
            chosen = Chosen(promise, candidate, guarantee, evidence)
            if evidence.runs is Standing.PROVED:
                break
        if not chosen:
            raise broken
        return chosen

    def _compiled_for_the_file(self, source: Source) -> Chosen | None:
        as_table = self.kinds[0].layout == "pieces"
        for change, variant, dtype in variants(source, self.dtype, as_table=as_table):
            with suppress(BrokenError, InputError):
                chosen = replace(self, dtype=dtype).kept(Promise(variant, self.clock))
                if chosen.evidence.runs is Standing.PROVED and chosen.candidate.dtype == dtype:
                    chosen.evidence.lines.append(("compiled", f"for this file, with {change}"))
                    return chosen
        return None


def preferred(kinds: Sequence[type[Candidate]], source: Source) -> Sequence[type[Candidate]]:
    """Only the last is the network everywhere, and only one from `approx` need not be."""
    return kinds if isinstance(source.tree, Approx) else kinds[-1:]
