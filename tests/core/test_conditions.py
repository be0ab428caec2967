"""Conditions: their text and their cases, against Python's own reading of them."""

import random
from itertools import product

import numpy as np
import pytest

from nnbuild.core.errors import InputError
from nnbuild.core.formula.conditions import MAX_CASES, cases, one_case
from nnbuild.core.formula.expression import COMPARISONS, call, text
from nnbuild.core.formula.floats import sample
from nnbuild.core.formula.parse import Parser

POINTS = np.array(list(product(range(-2, 3), repeat=2)), float)


def read(source):
    return Parser("xy").read(source, condition=True)


def random_condition(rng, depth):
    if not depth:
        sums = rng.choices(
            ["x", "y", "0", "1", "x - y", "(x + 1)*y", "abs(x)"], k=rng.randint(2, 3)
        )
        return sums[0] + "".join(f" {rng.choice(COMPARISONS)} {each}" for each in sums[1:])
    forms = ["{} and {}", "{} or {}", "({} or {}) and {}", "not {}", "not ({} and {})"]
    return rng.choice(forms).format(*(random_condition(rng, depth - 1) for _ in range(3)))


def holding(found, ties):
    """Where some case holds, if a tie that varies is taken to be this."""
    holds = np.zeros(len(POINTS), bool)
    for case in found:
        values = sample([each.value for each in case], POINTS)
        at_zero = [ties if each.at_zero is None else each.at_zero for each in case]
        holds |= ((values > 0) | ((values == 0) & at_zero)).all(axis=1)
    return holds


@pytest.mark.parametrize("seed", range(60))
def test_cases_hold_where_python_says(seed):
    source = random_condition(random.Random(seed), seed % 5)
    condition = read(source)
    for spelled in (source, text([condition], "xy")[0]):
        truth = np.array([eval(spelled, {"x": x, "y": y}) for x, y in POINTS])
        forms = (cases(condition), truth), (cases(call("not", condition)), ~truth)
        for found, wanted in (*forms, ([one_case([condition])], truth)):
            assert len(found) <= MAX_CASES
            assert (holding(found, False) <= wanted).all() and (
                wanted <= holding(found, True)
            ).all()


def test_few_cases_leave_no_tie_open():
    found = cases(read("(x < 0 or y >= 1) and not (x == y or x > 1)"))
    assert (len(found), None in [each.at_zero for case in found for each in case]) == (4, False)


def test_typeset_signs_are_read():
    assert text([read("¬(x ≠ y) ∧ −1 ≤ x || y ≥ 0")], "xy") == ["not x != y and -1 <= x or y >= 0"]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("x + 1", "a condition is needed"),
        ("x and y < 1", "a condition is needed"),
        ("not x", "a condition is needed"),
        ("(x < 1) + 1 > 0", "a number is needed"),
        ("-(x < 1)", "a number is needed"),
        ("x < (y < 1)", "a number is needed"),
        ("abs(x < 1) > 0", "a number is needed"),
        ("sum((x < 1)) > 0", "a number is needed"),
        ("x = 1", "write '=='"),
        ("x < 1 or", "at the end"),
    ],
)
def test_a_number_and_a_condition_are_not_mixed_up(source, said):
    with pytest.raises(InputError, match=said):
        read(source)
