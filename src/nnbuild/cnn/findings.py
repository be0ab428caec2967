"""What an audit finds of a CNN alone: the `cnn` key of a report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Exactness:
    """A bound on `|CNN - ridge function|` over the CNN's whole box; None if none was found."""

    distance: float | None
    relative: float | None
    proved: bool
    """If not, it is an estimate made in float64."""


@dataclass(frozen=True)
class Curve:
    """The errors of the stored fits of growing size, measured anew, beside the paper's rate."""

    measure: str
    sizes: list[int]
    errors: list[float]
    rates: list[float]
    coefficient: float
    implied_constant: float | None
    """The coefficient over `v`, if the spec gives that."""
    slope: float | None
    rate_slope: float | None
    similarity: float | None
    """These three need three sizes or more."""


@dataclass(frozen=True)
class Scores:
    """The root mean square distance from the truth, in the data's own units."""

    windows: int
    cnn: float | None
    linear: float
    persistence: float | None
    """None if the horizon is 0."""


@dataclass(frozen=True)
class CnnFindings:
    layout: str
    shifts: str
    channels: int
    length: int
    units: int
    filter_length: int
    convolutions: int
    taps: int
    exactness: Exactness
    curve: Curve | None
    columns: list[str] | None
    """With data: the input columns, and the scores on the `validation` and `test` rows."""
    scores: dict[str, Scores] | None
