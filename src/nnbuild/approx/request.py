"""What a user asks of `approx`."""

from dataclasses import dataclass
from typing import Literal

from nnbuild.box import Box
from nnbuild.formula.expression import Expr
from nnbuild.network import FloatType

Cost = Literal["nonzeros", "neurons", "params"]
Tails = Literal["any", "flat", "linear"]


@dataclass(frozen=True)
class Request:
    targets: tuple[Expr, ...]
    names: tuple[str, ...]
    box: Box
    tol: Expr | None
    side: Literal["above", "below"] | None = None
    minimize: Cost = "nonzeros"
    max_depth: int | None = None
    max_neurons: int | None = None
    dtype: FloatType = "float64"
    tails: Tails = "any"
