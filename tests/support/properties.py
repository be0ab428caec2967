"""Random VNN-LIB properties, and an evaluator of their text that shares no code with nnbuild."""

import math
import operator
import re
from fractions import Fraction
from functools import reduce

NUMBERS = [
    *("0", "0.0", "-0.0", "1", "-1", "(- 1)", "0.5", ".5", "5e-1", "-0.25", "2.", "+0.3", "1E-3"),
    *("0.1", "0.10", "0.1000000000000000000001", "0.0999999999999999999999", "(/ 1 3)", "-0.7"),
    "0.1000000000000000055511151231257827021181583404541015625",  # the float64 nearest to 0.1
]
_COMPARISONS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
_COMPARISONS |= {"=": operator.eq, "==": operator.eq, "!=": operator.ne}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def lists_in(text):
    stack = [[]]
    for token in re.findall(r"[()]|[^\s()]+", re.sub(r";[^\r\n]*", "", text)):
        if token == "(":
            stack.append([])
        else:
            finished = stack.pop() if token == ")" else token
            stack[-1].append(finished)
    return stack[0]


def evaluate(tree, variables):
    if tree in ("true", "false"):
        return tree == "true"
    if isinstance(tree, str):
        return Fraction(variables.get(tree, tree))
    head, values = tree[0], [evaluate(each, variables) for each in tree[1:]]
    if head in _COMPARISONS:
        return all(map(_COMPARISONS[head], values, values[1:]))
    if head in _ARITHMETIC:
        return -values[0] if head == "-" and len(values) == 1 else reduce(_ARITHMETIC[head], values)
    return {"assert": all, "and": all, "or": any, "not": lambda x: not x[0]}[head](values)


def is_met(lists, variables):
    return all(evaluate(each, variables) for each in lists if each[0] == "assert")


def near_numbers():
    """Those of `NUMBERS`, and the floats on either side of each."""
    exact = {evaluate(lists_in(each)[0], {}) for each in NUMBERS}
    floats = {math.nextafter(float(x), way) for x in exact for way in (-9, float(x), 9)}
    return sorted(exact), sorted(floats)


def term(rng, names, depth):
    if not depth or rng.random() < 0.5:
        return rng.choice(rng.choice([names, NUMBERS]))
    head, count = rng.choice("+-*/"), rng.choice([1, 2, 2, 3])
    if head == "/":
        return f"(/ {term(rng, names, depth - 1)} {rng.choice(['2', '-0.1', '(+ 1 2)'])})"
    return f"({head} {' '.join(term(rng, names, depth - 1) for _ in range(count))})"


def condition(rng, names, depth):
    if depth and rng.random() < 0.7:
        head = rng.choice(["and", "or", "or", "not"])
        count = 1 if head == "not" else rng.choice([1, 2, 2, 3])
        parts = (condition(rng, names, depth - 1) for _ in range(count))
        spaced = (rng.choice([" ", "\r\n\t", " ; (and\n"]) + each for each in parts)
        return f"({head}{''.join(spaced)})"
    head, kind = rng.choice([*["<=", ">=", "<", ">"] * 3, "=", "==", "!="]), rng.random()
    if kind < 0.03:
        return rng.choice(["true", "false"])
    if kind < 0.6:
        return f"({head} {rng.choice(names)} {rng.choice(NUMBERS)})"
    count = 3 if kind > 0.9 and head != "!=" else 2
    return f"({head} {' '.join(term(rng, names, 2) for _ in range(count))})"


def declarations(version, inputs, outputs):
    """The text, and the names of the inputs and of the outputs."""
    if version == 1:
        x, y = [f"X_{i}" for i in range(inputs)], [f"Y_{i}" for i in range(outputs)]
        return "".join(f"(declare-const {name} Real)\n" for name in (*y, *reversed(x))), x, y
    ports = f"(declare-input X real [1, {inputs}])\n(declare-output Y Real [{outputs}])"
    x, y = [f"X[0,{i}]" for i in range(inputs)], [f"Y[{i}]" for i in range(outputs)]
    return f"(vnnlib-version <2.0>)\n(declare-network f\n{ports})\n", x, y


def random_property(rng, inputs=2, outputs=2):
    text, x, y = declarations(rng.choice([1, 2]), inputs, outputs)
    assertions = [f"(<= -1 {name} 2)" for name in x]
    assertions += [condition(rng, x + y, 3) for _ in range(rng.choice([1, 1, 2]))]
    rng.shuffle(assertions)
    return text + "".join(f"(assert {each})\n" for each in assertions), x, y
