"""The monomials that a model is written in."""

from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from nnbuild.core.layer import Floats, Integers

CHUNK = 16
"""Models are handled this many coefficients at a time."""


class Basis(NamedTuple):
    """A model's columns: 1, the variables, higher monomials by degree, then noise symbols.

    Each variable and symbol ranges over [-1, 1], so column c ranges over `middle[c] +- reach[c]`.
    """

    order: int
    degree_starts: Integers
    products: Integers
    """Rows (i, j, k): monomial i times monomial j is monomial k, for i, j > 0."""
    shares: Floats
    """Each variable's share in the degree of each monomial above degree 1."""
    middle: Floats
    reach: Floats
    is_symbol: Floats


@cache
def basis(variables: int, order: int, symbols: int) -> Basis:
    """With room for at least this many symbols."""
    by_degree = [list(combinations_with_replacement(range(variables), k)) for k in range(order + 1)]
    monomials = [monomial for group in by_degree for monomial in group]
    starts = np.cumsum([0, *map(len, by_degree)])
    column = {monomial: i for i, monomial in enumerate(monomials)}
    products = [
        (i, j, column[tuple(sorted(monomials[i] + monomials[j]))])
        for i in range(1, starts[order])
        for j in range(1, starts[order + 1 - len(monomials[i])])
    ]
    higher = monomials[starts[2] :]
    shares = [np.bincount(monomial, minlength=variables) / len(monomial) for monomial in higher]
    width = -(-(len(monomials) + symbols + 1) // CHUNK) * CHUNK
    middle = np.zeros(width)
    middle[: len(monomials)] = [
        0.5 * (m[::2] == m[1::2]) for m in monomials
    ]  # squares lie in [0, 1]
    middle[0] = 0.0
    reach = 1 - middle
    reach[0] = 0.0
    return Basis(
        order,
        starts,
        np.array(products, dtype=np.uint64).reshape(-1, 3),
        np.array(shares).reshape(len(higher), variables),
        middle,
        reach,
        (np.arange(width) >= len(monomials)).astype(np.float64),
    )
