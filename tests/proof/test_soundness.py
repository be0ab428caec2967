"""Every proved figure and verdict, held against an exact oracle on hard random networks.

Each `try_` function runs one seeded case, asserts that it is sound, and returns what stayed open.
"""

import math
from fractions import Fraction
from functools import cache, partial

import numpy as np
import pytest

import nnbuild
from tests.support import generators, oracle
from tests.support.generators import network, pick
from tests.support.oracle import real

TIMEOUT = 2.0
SLIP = 1 + real(Fraction(1, 10**100))  # the oracle's own rounding, where it is not exact
QUADRATICS = {
    "x^2": lambda p: p[0] ** 2,
    "-2*x^2": lambda p: -2 * p[0] ** 2,
    "x*y": lambda p: p[0] * p[1],
}


@cache
def compile_kernels():
    nnbuild.check("phi_k: {k: 1}")


def check(net, box, **settings):
    compile_kernels()  # or the first case would spend its time on that
    return nnbuild.check(net, domain=box, timeout=TIMEOUT, **settings)


def still_open(report, box):
    """An undecided report counts, unless the box holds too few floats for a good witness."""
    assert report.domain == box
    if any(0 < hi - lo < 1e6 * math.ulp(hi) for lo, hi in box):
        return []
    figures = report.errors or report.error or (report.range, report.reached)
    return [f"{report.target} on {box}: {figures} {report.notes}"] * (report.verdict == "undecided")


def hold_error(enclosure, box, truth, error_at):
    assert all(lo <= x <= hi for x, (lo, hi) in zip(enclosure.witness, box, strict=True))
    assert enclosure.lower <= error_at(enclosure.witness)
    assert enclosure.upper is None or truth <= enclosure.upper


def hold_ranges(report, regions):
    for i, ((lo, hi), reached) in enumerate(zip(report.range, report.reached, strict=True)):
        least, most = oracle.extremes(regions, i)
        assert (lo is None or lo <= least) and (hi is None or most <= hi)
        for end in (end for end in reached if end is not None):  # the nearest float to a value
            assert least <= math.nextafter(end, math.inf) and math.nextafter(end, -math.inf) <= most


def hold_verdict(report, id, is_true):
    (claim,) = (claim for claim in report.claims if claim.id == id)
    if claim.verdict == "holds":
        assert is_true, f"a false {id} was proved"
    elif claim.verdict == "fails" and "a run in" not in (claim.note or ""):
        assert not is_true, f"a true {id} was refuted"
    assert is_true or report.verdict != "pass"


def hold_rounding(rng, report, net, exact, box):
    for dtype in ("float64", "float32"):
        stray = getattr(report.rounding, dtype)
        assert not stray.proved or stray.value == stray.bound
        with np.errstate(over="ignore"):
            points = np.array([generators.inside(rng, box) for _ in range(3)]).astype(dtype)
        for point in points.tolist() * (stray.bound is not None):
            if all(lo <= x <= hi for x, (lo, hi) in zip(point, box)):
                run = net([point], dtype=dtype)[0].tolist()
                assert max(abs(Fraction(a) - b) for a, b in zip(run, exact(point))) <= stray.bound


def near(rng, value):
    """Text for a number at, or just to either side of, a fraction; and that number."""
    share = pick(rng, 0, 1e-17, 1e-13, 1e-7, 1e-3, 0.5) * pick(rng, -1, 1)
    text = oracle.mp.nstr(real(value * (1 + Fraction(share))), 25)
    return text, Fraction(text)


def try_network(family, inputs, seed):
    rng = np.random.default_rng(seed)
    layers, box = family(rng, inputs)
    net, exact = network(layers), oracle.Exact(layers)
    regions, outputs = exact.regions(box), range(net.outputs)

    report = check(net, box)
    unfinished = still_open(report, box)
    hold_rounding(rng, report, net, exact, box)
    hold_ranges(report, regions)

    texts, targets = zip(*(generators.quadratic(rng, inputs) for _ in outputs))
    spans = [oracle.extremes(regions, i, targets[i]) for i in outputs]
    sups = [max(-least, most) for least, most in spans]
    report = check(net, box, target=texts)
    unfinished += still_open(report, box)
    for i, enclosure in zip(outputs, report.errors or [report.error], strict=True):

        def error_at(point, i=i):
            return abs(exact(point)[i] - targets[i]([Fraction(x) for x in point]))

        hold_error(enclosure, box, sups[i], error_at)
    assert report.error.lower <= max(sups) <= (report.error.upper or max(sups))
    if max(sups) > 1e300:
        return unfinished

    # These claims are too close to call at times, so only a wrong verdict counts against them.
    close_call = partial(nnbuild.check, net, domain=box, timeout=TIMEOUT / 10)
    match pick(rng, "tol", "varying tol", "above", "below"):
        case "tol":
            text, tol = near(rng, max(sups))
            hold_verdict(close_call(target=texts, tol=text), "tol", max(sups) <= tol)
        case "varying tol":
            excess = max(
                sign * end
                for i in outputs
                for sign in (1, -1)
                for end in oracle.extremes(
                    regions, i, lambda p, i=i, sign=sign: targets[i](p) + sign * p[0] ** 2
                )
            )
            text, tol = near(rng, excess)
            hold_verdict(close_call(target=texts, tol=f"x^2 + {text}"), "tol", excess <= tol)
        case side:
            ends = [span[side == "below"] for span in spans]
            shifts = [near(rng, end) for end in ends]
            moved = [f"{text} + {shift}" for text, (shift, _) in zip(texts, shifts)]
            gaps = [end - shift for end, (_, shift) in zip(ends, shifts)]
            is_true = min(gaps) >= 0 if side == "above" else max(gaps) <= 0
            hold_verdict(close_call(target=moved, side=side), "side", is_true)
    return unfinished


def hold_target(report, exact, box, target):
    """Hold the error of a single output against the oracle, and return the oracle's."""
    regions = exact.regions(box)
    if target in QUADRATICS:
        truth = real(max(map(abs, oracle.extremes(regions, 0, QUADRATICS[target]))))
    else:
        truth = oracle.smooth_sup(regions, 0, target)
    hold_error(
        report.error,
        box,
        truth / SLIP,
        lambda point: SLIP * abs(real(exact(point)[0]) - oracle.value(target, point)),
    )
    return truth


def try_smooth(seed):
    rng = np.random.default_rng(seed)
    layers, box = pick(rng, generators.dense, generators.sparse, generators.folds)(rng, 1)
    layers[-1] = tuple(array[:1] for array in layers[-1])
    box = np.clip(box, -300, 300).tolist()
    name = pick(rng, "exp", "sin", "cos", "atan", "tanh", "erf", "softplus", "gelu", "abs")
    target = f"{name}({rng.uniform(-2, 2):.2f}*x + {rng.random():.1f})"
    report = check(network(layers), box, target=target)
    hold_target(report, oracle.Exact(layers), box, target)
    return still_open(report, box)


def try_chapter(seed):
    rng = np.random.default_rng(seed)
    original, layers, box, target = generators.chapter(rng)
    net, exact = network(layers).described(original.meta), oracle.Exact(layers)
    report = check(net, box, gap=1e-6 if net.inputs == 1 else 1e-2)
    truth = hold_target(report, exact, box, target)
    hold_rounding(rng, report, net, exact, box)
    if "phi_k" in original.meta["spec"]:  # its claim speaks of [0, 1] alone
        regions = exact.regions(np.clip(box, 0, 1).tolist())
        truth = max(map(abs, oracle.extremes(regions, 0, QUADRATICS[target])))
    for claim in report.claims:
        proved = claim.verdict in ("holds", "erratum") and claim.bound is not None
        if proved and claim.id.endswith("error") and not claim.pointwise:
            assert truth <= claim.bound * (1 + 2e-8) + claim.allowance
    return still_open(report, box)


def try_many_inputs(seed):
    """A network of one input, fed a weighted sum of several, has a range that is known exactly."""
    rng = np.random.default_rng(seed)
    ((weights, bias), *rest), _ = pick(rng, generators.sparse, generators.folds)(rng, 1)
    scalable = (abs(weights) > 1e-300) & (abs(weights) < 8e307)  # exactly, by 2 and by 1/2
    weights = np.where(scalable, weights, 0)
    mix = rng.choice([-2, -1, -0.5, 0, 0.5, 1], size=pick(rng, 2, 3, 5, 40)).tolist()
    box = np.clip([generators.side(rng) for _ in mix], -2, 2).tolist()
    ends = [
        sorted(Fraction(share) * Fraction(end) for end in side) for share, side in zip(mix, box)
    ]
    regions = oracle.Exact([(weights, bias), *rest]).regions([list(map(sum, zip(*ends)))])
    report = check(network([(weights * mix, bias), *rest]), box)
    hold_ranges(report, regions)
    return still_open(report, box)


def try_lookalike(seed):
    """The target is the network itself, but with the decimals that its weights were rounded from."""
    rng = np.random.default_rng(seed)
    inputs, count = pick(rng, 1, 2), rng.integers(1, 5)
    box = [pick(rng, [-0.3, 0.7], [0.1, 1.0], generators.side(rng)) for _ in range(inputs)]
    ideal = rng.integers(-9, 10, size=(count, inputs + 2)).astype(object) * Fraction(1, 10)
    stored = ideal.astype(float) * (
        1 + pick(rng, 0, 0, 1e-14, 1e-12) * rng.normal(size=ideal.shape)
    )
    target = " + ".join(
        f"{row[-1]}*relu({' + '.join(f'{w}*{name}' for w, name in zip(row[:-1], [*'xy'[:inputs], 1]))})"
        for row in ideal
    )

    def layers(rows):
        return [(rows[:, :-2], rows[:, -2]), (rows[None, :, -1], np.zeros(1))]

    miss = oracle.Exact(layers(np.vstack([stored, ideal * ([1] * (inputs + 1) + [-1])])))
    report = check(network(layers(stored)), box, target=target)
    truth = max(map(abs, oracle.extremes(miss.regions(box), 0)))
    hold_error(report.error, box, truth, lambda point: abs(miss(point)[0]))
    return still_open(report, box)


def try_deep(seed):
    """Too many regions to list, so the oracle looks at single points."""
    rng = np.random.default_rng(seed)
    fine = {"q": 3, "eps": 10 ** rng.uniform(-6, -2)}
    spec, target = pick(
        rng,
        ({"phi_k": {"k": int(rng.integers(10, 28))}}, "x^2"),
        ({"sqr": fine}, "x^2"),
        ({"prd": fine}, "x*y"),
    )
    layers = [(layer.dense(), layer.bias.copy()) for layer in nnbuild.build(spec).layers]
    net, exact = network(generators.nudged(rng, layers)), oracle.Exact(layers)
    box = [pick(rng, [0.0, 1.0], [-1.5, 2.0]) for _ in range(net.inputs)]

    def error_at(point):
        return abs(exact(point)[0] - QUADRATICS[target]([Fraction(x) for x in point]))

    report = check(net, box, target=target, gap=0.1)
    truth = max(error_at(generators.inside(rng, box)) for _ in range(20))
    hold_error(report.error, box, truth, error_at)
    return still_open(report, box)


TRIALS = {
    f"{family.__name__}-{inputs}": partial(try_network, family, inputs)
    for family in (generators.dense, generators.sparse, generators.folds)
    for inputs in (1, 2)
} | {
    "smooth": try_smooth,
    "chapter": try_chapter,
    "many-inputs": try_many_inputs,
    "lookalike": try_lookalike,
    "deep": try_deep,
}
HARD = ("dense-2", "sparse-2", "lookalike", "deep")
"""Kinks that nearly cancel, across two inputs or in their millions, can outlast the timeout."""


@pytest.mark.parametrize("name", TRIALS)
def test_every_figure_is_sound_and_the_gap_is_reached(name, monkeypatch):
    if name not in HARD:
        monkeypatch.setitem(globals(), "TIMEOUT", 5 * TIMEOUT)  # a busy machine must not fail it
    unfinished = {seed: left for seed in range(12) if (left := TRIALS[name](seed))}
    assert len(unfinished) <= (3 if name in HARD else 0), unfinished


@pytest.mark.parametrize("seed", [900, 1040, 1450, 1460])
def test_a_dense_range_is_decided_where_it_hardly_varies(seed):
    assert TRIALS["dense-1"](seed) == []


def test_an_output_far_beyond_float64_is_not_said_to_meet_a_tol():
    rng = np.random.default_rng(0)
    net = network([(1e300 * rng.random(shape), 0.0) for shape in ((20, 1), (20, 20), (1, 20))])
    (claim,) = check(net, [0, 1], target=0, tol="1e700*(1 + x)").claims
    assert claim.verdict != "holds"
    assert "meets this" not in (claim.note or "")


def test_the_oracle_finds_peaks_on_edges_and_inside():
    ramp = oracle.Exact([(np.array([[1.0, 1]]), np.zeros(1)), (np.ones((1, 1)), np.zeros(1))])
    regions = ramp.regions([[-1, 2], [-1, 2]])
    assert oracle.extremes(regions, 0) == (0, 4)
    bowl = oracle.extremes(regions, 0, lambda p: p[0] ** 2 + p[0] * p[1] + p[1] ** 2)
    assert bowl == (-8, Fraction(1, 3))
    assert oracle.extremes(regions, 0, lambda p: (3 * p[0] - 1) ** 2)[1] == Fraction(85, 36)


@pytest.mark.parametrize("others", [0, 30])
def test_a_spike_that_samples_miss_is_found(others):
    rng, width = np.random.default_rng(0), 2.0**-30
    slopes = np.append([1, 1, 1], rng.normal(size=others))
    bias = np.append(np.array([width, 0, -width]) - math.sqrt(0.5), rng.normal(size=others))
    heights = np.append(np.array([1, -2, 1]) / width, 1e-4 * rng.normal(size=others))
    net = network([(slopes[:, None], bias), (heights[None], 0.0)])
    report = check(net, [0, 1], target=0, tol=0.5)
    assert report.verdict == "fail"
    assert report.error.lower == pytest.approx(1, abs=0.01)
