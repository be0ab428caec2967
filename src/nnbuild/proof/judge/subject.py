"""What the judge needs of a model: the exact function of its weights, and how it really runs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from nnbuild.core.box import Box
from nnbuild.core.clock import Clock
from nnbuild.core.formula.expression import Expr
from nnbuild.core.layer import Floats
from nnbuild.core.network import Network
from nnbuild.core.number_formats import FLOAT64, NumberFormat
from nnbuild.core.rational import Range
from nnbuild.core.standing import Standing
from nnbuild.core.steps import retyped
from nnbuild.proof.engines.prover import Prover
from nnbuild.proof.engines.question import Extreme
from nnbuild.proof.heuristics.stopping import Aim
from nnbuild.proof.heuristics.trouble import first_layers, in_every_piece
from nnbuild.proof.judge.joint import Joint
from nnbuild.proof.rules.formulas import Point
from nnbuild.proof.rules.rounding import Gaps
from nnbuild.run.sparse import evaluate_twofold
from nnbuild.run.stepwise import Order, run_steps


class Exact(Protocol):
    """As `Prover` has these. Formulas read the inputs, and then the outputs."""

    clock: Clock
    standing: Standing
    """That of its upper bounds."""
    blur: float
    """A gap between its bounds that no search can close."""

    def extremes(
        self, quantities: Sequence[Expr], box: Box, aim: Aim
    ) -> list[tuple[Extreme, Extreme]]: ...

    def values_at(self, quantities: Sequence[Expr], point: Point) -> list[Range]: ...

    def method(self, box: Box) -> str: ...


class Runtime(ABC):
    """Arrays of points have shape (count, inputs), and those of values (count, outputs)."""

    dtype: NumberFormat
    takes: NumberFormat = FLOAT64
    """The type that inputs come in. Rounding them to `dtype` is part of a run."""
    shares_functions = False
    """Whether `exactly` has the same float64 functions as a run, and so cannot show their last bit."""
    work: int
    """About how many multiplications the runs at one point take."""

    @abstractmethod
    def exactly(self, points: Floats) -> tuple[Floats, Floats]:
        """The exact values, very nearly: as the sum of a leading and a trailing float64."""

    @abstractmethod
    def runs(self, points: Floats, dtype: NumberFormat) -> Iterator[Floats]:
        """The values in each way that it may be run."""

    def reordered(self, points: Floats, dtype: NumberFormat) -> Iterator[Floats]:
        """The values in ways that are not its own, but that its weights might be given to."""
        return iter(())

    def jittered(self, points: Floats) -> Floats | None:
        """Values as if rounded in yet another way, if `runs` are only some of the possible ones."""
        return None

    @abstractmethod
    def trouble(self, box: Box, count: int, most: int, random: np.random.Generator) -> Floats:
        """Points that its own structure makes worth trying: about `count`, and `most` if need be."""

    def bound(self, exact: Exact, box: Box, dtype: NumberFormat) -> Gaps | None:
        """How far any run is proved to stray, if that can be proved."""
        return None


class NetworkRuntime(Runtime):
    """nnbuild's own run; and, for a file that other tools run, its steps in several orders."""

    def __init__(self, network: Network, *, in_any_order: bool = False) -> None:
        self.network, self.dtype = network, network.dtype
        self.shares_functions = bool(network.curves)
        self._in_any_order = in_any_order or bool(network.written or network.curves)
        self.work = len(network.program.weights) + network.inputs + network.outputs
        self.work += 2 * network.nonzeros * self._in_any_order

    def exactly(self, points: Floats) -> tuple[Floats, Floats]:
        return evaluate_twofold(self.network.program, points)

    def runs(self, points: Floats, dtype: NumberFormat) -> Iterator[Floats]:
        yield self.network.run(points, dtype)
        orders: list[Order] = [] if self.network.runs_as_layers else ["listed"]
        if self._in_any_order and dtype == self.dtype:
            orders += ["blas", "shuffled"]
        if "listed" in orders and dtype != dtype.working and not self.network.may_shift_jumps:
            # Its own run is not folded, but one of an export would be.
            yield run_steps(retyped(self.network.steps, dtype), points)
        for order in orders:
            yield run_steps(self.network.steps_in(dtype), points, order)

    def reordered(self, points: Floats, dtype: NumberFormat) -> Iterator[Floats]:
        if not self._in_any_order or dtype != self.dtype:
            yield run_steps(self.network.steps_in(dtype), points, "shuffled")

    def jittered(self, points: Floats) -> Floats | None:
        if not self._in_any_order:
            return None
        return run_steps(self.network.steps_in(self.dtype), points, "jittered")

    def trouble(self, box: Box, count: int, most: int, random: np.random.Generator) -> Floats:
        return in_every_piece(first_layers(self.network), box, count, most, random)

    def bound(self, exact: Exact, box: Box, dtype: NumberFormat) -> Gaps | None:
        assert isinstance(exact, Prover | Joint) and exact.network is self.network
        return exact.rounding(box, dtype)
