"""ONNX graphs with every kind of operation, and what the standard says they mean, in mpmath.

A block takes the four values `a` to some values `b`. It may use the constants that `constants_for`
makes, and `i`, which is `a` as an image of one channel. Nothing here comes from nnbuild.
"""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
from mpmath import mp

from tests.support.generators import pick
from tests.support.onnx_models import model, node

WHOLE = {"last": [-1], "axis": 1, "image": [-1, 1, 4], "square": [-1, 2, 2], "pads": [0, 1, 0, 2]}
WHOLE |= {"twice": [1, 2], "point": np.array(-3, np.int8), "mask": [True, False, False, True]}
FIXED = {"zero": 0.0, "one": 1.0, "third": 0.3, "powers": [2.0, -3.0, 0.5, -1.25], "step": 0.07}
EPSILON = float(np.float32(1e-5))


def each(f):
    return lambda a, k: [f(x) for x in a]


def along(f):
    return lambda a, k: [f(a)]


def mean(a):
    return sum(a) / len(a)


def softplus(x):
    return mp.log1p(mp.exp(x))


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def elu(x, alpha):
    return x if x > 0 else alpha * mp.expm1(x)


def softmax(a):
    return np.array([mp.exp(x) for x in a]) / sum(map(mp.exp, a))


def standard(a, centre):
    return (a - centre) / mp.sqrt(mean((a - centre) ** 2) + EPSILON)


def gelu_tanh(x):
    return x / 2 * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3)))


def quantised(a, k):
    return [(min(max(mp.nint(x / k.step) - 3, -128), 127) + 3) * k.step for x in a]


def factors(k):
    """Arithmetic on constants alone is done in their type."""
    variances = k.raw["v"] + k.raw["v"].dtype.type(EPSILON)
    return exact(k.raw["c"] / np.sqrt(variances))


def pooled(name, **attributes):
    return [node(f"b = {name} i", kernel_shape=[3], pads=[1, 1], strides=[2], **attributes)]


def one(name, **attributes):
    return [node(f"b = {name} a", **attributes)]


def of_a_sine(name):
    return ["t = Sin a", f"b = {name} t"], each(lambda x: getattr(mp, name.lower())(mp.sin(x)))


def of_a_positive(name, f):
    return [*POSITIVE, f"b = {name} p"], lambda a, k: [*map(f, a * a + k.third)]


POSITIVE = ["s = Mul a a", "p = Add s third"]
NOISY = ["t = Add a far", "u = Sub t far"]

# fmt: off
PIECEWISE_LINEAR = {
    "BatchNormalization": (["b = BatchNormalization a c d far v"],
                           lambda a, k: (a - k.far) * factors(k) + k.d),
    "MaxPool": (pooled("MaxPool"), lambda a, k: [max(a[:2]), max(a[1:])]),
    "AveragePool": (pooled("AveragePool"), lambda a, k: [mean(a[:2]), mean(a[1:])]),
    "padded AveragePool": (pooled("AveragePool", count_include_pad=1, ceil_mode=1),
                           lambda a, k: [sum(a[:2]) / 3, mean(a[1:]), a[3] / 2]),
    "GlobalAveragePool": (["b = GlobalAveragePool i"], along(mean)),
    "GlobalMaxPool": (["b = GlobalMaxPool i"], along(max)),
    "ConvTranspose": (["b = ConvTranspose i taps"], lambda a, k: np.convolve(a, k.taps.ravel())),
    "Pad": (["b = Pad a pads third"], lambda a, k: [k.third, *a, k.third, k.third]),
    "Tile": (["b = Tile a twice"], lambda a, k: [*a, *a]),
    "ReduceSum": (["b = ReduceSum a last"], along(sum)),
    "ReduceMean": (["b = ReduceMean a last"], along(mean)),
    "ReduceMax": (["b = ReduceMax a last"], along(max)),
    "ReduceMin": (["b = ReduceMin a last"], along(min)),
    "ReduceL1": (["b = ReduceL1 a last"], along(lambda a: sum(abs(a)))),
    "Mean": (["b = Mean far a c"], lambda a, k: (a + k.c + k.far) / 3),
    "CumSum": (["b = CumSum a axis"], lambda a, k: np.cumsum(a)),
    "Einsum": ([node("b = Einsum a c", equation="ni,j->nj")], lambda a, k: sum(a) * k.c),
    "HardSigmoid": (one("HardSigmoid", alpha=0.25), each(lambda x: min(max(x / 4 + 0.5, 0), 1))),
    "leaky Where": (["is = Greater a zero", "m = Mul a c", "b = Where is a m"],
                    lambda a, k: np.where(a > 0, a, a * k.c)),
    "Where on a noisy value": ([*NOISY, "is = LessOrEqual u d", "b = Where is a d"],
                               lambda a, k: np.minimum(a, k.d)),
    "Where of a noisy value": ([*NOISY, "is = Less a d", "b = Where is d u"],
                               lambda a, k: np.maximum(a, k.d)),
    "mask": (["b = Where mask a far"], lambda a, k: np.where(WHOLE["mask"], a, k.far)),
}
CURVED = {
    **{name: (one(name), each(getattr(mp, name.lower())))
       for name in ("Tanh", "Erf", "Sin", "Cos", "Atan", "Sign", "Floor", "Ceil")},
    **{name: of_a_sine(name) for name in ("Exp", "Sinh", "Cosh", "Tan", "Expm1")},
    **{name: of_a_positive(name, getattr(mp, name.lower())) for name in ("Log", "Log1p", "Sqrt")},
    "Reciprocal": of_a_positive("Reciprocal", lambda x: 1 / x),
    "Sigmoid": (one("Sigmoid"), each(sigmoid)),
    "Softplus": (one("Softplus"), each(softplus)),
    "Softsign": (one("Softsign"), each(lambda x: x / (1 + abs(x)))),
    "Mish": (one("Mish"), each(lambda x: x * mp.tanh(softplus(x)))),
    "Gelu": (one("Gelu"), each(lambda x: x * mp.ncdf(x))),
    "Gelu by tanh": (one("Gelu", approximate="tanh"), each(gelu_tanh)),
    "SiLU": (["t = Sigmoid a", "b = Mul t a"], each(lambda x: x * sigmoid(x))),
    "Swish": (one("Swish", alpha=1.5), each(lambda x: x * sigmoid(1.5 * x))),
    "Elu": (one("Elu", alpha=0.75), each(lambda x: elu(x, 0.75))),
    "Selu": (one("Selu", alpha=2.0, gamma=1.25), each(lambda x: 1.25 * elu(x, 2))),
    "Celu": (one("Celu", alpha=3.0), each(lambda x: 3 * elu(x / 3, 1))),
    "HardSwish": (one("HardSwish"), each(lambda x: x * min(max(x / 6 + 0.5, 0), 1))),
    "Pow": ([*POSITIVE, "b = Pow p powers"], lambda a, k: (a * a + k.third) ** k.powers),
    "varying Pow": (["t = Sin a", "b = Pow third t"], lambda a, k: [k.third ** mp.sin(x) for x in a]),
    "Div": ([*POSITIVE, "b = Div a p"], lambda a, k: a / (a * a + k.third)),
    "MatMul": (["m = Reshape a square", "b = MatMul m m"],
               lambda a, k: (a.reshape(2, 2) @ a.reshape(2, 2)).ravel()),
    "ReduceProd": (["b = ReduceProd a last"], along(np.prod)),
    "ReduceSumSquare": (["b = ReduceSumSquare a last"], along(lambda a: a @ a)),
    "ReduceL2": (["b = ReduceL2 a last"], along(lambda a: mp.sqrt(a @ a))),
    "ReduceLogSum": ([*POSITIVE, "b = ReduceLogSum p last"],
                     lambda a, k: [mp.log(a @ a + 4 * k.third)]),
    "ReduceLogSumExp": (["b = ReduceLogSumExp a last"], along(lambda a: mp.log(sum(map(mp.exp, a))))),
    "Softmax": (one("Softmax"), lambda a, k: softmax(a)),
    "masked Softmax": (["m = Pad a pads low", "b = Softmax m"],
                       lambda a, k: softmax([k.low, *a, k.low, k.low])),
    "LogSoftmax": (one("LogSoftmax"), lambda a, k: [*map(mp.log, softmax(a))]),
    "LayerNormalization": (["b = LayerNormalization a c d"],
                           lambda a, k: standard(a, mean(a)) * k.c + k.d),
    "far LayerNormalization": (["t = Add a offset", "b = LayerNormalization t c"],
                               lambda a, k: standard(a, mean(a)) * k.c),
    "RMSNormalization": (["b = RMSNormalization a c"], lambda a, k: standard(a, 0) * k.c),
    "InstanceNormalization": (["b = InstanceNormalization i unit unit"],
                              lambda a, k: standard(a, mean(a)) + 1),
    "LpNormalization": ([*POSITIVE, node("b = LpNormalization p", p=1)],
                        lambda a, k: (a * a + k.third) / sum(a * a + k.third)),
    "Round": (one("Round"), each(mp.nint)),
    "ThresholdedRelu": (one("ThresholdedRelu", alpha=0.5), each(lambda x: x * (x > 0.5))),
    "Where": (["is = GreaterOrEqual a d", "t = Tanh a", "b = Where is t far"],
              lambda a, k: np.where(a >= k.d, [*map(mp.tanh, a)], k.far)),
    "logic": (["l = Less a c", "g = Greater a d", "e = Equal a zero", "n = Not e", "o = Or l g",
               "is = And o n", "b = Where is c d"],
              lambda a, k: np.where(((a < k.c) | (a > k.d)) & (a != 0), k.c, k.d)),
    "gate": (["is = Greater a c", "g = CastLike is a", "b = Mul g a"], lambda a, k: a * (a > k.c)),
    "QuantizeLinear": (["q = QuantizeLinear a step point", "b = DequantizeLinear q step point"],
                       quantised),
}
# fmt: on
BLOCKS = PIECEWISE_LINEAR | CURVED
_OPSETS = {"Expm1": 29, "Log1p": 29}


def exact(array):
    return np.frompyfunc(mp.mpf, 1, 1)(np.asarray(array, np.float64))


def constants_for(rng, dtype):
    far = 10 ** rng.uniform(0, 2 if dtype == "float16" else 4)
    floats = FIXED | {"c": rng.normal(size=4), "d": rng.normal(size=4), "v": rng.uniform(0, 2, 4)}
    floats |= {"far": far * rng.normal(size=4), "offset": far, "low": -3e4, "unit": [1.0]}
    floats |= {"taps": rng.normal(size=(1, 1, 3)), "bias": rng.normal(size=4)}
    return {name: np.asarray(value, dtype) for name, value in floats.items()}


class Graph:
    """A Gemm before each block, and one to a single output."""

    def __init__(self, rng, names, inputs, dtype):
        self.stages, width = [], inputs
        for name in (*names, None):
            raw = constants_for(rng, dtype)
            weights = pick(rng, 0.3, 1, 3) * rng.normal(size=(width, 4 if name else 1))
            raw |= {"w": weights.astype(dtype), "bias": raw["bias"][: weights.shape[1]]}
            k = SimpleNamespace(raw=raw, **{key: exact(value) for key, value in raw.items()})
            self.stages.append((name, k))
            width = name and len(BLOCKS[name][1](exact([0.5, 1, 2, 3]), k))
        self.proto = self._proto(inputs, dtype, max(_OPSETS.get(name, 24) for name in names))

    def _proto(self, inputs, dtype, opset):
        nodes, constants, before = [], {}, "x"
        for number, (name, k) in enumerate(self.stages):
            steps = ["a = Gemm in w bias"]
            steps += ["i = Reshape a image", *BLOCKS[name][0], "out = Flatten b"] if name else []
            for step in steps:
                nodes.append(node(step) if isinstance(step, str) else deepcopy(step))
                for ports in (nodes[-1].input, nodes[-1].output):
                    ports[:] = [before if port == "in" else f"{port}{number}" for port in ports]
            constants |= {f"{key}{number}": value for key, value in (WHOLE | k.raw).items()}
            before = f"out{number}"
        return model(
            nodes, ["n", inputs], constants, outputs=nodes[-1].output, opset=opset, dtype=dtype
        )

    @mp.workdps(60)
    def __call__(self, point):
        values = exact(point)
        for name, k in self.stages:
            values = values @ k.w + k.bias
            values = np.array(BLOCKS[name][1](values, k), object) if name else values
        return mp.mpf(values[0])
