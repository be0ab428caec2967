"""A long filter as a chain of short ones."""

import math
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from nnbuild.cnn.filters import roots as polynomial
from nnbuild.cnn.filters.roots import Roots
from nnbuild.core.layer import Floats

ACCURACY = 1e-10
_ORDERS = 12
_HARMLESS = 3e3
"""An amplification of rounding that is not worth another try."""


def chain_depth(length: int, taps: int) -> int:
    """Real factors have degree 2, and a filter holds as many whole ones as fit."""
    return max(1, -(-(length - 1) // (2 * ((taps - 1) // 2))))


def factor(long: Floats, taps: int) -> Floats | None:
    """Short filters, one a row, whose convolution is the long one; None if none is accurate."""
    depth = chain_depth(len(long), taps)
    if not long.any():
        return np.zeros((depth, taps))
    delay, core = _trimmed(long)
    for roots in polynomial.attempts(core):
        chain, product = _chain(roots, delay, depth, taps)
        wanted = np.append(long, np.zeros(len(product) - len(long)))
        gain = product @ wanted / (product @ product)
        if np.abs(gain * product - wanted).sum() <= ACCURACY * np.abs(wanted).sum():
            chain[-1] *= gain
            return chain
    return None


def common_factor(longs: Floats, taps: int) -> tuple[Floats, Floats] | None:
    """Each channel's cofactor, and the chain of the factor that all share, if there is one."""
    if not longs.any():
        return None
    for roots in polynomial.attempts(_trimmed(longs[np.abs(longs).sum(axis=1).argmax()])[1]):
        shared = roots[np.all([_vanishes(long, roots) for long in longs], axis=0)]
        degree = len(shared) + int(np.count_nonzero(shared.imag))
        if not degree:
            return None
        chain, product = _chain(shared, 0, chain_depth(degree + 1, taps), taps)
        shifted = np.zeros((longs.shape[1] - degree, longs.shape[1]))
        for shift, row in enumerate(shifted):
            row[shift : shift + degree + 1] = product[: degree + 1]
        cofactors = np.linalg.lstsq(shifted.T, longs.T)[0].T.astype(np.float64)
        if np.abs(cofactors @ shifted - longs).sum() <= ACCURACY * np.abs(longs).sum():
            return cofactors, chain
    return None


def _trimmed(long: Floats) -> tuple[int, Floats]:
    """The count of negligible taps at the start, and the filter without those at either end."""
    kept = np.flatnonzero(np.abs(long) > 1e-20 * np.abs(long).max())
    return int(kept[0]), long[kept[0] : kept[-1] + 1]


def _vanishes(long: Floats, roots: Roots) -> Floats:
    inside, shares = np.abs(roots) <= 1, np.empty(len(roots))
    for part, taps, z in ((inside, long, roots[inside]), (~inside, long[::-1], 1 / roots[~inside])):
        sizes = polynomial.evaluate(np.abs(taps), np.abs(z).astype(complex)).real
        shares[part] = np.abs(polynomial.evaluate(taps, z)) - ACCURACY * sizes
    return np.asarray(shares <= 0)


def _chain(roots: Roots, delay: int, depth: int, taps: int) -> tuple[Floats, Floats]:
    """The filters and their product. Orders differ tenfold in accuracy, so several are tried."""
    tried = []
    for attempt in range(_ORDERS):
        order = _leja(roots, attempt * len(roots) // _ORDERS, projected=attempt % 2 == 1)
        chain, product = _in_order([*order, *[0j] * delay], depth, taps)
        tried.append((_amplification(chain) / np.linalg.norm(product), chain, product))
        if tried[-1][0] < _HARMLESS:
            break
    return min(tried, key=lambda each: float(each[0]))[1:]


def _amplification(chain: Floats) -> float:
    """Rounding in a layer has the size of the filters so far, and grows by those that follow."""
    before, after = (
        np.array([each @ each for each in accumulate(rows, np.convolve)])
        for rows in (chain, [np.ones(1), *chain[:0:-1]])
    )
    return float(np.nan_to_num(np.sqrt(before @ after[::-1]), nan=np.inf))


def _in_order(roots: list[complex], depth: int, taps: int) -> tuple[Floats, Floats]:
    """The filters, scaled so that each partial product has a norm near 1; and the whole product."""
    quadratics = list(_quadratics(roots))
    chain, product, each = np.zeros((depth, taps)), np.ones(1), (taps - 1) // 2
    for index, row in enumerate(chain):
        short = np.ones(1)
        for quadratic in quadratics[index * each : (index + 1) * each]:
            short = np.convolve(short, quadratic)
            short = short * _scale(short)
        row[: len(short)] = short
        product = np.convolve(product, row)
        row *= (scale := _scale(product))
        product *= scale
    return chain, product


def _scale(taps: Floats) -> float:
    return math.ldexp(1.0, -round(math.log2(np.abs(taps).sum())))


def _leja(roots: Roots, first: int, *, projected: bool) -> Iterator[complex]:
    """Each root as far as can be from those before it, which keeps partial products flat.

    On the unit circle, where flatness matters, a root acts as its mirror image in the disc does.
    """
    mirrored = roots / np.maximum(np.abs(roots), 1) / np.maximum(np.abs(roots), 1)
    places = np.exp(1j * np.angle(roots)) if projected else mirrored
    spread, index = np.zeros(len(roots)), first
    for _ in roots:
        yield complex(roots[index])
        z = complex(mirrored[index])
        apart = (places - z) * (places - z.conjugate()) if z.imag else places - z
        spread += np.log(np.abs(apart) + 1e-300)
        spread[index] = -np.inf
        index = int(spread.argmax())


def _quadratics(roots: list[complex]) -> Iterator[Floats]:
    """Real factors of degree 2, as a real root waits for the next one; then the odd one out."""
    waiting = None
    for root in roots:
        linear = np.array([-root, 1]) / max(abs(root), 1)
        if root.imag:
            yield np.convolve(linear, linear.conjugate()).real
        elif waiting is None:
            waiting = linear.real
        else:
            yield np.convolve(waiting, linear.real)
            waiting = None
    if waiting is not None:
        yield waiting
