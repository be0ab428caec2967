"""Large tensors that are mostly zeros. They never take the room that they take in the file."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnbuild.core.layer import Integers
from nnbuild.files.folding import require_small

Array = NDArray[Any]
Shape = tuple[int, ...]

_PIECE = 1 << 20
_WORTH_IT = 4
"""A matrix stays sparse if it has this many entries for each nonzero."""


@dataclass(frozen=True, eq=False)
class Sparse:
    shape: Shape
    places: Integers
    """Of the nonzeros, in C order, ascending."""
    values: Array

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        return len(self.values)

    def dense(self) -> Array:
        require_small(prod(self.shape))
        if self.size == prod(self.shape):
            return self.values.reshape(self.shape)
        entries = np.zeros(prod(self.shape), self.values.dtype)
        entries[self.places] = self.values
        return entries.reshape(self.shape)

    def if_worth_it(self) -> "Sparse | Array":
        is_worth_it = self.ndim == 2 and prod(self.shape) > _WORTH_IT * self.size
        return self if is_worth_it else self.dense()

    def transposed(self) -> "Sparse":
        rows, columns = np.divmod(self.places, self.shape[1])
        order = np.argsort(columns, kind="stable")
        return Sparse(self.shape[::-1], (columns * self.shape[0] + rows)[order], self.values[order])

    def padded_rows(self) -> tuple[Integers, Array]:
        """The columns and the values of each row's nonzeros. Zeros fill up the shorter rows."""
        rows, columns = np.divmod(self.places, self.shape[1])
        turns = np.arange(self.size) - np.searchsorted(rows, rows)
        shape = self.shape[0], int(turns.max(initial=0)) + 1
        places = rows * shape[1] + turns
        return Sparse(shape, places, columns).dense(), Sparse(shape, places, self.values).dense()


def nonzeros_of(read: Callable[[int], bytes], dtype: np.dtype, shape: Shape) -> Sparse:
    """Reads the entries a piece at a time. `read` gives all the bytes that it is asked for."""
    places, values, kept, count = [np.zeros(0, int)], [np.zeros(0, dtype)], 0, prod(shape)
    for start in range(0, count, _PIECE):
        piece = np.frombuffer(read(min(_PIECE, count - start) * dtype.itemsize), dtype)
        found = np.flatnonzero(piece != 0)
        require_small(kept := kept + len(found))
        places.append(start + found)
        values.append(piece if len(found) == len(piece) else piece[found])
    return Sparse(shape, np.concatenate(places), np.concatenate(values))
