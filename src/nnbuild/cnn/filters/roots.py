"""The roots of a real polynomial, by three methods in order of cost."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnbuild.core.layer import Floats

Roots = NDArray[np.complex128]


def attempts(taps: Floats) -> Iterator[Roots]:
    """Guesses at the roots of `sum of taps[k] z^k`, whose end taps are not 0.

    Each holds the real roots and one of each conjugate pair. The caller has to judge them.
    """
    degree = len(taps) - 1
    if degree == 0:
        yield np.empty(0, complex)
    # Polishing the eigenvalues would ruin multiple roots: their errors cancel in the product.
    for method, most in ((_aberth, degree), (_eigenvalues, 2100), (_certified, 300)):
        if 0 < degree <= most:
            with np.errstate(all="ignore"):
                roots = method(taps)
                real = np.abs(roots.imag) <= 1e-10 * np.abs(roots)
            upper = roots[~real & (roots.imag > 0)]
            if np.isfinite(roots).all() and real.sum() + 2 * len(upper) == degree:
                yield np.append(roots[real].real, upper)


def evaluate(taps: Floats, z: Roots) -> Roots:
    """Horner's rule, 64 taps at a time."""
    blocks = np.append(taps, np.zeros(-len(taps) % 64)).reshape(-1, 64)
    powers = np.vander(z, 65, increasing=True)
    values = np.zeros_like(z)
    for block in blocks[::-1] @ powers[:, :64].T:
        values = values * powers[:, 64] + block
    return values


def _aberth(taps: Floats) -> Roots:
    """Aberth's simultaneous iteration, started as in Bini, Numerical Algorithms 13 (1996)."""
    roots = _on_newton_polygon(taps)
    moving = np.arange(len(roots))
    for _ in range(100):
        if not len(moving):
            break
        steps = _logarithmic_derivative(taps, roots[moving])
        for start in range(0, len(moving), 32):
            part, own = slice(start, start + 32), moving[start : start + 32]
            gaps = roots[own, None] - roots
            gaps[np.arange(len(own)), own] = np.inf
            steps[part] = np.nan_to_num(1 / (steps[part] - np.reciprocal(gaps).sum(axis=1)))
            roots[own] -= steps[part]
        moving = moving[np.abs(steps) > 1e-13 * np.abs(roots[moving])]
    return roots


def _logarithmic_derivative(taps: Floats, z: Roots) -> Roots:
    """Outside the unit circle it comes from the reversed polynomial, so no power overflows."""

    def ratio(taps: Floats, z: Roots) -> Roots:
        return evaluate(taps[1:] * np.arange(1, len(taps)), z) / evaluate(taps, z)

    inside, result = np.abs(z) <= 1, np.empty_like(z)
    result[inside] = ratio(taps, z[inside])
    inverse = 1 / z[~inside]
    result[~inside] = inverse * (len(taps) - 1 - inverse * ratio(taps[::-1], inverse))
    return result


def _on_newton_polygon(taps: Floats) -> Roots:
    """Each edge of the upper hull of (k, ln|taps[k]|) gives a circle, and a number of roots on it."""
    logs, hull = np.log(np.abs(taps)), list[int]()

    def slope(left: int, right: int) -> float:
        return float(logs[right] - logs[left]) / (right - left)

    for k in np.flatnonzero(taps).tolist():
        while len(hull) > 1 and slope(hull[-2], hull[-1]) <= slope(hull[-1], k):
            hull.pop()
        hull.append(k)
    circles = []
    for left, right in pairwise(hull):
        turns = np.arange(right - left) / (right - left) + left / len(taps)
        circles.append(np.exp(-slope(left, right) + 2j * np.pi * turns + 0.7j))
    return np.concatenate(circles)


def _eigenvalues(taps: Floats) -> Roots:
    return np.roots(taps[::-1]).astype(complex)


def _certified(taps: Floats) -> Roots:
    from flint import fmpq, fmpq_poly

    exact = fmpq_poly([fmpq(*tap.as_integer_ratio()) for tap in taps.tolist()])
    found: list[Any] = exact.complex_roots()
    return np.array([complex(root) for root, count in found for _ in range(count)])
