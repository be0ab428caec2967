"""What an audit found. The attributes are the keys of `check --json`."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from nnbuild.digits import rounded

Verdict = Literal["pass", "fail", "undecided"]
ClaimVerdict = Literal["holds", "fails", "undecided", "erratum"]
Figure = int | float | list[int] | None


@dataclass(frozen=True)
class Enclosure:
    """`lower <= sup |network - target| <= upper`; the error at `witness` is at least `lower`."""

    lower: float
    upper: float | None
    witness: list[float]
    method: str


@dataclass(frozen=True)
class Stray:
    """How far a run in one float type strays from the exact network. None means an overflow."""

    value: float | None
    """`bound` if `proved`, else `sampled`."""
    proved: bool
    sampled: float | None
    bound: float | None
    """Proved for any order of summation, however loosely."""


@dataclass(frozen=True)
class Rounding:
    float64: Stray
    float32: Stray


@dataclass(frozen=True)
class ClaimResult:
    id: str
    measured: Figure
    bound: Figure
    printed: Figure
    verdict: ClaimVerdict
    witness: list[float] | None = None
    allowance: float = 0.0
    """What was added to the bounds for the rounding of the weights."""
    pointwise: bool = False
    """Whether a bound varies with the input. Its largest value at a corner is then shown."""
    note: str | None = None
    relation: Literal["=", "<=", ">="] = "<="
    """How the chapter has `measured` stand to `printed`."""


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
    """What an audit finds of a CNN alone."""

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


@dataclass(frozen=True, repr=False)
class Report:
    source: str
    verdict: Verdict
    depth: int
    layers: list[int]
    params: int
    nonzeros: int
    neurons: int
    dtype: str
    inputs: list[str]
    domain: list[list[float]]
    target: str | list[str] | None
    error: Enclosure | None
    errors: list[Enclosure] | None
    range: list[list[float | None]] | None
    reached: list[list[float | None]] | None
    """With `range`: for each output, the least and the greatest value that were found."""
    rounding: Rounding
    claims: list[ClaimResult]
    notes: list[str] = field(default_factory=list)
    cnn: CnnFindings | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        found = (
            f"error in [{self.error.lower}, {self.error.upper}]"
            if self.error
            else f"range {self.range}"
        )
        open_claims = [
            f"{claim.id} {claim.verdict}" for claim in self.claims if claim.verdict != "holds"
        ]
        return f"<Report {self.verdict}: {'; '.join([found, *open_claims])}>"

    def __str__(self) -> str:
        noted = (claim for claim in self.claims if claim.note and claim.relation != ">=")
        notes = [f"note: {claim.id}: {claim.note}" for claim in noted]
        return "\n".join([repr(self), *notes, *(f"warning: {note}" for note in self.notes)])


def domain_of(report: Report, spell: Callable[[float], str] = rounded) -> str:
    """Such as `[-1, 1]^2` or `[0, 1] x [0, 2]`."""
    sides = [f"[{spell(lo)}, {spell(hi)}]" for lo, hi in report.domain]
    return f"{sides[0]}^{len(sides)}" if len(set(sides)) == 1 < len(sides) else " x ".join(sides)


@dataclass(frozen=True)
class Refused:
    """In place of a report, where one source among several is bad input."""

    source: str
    message: str
    verdict: Literal["error"] = "error"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
