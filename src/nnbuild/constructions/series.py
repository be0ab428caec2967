"""Powers, and the series made of them: Pwr, Pnm, Xpn, Csn, Sne and the Pythagorean network."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from typing import ClassVar

from nnbuild import calculus
from nnbuild.box import Box
from nnbuild.claims import Claim, Limit, Printed, SizeClaim, ValueClaim
from nnbuild.constructions import printed
from nnbuild.constructions.combinators import Compose, Scale, Stack, Sum
from nnbuild.constructions.keys import Degree, Growth, Positive, Reals
from nnbuild.constructions.linear import Aff, Cpy, Tun
from nnbuild.constructions.node import (
    WEIGHT_ROUNDING,
    Curve,
    Estimate,
    Node,
    PrintedSizes,
    Profile,
    power,
)
from nnbuild.constructions.shape import Shape, TooLargeError, layered, require_at_most
from nnbuild.constructions.squares import Prd, Sqr, range_warning
from nnbuild.formula.expression import Expr, call, number, times, total, variable
from nnbuild.network import MAX_DEPTH, Network

_X, _OUTPUT = variable(0), variable(1)
_LAST_FACTORIAL = 170


def _factorials(degree: int, step: int) -> dict[int, Fraction]:
    if degree > _LAST_FACTORIAL:
        raise TooLargeError(f"too large: 1/{_LAST_FACTORIAL + 1}! is too small for float64")
    return {i: Fraction(1, math.factorial(i)) for i in range(0, degree + 1, step)}


def _monomial(x: Expr, exponent: int) -> Expr:
    return number(1) if exponent == 0 else x if exponent == 1 else x**exponent


def _taylor_term(reach: float, degree: int) -> float:
    return math.prod(reach / i for i in range(1, degree + 1))


class _Series(Curve):
    """A weighted sum of powers, each of them one more Prd than the last."""

    q: float
    eps: float

    @property
    def terms(self) -> dict[int, Fraction] | dict[int, float]:
        """The coefficient of each exponent, in ascending order. Zeros keep their branches."""
        raise NotImplementedError

    @cached_property
    def product(self) -> Prd:
        return Prd(self.q, self.eps)

    @cached_property
    def degree(self) -> int:
        return max(self.terms)

    def measure(self) -> Shape:
        levels, terms = self.product.shape.depth - 1, self.terms
        require_at_most(self.degree * levels + 1, MAX_DEPTH, "layers")
        # In block j, the branch of exponent i >= j is 24 + 2(i - j) wide; finished ones are tunnels.
        blocks = range(self.degree, 0, -1)
        running = accumulate(j in terms for j in blocks)
        exponents = accumulate(j * (j in terms) for j in blocks)
        widths = [
            2 * len(terms) + (22 - 2 * j) * n + 2 * s for j, n, s in zip(blocks, running, exponents)
        ]
        return layered(1, [(width, levels) for width in reversed(widths)], 1)

    def _powers(self) -> Iterator[Network]:
        product, network = self.product.build(), calculus.affine([[0]], 1)
        yield network
        for _ in range(self.degree):
            beside = calculus.stack(calculus.tunnel(network.depth), network)
            yield (network := calculus.compose(product, beside, calculus.copies(2)))

    def build(self) -> Network:
        terms, depth = self.terms, self.shape.depth
        wanted = ((terms[i], network) for i, network in enumerate(self._powers()) if i in terms)
        return calculus.add(
            *(calculus.scale(float(c), calculus.pad(network, depth)) for c, network in wanted)
        )

    def definition(self) -> Node:
        return Sum(tuple(Scale(float(c), Pwr(i, self.q, self.eps)) for i, c in self.terms.items()))

    def polynomial(self, x: Expr) -> Expr:
        return total(times(c, _monomial(x, i)) for i, c in self.terms.items() if c)

    def target(self, inputs: Sequence[Expr]) -> list[Expr]:
        return [self.polynomial(inputs[0])]

    def power_bounds(self, reach: float) -> tuple[list[float], list[float]]:
        """For each exponent, on |x| <= reach: bounds on that Pwr's error, and on its size."""
        errors, sizes, cap = [0.0], [1.0], 1.5 * self.product.square.span * reach
        for k in range(1, self.degree + 1):
            step = reach * errors[-1] + self.product.error_within(reach + sizes[-1])
            errors.append(min(step, power(reach, k) + cap))
            sizes.append(min(power(reach, k) + errors[-1], cap))
        return errors, sizes

    def polynomial_profile(self, lo: float, hi: float) -> Profile:
        reach = max(hi, -lo)
        errors = self.power_bounds(reach)[0]
        least = most = slope = error = rounded = 0.0
        for i, coefficient in self.terms.items():
            if c := float(coefficient):
                ends = [
                    c * math.copysign(power(abs(end), i), end if i % 2 else 1) for end in (lo, hi)
                ]
                ends += [0.0] * (lo < 0 < hi and i > 0)
                least, most, error = least + min(ends), most + max(ends), error + abs(c) * errors[i]
                slope += abs(c) * i * power(reach, max(i - 1, 0))
                rounded += abs(c) * (
                    1 + errors[i] + i * power(reach + 1, 2) * power(max(reach, 1), i - 1)
                )
        return Profile(least, most, slope, error, WEIGHT_ROUNDING * rounded)

    def profile(self, lo: float, hi: float) -> Profile:
        return self.polynomial_profile(lo, hi)

    def printed_sizes(self) -> PrintedSizes:
        n = self.degree
        return {
            "depth": ("<=", printed.depth(n, self.product)),
            "params": ("<=", printed.params(n, n + 1, self.product)),
            "wid1": ("=", 2 + 23 * n + n**2),
            "widH": ("<=", 24 + 2 * n if n or self.key == "xpn" else 1),
        }

    def _printed(
        self,
        box: Box,
        weights: dict[int, Fraction | float],
        remainder: Expr | None = None,
        factor: int = 1,
    ) -> Printed:
        reach = max(map(abs, box[0]))
        first_terms = [0.0, *(reach * error for error in self.power_bounds(reach)[0])]
        return printed.error(
            {i: c for i, c in weights.items() if i}, self.product, factor, first_terms, remainder
        )

    def taylor_claim(self, box: Box, x: Expr, bound: Printed) -> ValueClaim:
        """The error against its own polynomial in x, which ranges over `box`."""
        _, _, _, error, allowance = self.polynomial_profile(*box[0])
        return ValueClaim(
            f"{self.key}.taylor", (Limit(_OUTPUT - self.polynomial(x), error, allowance, bound),)
        )

    def warnings(self, inputs: Sequence[Estimate]) -> Iterator[str]:
        reach, span = inputs[0].reach, self.product.square.span
        sizes = self.power_bounds(reach)[1][:-1]
        return range_warning(self, reach + max(sizes) if sizes else 0.0, span)


@dataclass(frozen=True, eq=False)
class Pwr(_Series):
    """x^n."""

    key = "pwr"
    n: Degree
    q: Growth
    eps: Positive

    @property
    def terms(self) -> dict[int, float]:
        return {self.n: 1.0}

    def definition(self) -> Node:
        if self.n == 0:
            return Aff(0.0, 1.0)
        lower = Pwr(self.n - 1, self.q, self.eps)
        return Compose((self.product, Stack((Tun(lower.shape.depth), lower)), Cpy(2)))

    def printed_sizes(self) -> PrintedSizes:
        n = self.n
        return {
            "depth": ("<=", printed.depth(n, self.product)),
            "params": ("<=", printed.params(n, 1, self.product)),
            "wid1": ("=", 24 + 2 * (n - 1) if n else 1),
            "widH": ("=", 24 if n else 1),
        }

    def printed_error(self, box: Box) -> Printed:
        return self._printed(box, {self.n: 1.0}, factor=2)

    def more_claims(self, box: Box) -> Iterator[Claim]:
        shape, size = self.shape, self.power_bounds(max(map(abs, box[0])))[1][-1]
        most, least = (printed.growth(self.n, self.eps, 2, ceiling)[-1] for ceiling in (None, 1e7))
        yield ValueClaim(
            "pwr.growth",
            (Limit(_OUTPUT, size, self.estimates(box)[0].allowance, Printed(most, least=least)),),
        )
        yield SizeClaim("pwr.vs_tun", "params", shape.params, Tun(shape.depth).shape.params, ">=")
        if self.n:
            yield SizeClaim(
                "pwr.monotone",
                "params",
                shape.params,
                Pwr(self.n - 1, self.q, self.eps).shape.params,
                ">=",
            )


@dataclass(frozen=True, eq=False)
class Pnm(_Series):
    """A polynomial, with its constant first."""

    key = "pnm"
    coefficients: Reals
    q: Growth
    eps: Positive

    @property
    def terms(self) -> dict[int, float]:
        return dict(enumerate(self.coefficients))

    def printed_error(self, box: Box) -> Printed:
        return self._printed(box, {**self.terms})

    def more_claims(self, box: Box) -> Iterator[Claim]:
        branch = Pwr(self.degree, self.q, self.eps).shape.params
        yield SizeClaim("pnm.params_step", "params", self.shape.params, (self.degree + 1) * branch)


@dataclass(frozen=True, eq=False)
class Xpn(_Series):
    """exp, by its Taylor polynomial of degree n."""

    key = "xpn"
    n: Degree
    q: Growth
    eps: Positive

    @property
    def terms(self) -> dict[int, Fraction]:
        return _factorials(self.n, 1)

    def target(self, inputs: Sequence[Expr]) -> list[Expr]:
        return [call("exp", inputs[0])]

    def profile(self, lo: float, hi: float) -> Profile:
        own, top = self.polynomial_profile(lo, hi), power(math.e, hi)
        remainder = max(top, 1.0) * _taylor_term(max(hi, -lo), self.n + 1)
        return Profile(power(math.e, lo), top, top, own.error + remainder, own.allowance)

    def printed_error(self, box: Box) -> Printed | None:
        ((lo, hi),) = box
        if self.n == 0 or not lo <= 0 <= hi:
            return None
        remainder = call("exp", hi) * abs(_X) ** (self.n + 1) / math.factorial(self.n + 1)
        return self._printed(box, {self.n: sum(self.terms.values())}, remainder)

    def more_claims(self, box: Box) -> Iterator[Claim]:
        yield self.taylor_claim(box, _X, self._printed(box, {**self.terms}))


@dataclass(frozen=True, eq=False)
class _Wave(_Series):
    """cos(x - centre), by its Taylor polynomial of degree 2n."""

    centre: ClassVar[float]
    n: Degree
    q: Growth
    eps: Positive

    @property
    def terms(self) -> dict[int, Fraction]:
        return {i: c * (-1) ** (i // 2) for i, c in _factorials(2 * self.n, 2).items()}

    def moved(self, box: Box) -> Box:
        return ((box[0][0] - self.centre, box[0][1] - self.centre),)

    def profile(self, lo: float, hi: float) -> Profile:
        ((lo, hi),) = self.moved(((lo, hi),))
        own, reach = self.polynomial_profile(lo, hi), max(hi, -lo)
        error = own.error + _taylor_term(reach, 2 * self.n + 2)
        allowance = own.allowance + WEIGHT_ROUNDING * self.centre * own.slope
        return Profile(math.cos(min(reach, math.pi)), 1.0, min(reach, 1.0), error, allowance)

    def printed_sizes(self) -> PrintedSizes:
        sizes = super().printed_sizes()
        return {measure: sizes[measure] for measure in ("depth", "params")}

    @property
    def printed_remainder(self) -> Expr:
        return abs(_X) ** (self.n + 1) / math.factorial(self.n + 1)

    def warnings(self, inputs: Sequence[Estimate]) -> Iterator[str]:
        return super().warnings([Estimate(*self.moved((inputs[0].widened,))[0])])


class Csn(_Wave):
    """cos, by its Taylor polynomial of degree 2n."""

    key = "csn"
    centre = 0.0

    def target(self, inputs: Sequence[Expr]) -> list[Expr]:
        return [call("cos", inputs[0])]

    def printed_error(self, box: Box) -> Printed | None:
        if self.n == 0:
            return None
        return self._printed(
            box, {self.n: sum(self.terms.values())}, self.printed_remainder
        )._replace(from_zero=True)

    def more_claims(self, box: Box) -> Iterator[Claim]:
        yield self.taylor_claim(
            box, _X, self._printed(box, {i: abs(c) for i, c in self.terms.items()})
        )
        bound = _taylor_term(max(map(abs, box[0])), 2 * self.n + 2)
        limit = Limit(
            call("cos", _X) - self.polynomial(_X),
            bound,
            self.estimates(box)[0].allowance,
            Printed(self.printed_remainder),
        )
        yield ValueClaim("csn.remainder", (limit,))


class Sne(_Wave):
    """sin, as Csn moved by pi/2. It is accurate around pi/2, not around 0."""

    key = "sne"
    centre = math.pi / 2
    domain = (math.pi / 2 - 1, math.pi / 2 + 1)

    def definition(self) -> Node:
        return Compose((Csn(self.n, self.q, self.eps), Aff(1.0, -self.centre)))

    def build(self) -> Network:
        return self.definition().build()

    def target(self, inputs: Sequence[Expr]) -> list[Expr]:
        return [call("sin", inputs[0])]

    def _printed_sum(self, box: Box, remainder: Expr | None) -> Printed:
        # Its first terms set z^(2i-1) against Pwr_(i-1), so only their sizes bound them.
        reach = max(map(abs, self.moved(box)[0]))
        sizes, steps = self.power_bounds(reach)[1], range(1, self.n + 1)
        first_terms = [0.0, *(reach * (power(reach, 2 * i - 1) + sizes[i - 1]) for i in steps)]
        return printed.error(
            {i: abs(self.terms[2 * i]) for i in steps}, self.product, 1, first_terms, remainder
        )

    def printed_error(self, box: Box) -> Printed:
        return self._printed_sum(box, self.printed_remainder)._replace(from_zero=True)

    def more_claims(self, box: Box) -> Iterator[Claim]:
        yield self.taylor_claim(self.moved(box), _X - call("pi") / 2, self._printed_sum(box, None))


@dataclass(frozen=True, eq=False)
class Pyt(Curve):
    """cos^2 + sin^2, which is 1."""

    key = "pyt"
    domain = (0.0, math.pi / 2)
    n: Degree
    q: Growth
    eps: Positive

    @cached_property
    def _pieces(self) -> tuple[Sqr, tuple[_Wave, _Wave]]:
        return Sqr(self.q, self.eps), (Csn(self.n, self.q, self.eps), Sne(self.n, self.q, self.eps))

    def definition(self) -> Node:
        square, waves = self._pieces
        return Sum(tuple(Compose((square, wave)) for wave in waves))

    def measure(self) -> Shape:
        return self.definition().shape

    def target(self, inputs: Sequence[Expr]) -> list[Expr]:
        return [number(1)]

    def profile(self, lo: float, hi: float) -> Profile:
        # The point (Csn, Sne) is within `off` of the unit circle; then come the errors of two Sqr.
        square, waves = self._pieces
        cosine, sine = (wave.profile(lo, hi) for wave in waves)
        off = math.hypot(cosine.error, sine.error)
        beyond = square.excess(1 + cosine.error) + square.excess(1 + sine.error)
        allowance = 4 * (1 + off) * (cosine.allowance + sine.allowance)
        return Profile(1.0, 1.0, 0.0, off * (2 + off) + 2 * square.peak + beyond, allowance)

    def warnings(self, inputs: Sequence[Estimate]) -> Iterator[str]:
        return self.definition().warnings(inputs)
