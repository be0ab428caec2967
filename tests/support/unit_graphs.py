"""Random networks with skips and every operation, and their values by mpmath alone."""

from fractions import Fraction

import numpy as np
from mpmath import mp

from nnbuild.core.layer import Layer
from nnbuild.core.network import Network
from nnbuild.core.operations import Operation
from nnbuild.core.steps import Step
from tests.support.oracle import FUNCTIONS

TRUTH = FUNCTIONS | {
    "linear": lambda x: x,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "round": mp.nint,
    "floor": mp.floor,
    **dict.fromkeys(("step", "slope"), lambda x: mp.mpf(x > 0)),
}
ACTIVATIONS = ["sigmoid", "tanh", "erf", "softplus", "elu", "gelu", "gelu_tanh", "silu", "mish"]
TOTAL = [*ACTIVATIONS, "relu", "linear", "product", "square", "sin", "cos", "atan"]
TOTAL += ["round", "floor", "step", "slope"]
PARTIAL = ["reciprocal", "sqrt", "log", "power"]


def single(name, exponent=0.0, weight=1.0, bias=0.0):
    """The network of one unit."""
    unit = Step((0,), Layer.from_dense([[weight]], bias), Operation(name, exponent))
    return Network((unit, Step((1,), Layer.from_dense([[1.0]]))))


def random_network(rng, inputs, names=(*TOTAL, *PARTIAL, "exp"), widest=6):
    """It has a value everywhere: a partial function reads sigmoids, and so does an exponential."""
    steps, widths = [], [inputs]

    def add(reads, weights, bias, name="linear", exponent=0.0):
        steps.append(Step(reads, Layer.from_dense(weights, bias), Operation(name, exponent)))
        widths.append(steps[-1].outputs)

    def dense(rows, name):
        reads = tuple(i for i in range(len(widths)) if i == len(steps) or rng.random() < 0.3)
        shape = rows, sum(widths[i] for i in reads)
        weights = rng.normal(size=shape) * (rng.random(shape) < 0.8) * rng.choice([0.3, 1, 1, 4])
        add(reads, weights.astype(np.float32), rng.normal(size=rows).astype(np.float32), name)

    for name in map(str, rng.choice(names, rng.integers(1, 4))):
        width = int(rng.integers(1, widest + 1))
        if name in (*PARTIAL, "exp"):
            dense(width, "sigmoid")
            weights = np.round(rng.normal(size=(width, width)), 2)
            exponent = float(rng.choice([-1.5, 0.25, 2.5])) if name == "power" else 0.0
            add((len(steps),), weights, 0.25 - weights.clip(None, 0).sum(axis=1), name, exponent)
        else:
            dense(width * (2 if name == "product" else 1), name)
    dense(int(rng.integers(1, 3)), "linear")
    return Network(tuple(steps))


@mp.workdps(60)
def values(network, point):
    results = [[mp.mpf(x if isinstance(x, mp.mpf) else float(x)) for x in point]]
    for step in network.steps:
        read = [value for number in step.reads for value in results[number]]
        rows = zip(step.layer.dense().tolist(), step.layer.bias.tolist())
        sums = [mp.fdot(row, read) + bias for row, bias in rows]
        name, exponent = step.operation
        if name == "product":
            results.append([a * b for a, b in zip(sums, sums[len(sums) // 2 :])])
        else:
            results.append([x**exponent if name == "power" else TRUTH[name](x) for x in sums])
    return results[-1]


def fraction(value):
    sign, mantissa, exponent, _ = value._mpf_
    return (-1) ** sign * int(mantissa) * Fraction(2) ** int(exponent)
