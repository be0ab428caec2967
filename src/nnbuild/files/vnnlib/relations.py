"""What the assertions that always hold say of inputs: that two are one, or that one is bounded."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from nnbuild.core.rational import Rational
from nnbuild.files.vnnlib.declarations import Declared
from nnbuild.files.vnnlib.parser import AT_LEAST, AT_MOST, Parser
from nnbuild.files.vnnlib.terms import Terms, usable, value_of

_PASSES = 4


def _bounds_on_sums(parsed: Parser) -> Iterator[tuple[int, Terms, int, Rational]]:
    compound: list[Any] = list(parsed.quantities.compound)
    numbers = list(parsed.numbers) if compound else []
    for bound in parsed.common if compound else ():
        quantity, relation, place = parsed.bounds[3 * bound : 3 * bound + 3]
        if quantity < 0 and isinstance((terms := compound[-1 - quantity])[0], tuple):
            yield bound, terms, relation, value_of(numbers[place])


def tie_inputs(parsed: Parser, networks: list[Declared]) -> dict[int, int]:
    """For each input that equals another, or an output of an earlier network, that variable.

    No search could find or exclude points on an equality, so these are taken out of `common`.
    """
    halves: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
    for bound, terms, relation, value in _bounds_on_sums(parsed):
        if len(terms) == 2 and terms[0][0] >= 0 and not (value or terms[0][1] + terms[1][1]):
            halves[terms[0][0], terms[1][0]][relation] = bound
    pairs = [pair for pair, found in halves.items() if AT_LEAST in found and AT_MOST in found]
    if not pairs:
        return {}
    # A class of equal variables is named by the one that is known first as the networks run in turn.
    turns = {
        each: (number, port.role != "input", each)
        for number, network in enumerate(networks)
        for port in network.ports
        for each in port.variables
    }
    ties: dict[int, int] = {}

    def first(variable: int) -> int:
        while variable in ties:
            ties[variable] = ties.get(ties[variable], ties[variable])
            variable = ties[variable]
        return variable

    spent = set()
    for pair in pairs:
        early, late = sorted(map(first, pair), key=turns.__getitem__)
        if early != late and not turns[late][1]:
            ties[late] = early
        if early == late or late in ties:
            spent |= {halves[pair][AT_LEAST], halves[pair][AT_MOST]}
    parsed.common = [bound for bound in parsed.common if bound not in spent]
    return {each: first(each) for each in ties}


def add_implied_bounds(parsed: Parser, ties: dict[int, int]) -> None:
    """For a side with none, as `x <= 1` and `y - x <= 0.1` give `y <= 1.1`."""
    rows = [
        ([(ties.get(each, each), sign * factor) for each, factor in terms], sign * value)
        for _, terms, relation, value in _bounds_on_sums(parsed)
        for sign in [1 if relation >= AT_MOST else -1]
    ]
    numbers, known = list(parsed.numbers), dict[tuple[int, bool], Rational]()
    for bound in parsed.common:
        quantity, relation, place = parsed.bounds[3 * bound : 3 * bound + 3]
        key, value = (ties.get(quantity, quantity), relation >= AT_MOST), value_of(numbers[place])
        if key not in known or (value < known[key]) == key[1]:
            known[key] = value
    for terms, ceiling in _PASSES * rows:
        missing = [(each, factor) for each, factor in terms if (each, factor < 0) not in known]
        least = {x: a * known[x, a < 0] for x, a in terms if (x, a < 0) in known}
        if len(missing) > 1 or len(dict(terms)) < len(terms):
            continue
        room = ceiling - sum(least.values())
        for each, factor in missing or terms:
            if (key := (each, factor > 0)) not in known:
                known[key] = usable((room + least.get(each, 0)) / factor)
                parsed.common.append(parsed.bound(each, AT_MOST * key[1], known[key]))
