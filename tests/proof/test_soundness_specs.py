"""Whole specs, from text to verdict, held against exact values at the worst points of a search.

Each `try_` function runs one seeded case, asserts that it is sound, and returns what stayed open.
"""

import numpy as np
import pytest

import nnbuild
from tests.proof.test_soundness import compile_kernels
from tests.proof.test_soundness_compiled import (
    TIMEOUT,
    domain_of,
    hold_promise,
    layers_of,
    worst_points,
)
from tests.support import generators, oracle, trees
from tests.support.generators import pick
from tests.support.oracle import real


def try_tree(seed):
    rng = np.random.default_rng(seed)
    names = pick(rng, "x", "x", "x", "xy")
    spec, target = trees.tree(rng, names, rng.integers(4 - len(names)))
    box = [pick(rng, [-1.0, 1.0], [0.0, 1.0], [-0.3, 0.7], [0.5, 3.0], [0.1, 0.1]) for _ in names]
    spec = {**pick(rng, spec, spec, spec, {"simplify": spec}), "domain": domain_of(box)}
    compile_kernels()
    try:
        net = nnbuild.build(spec)
        report = nnbuild.check(net, timeout=TIMEOUT / 2)
    except nnbuild.InputError as error:
        return [f"{spec} is refused: {error}"]
    exact = oracle.Exact(layers_of(net))

    def error_at(point):
        return abs(real(exact(point)[0]) - oracle.value(target, point))

    # The spec's decimals are rounded to weights, and a target may spell either.
    slip = 1e-14 * (1 + abs(oracle.value(target, report.error.witness)))
    truth = max(map(error_at, worst_points(rng, net, box, target)))
    assert report.error.lower <= error_at(report.error.witness) + slip, spec
    assert report.error.upper is None or truth <= report.error.upper * (1 + 1e-14) + slip, spec
    assert report.verdict != "fail" or report.notes, f"a true bound is false of {spec}"
    return [f"{spec}: {report}"] * (report.verdict == "undecided")


def try_any_formula(seed):
    """Any function on any box with any option: a network that keeps its promise, or a refusal."""
    rng = np.random.default_rng(seed)
    inputs = pick(rng, 1, 1, 1, 2)
    box = np.clip([generators.side(rng) for _ in range(inputs)], -8, 8).tolist()
    f = generators.formula(rng, inputs, rng.integers(1, 5 - inputs))
    try:
        size = max(abs(oracle.value(f, generators.inside(rng, box))) for _ in range(4))
    except ArithmeticError:
        return []
    tol = f"{float(min(max(size, 1e-30), 1e30)) * 10.0 ** -pick(rng, 1, 2, 3, 5):.2e}"
    keys = {
        "f": f,
        "domain": domain_of(box),
        "tol": pick(rng, tol, tol, tol, f"{tol}*(1 + x^2)"),
        "side": pick(rng, None, None, "above", "below"),
        "dtype": pick(rng, "float64", "float32"),
        "max_depth": pick(rng, None, None, None, 2, 4),
        "minimize": pick(rng, "nonzeros", "nonzeros", "neurons", "params"),
        "tails": pick(rng, "tame", "tame", "any", "flat", "linear"),
    }
    try:
        net = nnbuild.build({"approx": keys})
    except nnbuild.InputError as error:
        expected = any(word in error.cause for word in ("undefined", "zero", "too large", "nested"))
        return [f"{keys} is refused: {error}"] * (not expected)
    hold_promise(rng, net, keys, box)
    return []


TRIALS = {"tree": try_tree, "any-formula": try_any_formula}


@pytest.mark.parametrize("name", TRIALS)
def test_what_a_spec_promises_is_true(name):
    unfinished = [left for seed in range(3, 19) for left in TRIALS[name](seed)]
    assert len(unfinished) <= 3, unfinished
