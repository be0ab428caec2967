"""A network, and the networks and derivatives that formulas ask for, as one graph."""

from collections.abc import Sequence

from nnbuild.core.formula.expression import Expr
from nnbuild.core.network import Network


def joined(network: Network, formulas: Sequence[Expr]) -> tuple[Network, list[Expr]]:
    """The graph, whose first outputs are the network's own, and the formulas that read it."""
    return network, list(formulas)
