"""One .npy array, alone or in an archive. Its header is checked before any memory is taken."""

import math
import warnings
from collections.abc import Callable
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

_BAD_HEADER = (ArithmeticError, LookupError, RecursionError, SyntaxError, TokenError, TypeError)
"""NumPy reads a header as a Python literal, and lets these through beside its own ValueError."""


def read(file: IO[bytes], size: int, approve: Callable[[np.dtype, int], None]) -> np.ndarray:
    """Raises a ValueError unless the `size` bytes are one array.

    `approve` is told the type and the number of entries first, and may refuse them.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # of the spellings of older NumPys
            old = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
            count = math.prod(shape)
            # With bytes left unread, an archive would never test its checksum.
            if not dtype.hasobject and count * dtype.itemsize != size - file.tell():
                raise ValueError
            approve(dtype, count)
            file.seek(0)
            array: np.ndarray = npy.read_array(file, allow_pickle=False)
    except _BAD_HEADER as error:
        raise ValueError from error
    return array
