"""A network's size, worked out before any weight exists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from nnbuild.core.errors import InputError
from nnbuild.core.network import MAX_DEPTH, MAX_NEURONS, MAX_NONZEROS, count_params
from nnbuild.make.claims import Measure, Relation, Size, SizeClaim

MAX_ENDS = 100_000
"""The most inputs or outputs."""
PrintedSizes = dict[str, tuple[Relation, Size | float]]


class TooLargeError(InputError):
    pass


def require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        amount = f"{count:,}" if count < 10**18 else "far too many"
        raise TooLargeError(f"too large: {amount} {what}, and the limit is {limit:,}")


@dataclass(frozen=True)
class Shape:
    """`widths` are exact. The other counts are ceilings, good enough to refuse on."""

    widths: tuple[int, ...]
    weights: int
    entry: int
    """Nonzero weights in the first layer."""
    fan: int
    """Nonzero weights in one row of the last layer."""

    def __post_init__(self) -> None:
        require_at_most(self.depth, MAX_DEPTH, "layers")
        require_at_most(max(self.inputs, self.outputs), MAX_ENDS, "inputs or outputs")
        require_at_most(self.neurons, MAX_NEURONS, "neurons")
        require_at_most(self.weights, MAX_NONZEROS, "nonzero weights")

    @property
    def inputs(self) -> int:
        return self.widths[0]

    @property
    def outputs(self) -> int:
        return self.widths[-1]

    @property
    def depth(self) -> int:
        return len(self.widths) - 1

    @property
    def params(self) -> int:
        return count_params(self.widths)

    @property
    def neurons(self) -> int:
        return sum(self.widths[1:-1])

    def claims(self, family: str, printed: PrintedSizes) -> Iterator[SizeClaim]:
        widths = self.widths
        sizes: dict[Measure, Size] = {"depth": self.depth, "params": self.params, "layers": widths}
        if "wid1" in printed:
            sizes |= {"wid1": widths[1], "widH": widths[-2]}
        for measure, true in sizes.items():
            claim = SizeClaim(f"{family}.{measure}", measure, true)
            if measure in printed:
                claim = replace(claim, relation=printed[measure][0], printed=printed[measure][1])
            yield claim

    def then(self, outer: "Shape") -> "Shape":
        merged = outer.entry * self.fan
        return Shape(
            self.widths[:-1] + outer.widths[1:],
            merged + (self.weights if self.depth > 1 else 0) + outer.weights - outer.entry,
            self.entry if self.depth > 1 else min(merged, self.inputs * outer.widths[1]),
            outer.fan if outer.depth > 1 else min(outer.fan * self.fan, self.widths[-2]),
        )


def layered(
    inputs: int, runs: Sequence[tuple[int, int]], outputs: int, *, fan_in: int = 4
) -> Shape:
    """From runs of (width, count) hidden layers, whose neurons read about `fan_in` others each."""
    require_at_most(1 + sum(count for _, count in runs), MAX_DEPTH, "layers")
    widths = (inputs, *(width for width, count in runs for _ in range(count)), outputs)
    fan = -(-widths[-2] // outputs)
    entry = min(inputs, 2) * widths[1] if runs else max(inputs, outputs)
    return Shape(widths, fan_in * sum(widths[1:]) + widths[-2], entry, fan)


def _padded(shape: Shape, depth: int) -> Shape:
    width, missing = shape.outputs, depth - shape.depth
    return shape.then(layered(width, [(2 * width, missing)], width, fan_in=2)) if missing else shape


def side_by_side(shapes: Sequence[Shape]) -> Shape:
    depth, outputs = max(shape.depth for shape in shapes), sum(shape.outputs for shape in shapes)
    require_at_most(outputs * (depth - 1), MAX_NEURONS, "neurons or more")
    padded = [_padded(shape, depth) for shape in shapes]
    return Shape(
        tuple(map(sum, zip(*(shape.widths for shape in padded)))),
        sum(shape.weights for shape in padded),
        sum(shape.entry for shape in padded),
        max(shape.fan for shape in padded),
    )
