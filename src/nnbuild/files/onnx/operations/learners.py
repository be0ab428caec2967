"""The operations of `ai.onnx.ml`, in which skl2onnx writes scikit-learn's models."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

import numpy as np
from onnx import TensorProto

from nnbuild.core.errors import InputError, brief
from nnbuild.files.onnx.graph import ML
from nnbuild.files.onnx.operations.arithmetic import add, div, mul, sub, unit
from nnbuild.files.onnx.operations.kinks import largest
from nnbuild.files.onnx.operations.matrices import matmul
from nnbuild.files.onnx.operations.moves import cast, concat, flatten, gather
from nnbuild.files.onnx.operations.normalizations import lp_normalization, softmax
from nnbuild.files.onnx.operations.reductions import reduced
from nnbuild.files.onnx.tensors import (
    Operations,
    Tensor,
    Value,
    constant,
    signal,
)


def _single(x: Value) -> Tensor:
    """These operations give float32, whatever they are given."""
    if x.ndim not in (1, 2):
        raise ValueError
    return signal(cast(x, to=TensorProto.FLOAT))


def scaler(x: Value, /, *, offset: list[float], scale: list[float]) -> Tensor:
    scaled = mul(sub(_single(x), np.array(offset)), np.array(scale))
    if scaled.shape != x.shape:
        raise ValueError
    return scaled


def _scores(
    x: Value, coefficients: Sequence[float], intercepts: Sequence[float], count: int
) -> Tensor:
    rows = flatten(_single(x), axis=-1)
    scores = matmul(rows, np.reshape(coefficients, (count, x.shape[-1])).T)
    return add(scores, np.reshape(intercepts, count)) if intercepts else scores


def _transformed(scores: Tensor, how: bytes) -> Tensor:
    if how == b"NONE":
        return scores
    # onnxruntime treats a lone score in ways of its own.
    if how in (b"LOGISTIC", b"SOFTMAX") and scores.shape[-1] > 1:
        return softmax(scores) if how == b"SOFTMAX" else unit("sigmoid", scores)
    raise InputError(f"post_transform {brief(how.decode())} is not supported")


def linear_regressor(
    x: Value,
    /,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    post_transform: bytes = b"NONE",
    targets: int = 1,
) -> Tensor:
    return _transformed(_scores(x, coefficients, intercepts, targets), post_transform)


def linear_classifier(
    x: Value,
    /,
    *,
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[bytes] = (),
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    multi_class: int = 0,
    post_transform: bytes = b"NONE",
) -> list[Tensor | None]:
    """The standard does not say what the scores are unless each class has its coefficients."""
    scores = _scores(x, coefficients, intercepts, len(classlabels_ints or classlabels_strings))
    return [None, _transformed(scores, post_transform)]


def array_feature_extractor(x: Value, indices: Value, /) -> Value:
    picks = constant(indices).ravel()
    if (picks < 0).any():
        raise ValueError
    return gather(flatten(x, axis=0) if x.ndim == 1 else x, picks, axis=-1)


def feature_vectorizer(*parts: Value, inputdimensions: Sequence[int]) -> Value:
    rows = [flatten(_single(part), axis=-1) for part in parts]
    if [row.shape[1] for row in rows] != inputdimensions:
        raise ValueError
    return concat(*rows, axis=1)


def imputer(
    x: Value, /, *, imputed_value_floats: Sequence[float], replaced_value_float: float = 0.0
) -> Value:
    """Every value is finite, so one that fills in for NaN or infinity does nothing."""
    if isfinite(replaced_value_float):
        raise InputError(f"it jumps at {replaced_value_float:g}; mark missing values with NaN")
    return x


def normalizer(x: Value, /, *, norm: bytes = b"MAX") -> Tensor:
    x = _single(x)
    if norm == b"MAX":
        return div(x, reduced(largest, x, [-1]))
    return lp_normalization(x, p={b"L1": 1, b"L2": 2}[norm])


def zip_map(x: Value, /, *, classlabels_int64s: Any = (), classlabels_strings: Any = ()) -> Value:
    """It only names the scores, which stay in their order."""
    if x.shape[-1] != len(classlabels_int64s or classlabels_strings):
        raise ValueError
    return x


OPERATIONS: Operations = {
    ML + "ArrayFeatureExtractor": array_feature_extractor,
    ML + "FeatureVectorizer": feature_vectorizer,
    ML + "Imputer": imputer,
    ML + "LinearClassifier": linear_classifier,
    ML + "LinearRegressor": linear_regressor,
    ML + "Normalizer": normalizer,
    ML + "Scaler": scaler,
    ML + "ZipMap": zip_map,
}
