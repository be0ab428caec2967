"""One affine map, stored sparsely."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nnbuild.core.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]

BIAS = -1
"""The column that stands for the bias in `Layer.unrounded`."""


@dataclass(frozen=True, eq=False)
class Layer:
    """`x -> W x + bias`, with W in compressed sparse rows: ascending columns, no stored zeros.

    `unrounded` is for imported files whose arithmetic has no float64 form, such as a division by
    a scale. It maps (row, column) to the exact value, of which the stored one is the nearest
    float64. Proofs are about the exact values.
    """

    inputs: int
    starts: Integers
    columns: Integers
    weights: Floats
    bias: Floats
    unrounded: Mapping[tuple[int, int], Fraction] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for array in (self.starts, self.columns, self.weights, self.bias):
            array.flags.writeable = False

    @classmethod
    def from_dense(cls, weights: ArrayLike, bias: ArrayLike = 0.0) -> Self:
        """From a matrix of shape (outputs, inputs), and a bias that may be one number for all."""
        matrix = np.asarray(weights, dtype=np.float64)
        offsets = np.asarray(bias, dtype=np.float64)
        if matrix.ndim != 2 or matrix.size == 0:
            raise InputError(f"weights must be a non-empty matrix, not of shape {matrix.shape}")
        if offsets.ndim and offsets.shape != matrix.shape[:1]:
            raise InputError(
                f"weights of shape {matrix.shape} need a bias of shape {matrix.shape[:1]}, "
                f"not {offsets.shape}"
            )
        rows, columns = np.nonzero(matrix)
        return cls(
            matrix.shape[1],
            np.searchsorted(rows, np.arange(len(matrix) + 1)),
            columns.astype(np.int32),
            matrix[rows, columns],
            np.zeros(len(matrix)) + offsets,
        )

    @classmethod
    def from_sparse(cls, weights: Any, bias: ArrayLike = 0.0) -> Self:
        """From a SciPy sparse array."""
        matrix = weights.tocsr().astype(np.float64)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        outputs, inputs = matrix.shape
        offsets = np.zeros(outputs) + np.asarray(bias, dtype=np.float64)
        return cls(int(inputs), matrix.indptr, matrix.indices, matrix.data, offsets)

    @property
    def outputs(self) -> int:
        return len(self.bias)

    @cached_property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.weights).all() and np.isfinite(self.bias).all())

    @property
    def rows(self) -> Integers:
        """The row of each stored weight."""
        return np.repeat(np.arange(self.outputs), np.diff(self.starts))

    def dense(self) -> Floats:
        matrix = np.zeros((self.outputs, self.inputs))
        matrix[self.rows, self.columns] = self.weights
        return matrix

    def sparse(self) -> Any:
        """W as a SciPy CSR array."""
        from scipy.sparse import csr_array

        parts = (self.weights, self.columns, self.starts)
        return csr_array(parts, shape=(self.outputs, self.inputs))
