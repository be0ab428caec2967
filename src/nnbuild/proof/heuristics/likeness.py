"""Guessing from samples which of a network's signals stands for a value. Any guess is sound."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nnbuild.core.layer import Floats
from nnbuild.core.rational import Rational, exact, nearest
from nnbuild.proof.heuristics.samples import Samples
from nnbuild.proof.rules import ops
from nnbuild.proof.rules.graph import Signal, Value, shifted
from nnbuild.proof.rules.parts import Roots

_COUNT = 2048
_ALIKE = 0.98
_MAX_CANDIDATES = 4000


class Likeness:
    def __init__(self, roots: Roots, outputs: Sequence[Value]) -> None:
        self._graph, self._roots, self._outputs = roots.graph, roots, outputs
        self._samples = Samples(roots.graph, _COUNT)

    @cached_property
    def signals(self) -> list[Signal]:
        """Those that the network applies functions to."""
        found: list[Signal | None] = []
        for index in self._graph.ancestors(self._outputs):
            op, operands, _, _ = self._graph.nodes[index]
            is_product = op == ops.PRODUCT
            found += [x.signal for x in operands] if is_product else [self._roots.of_node(index)]
        return list(filter(None, dict.fromkeys(found)))[:_MAX_CANDIDATES]

    @cached_property
    def _table(self) -> Floats:
        rows = [_standardised(self._samples.of(shifted(signal))) for signal in self.signals]
        return np.reshape(rows, (-1, _COUNT))

    def _most_like(self, values: Floats) -> tuple[float, Signal | None]:
        likeness = np.nan_to_num(np.abs(self._table @ _standardised(values)))
        best = float(likeness.max(initial=0))
        return best, self.signals[int(likeness.argmax())] if best > _ALIKE else None

    def version_of(self, value: Value) -> Value | None:
        """A multiple of another signal that is near the value, but for a constant."""
        wanted = self._samples.of(value)
        if (signal := self._most_like(wanted)[1]) is None or value.signal in self.signals:
            return None
        best = shifted(signal)
        own = self._samples.of(best)
        ratio = float(np.cov(wanted, own)[0, 1] / np.var(own, ddof=1))
        if not 0 < abs(ratio) < math.inf:
            return None
        # Samples leave the ratio a little off, so an exact one that fits about as well is better.
        shared = [weight / best.terms[i] for i, weight in value.terms.items() if i in best.terms]
        guesses = [*shared[-1:], exact(math.copysign(2.0 ** round(math.log2(abs(ratio))), ratio))]
        noise = 1.5 * np.std(wanted - ratio * own) + 1e-15 * np.std(wanted)
        fitting = (guess for guess in guesses if np.std(wanted - nearest(guess) * own) <= noise)
        return best.times(next(fitting, exact(ratio)))

    def squares_ratio(self, a: Value, b: Value) -> Rational | None:
        """The r, if the network multiplies by squaring `a + r b` and `a - r b` and they stayed apart."""
        x, y = (self._samples.of(value.times(1 / value.scale)) for value in (a, b))
        factors = {self._most_like(x)[1], self._most_like(y)[1]}
        for node in (self._graph.nodes[i] for i in self._graph.ancestors(self._outputs)):
            if node.op == ops.PRODUCT and {each.signal for each in node.operands} == factors:
                return None
        if not 0 < (spread := float(np.std(x) / np.std(y))) < 1e100:
            return None
        ratios = 2.0 ** (round(math.log2(spread)) + np.arange(-5, 6))
        likeness, ratio = max(
            (min(self._most_like(x + sign * r * y)[0] for sign in (1, -1)), r) for r in ratios
        )
        return exact(float(ratio)) * a.scale / b.scale if likeness > _ALIKE else None


@np.errstate(all="ignore")
def _standardised(values: Floats) -> Floats:
    centred = values - values.mean()
    return np.asarray(centred / np.linalg.norm(centred))
