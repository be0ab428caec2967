"""Claims that a CNN is its ridge function: in exact arithmetic, in a run, and in the user's units."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from nnbuild.cnn.audit.output import Output
from nnbuild.cnn.core.search import probes
from nnbuild.cnn.filters.recover import EXACT_WITHIN, bias_ratios
from nnbuild.core.rational import ONE, float_above, float_below
from nnbuild.core.report import ClaimResult, finite
from nnbuild.core.standing import Finding, Standing
from nnbuild.proof import Extreme, Point

_Tried = tuple[Finding, float | None, float]
"""With what was measured, and its bound."""


def above(value: Fraction | None, size: float = 1.0) -> float | None:
    return None if value is None else finite(float_above(ONE * value / Fraction(size)))


def exact_claim(outputs: Sequence[Output], apart: Sequence[Extreme]) -> ClaimResult:
    """`apart` has each output's distance from its ridge function on the CNN's own box."""

    def tried(output: Output, found: Extreme) -> _Tried:
        measured = above(output.distance, output.size)
        least = found.attained / Fraction(output.size)
        if least > EXACT_WITHIN:
            refuted = Finding("fails", found.witness, "measured is the value there")
            return refuted, float_below(least), EXACT_WITHIN
        return _bounded(output, measured, EXACT_WITHIN, found.witness)

    return _worst("cnn.exact", map(tried, outputs, apart))


def run_claim(outputs: Sequence[Output]) -> ClaimResult:
    def tried(output: Output) -> _Tried:
        found = probes(output.intended_floats, output.affordable(256), np.random.default_rng(0))
        points = output.scaling.outward(found)
        with np.errstate(all="ignore"):
            misses = np.abs(output.run(points) - output.intended_at(points)) / output.size
        worst = int(misses.argmax())
        witness, note = tuple(points[worst].tolist()), f"a sample of {len(points)} runs in float64"
        finding = Finding("fails", witness, note)
        if misses[worst] <= EXACT_WITHIN:
            finding = Finding("holds", witness, note, Standing.SAMPLED)
        return finding, finite(float(misses[worst])), EXACT_WITHIN

    return _worst("cnn.run", map(tried, outputs))


def normalisation_claim(outputs: Sequence[Output]) -> ClaimResult:
    """With its scaling folded in, the CNN is a float64 ridge function of no more units."""

    def tried(output: Output) -> _Tried:
        scaling, twin, measured = output.scaling, output.twin, None
        # A threshold's last bit grows with the box's distance from the origin.
        bound = EXACT_WITHIN + 1e-12 * float(np.abs(scaling.centre / scaling.radius).max())
        if twin and twin.ridge.units <= output.plan.units:
            folded = scaling.fold(twin.ridge)
            if np.abs(folded.table).max() < 1e300:
                measured = above(twin.distance(scaling.normalise(folded.rounded())), output.size)
        return _bounded(output, measured, bound)

    return _worst("cnn.normalisation", map(tried, outputs))


def _bounded(
    output: Output, measured: float | None, bound: float, at: Point | None = None
) -> _Tried:
    is_met = measured is not None and measured <= bound and not output.interrupted
    finding = Finding("holds" if is_met else "undecided", at)
    if not output.proved:
        note = "an estimate in float64, not a proof"
        finding = replace(finding, note=note, standing=Standing.ESTIMATED)
    return finding, measured, bound


def _worst(id: str, outputs: Iterable[_Tried]) -> ClaimResult:
    return ClaimResult.of(id, *max(outputs, key=lambda each: (each[0].severity, each[1] or 0)))


def diagnosis(output: Output) -> Iterator[str]:
    """Where the accuracy goes, in a CNN that is not its ridge function."""
    with np.errstate(all="ignore"):
        ratios = np.array(list(bias_ratios(output.net, output.plan)))
    if ratios.max() > 1e5:
        lost = [
            f"{digits} from layer {(ratios > limit).argmax() + 1}"
            for digits, limit in (("half of its digits", 2**26), ("all of them", 2**53))
            if ratios.max() > limit
        ]
        yield (
            f"the biases grow to {ratios.max():.0e} times the signal over {len(ratios)} layers"
            + f", so float64 loses {', and '.join(lost)}" * bool(lost)
            + "; shifts: tight avoids this"
        )
    elif output.recovered and (layer := output.recovered.first_kink):
        yield f"a ReLU acts in layer {layer} of {len(ratios)}, where the CNN should still be affine"
