"""A run as other runtimes make it: a matrix product for each layer, summed in BLAS's own order."""

from collections.abc import Sequence

import numpy as np

from nnbuild.layer import Floats, Layer


def blas_run(
    layers: Sequence[Layer], points: Floats, dtype: str, *, singly: bool = False
) -> Floats:
    """BLAS has other kernels for one point than for a batch."""
    values = points.astype(dtype)
    for number, layer in enumerate(layers):
        is_dense = layer.inputs * layer.outputs < 1 << 22
        weights = (layer.dense() if is_dense else layer.sparse()).astype(dtype).T
        values = np.maximum(values, 0) if number else values
        values = (values[:, None] @ weights)[:, 0] if singly and is_dense else values @ weights
        values += layer.bias.astype(dtype)
    return values
