"""A function of one variable with the error allowed around it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnbuild.core.box import between
from nnbuild.core.layer import Floats
from nnbuild.make.approx.tails import Ends

MAX_PIECES = 200_000
_MAX_POINTS = 8_000_000


class OutOfReachError(Exception):
    """One way of building cannot meet the request. Another may."""


@dataclass(frozen=True)
class Band:
    lo: float
    hi: float
    at: Callable[[Floats], tuple[Floats, Floats]]
    """The band's middle and its half-width."""
    landmarks: tuple[float, ...] = ()
    """Points that a grid must not miss: kinks, and places where an earlier attempt failed."""
    ends: Ends | None = None
    """What the curve is to do outside."""

    @cached_property
    def coarse(self) -> tuple[Floats, Floats, Floats]:
        """A grid on which straight lines follow the band to within its own half-width."""
        return self._refined(np.union1d(self._even, self.overlooked), 0.25, most=16, limit=40_000)

    @cached_property
    def _even(self) -> Floats:
        share = np.linspace(0, 1, 1025)
        share[1:-1] += np.random.default_rng(0).uniform(-2e-4, 2e-4, 1023)
        marks = [x for x in self.landmarks if self.lo < x < self.hi]
        return np.unique(np.append(between(self.lo, self.hi, share), marks))

    @cached_property
    def overlooked(self) -> Floats:
        """Points near the ends and near 0, at every scale, where the band is far from its even grid."""
        if len(x := self._even) < 4:
            return x
        steps = (self.hi / 1024 - self.lo / 1024) * 0.7 ** np.arange(120)
        anchors = np.array([[self.lo], [min(max(0.0, self.lo), self.hi)], [self.hi]])
        probes = np.append(anchors + steps, anchors - steps)
        probes = probes[(self.lo < probes) & (probes < self.hi)]
        # What shows in the middle of a cell is found by halving it.
        x = np.union1d(x, x[:-1] / 2 + x[1:] / 2)
        on_grid, (middle, half) = self.at(x)[0], self.at(probes)
        cells = np.searchsorted(x, probes).clip(2, len(x) - 2)[:, None] + np.arange(-2, 2)
        bend = np.abs(np.diff(on_grid[cells], 2)).max(axis=1, initial=0.0)
        return np.extract(np.abs(middle - np.interp(probes, x, on_grid)) > half + 2 * bend, probes)

    @cached_property
    def pieces(self) -> float:
        """About the fewest straight pieces that stay inside: each can sag by the whole width."""
        x, middle, half = self.coarse
        return float(np.sqrt(self._sag(x, middle, half) / 2).sum())

    def fine(self, sag: float) -> tuple[Floats, Floats, Floats]:
        """Points, middles and half-widths, between which the edges sag by at most this share."""
        return self._refined(self.coarse[0], sag, most=4096, limit=None)

    def _sag(self, x: Floats, middle: Floats, half: Floats) -> Floats:
        """For each cell, how far the edges leave their chords, as a share of the half-width."""
        centre, width = self.at(x[:-1] / 2 + x[1:] / 2)
        off = np.abs(centre - (middle[:-1] + middle[1:]) / 2) + np.abs(
            width - (half[:-1] + half[1:]) / 2
        )
        noise = 4 * np.finfo(float).eps * np.abs(centre)
        sag: Floats = np.maximum(off - noise, 0) / np.minimum(
            width, np.minimum(half[:-1], half[1:])
        )
        if not np.isfinite(sag).all():
            raise OutOfReachError("the formula overflows float64")
        return sag

    def _refined(
        self, x: Floats, sag: float, most: int, limit: int | None
    ) -> tuple[Floats, Floats, Floats]:
        for attempt in range(40):
            middle, half = self.at(x)
            ratio = self._sag(x, middle, half) / sag
            cuts = np.where(ratio > 1, np.minimum(np.ceil(1.1 * np.sqrt(ratio)), most), 1).astype(
                np.intp
            )
            cuts[np.diff(x) <= 4 * cuts * np.spacing(np.abs(x[1:]))] = 1
            if limit and cuts.sum() > limit:
                cuts[ratio < 100 * np.median(ratio)] = (
                    1  # only the rough places need more points yet
                )
            if cuts.max() == 1 or attempt == 39 or (limit and cuts.sum() > 8 * limit):
                break
            if cuts.sum() > _MAX_POINTS:
                raise OutOfReachError("it needs too many pieces")
            steps = np.arange(cuts.sum()) - np.repeat(np.cumsum(cuts) - cuts, cuts)
            x = np.append(
                np.repeat(x[:-1], cuts) + steps * np.repeat(np.diff(x) / cuts, cuts), x[-1]
            )
        return x, middle, half
