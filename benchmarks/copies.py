"""The networks are briefly trained on exp(-|x|^2 / d), or random, and each box is [-1, 1]^d. A rounded
network is timed beside the same network as it was, and two threads beside one.
"""

from collections.abc import Iterator
from pathlib import Path

import ml_dtypes
import numpy as np

from benchmarks.ours import prove_error
from benchmarks.table import Row
from benchmarks.timing import command
from benchmarks.training import Bell, initial, save, train


def _int8(weights: np.ndarray) -> np.ndarray:
    step = np.abs(weights).max() / 127
    return np.round(weights / step) * step


ROUNDINGS = {
    "int8": _int8,
    "bfloat16": lambda weights: weights.astype(ml_dtypes.bfloat16).astype(np.float32),
    "256ths": lambda weights: np.round(weights * 256) / 256,
    "three decimals": lambda weights: weights.round(3),
}


def rows(scratch: Path) -> Iterator[Row]:
    bell, own, copy = Bell(4, spread=4), scratch / "own.npz", scratch / "copy.npz"
    layers = train(bell, [64] * 3, steps=1000)
    unrounded = {"unrounded": prove_error(save(layers, own), **bell.problem(own))}
    for name, rounded in ROUNDINGS.items():
        save([[rounded(weights), bias] for weights, bias in layers], copy)
        ours = prove_error(copy, **bell.problem(copy))
        yield Row(f"error of 4-64-64-64-1 in {name}, within 1%", ours, unrounded, speedup=0.7)

    trained = train(Bell(5, spread=5), [64] * 2, steps=1000)
    random = initial([5, 64, 64, 1], np.random.default_rng(0))
    for name, layers in (("trained", trained), ("random", random)):
        save([[_int8(weights), bias] for weights, bias in layers], copy)
        ours = prove_error(copy, 0.5, against=save(layers, own), domain=[-1, 1])
        yield Row(f"a {name} 5-64-64-1 from its int8 copy, within a factor of 2", ours, seconds=10)

    save(train(Bell(6, spread=6), [64] * 3, steps=1000), own)
    line = "check", own, "--domain", "[-1, 1]", "--target", "exp(-sum(x^2)/6)", "--gap", "0.01"
    one, two = (command(*line, NUMBA_NUM_THREADS=threads) for threads in "12")
    yield Row("`nnbuild check` of 6-64-64-64-1 on two threads", two, {"one": one}, speedup=1.7)
