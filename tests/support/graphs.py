"""Seeded ONNX graphs as people write them, with steps that cancel, and their exact meaning."""

from fractions import Fraction

import numpy as np

from tests.support.generators import pick
from tests.support.onnx_models import fractions, model, node

_LEAK = 0.125


def random_steps(rng, inputs, dtype):
    """Pairs of an operation and its constant, from `inputs` values to one."""
    steps, width, largest = [], inputs, 2 if dtype == "float16" else 4

    def numbers(*shape, decades=0):
        size = 10 ** rng.uniform(0, decades) if decades else 1
        return (size * rng.normal(size=shape)).astype(dtype)

    for last in [False] * rng.integers(1, 4) + [True]:
        wanted = 1 if last else pick(rng, 1, 2, 3)
        steps.append((pick(rng, "MatMul", "MatMul", "Gemm"), numbers(width, wanted)))
        width, far = wanted, numbers(wanted, decades=largest)
        steps += pick(
            rng,
            [],
            [("Add", numbers(width))],
            [("Add", far), ("Sub", far)],
            [("Mul", far), ("Add", numbers(width)), ("Div", far)],
            [("Sub", numbers(width)), ("Div", 1 + abs(numbers(width)))],
            [("Reciprocal", 1 + abs(numbers(width)))],
            [("Add", far), ("Relu", None), ("Sub", far)],
        )
        kinks = [("Relu", None)] * 3 + [("Abs", None), ("Max", numbers(width)), ("Skip", None)]
        kinks += [("Clip", np.sort(numbers(2))), ("Min", numbers(width))]
        kinks += [("LeakyRelu", None)] * (dtype != "float64")
        steps += pick(rng, [], *[[pick(rng, *kinks)]] * (1 if last else 4))
    return steps


def as_onnx(steps, inputs, dtype):
    nodes, constants = [], {}
    for number, (operation, constant) in enumerate(steps):
        before = f"v{number - 1}" if number else "x"
        after = "y" if number == len(steps) - 1 else f"v{number}"
        if operation == "Skip":
            nodes += [f"r{number} = Relu {before}", f"{after} = Add {before} r{number}"]
        elif operation == "Reciprocal":
            constants |= {f"c{number}": constant, f"one{number}": 1.0}
            nodes += [f"k{number} = Div one{number} c{number}", f"{after} = Mul k{number} {before}"]
        elif operation == "Clip":
            constants |= {
                f"lo{number}": np.array(constant[0]),
                f"hi{number}": np.array(constant[1]),
            }
            nodes.append(f"{after} = Clip {before} lo{number} hi{number}")
        elif constant is None:
            attributes = {"alpha": _LEAK} if operation == "LeakyRelu" else {}
            nodes.append(node(f"{after} = {operation} {before}", **attributes))
        else:
            constants[f"c{number}"] = constant
            nodes.append(f"{after} = {operation} {before} c{number}")
    return model(nodes, ["batch", inputs], constants, dtype=dtype)


def _meaning(steps, values, numbers, larger, smaller):
    for operation, constant in steps:
        c = None if constant is None else numbers(constant)
        match operation:
            case "MatMul" | "Gemm":
                values = values @ c
            case "Add" | "Sub":
                values = values + (c if operation == "Add" else -c)
            case "Mul" | "Div":
                values = values * c if operation == "Mul" else values / c
            case "Reciprocal":
                values = values * numbers(1 / constant)
            case "Max" | "Min":
                values = (larger if operation == "Max" else smaller)(values, c)
            case "Clip":
                values = smaller(larger(values, c[0]), c[1])
            case _:
                left, right = {"Relu": (0, 1), "Abs": (-1, 1), "Skip": (1, 2)}.get(
                    operation, (_LEAK, 1)
                )
                left, right = numbers(np.array([left, right - left]))
                values = values * left + larger(values, numbers(np.zeros(1))) * right
    return values[:, 0]


def roughly(steps, points):
    return _meaning(steps, points, lambda c: c.astype(np.float64), np.maximum, np.minimum)


def exactly(steps, points):
    return _meaning(steps, fractions(points), fractions, np.maximum, np.minimum)


class _Text(str):
    def __add__(self, other):
        return _Text(f"({self} + {other})")

    def __mul__(self, other):
        return _Text(f"({self}*{other})")

    def __truediv__(self, other):
        return _Text(f"({self}/{other})")

    def __neg__(self):
        return _Text(f"(-{self})")


def as_formula(steps, inputs):
    """The same function as text, which grows threefold with each layer."""

    def numbers(constant):
        spell = np.frompyfunc(lambda x: _Text(f"({Fraction(x)})"), 1, 1)
        return spell(constant.astype(np.float64))

    def call(name):
        return np.frompyfunc(lambda a, b: _Text(f"{name}({a}, {b})"), 2, 1)

    names = np.array([[_Text(name) for name in "xy"[:inputs]]], dtype=object)
    return str(_meaning(steps, names, numbers, call("max"), call("min"))[0])
