"""What would work in place of an export that is refused. Each remedy is tried before it is named."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

from nnbuild.core.digits import above
from nnbuild.core.errors import InputError
from nnbuild.core.formula.expression import Expr, number
from nnbuild.core.number_formats import FLOAT64
from nnbuild.files.candidates import BrokenError, Candidate, Ordered
from nnbuild.files.pieces import AnchoredTable
from nnbuild.make.nodes.approx import Approx
from nnbuild.spec.source import Source
from nnbuild.tasks.export.choice import Chooser, preferred
from nnbuild.tasks.export.promise import Promise
from nnbuild.tasks.export.variants import changed

_LARGER_Q = (2.5, 3, 4)
"""A larger q shrinks the terms that must cancel."""


def refusal(broken: BrokenError, remedies: Iterable[str]) -> InputError:
    found = ", or ".join(remedies)
    return InputError(f"not exported: {broken}" + f"; what works: {found}" * bool(found))


def remedies(source: Source, chooser: Chooser, broken: BrokenError) -> Iterator[str]:
    promise, kinds = Promise(source, chooser.clock), [*chooser.kinds]
    dtype = chooser.dtype or promise.dtype

    def works_with(**options: Any) -> bool:
        return _works(replace(chooser, **options).kept, promise)

    def works_in_spec(**keys: Any) -> bool:
        return _works(lambda: chooser.kept(Promise(changed(source, **keys), chooser.clock)))

    if dtype != FLOAT64 and works_with(dtype=FLOAT64):
        yield "--dtype float64"
    if kinds == [Candidate] and works_with(kinds=preferred((AnchoredTable, Ordered), source)):
        yield "a .c file"
    if kinds == [Ordered] and works_with(kinds=[AnchoredTable]):
        yield "--layout pieces"
    if isinstance(source.tree, Approx) and source.loaded:
        if _works(chooser.choose, changed(source)):
            yield "exporting its spec, which is then compiled for the file"
    elif isinstance(source.tree, Approx):
        if dtype != promise.dtype and works_in_spec(dtype=dtype):
            yield f"dtype: {dtype} in the spec"
    elif not source.loaded:
        own = getattr(source.theory, "q", math.inf)
        if q := next((q for q in _LARGER_Q if q > own and works_in_spec(q=q)), None):
            yield f"q: {q} in the spec"
    yield from looser_tol(broken, lambda tol: chooser.kept(promise, tol=tol))
    if broken.is_sampled:
        yield "--runs sampled"


def looser_tol(broken: BrokenError, attempt: Callable[[Expr], object]) -> Iterator[str]:
    for factor in (1.1, 2, 10) if broken.needed else ():
        tol = above(factor * (broken.needed or 0), 2)
        if tol != "inf" and _works(attempt, number(Fraction(tol))):
            yield f"--tol {tol}"
            return


def _works(attempt: Callable[..., object], *arguments: object) -> bool:
    try:
        attempt(*arguments)
    except (BrokenError, InputError):
        return False
    return True
