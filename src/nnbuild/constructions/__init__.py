"""The nodes of a spec tree. Each holds its weights, its target and its claims side by side."""

from nnbuild.constructions.approx import Approx
from nnbuild.constructions.cnn import Cnn
from nnbuild.constructions.combinators import Compose, Scale, Stack, Sum
from nnbuild.constructions.linear import Act, Aff, Cpy, Etr, Id, Trp, Tun
from nnbuild.constructions.loaded import Load
from nnbuild.constructions.maxima import MC, Mxm, Nrm
from nnbuild.constructions.node import Node
from nnbuild.constructions.series import Pnm, Pwr
from nnbuild.constructions.simplified import Simplify
from nnbuild.constructions.squares import Phi, PhiK, Prd, Sqr
from nnbuild.constructions.taylor import Csn, Pyt, Sne, Xpn

_CHAPTER = (Act, PhiK, Phi, Sqr, Prd, Tun, Pwr, Pnm, Xpn, Csn, Sne, Pyt)
_RELATIVES = (Nrm, Mxm, MC, Trp, Etr)
_CALCULUS = (Aff, Id, Cpy, Compose, Stack, Sum, Scale, Load, Simplify, Approx, Cnn)

NODES: dict[str, type[Node]] = {node.key: node for node in (*_CHAPTER, *_RELATIVES, *_CALCULUS)}
