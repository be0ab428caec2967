"""What a user asks of `approx`."""

from dataclasses import dataclass
from typing import Literal

from nnbuild.core.box import Box
from nnbuild.core.contract import Contract, Demand
from nnbuild.core.number_formats import FLOAT64, NumberFormat

Cost = Literal["nonzeros", "neurons", "params"]
Tails = Literal["tame", "any", "flat", "linear"]


@dataclass(frozen=True)
class Request(Contract):
    """With no tol, it asks for the least error that `max_neurons` allows."""

    box: Box = ()
    runs: Demand = "proved"
    minimize: Cost = "nonzeros"
    max_depth: int | None = None
    max_neurons: int | None = None
    dtype: NumberFormat = FLOAT64
    tails: Tails = "tame"
