"""What a network is to keep."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from nnbuild.core.box import Box, RoundedEnd, describe
from nnbuild.core.errors import brief
from nnbuild.core.formula.expression import (
    Expr,
    default_names,
    default_outputs,
    needs_joining,
    short_text,
    text,
)

Side = Literal["above", "below"]
Demand = Literal["proved", "sampled"]
PROPERTIES = ("assume", "prove", "measure")


@dataclass(frozen=True)
class Contract:
    """On the box, each output is within `tol` of its target, and on `side` of it.

    The conditions of `prove` hold there too. All this is said only where those of `assume` do.
    """

    names: tuple[str, ...]
    box: Box | None = None
    targets: Sequence[Expr] = ()
    tol: Expr | None = None
    side: Side | None = None
    runs: Demand | None = None
    """How that must be known of floating-point runs. A sample will do, unless this is `proved`."""
    outputs: tuple[str, ...] = ()
    """Their names. The formulas below read the inputs and then the outputs."""
    assume: Sequence[Expr] = ()
    prove: Sequence[Expr] = ()
    measure: Sequence[Expr] = ()
    """Formulas whose range is wanted."""

    def terms(self) -> dict[str, Any]:
        """The fields above, for making one kind of contract out of another."""
        return {name: getattr(self, name) for name in Contract.__dataclass_fields__}

    @property
    def tol_text(self) -> str | None:
        return text([self.tol], self.names)[0] if self.tol else None

    @property
    def formulas(self) -> dict[str, Sequence[Expr]]:
        """Those that must have a value all over the box, by what a message calls them."""
        return {"the target": self.targets, "tol": [self.tol] if self.tol else []}

    @property
    def properties(self) -> list[Expr]:
        return [*self.assume, *self.prove, *self.measure]

    @property
    def is_unconditional(self) -> bool:
        """Whether its tol and side speak of the whole box, and of targets that are plain formulas."""
        return not (self.assume or needs_joining(self.targets))

    @property
    def domain_data(self) -> Any:
        """The box as a spec would have it."""
        return self._as_domain(self.box and [[*map(float, side)] for side in self.box])

    @property
    def written_domain(self) -> dict[str, Any]:
        """The setting that spells its ends, if the floats alone would lose some."""
        if not any(isinstance(end, RoundedEnd) for side in self.box or () for end in side):
            return {}
        pairs = [[getattr(end, "formula", end) for end in side] for side in self.box or ()]
        return {"domain": self._as_domain(pairs)}

    def _as_domain(self, pairs: Any) -> Any:
        is_named = pairs and self.names != default_names(len(self.names))
        return dict(zip(self.names, pairs or ())) if is_named else pairs

    @property
    def demands(self) -> dict[str, Any]:
        """The settings of a spec that ask for this, beside the target and the domain."""
        asked: dict[str, Any] = {"tol": self.tol_text, "side": self.side, "runs": self.runs}
        if self.outputs != default_outputs(len(self.outputs)):
            asked["outputs"] = list(self.outputs)
        asked |= {key: text(getattr(self, key), self.names + self.outputs) for key in PROPERTIES}
        return {key: value for key, value in asked.items() if value}

    def in_words(self, subject: str | None = None) -> str:
        """Such as `within 0.001 of exp(x) and above it on [-1, 1]`."""
        subject = subject or brief("; ".join(short_text(self.targets, self.names) or []), 60)
        return (
            f"within {brief(self.tol_text, 60)} of {subject or 'its target'}"
            + f" and {self.side} it" * bool(self.side)
            + f" on {describe(self.box or ())}"
        )
