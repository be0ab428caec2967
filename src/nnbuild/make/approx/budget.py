"""The error that each part of a formula may make.

It is shared equally among the parts that approximate, since size grows with its logarithm.
"""

import math
from typing import NamedTuple

import numpy as np

from nnbuild.proof import Combination, Product, Univariate

Part = Product | Univariate


class Budget(NamedTuple):
    whole: float
    own: float
    """What is left once its operands have had theirs."""
    operands: list[tuple[Combination, float]]


def allot(budgets: dict[Part, Budget], total: Combination, error: float) -> None:
    """Lower the budget of each part below this sum, so that the sum is within `error`."""
    for weight, part in total.parts:
        share = part.count / total.count if total.count else 1 / len(total.parts)
        whole = error * share / abs(weight)
        if whole < (budgets[part].whole if part in budgets else math.inf):
            own = whole * (part.own_count / part.count if part.count else 1.0)
            budgets[part] = Budget(whole, own, _of_operands(part, whole / max(part.count, 1)))
            for operand, allowed in budgets[part].operands:
                allot(budgets, operand, allowed)


def _of_operands(part: Part, each: float) -> list[tuple[Combination, float]]:
    if isinstance(part, Product):
        pairs = ((part.a, part.b), (part.b, part.a))
        return [(x, each * x.count / (1.01 * max(y.hi, -y.lo, 1e-300))) for x, y in pairs]
    return [(part.root, _steadiness(part, each * part.root.count) if part.root.count else 0.0)]


def widened(f: Univariate) -> tuple[float, float]:
    """The root's range, with a margin where the function goes on smoothly: proofs overshoot."""
    lo, hi = f.root.lo, f.root.hi
    margins, ends = (hi - lo) * 0.015 / 4.0 ** np.arange(12), []
    for end, way in ((lo, -1), (hi, 1)):
        outer, own, inner = (f(end + step * way * margins) for step in (1, 0, -1))
        spread = 1e-3 * (f.range[1] - f.range[0]) * margins / margins[0]
        smooth = np.abs(outer - 2 * own + inner) <= 0.3 * np.abs(own - inner) + spread
        ends.append(end + way * float(margins[smooth.argmax()]) if smooth.any() else end)
    return ends[0], ends[1]


def _steadiness(f: Univariate, change: float) -> float:
    """How far the root may be off for the function to change by no more than this."""
    lo, hi = widened(f)
    x, small, large = np.append(np.linspace(lo, hi, 2049), f.kinks), -130.0, 0.0
    values = f(x)
    for _ in range(14):
        guess = (small + large) / 2
        moved = (f((x + way * (hi - lo) * 2**guess).clip(lo, hi)) for way in (1, -1))
        steady = max(np.abs(each - values).max() for each in moved) <= change
        small, large = (guess, large) if steady else (small, guess)
    return float((hi - lo) * 2**small)
