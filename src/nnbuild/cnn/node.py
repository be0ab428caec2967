"""A deep CNN of short filters, as a node. It stands only at the root of a spec."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nnbuild.core.errors import brief
from nnbuild.core.formula.expression import Expr, substitute, text
from nnbuild.make.nodes.node import Estimate, Node
from nnbuild.make.nodes.shape import Shape, layered

if TYPE_CHECKING:  # every spec imports this module, and few need the rest of the CNN
    from nnbuild.cnn.request import CnnRequest


@dataclass(frozen=True, eq=False)
class Cnn(Node):
    """It makes a `CNN`, not a `Network`, and `CnnAudit` has its claims."""

    key = "cnn"
    is_sized = False
    request: "CnnRequest"

    def measure(self) -> Shape:
        return layered(self.request.inputs, [], self.request.outputs)

    def own_settings(self) -> dict[str, Any]:
        request = self.request
        return {
            "domain": request.box and dict(zip(request.names, request.box)),
            "tol": request.tol and text([request.tol], request.names)[0],
        }

    def target(self, inputs: Sequence[Expr]) -> list[Expr] | None:
        return substitute(self.request.f, inputs) if self.request.f else None

    def warnings(self, inputs: Sequence[Estimate]) -> Iterator[str]:
        if any(x.lo < lo or x.hi > hi for x, (lo, hi) in zip(inputs, self.request.box or ())):
            yield "the domain reaches outside the CNN's box, where its inputs are clipped"
        if self.request.shifts == "paper":
            yield "the paper's shifts lose a digit for every 4 taps or so of the long filter"

    @property
    def label(self) -> str:
        request = self.request
        subject = "a ridge function"
        if request.f:
            subject = "; ".join(text(request.f, request.names))
        elif request.data:
            subject = request.data.csv.name
        return f"Cnn({request.channels}×{request.length}, {brief(subject, 36)})"
