"""Values as a file computes them: each is folded exactly, and its steps are noted as written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnbuild.core.builder import reading
from nnbuild.core.layer import Floats, Integers, Layer
from nnbuild.core.network import Network
from nnbuild.core.number_formats import FLOAT64, NumberFormat
from nnbuild.core.operations import GATE, LINEAR, MAX, PRODUCT, RELU, SELECT, Operation
from nnbuild.core.steps import Step, Steps, is_chain
from nnbuild.files import folding
from nnbuild.files.folding import Affine, Circuit


class Trace:
    """The steps so far. Their results are numbered in one sequence, after the inputs."""

    def __init__(self, inputs: int) -> None:
        self.circuit = Circuit(inputs)
        self._steps: list[Step] = []
        self._edges = np.array([0, inputs])
        self.doubt = 0.0
        """That of all the file's constants together, which is then given to each step."""
        self.blur = 0.0
        """Likewise, as `Step` has it."""
        self.must_be_finite: list[Traced] = []
        """Values that the outputs do not depend on, for as long as they are finite."""

    def inputs(self, columns: Integers, dtype: NumberFormat) -> "Traced":
        return Traced(self, self.circuit.neurons(0, columns), columns, dtype)

    def sums(self, places: Integers, layer: Layer, dtype: NumberFormat) -> Step:
        """The step for a layer whose inputs are the values at these places."""
        reads, columns, inputs = reading(places, self._edges[: len(self._steps) + 2])
        return Step(
            reads, replace(layer, inputs=inputs, columns=columns[layer.columns]), dtype=dtype
        )

    def add(self, step: Step) -> Integers:
        """Returns the places of its results."""
        self._steps.append(step)
        if (count := len(self._steps)) + 2 > len(self._edges):
            self._edges = np.append(self._edges, self._edges)
        self._edges[count + 1] = self._edges[count] + step.outputs
        return np.arange(self._edges[count], self._edges[count + 1])

    def bare_sums(self, places: Integers) -> Step | None:
        """The step whose whole result this is, if it does nothing after its sums."""
        number = int(np.searchsorted(self._edges[: len(self._steps) + 2], places[0], "right")) - 1
        if number and np.array_equal(places, np.arange(*self._edges[number : number + 2])):
            step = self._steps[number - 1]
            return step if step.operation == LINEAR and step.divisors is None else None
        return None

    def network(self, outputs: "Traced") -> Network:
        last = outputs
        for values in self.must_be_finite:
            last = last._spoilt_by(values)
        self.add(last.as_step())
        steps = tuple(
            replace(step, doubt=self.doubt, blur=self.blur) for step in _needed(self._steps)
        )
        # The narrowest type of any step is the one that limits the accuracy.
        computing = [step for step in steps if not _only_reads_inputs(step)]
        dtype = _narrowest([step.dtype for step in computing or steps])
        network = Network(self.circuit.steps(outputs.exact), dtype)
        own = network.steps
        is_alike = is_chain(own) and len(steps) == len(own) and all(map(_is_alike, steps, own))
        return replace(network, written=own if is_alike else steps)


@dataclass(frozen=True, eq=False)
class Traced:
    """A vector of values. The methods are those of `Affine`."""

    trace: Trace
    exact: Affine
    places: Integers
    dtype: NumberFormat
    gate_of: Affine | None = None
    """If these values are sigmoids: what of."""
    is_nonnegative: bool = False
    """Whether a clip has made them so, which its difference of ramps does not show."""

    @property
    def size(self) -> int:
        return self.exact.size

    @property
    def circuit(self) -> Circuit:
        return self.trace.circuit

    def _after(self, exact: Affine, step: Step) -> "Traced":
        return Traced(self.trace, exact, self.trace.add(step), step.dtype)

    def _entrywise(self, *terms: tuple[float, Integers]) -> Step:
        size, weights = len(terms[0][1]), [weight for weight, _ in terms]
        places = np.column_stack([places for _, places in terms]).ravel()
        columns, starts = np.arange(len(places)), len(terms) * np.arange(size + 1)
        layer = Layer(len(places), starts, columns, np.tile(weights, size), np.zeros(size))
        return replace(self.trace.sums(places, layer, self.dtype), is_entrywise=True)

    def as_step(self) -> Step:
        """A step that gives these values, and to which more can be added."""
        step = self.trace.bare_sums(self.places)
        return step if step and step.dtype == self.dtype else self._entrywise((1.0, self.places))

    def _spoilt_by(self, other: "Traced") -> "Traced":
        """The same values, plus zero times each of the others. So a run has NaN if one overflows."""
        size = len(other.places)
        zeros = Layer(size, np.array([0, size]), np.arange(size), np.zeros(size), np.zeros(1))
        zero = self.trace.add(
            replace(self.trace.sums(other.places, zeros, FLOAT64), operation=RELU)
        )
        return self._after(
            self.exact, self._entrywise((1.0, self.places), (1.0, zero.repeat(self.size)))
        )

    def constant(self, values: Floats) -> "Traced":
        """Numbers in the same type as this."""
        return self._after(self.circuit.constant(values), self._constant_step(values))

    def _constant_step(self, values: Floats) -> Step:
        starts = np.zeros(len(values) + 1, int)
        return Step((), Layer(0, starts, starts[:0], np.zeros(0), values + 0.0), dtype=self.dtype)

    def cast(self, dtype: NumberFormat) -> "Traced":
        """A step rounds what it reads to its own type, so only a narrower one is noted."""
        if dtype.unit >= self.dtype.unit:
            return replace(self, dtype=dtype)
        return replace(self._after(self.exact, self.as_step()), dtype=dtype)

    def take(self, picks: Integers) -> "Traced":
        return Traced(self.trace, self.exact.take(picks), self.places[picks], self.dtype)

    def transform(self, picks: Integers, weights: Floats) -> "Traced":
        exact, kept = self.exact.transform(picks, weights), (weights != 0) & (picks >= 0)
        starts = np.append(0, np.cumsum(kept.sum(axis=1)))
        layer = Layer(self.size, starts, picks[kept], weights[kept], np.zeros(len(picks)))
        step = self.trace.sums(self.places, layer, self.dtype)
        return self._after(
            exact, replace(step, is_entrywise=picks.shape[1] == 1 and bool(kept.all()))
        )

    def scale(self, factors: Floats) -> "Traced":
        if (factors == 1).all():
            return self
        return self.transform(np.arange(self.size)[:, None], factors[:, None])

    def divide(self, divisors: Floats) -> "Traced":
        if (divisors == 1).all():
            return self
        exact = self.exact.scale(self.circuit.reciprocal(divisors))
        return self._after(exact, replace(self._entrywise((1.0, self.places)), divisors=divisors))

    def shift(self, offsets: Floats) -> "Traced":
        """Runtimes join a bias to the sums before it, so it is one more of their terms."""
        if not offsets.any():
            return self
        step = self.as_step()
        step = self._entrywise((1.0, self.places)) if step.layer.bias.any() else step
        shifted = replace(step, layer=replace(step.layer, bias=offsets + 0.0))
        return self._after(self.exact.shift(offsets), shifted)

    def __add__(self, other: "Traced") -> "Traced":
        for values, addend in ((self, other), (other, self)):
            if (step := self.trace.bare_sums(addend.places)) and not step.reads:
                return values.shift(step.layer.bias)
        step = self._entrywise((1.0, self.places), (1.0, other.places))
        return self._after(self.exact + other.exact, step)

    def __neg__(self) -> "Traced":
        return self._after(-self.exact, self._entrywise((-1.0, self.places)))

    def relu(self) -> "Traced":
        return self.apply(RELU)

    def apply(self, operation: Operation) -> "Traced":
        """For an operation of one value."""
        step = replace(self.as_step(), operation=operation)
        is_hidden = self.is_nonnegative and operation.needs == "nonnegative"
        operand = self.exact.relu() if is_hidden else self.exact
        result = self._after(self.circuit.units(operation, operand), step)
        return replace(result, gate_of=self.exact) if operation.name == "sigmoid" else result

    def __mul__(self, other: "Traced") -> "Traced":
        """A square, and the SiLU that exporters write as two nodes, are bounded best as one unit."""
        step = self._operation_on(PRODUCT, self.places, other.places)
        for a, b in ((self, other), (other, self)):
            if a.exact is b.exact or a.exact is b.gate_of:
                fused = Operation("square" if a.exact is b.exact else "silu")
                return self._after(self.circuit.units(fused, a.exact), step)
        return self._after(self.circuit.units(PRODUCT, self.exact, other.exact), step)

    def where(self, truths: "Traced") -> "Traced":
        """These values where the truths are 1, and 0 where they are 0."""
        step = self._operation_on(GATE, truths.places, self.places)
        return self._after(self.circuit.units(PRODUCT, truths.exact, self.exact), step)

    def selected(self, lead: "Traced", a: "Traced", b: "Traced") -> "Traced":
        """These values, where a run takes `a` or `b` by the sign of `lead`; see `SELECT`."""
        return self._after(self.exact, self._operation_on(SELECT, lead.places, a.places, b.places))

    def larger(self, other: "Traced") -> "Traced":
        exact = self.exact.larger(other.exact, self.dtype.working)
        return self._after(exact, self._operation_on(MAX, self.places, other.places))

    def _operation_on(self, operation: Operation, *operands: Integers, sign: float = 1.0) -> Step:
        return replace(self._entrywise((sign, np.concatenate(operands))), operation=operation)

    def clip(self, lows: Floats, highs: Floats) -> "Traced":
        exact = self.exact.clip(lows, highs, self.dtype.working)
        if exact is self.exact:
            return self
        places, add = self.places, self.trace.add
        for sign, ends in ((1.0, lows), (-1.0, highs)):
            is_limit = np.isfinite(ends)
            others = add(self._constant_step(np.where(is_limit, ends, 0.0)))
            places = add(
                self._operation_on(MAX, places, np.where(is_limit, others, places), sign=sign)
            )
        clipped = self._after(exact, self._entrywise((-1.0, places)))
        return replace(clipped, is_nonnegative=bool((np.minimum(lows, highs) >= 0).all()))


def stack(parts: Sequence[Traced]) -> Traced:
    """The values of each part in turn."""
    if len({part.dtype for part in parts}) > 1:
        parts = [part.cast(FLOAT64) for part in parts]
    exact = folding.stack([part.exact for part in parts])
    return Traced(parts[0].trace, exact, np.concatenate([x.places for x in parts]), parts[0].dtype)


def _only_reads_inputs(step: Step) -> bool:
    layer = step.layer
    is_copy = (
        len(layer.weights) == layer.outputs and (layer.weights == 1).all() and not layer.bias.any()
    )
    return bool(
        step.reads == (0,) and is_copy and step.operation == LINEAR and step.divisors is None
    )


def _narrowest(dtypes: Sequence[NumberFormat]) -> NumberFormat:
    return max(dtypes, key=lambda dtype: dtype.unit)


def _needed(steps: Sequence[Step]) -> Steps:
    """Those that the last one depends on, numbered anew."""
    needed = {0, len(steps)}
    for number in range(len(steps), 0, -1):
        needed.update(steps[number - 1].reads if number in needed else ())
    new = {old: number for number, old in enumerate(sorted(needed))}
    kept = (steps[old - 1] for old in new if old)
    return tuple(replace(step, reads=tuple(new[old] for old in step.reads)) for step in kept)


def _is_alike(step: Step, plain: Step) -> bool:
    """Where no row has lost a term, folding has merged none, and so has changed no weight."""
    return (
        (step.reads, step.dtype, step.operation) == (plain.reads, plain.dtype, plain.operation)
        and step.divisors is None
        and not (step.doubt or step.blur)
        and np.array_equal(step.layer.starts, plain.layer.starts)
    )
