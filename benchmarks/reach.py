"""The time to enclose the sup error within 1%, or the gap left after 15 s. Each network is
briefly trained on exp(-|x|^2 / d) over [-1, 1]^d; 3×64 means three hidden layers of 64.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from benchmarks.ours import prove_error
from benchmarks.table import Row
from benchmarks.training import GAUSS4, Bell, save, train

INPUTS = (1, 2, 4, 6, 8, 12)
SIZES = ((2, 32), (3, 64), (4, 128))
TARGETS = {(4, 4): 6, (6, 3): 15}
"""The seconds, by inputs and depth."""


def rows(scratch: Path) -> Iterator[Row]:
    prove_error(GAUSS4, **Bell(4).problem(GAUSS4))  # to warm up: the long proofs run only once
    for inputs, (depth, width) in product(INPUTS, SIZES):
        bell = Bell(inputs, spread=inputs)
        path = save(train(bell, [width] * depth, steps=1000), scratch / "network.npz")
        ours = prove_error(path, timeout=15, least=2 if inputs == 1 else 1, **bell.problem(path))
        yield Row(f"d = {inputs}, {depth}×{width}", ours, seconds=TARGETS.get((inputs, depth)))
