"""Seeded networks, boxes and formulas that are meant to be hard to bound.

Each generator takes a NumPy random generator. A network is a list of (weights, bias) arrays.
"""

import math
from fractions import Fraction
from itertools import combinations_with_replacement, pairwise

import numpy as np

import nnbuild
from nnbuild.make.calculus import affine, chain
from tests.support.oracle import FUNCTIONS, NAMES


def pick(rng, *options):
    return options[rng.integers(len(options))]


def network(layers):
    return chain(*(affine(weights, bias) for weights, bias in layers))


def side(rng):
    centre = float(rng.normal())
    return pick(
        rng,
        *[[-1.0, 1.0], [0.0, 1.0], sorted((2 * rng.normal(size=2)).tolist())] * 3,
        [centre, centre],
        [centre, math.nextafter(centre, 9)],
        [centre, centre + 10 ** rng.uniform(-15, -3)],
        [centre * 1e9, centre * 1e9 + 1],
        [-(10 ** rng.uniform(-30, 30)), 10 ** rng.uniform(-30, 30)],
        [0.0, pick(rng, 5e-324, 1e-310, 1e-200, 1e100)],
    )


def inside(rng, box):
    return [min(max(lo + rng.random() * (hi - lo), lo), hi) for lo, hi in box]


def _layers(rng, box, widths, draw):
    """Random layers, with most kinks passing near some point of the box."""
    layers, values = [], np.array([inside(rng, box) for _ in range(8)])
    for inputs, outputs in pairwise(widths):
        weights, bias = draw((outputs, inputs)), draw(outputs)
        if rng.random() < 0.6:
            bias = -(weights * values[rng.integers(8, size=outputs)]).sum(axis=1)
        layers.append((weights, bias))
        values = np.maximum(values @ weights.T + bias, 0)
    return layers


def _harden(rng, layers, box):
    """Give some neurons twins, mirrors, tunnels, spikes and wild scales, in place."""
    for depth, ((weights, bias), (after, _)) in enumerate(pairwise(layers)):
        for _ in range(rng.integers(4) if len(bias) >= 3 else 0):
            i, j, k = rng.permutation(len(bias))[:3]
            match pick(rng, "twin", "mirror", "near", "dead", "tunnel", "spike", "scale"):
                case "twin" | "mirror" | "near" as kind:
                    sign = -1 if kind == "mirror" else 1
                    weights[j], bias[j] = sign * weights[i], sign * bias[i]
                    bias[j] += (kind == "near") * np.spacing(bias[j])
                    after[:, i] *= pick(rng, 1, 1, 1e8, 1e17)
                    after[:, j] = -after[:, i]
                case "dead":
                    weights[i] = -abs(weights[i]) * rng.integers(2)
                    bias[i] = pick(rng, 0, -1, 1)
                case "tunnel":
                    weights[[i, j]], bias[[i, j]] = 0, 0
                    columns = rng.permutation(weights.shape[1])[:2]
                    weights[i, columns] = [1, -1][: len(columns)]
                    weights[j] = -weights[i]
                case "spike" if depth == 0:
                    weights[[j, k]] = weights[i]
                    bias[[i, j, k]] = np.array([1e-9, 0, -1e-9]) - weights[i] @ inside(rng, box)
                    after[:, [i, j, k]] = np.outer(rng.normal(size=len(after)), [1e10, -2e10, 1e10])
                case "scale":
                    factor = 10.0 ** pick(rng, -150, -30, -8, 8, 30, 150)
                    weights[i], bias[i] = weights[i] * factor, bias[i] * factor
                    after[:, i] /= factor
    factor = pick(rng, *[1.0] * 12, 1e-310, 1e-200, 1e-20, 1e20, 1e200)
    for array in layers[pick(rng, 0, -1)]:
        array *= factor
    return [tuple(np.nan_to_num(array) for array in layer) for layer in layers]


@np.errstate(all="ignore")
def dense(rng, inputs):
    """Like a trained network: many distinct weights, which the prover bounds layer by layer."""
    box = [side(rng) for _ in range(inputs)]
    hidden = pick(rng, [16], [20], [14, 14]) if inputs == 1 else pick(rng, [10], [12])
    widths = [inputs, *hidden, pick(rng, 1, 1, 2)]
    return _harden(rng, _layers(rng, box, widths, lambda size: rng.normal(size=size)), box), box


@np.errstate(all="ignore")
def sparse(rng, inputs):
    """Few weights, often with exact ties, which the prover simplifies exactly."""
    box = [side(rng) for _ in range(inputs)]
    widths = [inputs, *rng.integers(1, 6, size=rng.integers(7 - inputs)), pick(rng, 1, 1, 2, 3)]
    draw = pick(
        rng,
        lambda size: rng.integers(-2, 3, size=size) / 2,
        lambda size: rng.integers(-3, 4, size=size) / 10,
        lambda size: rng.normal(size=size) * (rng.random(size) < 0.7),
    )
    return _harden(rng, _layers(rng, box, widths, draw), box), box


def folds(rng, inputs):
    """Sums of chains a' = |a - t|, which are squares and products if the weights are just so."""
    box = [pick(rng, [0.0, 1.0], [-1.0, 1.0], side(rng)) for _ in range(inputs)]
    count = rng.integers(1, 4)
    levels = rng.integers(2, 6 if inputs == 1 else 5 - (count > 1))
    mix = pick(rng, np.array([[1, 1], [1, 0], [0, 1]]), rng.integers(-2, 3, size=(3, 2))) / 2
    gains = pick(rng, np.array([1.0, -1, -1]), rng.normal(size=3))[:count]
    # Each row is an affine form in the last layer's values, with its constant at the end.
    tips = np.column_stack([mix[:count, :inputs], np.zeros(count)])
    total, layers = np.append(rng.integers(-1, 2, size=inputs), 0.0), []
    for level in range(levels):
        tips[:, -1] -= 2.0**-level * pick(rng, *[1] * 8, 0, rng.random()) * (level > 0)
        rows = np.vstack([tips, -tips, total, -total])
        layers.append((rows[:, :-1].copy(), rows[:, -1].copy()))
        tips = np.hstack([np.eye(count), np.eye(count), np.zeros((count, 3))])
        total = np.append(np.zeros(2 * count), [1, -1, 0])
        total += gains @ tips * 2.0**-level * pick(rng, *[1] * 8, -1, rng.random())
    layers.append((total[None, :-1].copy(), total[-1:].copy()))
    return (nudged(rng, layers) if rng.random() < 0.3 else layers), box


@np.errstate(all="ignore")
def wide(rng, inputs):
    """One hidden layer with so many kinks that they become a table."""
    box = [pick(rng, [-1.0, 1.0], side(rng)) for _ in range(inputs)]
    layers = _layers(rng, box, [inputs, rng.integers(205, 230), 1], lambda n: rng.normal(size=n))
    weights, bias = layers[0]
    bias[:] = [-row @ inside(rng, box) for row in weights]
    return _harden(rng, layers, box), box


def nested(rng, inputs):
    """Broken lines of broken lines of a sum of broken lines, the last of them with many kinks."""
    layers = [(np.eye(inputs).repeat(4, axis=0), rng.uniform(-1, 1, 4 * inputs))]
    values = rng.uniform(-1, 1, (500, inputs))
    for width in (*[3] * pick(rng, 1, 1, 2), 60):
        values = np.maximum(values @ layers[-1][0].T + layers[-1][1], 0)
        inner = values @ (weights := rng.normal(size=values.shape[1]))
        knots = np.append(inner.min() - 1, rng.uniform(inner.min(), inner.max(), width - 1))
        layers.append((np.tile(weights, (width, 1)), -knots))
    return [*layers, (rng.choice([-1.0, 1.0], size=(1, 60)), np.zeros(1))], [[-1.0, 1.0]] * inputs


def nudged(rng, layers):
    """One weight or bias changed, in place, by anything from one last bit to a lot."""
    array = pick(rng, *pick(rng, *layers)).reshape(-1)
    used = np.flatnonzero(array)
    at = rng.choice(used) if len(used) and rng.random() < 0.8 else rng.integers(len(array))
    size = pick(rng, np.spacing(array[at]), (array[at] or 1) * 10 ** rng.uniform(-15, 1))
    array[at] += pick(rng, -1, 1) * size
    return layers


def chapter(rng):
    """A small network of the chapter, perhaps nudged: the original, layers, a box and a target."""
    q, eps = pick(rng, 2.5, 3, 4), pick(rng, 0.9, 0.5, 0.2)
    sqr, rough = {"sqr": {"q": q, "eps": eps}}, {"q": 4, "eps": pick(rng, 0.9, 2.0)}
    spec, target = pick(
        rng,
        ({"phi_k": {"k": int(rng.integers(1, 7))}}, "x^2"),
        (sqr, "x^2"),
        ({"prd": rough}, "x*y"),
        ({"pwr": {"n": 2, **rough}}, "x^2"),
        ({"pwr": {"n": 3, **rough}}, "x^3"),
        ({"xpn": {"n": 2, **rough}}, "exp(x)"),
        ({"sne": {"n": 1, **rough}}, "sin(x)"),
        ({"compose": [sqr, {"phi_k": {"k": 2}}]}, "x^4"),
        ({"sum": [sqr, {"scale": {"by": -3, "net": {"phi_k": {"k": 3}}}}]}, "-2*x^2"),
    )
    original = nnbuild.build(spec)
    layers = [(layer.dense(), layer.bias.copy()) for layer in original.layers]
    box = [pick(rng, [0.0, 1.0], [-30.0, 50.0], side(rng)) for _ in range(original.inputs)]
    box = np.clip(box, -300, 300).tolist()
    return original, (nudged(rng, layers) if rng.random() < 0.8 else layers), box, target


def quadratic(rng, inputs):
    """A polynomial of degree 2 at most, as text and as an exact function."""
    terms = [
        (pick(rng, "0", "1", "-1", "0.1", f"{rng.normal():.3f}"), powers)
        for degree in range(rng.integers(1, 4))
        for powers in combinations_with_replacement(range(inputs), degree)
    ]
    text = " + ".join("*".join([c, *("xy"[i] for i in powers)]) for c, powers in terms)
    exact = [(Fraction(c), powers) for c, powers in terms]
    return text, lambda p: sum(c * math.prod(p[i] for i in powers) for c, powers in exact)


def formula(rng, inputs, depth):
    """A nested formula, which may be undefined in places."""
    if depth == 0:
        name = "xyz"[rng.integers(inputs)]
        shift = f"({name} - {rng.random():.2f})"
        return pick(rng, name, name, shift, f"({rng.normal():.2f}*{name})", "pi", "0.1")
    a, b = formula(rng, inputs, depth - 1), formula(rng, inputs, rng.integers(depth))
    return pick(
        rng,
        *[f"{pick(rng, *FUNCTIONS)}({a})"] * 5,
        *[f"({a} {pick(rng, *'+-**/')} {b})"] * 4,
        f"{pick(rng, 'min', 'max')}({a}, {b})",
        f"({a}^{pick(rng, 2, 2, 3, 5, -1, -2, 0.5, 1.5, 67, 'e')})",
        f"((1.5 + sin({a}))^{b})",
    )


def compilable(rng, inputs):
    """A formula that reads each input once or more, and is defined and tame near the origin."""

    def bent(a):
        return pick(
            rng,
            f"{pick(rng, 'sin', 'cos', 'tanh', 'atan', 'abs', 'relu')}({a})",
            f"exp(-({a})^2)",
            f"{pick(rng, 'log', 'sqrt')}(1 + ({a})^2)",
            f"(1/(2 + sin({a})))",
            f"({a})^2",
        )

    parts = [
        f"({rng.uniform(0.3, 1.2):.2f}*{name} - {rng.random():.2f})" for name in NAMES[:inputs]
    ]
    parts = [pick(rng, part, bent(part)) for part in parts + ["x"] * pick(rng, 0, 0, 1)]
    while len(parts) > 1:
        a, b = (parts.pop(rng.integers(len(parts))) for _ in range(2))
        joined = pick(rng, *[f"({a} + {b})"] * 3, f"({a} - {b})", f"({a}*{b})", f"max({a}, {b})")
        parts.append(pick(rng, joined, joined, bent(joined)))
    return pick(rng, parts[0], bent(parts[0]))
