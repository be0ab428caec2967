"""The refusal of a model that has operations which are not read."""

from collections.abc import Iterable, Sequence

from onnx import NodeProto

from nnbuild.core.errors import InputError, brief
from nnbuild.files.onnx import reference
from nnbuild.files.onnx.graph import ML, described, operation, signals
from nnbuild.files.onnx.operations.catalogue import OPERATIONS

_MOST_LETTERS = 120
_REMEDIES = {
    "export the model for inference, with no random numbers": reference.RANDOM,
    "export the model with its loops unrolled": {"GRU", "LSTM", "RNN", *reference.CONTROL_FLOW},
    "write a choice between values with Where": {"If"},
    "quantise the model in the QDQ format": {
        *("ConvInteger", "DynamicQuantizeLinear", "MatMulInteger", "QLinearConv", "QLinearMatMul")
    },
    "nnbuild reads networks and linear models, and no trees or kernel machines": {
        ML + model + kind
        for model in ("SVM", "TreeEnsemble")
        for kind in ("", "Classifier", "Regressor")
    },
}
_FOREIGN = "export the model with standard operations only, and without optimising it"
_OTHERWISE = "export the model without {}, or cut it with onnx.utils.extract_model"


def require_none(nodes: Sequence[NodeProto], inputs: Iterable[str]) -> None:
    """The nodes are in order. On constants alone, nearly every standard operation will do."""
    unknown = [node for node in nodes if operation(node) not in OPERATIONS]
    varying = signals(nodes, inputs) if unknown else set()
    obstacles = [node for node in unknown if not _is_settled_by_constants(node, varying)]
    if not obstacles:
        return
    names = [*dict.fromkeys(map(operation, obstacles))]
    remedies = [*dict.fromkeys(_remedy(name, len(names)) for name in names)]
    subject = described(obstacles[0]) if len(obstacles) == 1 else _listed(names)
    raise InputError(f"{subject}: not supported; {'; '.join(remedies[:2])}")


def _is_settled_by_constants(node: NodeProto, varying: set[str]) -> bool:
    """The input of an If is only its condition. Its branches are looked at when they are taken."""
    return reference.knows(operation(node)) and varying.isdisjoint(node.input)


def _listed(names: Sequence[str]) -> str:
    shown = [brief(name) for name in names]
    while sum(map(len, shown)) > _MOST_LETTERS:
        shown.pop()
    shown += [f"{len(names) - len(shown)} more"] * (len(shown) < len(names))
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _remedy(name: str, count: int) -> str:
    for remedy, names in _REMEDIES.items():
        if name in names:
            return remedy
    if "." in str(name).removeprefix(ML):
        return _FOREIGN
    return _OTHERWISE.format("it" if count == 1 else "them")
