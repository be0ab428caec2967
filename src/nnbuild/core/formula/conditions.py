"""Conditions as cases for the prover."""

from collections.abc import Callable, Sequence
from itertools import chain, product

from nnbuild.core.cases import Case, Comparison
from nnbuild.core.formula.expression import Expr, call, fold, is_condition

MAX_CASES = 256
Rewrite = Callable[[Comparison], Comparison]
"""It gets each comparison as it stands in a case, after any `not`."""


def cases(condition: Expr, rewrite: Rewrite | None = None) -> list[Case]:
    """It holds exactly where one of these does, but for ties where `at_zero` is None."""
    return _cases([condition], MAX_CASES, rewrite)


def one_case(conditions: Sequence[Expr], rewrite: Rewrite | None = None) -> Case:
    """Where all of them hold. Each `or` becomes one comparison of a max."""
    return _cases(conditions, 1, rewrite)[0]


def margin(condition: Expr) -> Comparison:
    """The whole condition as one comparison: how far it is from failing."""
    return _merged([one_case([condition])])


def _cases(conditions: Sequence[Expr], most: int, rewrite: Rewrite | None) -> list[Case]:
    def compared(value: Expr, at_zero: bool) -> Comparison:
        plain = Comparison(value, at_zero)
        return rewrite(plain) if rewrite else plain

    def any_of(parts: Sequence[list[Case]]) -> list[Case]:
        found = list(dict.fromkeys(chain(*parts)))
        return found if len(found) <= most else [(_merged(found),)]

    def all_of(parts: Sequence[list[Case]]) -> list[Case]:
        factors, count = [], 1
        for part in parts:
            factors.append(part if count * len(part) <= most else [(_merged(part),)])
            count *= len(factors[-1])
        return [tuple(dict.fromkeys(chain(*choice))) for choice in product(*factors)]

    def visit(
        part: Expr, args: list[tuple[list[Case], list[Case]]]
    ) -> tuple[list[Case], list[Case]]:
        """Where it holds, and where it does not."""
        if not is_condition(part):
            return [], []
        holding, failing = zip(*args)
        match part.op:
            case "not":
                return failing[0], holding[0]
            case "and":
                return all_of(holding), any_of(failing)
            case "or":
                return any_of(holding), all_of(failing)
        a, b = part.args
        excess, lack = _difference(a, b), _difference(b, a)
        if part.op in ("==", "!="):
            equal: list[Case] = [(compared(excess, True), compared(lack, True))]
            unequal = any_of([[(compared(each, False),)] for each in (excess, lack)])
            return (equal, unequal) if part.op == "==" else (unequal, equal)
        wanted, unwanted = (excess, lack) if ">" in part.op else (lack, excess)
        return [(compared(wanted, "=" in part.op),)], [(compared(unwanted, "=" not in part.op),)]

    return all_of([holding for holding, _ in fold(conditions, visit)])


def _difference(a: Expr, b: Expr) -> Expr:
    is_zero = [each.op == "number" and not each.value for each in (a, b)]
    return a if is_zero[1] else -b if is_zero[0] else a - b


def _merged(alternatives: Sequence[Case]) -> Comparison:
    return _extreme("max", [_extreme("min", case) for case in alternatives])


def _extreme(op: str, parts: Sequence[Comparison]) -> Comparison:
    if len(parts) == 1:
        return parts[0]
    ties = {each.at_zero for each in parts}
    return Comparison(
        call(op, *(each.value for each in parts)), ties.pop() if len(ties) == 1 else None
    )
