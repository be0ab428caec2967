"""The claims that no one network carries: misprinted definitions, orders in eps, and lemmas."""

import math
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from nnbuild.core.digits import above, below, exactly, rounded
from nnbuild.core.formula.expression import text
from nnbuild.core.network import Network
from nnbuild.core.report import Enclosure
from nnbuild.make import calculus
from nnbuild.make.nodes import printed
from nnbuild.make.nodes.linear import Act, Id
from nnbuild.make.nodes.squares import Phi
from nnbuild.proof import float_at
from nnbuild.spec.opening import SourceLike, open_source
from nnbuild.tasks.check.checker import check
from nnbuild.tasks.errata.audited import GRIDS, at_most, instances, label, member, spec
from nnbuild.tasks.errata.evidence import Evidence, Instance, Outcome, decided

_EPSILONS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
_ORDER_MARGIN = 0.5
"""Depth moves in whole layers, so an error strays from its trend by a bounded factor."""
_POLYNOMIALS = {
    "pwr": (2, "x^2"),
    "pnm": (2, "1 + x + x^2"),
    "xpn": (2, "1 + x + x^2/2"),
    "csn": (1, "1 - x^2/2"),
    "sne": (1, "1 - (x - pi/2)^2/2"),
}
"""For each family, the n that gives degree 2, and the polynomial that it then stands for."""


def _asked(subject: str, source: SourceLike, **settings: Any) -> Instance:
    """The `tol` or the `side` among these settings, proved or refuted by `check`."""
    report = check(source, **settings)
    claim, error = report.claims[-1], report.error
    assert error
    # A failure with a note is that of a floating-point run, which refutes no mathematics.
    if claim.verdict == "fails" and not claim.note:
        point = ", ".join(map(exactly, error.witness))
        finding = f"at x = {point} it is {below(error.lower)} from {report.target}"
        return Instance(subject, "refuted", finding, witness=error.witness)
    outcome: Outcome = "holds" if claim.verdict == "holds" else "undecided"
    return Instance(subject, outcome, at_most(claim, report))


@cache
def _error(source: str, **settings: Any) -> Enclosure:
    error = check(source, gap=1e-4, **settings).error  # at most four digits are shown
    assert error
    return error


def act_params(id: str) -> Evidence:
    params = Act(4).build().params
    claimed = {d: 2 * d * d + 2 * d for d in (1, 2, 3, 4)}
    as_printed = [
        decided(f"d = {d}", params == count, f"i_4 has {params} params, and 2d^2 + 2d is {count}")
        for d, count in claimed.items()
    ]
    return Evidence(as_printed, instances(id))


def phi_definition(_: str) -> Evidence:
    def unbiased(node: Phi) -> Instance:
        *front, hidden, last = node.build().layers
        network = Network((*front, replace(hidden, bias=np.zeros(hidden.outputs)), last))
        subject = f"Phi(eps=1/{1 / node.eps:g}) with bias 0"
        return _asked(subject, network, domain=[0, 1], target="x^2", tol=node.eps)

    return Evidence([unbiased(Phi(4.0**-k)) for k in (3, 4, 5)], instances("phi.error"))


def phi_domain(id: str) -> Evidence:
    return Evidence(instances(id), instances("phi.error"))


def tunnel_definition(id: str) -> Evidence:
    def composed(n: int, d: int, copies: int) -> Instance:
        depth = calculus.compose(*[Id(d).build()] * copies).depth
        return decided(f"Tun_{n} as {copies} x Id_{d}", depth == n, f"depth {depth}, printed {n}")

    cases = list(product((3, 4, 10), (1,) if id == "tun.def" else (2, 5)))
    as_printed, mended = ([composed(n, d, n - fewer) for n, d in cases] for fewer in (2, 1))
    return Evidence(as_printed, mended)


def growth_definition(_: str) -> Evidence:
    eps, degrees = 0.1, (1, 2, 3)
    terms = {"p": printed.growth(max(degrees), eps, 2), "r": printed.growth(max(degrees), eps, 1)}

    def are_one(n: int) -> Instance:
        p, r = (float_at(each[n], (0.0,)) for each in terms.values())
        finding = f"both {rounded(p)} and {rounded(r)}"
        return decided(f"p_{n} at x = 0, eps = {eps}", p == r, finding)

    def bounds(name: str, n: int) -> Instance:
        subject, tol = f"|Pwr(n={n}, q=3, eps={eps})| <= {name}_{n}", text([terms[name][n]], ["x"])
        return _asked(subject, member("pwr", n, 3, eps, "[-2, 2]"), target=0, tol=tol[0])

    mended = [bounds(name, n) for name in terms for n in degrees]
    return Evidence([are_one(n) for n in degrees], mended)


def growth_order(_: str) -> Evidence:
    def vanishes(n: int) -> Instance:
        # p_n is a polynomial in eps, so its limit is its value at 0, and any positive order needs 0.
        limit = float_at(printed.growth(n, 0.0, 2)[n], (0.0,))
        return decided(f"p_{n} at x = 0", limit == 0, f"tends to {limit:g} as eps -> 0, not to 0")

    return Evidence([vanishes(n) for n in (2, 3, 4)])


def error_order(id: str) -> Evidence:
    """Against the network's own polynomial, which is the reading kindest to the claim."""
    family = id.partition(".")[0]
    n, polynomial = _POLYNOMIALS[family]
    caveat = "Each error is proved, but an order is a limit: "
    caveat += f"it is read off {len(_EPSILONS)} values of eps."
    return Evidence([observed_order(family, n, 3, polynomial, claimed=6)], caveat=caveat)


def observed_order(family: str, n: int, q: float, target: str, claimed: float) -> Instance:
    errors = [_error(member(family, n, q, eps), target=target) for eps in _EPSILONS]
    subject = f"{family.capitalize()}(n={n}, q={q})"
    uppers = [error.upper or math.inf for error in errors]
    if math.inf in uppers or not all(error.lower for error in errors):
        return Instance(subject, "undecided", "an error could not be enclosed")
    order = math.log(uppers[0] / errors[-1].lower) / math.log(_EPSILONS[0] / _EPSILONS[-1])
    least = min(error.lower / eps for error, eps in zip(errors, _EPSILONS))
    most = max(upper / eps for upper, eps in zip(uppers, _EPSILONS))
    return decided(
        subject,
        order > claimed - _ORDER_MARGIN,
        f"the error is {below(least, 2)} to {above(most, 2)} times eps for eps = "
        f"{rounded(_EPSILONS[0])} ... {rounded(_EPSILONS[-1])}: order {order:.1f}, not {claimed}",
    )


def continuity(_: str) -> Evidence:
    def lipschitz(text: str) -> Instance:
        # ReLU stretches nothing, and a layer stretches the max norm by its largest row sum.
        source = open_source(text)
        norms = [float(abs(layer.sparse()).sum(axis=1).max()) for layer in source.network.layers]
        digits = sum(math.log10(max(norm, 1.0)) for norm in norms)
        finding = f"Lipschitz everywhere, constant below 1e{digits + 1:.0f}"
        return decided(label(source), math.isfinite(digits), finding)

    return Evidence([lipschitz(grid[-1]) for grid in GRIDS.values()])


def max_split(_: str) -> Evidence:
    def up_to(reach: float) -> Instance:
        # eps divides out, and Mxm is exactly the maximum.
        subject, box = "max(1, a, b) - (1 + a + b)", [[1, 1], [0, reach], [0, reach]]
        return _asked(subject, spec("mxm", d=3), domain=box, target="x + y + z", side="below")

    return Evidence([up_to(reach) for reach in (1, 100, 1e6)])


def sum_error(_: str) -> Evidence:
    def summed(names: str) -> Instance:
        terms = [member(family, 2, 3, 0.1) for family in names.lower().split(" + ")]
        both = f"sum: [{', '.join(f'{{{term}}}' for term in terms)}]"
        whole, *parts = (_error(each, domain="[-1, 1]") for each in (both, *terms))
        least = sum(part.lower for part in parts)
        most = sum(math.inf if part.upper is None else part.upper for part in parts)
        outcome: Outcome = "refuted" if whole.lower > most else "undecided"
        if whole.upper is not None and whole.upper <= least:
            outcome = "holds"
        finding = f"at most {above(whole.upper)} on [-1, 1]; the terms' add up to {below(least)}"
        return Instance(names, outcome, finding, both)

    return Evidence([summed("Sqr + Pwr"), summed("Xpn + Csn"), summed("Sqr + Pnm + Xpn + Csn")])


def cosine_definition(_: str) -> Evidence:
    def at_zero(subject: str, source: str) -> Instance:
        return _asked(subject, source, domain=[0, 0], target="cos(x)", tol=1e-9)

    def misread(n: int) -> str:
        series = [(-1) ** i / (2 * math.factorial(i)) for i in range(n + 1)]
        coefficients = [0 if i % 2 else series[i // 2] for i in range(2 * n + 1)]
        return spec("pnm", coefficients=coefficients, q=3, eps=0.1)

    return Evidence(
        [at_zero(f"Csn_{n} with 2(i!)", misread(n)) for n in range(3)],
        [at_zero(f"Csn_{n} with (2i)!", member("csn", n, 3, 0.1)) for n in range(3)],
    )


def sine_definition(_: str) -> Evidence:
    def as_sine(family: str) -> list[Instance]:
        texts = [member(family, n, 3, 0.1, "[1, 2]") for n in (1, 2)]
        return [_asked(label(open_source(each)), each, target="sin(x)", tol=0.05) for each in texts]

    return Evidence(as_sine("csn"), as_sine("sne"))
