"""The truth about small networks and formulas, found with no code of the product's.

A network is a list of (weights, bias) arrays. It is cut into its linear regions in exact fractions.
"""

import ast
import operator
from fractions import Fraction
from functools import cache
from itertools import combinations, pairwise

import numpy as np
from mpmath import MPContext
from scipy import special

mp = MPContext()
mp.prec = 1400  # enough to tell 1 + 5e-324 from 1
NAMES = "xyzuvw"


def real(number):
    number = Fraction(number)
    return mp.mpf(number.numerator) / number.denominator


class Exact:
    def __init__(self, layers):
        self.layers = [
            [
                ([(i, Fraction(w)) for i, w in enumerate(row) if w], Fraction(b))
                for row, b in zip(weights.tolist(), bias.tolist())
            ]
            for weights, bias in layers
        ]

    def __call__(self, point):
        values = _apply(self.layers[0], [Fraction(x) for x in point])
        for layer in self.layers[1:]:
            values = _apply(layer, [max(value, 0) for value in values])
        return values

    def regions(self, box):
        """Segments or convex polygons on which it is affine, as lists of (corner, outputs)."""
        sides = [[Fraction(end) for end in side] for side in box]
        if len(sides) == 1:
            corners = [(x,) for x in sides[0]]
        else:
            (a, b), (c, d) = sides
            corners = [(a, c), (b, c), (b, d), (a, d)]
        regions = [[(p, _apply(self.layers[0], p)) for p in dict.fromkeys(corners)]]
        for layer in self.layers[1:]:
            for unit in range(len(regions[0][0][1])):
                regions = [part for region in regions for part in _cut(region, unit)]
            signed = {p: values for region in regions for p, values in region}
            after = {p: _apply(layer, [max(v, 0) for v in values]) for p, values in signed.items()}
            regions = [[(p, after[p]) for p, _ in region] for region in regions]
        return regions


def _apply(layer, values):
    return [sum((w * values[i] for i, w in terms if values[i]), bias) for terms, bias in layer]


def convolutional(net, box, channels, point):
    """The output of a CNN's filters, biases and readout, at a point of the box that it scales."""
    exact = np.frompyfunc(Fraction, 1, 1)
    lo, hi = exact(np.array(box)).T
    signals = ((2 * exact(np.array(point)) - lo - hi) / (hi - lo)).reshape(channels, -1)
    for filters, bias in net.layers:
        sums = [sum(map(np.convolve, row, signals)) for row in exact(filters)]
        signals = np.maximum(np.array(sums) - exact(bias), 0)
    return [exact(net.readout) @ signals[0] + Fraction(net.offset)]


def _between(a, b, share):
    return tuple(x if x == y else x + share * (y - x) for x, y in zip(a, b))


def _edges(region):
    return [region] if len(region) == 2 else list(pairwise([*region, region[0]]))


def _cut(region, unit):
    signs = [values[unit].numerator for _, values in region]
    if min(signs) >= 0 or max(signs) <= 0:
        return [region]
    ring = []
    for (p, u), (q, v) in _edges(region):
        ring.append((p, u))
        if u[unit].numerator * v[unit].numerator < 0:
            share = u[unit] / (u[unit] - v[unit])
            ring.append((_between(p, q, share), _between(u, v, share)))
    if len(region) == 2:
        ring.append(region[1])
    return [[corner for corner in ring if sign * corner[1][unit] >= 0] for sign in (1, -1)]


def extremes(regions, output, quadratic=lambda point: 0):
    """The least and the greatest value of an output less any polynomial of degree 2 at most."""
    found = []
    for region in regions:
        corners = [(*point, values[output]) for point, values in region]
        candidates = corners + _peaks(corners, lambda v: v[-1] - quadratic(v[:-1]))
        found += [v[-1] - quadratic(v[:-1]) for v in candidates]
    return min(found), max(found)


def _peaks(corners, f):
    """Where a quadratic is stationary along an edge, or inside the polygon."""

    def parabola(a, b):
        curve = 2 * (f(a) + f(b) - 2 * f(_between(a, b, Fraction(1, 2))))
        return f(b) - f(a) - curve, curve

    peaks = []
    for a, b in _edges(corners):
        slope, curve = parabola(a, b)
        if curve and 0 < (share := -slope / (2 * curve)) < 1:
            peaks.append(_between(a, b, share))
    if triangle := next((t for t in combinations(corners, 3) if _turn(*t)), None):
        o, a, b = triangle
        (g, p), (h, q) = parabola(o, a), parabola(o, b)
        r = p + q - parabola(a, b)[1]  # f(o + s (a - o) + t (b - o)) has the term r s t
        if determinant := 4 * p * q - r * r:
            s, t = (r * h - 2 * q * g) / determinant, (r * g - 2 * p * h) / determinant
            peak = tuple(z + s * (x - z) + t * (y - z) for z, x, y in zip(o, a, b))
            if all(_turn(u, v, peak) >= 0 for u, v in _edges(corners)):
                peaks.append(peak)
    return peaks


def _turn(o, a, b):
    return (a[0] - o[0]) * (b[1] - o[1]) - (a[1] - o[1]) * (b[0] - o[0])


def smooth_sup(regions, output, formula, samples=24):
    """For one input: an error against a formula that is attained, at the highest peak found."""
    peaks = []
    for region in regions:
        ends = [(real(p[0]), real(values[output])) for p, values in (region[0], region[-1])]

        def error(share, ends=ends):
            x, y = ((1 - share) * a + share * b if a != b else a for a, b in zip(*ends))
            return abs(y - value(formula, [x]))

        count = max(samples // len(regions), 4)
        height, share = max((error(s), s) for s in (mp.mpf(i) / count for i in range(count + 1)))
        peaks.append((height, share, mp.mpf(1) / count, error))
    height, share, step, error = max(peaks, key=lambda peak: peak[0])
    for _ in range(24):
        step /= 2
        nearby = [(error(s), s) for s in (share - step, share + step) if 0 <= s <= 1]
        height, share = max([(height, share), *nearby])
    return height


def _sigmoid(x):
    return 1 / (1 + mp.exp(-x))


FUNCTIONS = {
    name: getattr(mp, name)
    for name in ("exp", "log", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan", "erf")
} | {
    "sinh": mp.sinh,
    "cosh": mp.cosh,
    "tanh": mp.tanh,
    "log2": lambda x: mp.log(x, 2),
    "log10": mp.log10,
    "abs": abs,
    "relu": lambda x: max(x, mp.zero),
    "sigmoid": _sigmoid,
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "gelu": lambda x: x * mp.erfc(-x / mp.sqrt(2)) / 2,
    "silu": lambda x: x * _sigmoid(x),
    "elu": lambda x: x if x > 0 else mp.expm1(x),
    "mish": lambda x: x * mp.tanh(mp.log1p(mp.exp(x))),
    "gelu_tanh": lambda x: x * _sigmoid(mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3)),
}
_CALLS = FUNCTIONS | {"min": min, "max": max}
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


def value(formula, point):
    """A formula of those names at a point. Raises ArithmeticError where it has no real value."""
    names = {"pi": +mp.pi, "e": +mp.e} | dict(zip(NAMES, map(mp.mpf, point)))
    source, tree = _parsed(formula)

    def walk(node):
        match node:
            case ast.Constant():
                return real(source[node.col_offset : node.end_col_offset])
            case ast.Name():
                return names[node.id]
            case ast.UnaryOp(op=ast.USub()):
                return -walk(node.operand)
            case ast.BinOp():
                result = _OPERATORS[type(node.op)](walk(node.left), walk(node.right))
            case _:
                result = _CALLS[node.func.id](*map(walk, node.args))
        if isinstance(result, mp.mpc) or not mp.isfinite(result):
            raise ArithmeticError(f"{formula} is undefined at {point}")
        if abs(result) > mp.ldexp(1, 1500):
            raise OverflowError(f"{formula} is vast at {point}")
        return result

    return walk(tree)


_FLOATS = {name: getattr(np, name) for name in [*FUNCTIONS, "pi", "e"] if hasattr(np, name)} | {
    "min": np.minimum,
    "max": np.maximum,
    "relu": lambda x: np.maximum(x, 0),
    "erf": special.erf,
    "sigmoid": special.expit,
    "softplus": lambda x: np.logaddexp(0, x),
    "gelu": lambda x: x * special.ndtr(x),
    "silu": lambda x: x * special.expit(x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "gelu_tanh": lambda x: x * special.expit(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)),
}


def floats(formula, points):
    """Roughly, at many points at once, to guide a search."""
    return eval(_parsed(formula)[0], _FLOATS | dict(zip(NAMES, points.T)))


@cache
def _parsed(formula):
    source = formula.replace("^", "**")
    return source, ast.parse(source, mode="eval").body
