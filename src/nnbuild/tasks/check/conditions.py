"""What the judge finds of `assume` and `prove`, in the words and figures of a report."""

from collections.abc import Sequence

import numpy as np

from nnbuild.core.box import Box
from nnbuild.core.cases import Remainder
from nnbuild.core.clock import Clock
from nnbuild.core.contract import Contract
from nnbuild.core.digits import above, rounded
from nnbuild.core.errors import InputError, TimeUpError, brief
from nnbuild.core.formula.conditions import cases, one_case
from nnbuild.core.formula.expression import Expr, call, fold, short_text
from nnbuild.core.network import Network
from nnbuild.core.report import EXACT_ONLY, ClaimResult, OpenPart, finite
from nnbuild.make import joining
from nnbuild.proof import Band, Joint, Judge, describe_point, settled_box

_A_POINT = 1e-3
"""Open boxes that span less than this share of each side gather at one point."""
_BALL = 0.01
"""The radius of a ball that is worth leaving out, as a share of the domain."""


def narrowed(network: Network, contract: Contract, clock: Clock) -> tuple[Joint, Box]:
    """The network under the assumptions, and the box. No claim may pass for want of a point."""
    assert contract.box
    joint = Joint(network, clock, joining, one_case(contract.assume) if contract.assume else ())
    roles = contract.formulas | {
        "assume": [each.value for each in joint.assumed],
        "prove": [each.value for each in one_case(contract.prove)] if contract.prove else [],
        "measure": contract.measure,
    }
    box = settled_box(joint, contract.box, contract.names + contract.outputs, roles)
    if not joint.assumed or (answer := joint.member(box)).result == "sat":
        return joint, box
    if answer.result == "unsat":
        raise InputError("no point of the domain meets the assumptions, so nothing can be claimed")
    if clock.is_up():
        raise clock.time_up("a point was found that meets the assumptions")
    raise TimeUpError(
        "no point was found that meets the assumptions, and none is ruled out; "
        f"they are nearest to holding at {describe_point(contract.names, answer.point)}"
    )


def spelled(formulas: Sequence[Expr], contract: Contract) -> list[str]:
    names = contract.names + contract.outputs
    return [(short_text([each], names) or ["(too long to write out)"])[0] for each in formulas]


def proved_claim(judge: Judge, id: str, condition: Expr, contract: Contract) -> ClaimResult:
    band, note = Band.excluding(cases(call("not", condition)), judge.box), None
    reads_outputs, derives_them = _reading(condition, len(judge.box))
    if reads_outputs and not derives_them:
        finding = judge.decide(band, contract.runs)
    else:
        finding, note = judge.exactly(band), EXACT_ONLY if derives_them else None
    outputs, open_part = None, None
    if finding.witness:
        leading, trailing = judge.runs.runtime.exactly(np.array([finding.witness]))
        outputs = [*map(finite, (leading + trailing)[0].tolist())]
    if remainder := finding.remainder:
        open_part = OpenPart(remainder.share, [list(side) for side in remainder.hull])
        note = _advice(remainder, contract.names, judge.box, has_derivative=derives_them)
    more = {"outputs": outputs, "open": open_part, "note": finding.note or note}
    return ClaimResult.of(
        id, finding, None, None, condition=spelled([condition], contract)[0], **more
    )


def _reading(condition: Expr, inputs: int) -> tuple[bool, bool]:
    """Whether it reads an output, and whether it takes the derivative of anything that does."""

    def visit(part: Expr, args: list[tuple[bool, bool]]) -> tuple[bool, bool]:
        reads = any(x for x, _ in args) or (part.op == "input" and part.value >= inputs)
        return reads, any(x for _, x in args) or (reads and part.op == "diff")

    return fold([condition], visit)[0]


def _advice(remainder: Remainder, names: Sequence[str], box: Box, *, has_derivative: bool) -> str:
    """How far the search got, where it stuck, and what to try."""
    free = [
        (name, part, side)
        for name, part, side in zip(names, remainder.hull, box)
        if side[0] < side[1]
    ]
    if free and all(b - a <= _A_POINT * (hi - lo) for _, (a, b), (lo, hi) in free):
        radius = float(rounded(_BALL * min(hi / 2 - lo / 2 for _, _, (lo, hi) in free), 1))
        centre = {name: _roundest(a / 2 + b / 2, radius / 10) for name, (a, b), _ in free}
        offsets = (
            f"({name} {'-+'[x < 0]} {abs(x):g})" if x else name for name, x in centre.items()
        )
        ball = " + ".join(f"{each}^2" for each in offsets) + f" >= {radius:g}^2"
        why = "the claim is tight" + " or the network has a kink" * has_derivative
        return (
            f"all that is left open is next to {describe_point([*centre], [*centre.values()])}, "
            f"where {why}; leave out a small ball, as with --assume '{brief(ball, 400)}'"
        )
    sides = [
        f"{name} in [{rounded(a)}, {rounded(b)}]" for name, (a, b), side in free if (a, b) != side
    ]
    left = f"{above(100 * remainder.share, 2)}% of the domain is left open"
    left += f", the worst of it with {brief(', '.join(sides), 300)}" * bool(sides)
    if remainder.is_stalled:
        return f"{left}; the claim is too tight there for float64, so give it a little room"
    return f"{left}; try a longer --timeout, a smaller domain, or a claim with more room"


def _roundest(value: float, within: float) -> float:
    """A short decimal that is about so near."""
    return round(value, int(np.ceil(-np.log10(max(within, 1e-300))))) + 0.0
