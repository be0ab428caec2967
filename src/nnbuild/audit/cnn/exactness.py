"""Claims that a CNN is its ridge function: in exact arithmetic, in a run, and in the user's units."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from nnbuild.audit.cnn.output import Output
from nnbuild.audit.runs import finite
from nnbuild.cnn.recover import EXACT_WITHIN, bias_ratios
from nnbuild.cnn.search import probes
from nnbuild.layer import Floats
from nnbuild.network import FloatType
from nnbuild.proof.exact.rational import ONE, float_above, float_below
from nnbuild.proof.prover import Extreme
from nnbuild.report import ClaimResult, ClaimVerdict

_ESTIMATE = "an estimate in float64, not a proof"


def above(value: Fraction | None, size: float = 1.0) -> float | None:
    return None if value is None else finite(float_above(ONE * value / Fraction(size)))


def exact_claim(output: Output, apart: Extreme) -> ClaimResult:
    """`apart` is the distance from the ridge function on the CNN's own box."""
    measured, least = above(output.distance, output.size), apart.attained / Fraction(output.size)
    verdict: ClaimVerdict = "undecided"
    note = None if output.proved else _ESTIMATE
    if least > EXACT_WITHIN:
        verdict, measured, note = "fails", float_below(least), "measured is the value there"
    elif measured is not None and measured <= EXACT_WITHIN:
        verdict = "holds"
    witness = list(apart.witness)
    return ClaimResult("cnn.exact", measured, EXACT_WITHIN, None, verdict, witness, note=note)


def run_points(output: Output) -> Floats:
    points = probes(output.intended_floats, output.affordable(256), np.random.default_rng(0))
    return output.scaling.outward(points)


def run_claim(output: Output) -> ClaimResult:
    points = run_points(output)
    with np.errstate(all="ignore"):
        misses = np.abs(output.run(points) - output.intended_at(points)) / output.size
    worst = int(misses.argmax())
    verdict: ClaimVerdict = "holds" if misses[worst] <= EXACT_WITHIN else "fails"
    measured, witness = finite(float(misses[worst])), points[worst].tolist()
    note = f"a sample of {len(points)} runs in float64"
    return ClaimResult("cnn.run", measured, EXACT_WITHIN, None, verdict, witness, note=note)


def stray(output: Output, dtype: FloatType) -> float:
    """How far a sample of runs is from the exact network."""
    points = run_points(output)
    if output.twin:
        exact = output.guess(points)
    else:
        found = [output.enclose(point) for point in points[:2]]
        exact = np.array([float_above(ONE * each[0]) for each in found if each])
    with np.errstate(all="ignore"):
        if not len(exact):  # time is up, and the ridge function is the next best thing
            exact = output.intended_at(points)
        return float(np.abs(output.run(points[: len(exact)], dtype) - exact).max())


def normalisation_claim(output: Output) -> ClaimResult:
    """With its scaling folded in, the CNN is a float64 ridge function of no more units."""
    scaling, twin, measured = output.scaling, output.twin, None
    # A threshold's last bit grows with the box's distance from the origin.
    bound = EXACT_WITHIN + 1e-12 * float(np.abs(scaling.centre / scaling.radius).max())
    if twin and twin.ridge.units <= output.plan.units:
        folded = scaling.fold(twin.ridge)
        if np.abs(folded.table).max() < 1e300:
            measured = above(twin.distance(scaling.normalise(folded.rounded())), output.size)
    verdict: ClaimVerdict = "holds" if measured is not None and measured <= bound else "undecided"
    note = None if output.proved else _ESTIMATE
    return ClaimResult("cnn.normalisation", measured, bound, None, verdict, note=note)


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
