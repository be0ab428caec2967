"""Five ways to lay out short filters for several channels. `single` and `common` are the paper's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nnbuild.cnn.core.model import FilterShape
from nnbuild.cnn.filters.factor import chain_depth, common_factor, factor
from nnbuild.core.layer import Floats, Integers

Layout = Literal["single", "common", "concat", "depthwise", "delay"]


@dataclass(frozen=True)
class LayerPlan:
    """All that fixes a CNN's shape."""

    layout: Layout
    channels: int
    length: int
    units: int
    taps: int

    @property
    def stride(self) -> int:
        return self.length * (self.channels if self.layout == "concat" else 1)

    @property
    def long(self) -> int:
        """The length of the long filters, L."""
        return (self.units + 1) * self.stride

    @property
    def positions(self) -> Integers:
        """Where the last layer holds the affine part, and then each unit."""
        return np.arange(self.stride - 1, self.long, self.stride)

    def shapes(self, first_taps: int = 1) -> list[FilterShape]:
        """In `common` the first layer takes what the channels do not share; by default, nothing."""
        d, taps, depth = self.channels, self.taps, chain_depth(self.long, self.taps)
        match self.layout:
            case "single":
                return [(1, d, self.long)]
            case "common":
                depth = chain_depth(self.long - first_taps + 1, taps)
                return [(1, d, first_taps)] + [(1, 1, taps)] * depth
            case "concat":
                return [(1, d, self.length * (d - 1) + 1)] * (d > 1) + [(1, 1, taps)] * depth
            case "depthwise":
                return [(d, d, taps)] * (depth - 1) + [(1, d, taps)]
        between = [d + 1] * ((self.long - 2) // (taps - 1))
        return [(out, into, taps) for out, into in zip([*between, 1], [d, *between])]

    def filters(self, directions: Floats) -> list[Floats] | None:
        """Filters that put `directions[k] . x` at `positions[k]`; None if they cannot be found."""
        by_channel = directions.reshape(self.units + 1, -1, self.stride)
        longs = by_channel[:, :, ::-1].transpose(1, 0, 2).reshape(-1, self.long)
        if self.layout == "single":
            return [longs[None]]
        if self.layout == "delay":
            return self._delay_line(longs)
        if self.layout == "common":
            found = common_factor(longs, self.taps)
            return [found[0][None], *found[1][:, None, None]] if found else None
        chains = []
        for long in longs:
            if (chain := factor(long, self.taps)) is None:
                return None
            chains.append(chain)
        if self.layout == "concat":
            d, n = self.channels, self.length
            end_to_end = np.arange(n * (d - 1) + 1) == n * np.arange(d)[:, None]
            return [1.0 * end_to_end[None]] * (d > 1) + list(chains[0][:, None, None])
        *apart, merging = np.stack(chains, axis=1)
        return [np.eye(self.channels)[:, :, None] * layer for layer in apart] + [merging[None]]

    def _delay_line(self, longs: Floats) -> list[Floats]:
        """Channel 0 adds up pieces of the long filters, while the others carry x along."""
        d, s, layers = self.channels, self.taps - 1, []
        padded = np.pad(longs, ((0, 0), (0, s)))
        for j, (out, into, _) in enumerate(self.shapes()):
            full = np.zeros((d + 1, d + 1, s + 1))
            full[0, 0, 0] = 1
            full[1:, 1:, s] = np.eye(d)
            full[0, 1:] = padded[:, j * s : (j + 1) * s + 1]
            full[0, 1:, 0] *= j == 0
            layers.append(full[:out, -into:])
        return layers


def bias_shapes(shapes: Sequence[FilterShape], length: int) -> list[tuple[int, int]]:
    """Each layer's channels and positions: a filter widens a signal by its taps less one."""
    return [(out, length := length + taps - 1) for out, _, taps in shapes]


def count_params(shapes: Sequence[FilterShape], length: int) -> int:
    biases = bias_shapes(shapes, length)
    taps = sum(out * into * taps for out, into, taps in shapes)
    return taps + sum(out * width for out, width in biases) + biases[-1][1] + 1
