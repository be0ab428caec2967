"""What would work in place of an export that is refused. Each remedy is tried before it is named."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction

from nnbuild.digits import above
from nnbuild.errors import InputError
from nnbuild.exporting.candidates import BrokenError, Candidate, Ordered
from nnbuild.exporting.guarantee import NewClock, Promise
from nnbuild.formula.expression import Expr, number
from nnbuild.network import FloatType
from nnbuild.source import Source, open_source

_LARGER_Q = (2.5, 3, 4)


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


def remedies(
    source: Source,
    promise: Promise,
    kind: type[Candidate],
    dtype: FloatType,
    broken: BrokenError,
    new_clock: NewClock,
) -> list[str]:
    def attempt(
        promise: Promise, kind: type[Candidate], dtype: FloatType, tol: Expr | None = None
    ) -> None:
        guarantee = promise.guarantee(dtype)
        guarantee = replace(guarantee, tol=tol or guarantee.tol)
        promise.kept_by(kind(promise.network, guarantee.box, dtype), guarantee)

    def rebuilt(spec: dict[str, object]) -> None:
        attempt(Promise(replace(open_source(spec), given=source.given), new_clock), kind, dtype)

    found = []
    if dtype != "float64" and _works(attempt, promise, kind, "float64"):
        found.append("--dtype float64")
    if kind is not Ordered and _works(attempt, promise, Ordered, dtype):
        found.append("a .c file")
    for change, spec in _changed_specs(source, dtype):
        if _works(rebuilt, spec):
            found.append(f"{change} in the spec")
            break
    return found or list(looser_tol(broken, lambda tol: attempt(promise, kind, dtype, tol)))


def _changed_specs(source: Source, dtype: FloatType) -> Iterator[tuple[str, dict[str, object]]]:
    """A larger q shrinks the terms that must cancel, and `approx` can compile for a type."""
    if source.loaded or not source.theory:
        return
    ((node, keys),) = source.tree_data.items()
    if node == "approx" and dtype != source.network.dtype:
        yield f"dtype: {dtype}", {node: {**keys, "dtype": dtype}}
    if isinstance(keys, dict) and "q" in keys:
        own = getattr(source.theory, "q", max(_LARGER_Q))
        for q in _LARGER_Q:
            if q > own:
                yield f"q: {q}", {node: {**keys, "q": q}}
