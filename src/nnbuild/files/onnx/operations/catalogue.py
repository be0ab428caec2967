"""Every operation that is read, in every opset that is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
from onnx import ModelProto

from nnbuild.core.errors import InputError
from nnbuild.files.onnx.graph import STANDARD_DOMAINS
from nnbuild.files.onnx.operations import (
    arithmetic,
    choices,
    curves,
    kinks,
    learners,
    matrices,
    moves,
    normalizations,
    quantised,
    reductions,
    shuffles,
    windows,
)
from nnbuild.files.onnx.tensors import Operations, Tensor

_KINDS = [arithmetic, choices, curves, kinks, learners, matrices, moves]
_KINDS += [normalizations, quantised, reductions, shuffles, windows]
OPERATIONS: Operations = {name: how for kind in _KINDS for name, how in kind.OPERATIONS.items()}

TAKE_SPARSE = {"Gemm", "Identity", "MatMul", "Transpose"}
_GIVE_WHOLE = {*choices.TRUTHS, "QuantizeLinear"}
_KEEP_WHOLE = {*moves.OPERATIONS, "MaxPool", "Where"} - {"Cast", "CastLike"}
_TAKE_WHOLE = {*_KEEP_WHOLE, *choices.TRUTHS, "Cast", "CastLike", "DequantizeLinear"}
"""Arithmetic on integers wraps around and truncates, so it is not that of floats."""
AMPLIFY_DOUBT = {"Pow", "Resize", "Upsample"}
"""Their constants are no weights, so that the last bit of one may matter more than a weight's."""

_OLDEST_OPSET = 6
_NEWEST_OPSETS = {"": 29, "ai.onnx": 29, "ai.onnx.ml": 5}
"""The last whose operations were read against the standard. A later one may have changed any."""
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def _old_prelu(*_: Any) -> NoReturn:
    raise InputError("not supported before opset 7, when its slopes had another layout")


_FORMERLY: dict[str, tuple[int, Callable[..., Any]]] = {
    "BatchNormalization": (6, partial(normalizations.batch_normalization, is_test=0)),
    "Clip": (10, partial(kinks.clip, min=-_FLOAT32_MAX, max=_FLOAT32_MAX)),
    "Dropout": (6, partial(moves.dropout, is_test=0)),
    "Gemm": (28, matrices.gemm_of_matrices),
    "LogSoftmax": (12, partial(normalizations.over_later_axes, normalizations.log_softmax)),
    "PRelu": (6, _old_prelu),
    "Resize": (10, shuffles.upsample),
    "Softmax": (12, partial(normalizations.over_later_axes, normalizations.softmax)),
}
"""What an operation did up to some opset."""


def on_signals(
    name: str, opset: int, operands: Sequence[Any], attributes: Mapping[str, Any]
) -> list[Any]:
    """A node's results, where some operand is a signal."""
    data = operands[1:] if name == "Where" else operands
    has_whole = any(isinstance(each, Tensor) and each.is_whole for each in data)
    if has_whole and name not in _TAKE_WHOLE:
        raise InputError("not supported on integers that depend on the input")
    last, former = _FORMERLY.get(name, (0, OPERATIONS[name]))
    result = (former if opset <= last else OPERATIONS[name])(*operands, **attributes)
    results = result if isinstance(result, list) else [result]
    if name in choices.TRUTHS:
        results = [replace(x, is_truth=True) for x in results]
    if name in _GIVE_WHOLE or (has_whole and name in _KEEP_WHOLE):
        return [replace(x, is_whole=True) if isinstance(x, Tensor) else x for x in results]
    return results


def opset_of(model: ModelProto) -> int:
    for entry in model.opset_import:
        if entry.version > (newest := _NEWEST_OPSETS.get(entry.domain, entry.version)):
            raise InputError(
                f"opset {entry.version} of {entry.domain or 'ai.onnx'} is newer than this nnbuild "
                f"knows; export the model with opset {newest} or earlier, or upgrade nnbuild"
            )
    versions = {entry.version for entry in model.opset_import if entry.domain in STANDARD_DOMAINS}
    if min(versions, default=_OLDEST_OPSET) < _OLDEST_OPSET:
        raise InputError(f"opset {min(versions)} is too old: {_OLDEST_OPSET} or later is needed")
    return int(min(versions, default=_OLDEST_OPSET))
