"""Boxes, and points in them."""

import numpy as np
from numpy.typing import ArrayLike

from nnbuild.layer import Floats

Box = tuple[tuple[float, float], ...]
"""The lowest and highest value of each input."""


def spread(box: ArrayLike, count: int, overshoot: float = 0.01) -> Floats:
    """Seeded points all over the box. About `overshoot` of them lie on each face."""
    lo, hi = np.reshape(box, (-1, 2)).T
    share = np.random.default_rng(0).uniform(-overshoot, 1 + overshoot, (count, len(lo))).clip(0, 1)
    return np.asarray(np.clip(lo * (1 - share) + hi * share, lo, hi))
