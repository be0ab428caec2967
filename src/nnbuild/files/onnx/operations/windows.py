"""Convolutions and pooling: operations on the windows that slide over an image."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnbuild.core.errors import InputError
from nnbuild.core.layer import Integers
from nnbuild.files.folding import require_small
from nnbuild.files.onnx.operations.arithmetic import add, div
from nnbuild.files.onnx.operations.kinks import largest
from nnbuild.files.onnx.sparse import Array, Shape
from nnbuild.files.onnx.tensors import (
    Operations,
    Tensor,
    Value,
    constant,
    signal,
)

_Margins = list[tuple[int, int]]
_PADDING, _OVERHANG = -1, -2
"""The picks in the margins, and beyond them where `ceil_mode` lets the last window stick out."""


class _Kernel:
    """The sizes of a window, and how it moves."""

    def __init__(
        self, x: Tensor, taps: Sequence[int], strides: Sequence[int], dilations: Sequence[int]
    ) -> None:
        self.sizes, self.rank = x.shape[2:], x.ndim - 2
        self.strides, self.gaps = strides or [1] * self.rank, dilations or [1] * self.rank
        lengths = {len(taps), len(self.strides), len(self.gaps)}
        if lengths != {self.rank} or min(*taps, *self.strides, *self.gaps) < 1:
            raise ValueError
        self.spans = [(count - 1) * gap + 1 for count, gap in zip(taps, self.gaps)]

    def margins(self, mode: bytes, pads: Sequence[int]) -> _Margins:
        if mode == b"NOTSET" or (mode == b"VALID" and not any(pads)):
            pads = pads or [0] * (2 * self.rank)
            if min(pads) < 0:
                raise ValueError
            return list(zip(pads[: self.rank], pads[self.rank :], strict=True))
        sides = zip(self.sizes, self.spans, self.strides)
        totals = [span - 1 - (size - 1) % step for size, span, step in sides]
        # ONNX does not say where the windows start if they leave more than one entry over.
        if mode not in (b"SAME_UPPER", b"SAME_LOWER") or any(pads) or min(totals) < -1:
            raise InputError("this use of auto_pad is not supported")
        return _halves([max(total, 0) for total in totals], mode)

    def windows(self, image: Integers, strides: Sequence[int]) -> Integers:
        """Of shape (samples, channels, *places, taps)."""
        view = sliding_window_view(image, tuple(self.spans), tuple(range(2, image.ndim)))
        view = view[:, :, *(slice(None, None, step) for step in (*strides, *self.gaps))]
        require_small(view.size)
        return view.reshape(*view.shape[: image.ndim], -1)


def _halves(totals: Sequence[int], mode: bytes) -> _Margins:
    halves = [(total // 2, total - total // 2) for total in totals]
    return halves if mode == b"SAME_UPPER" else [(more, less) for less, more in halves]


def _padded(image: Integers, margins: _Margins, pick: int = _PADDING) -> Integers:
    margins = [(0, 0), (0, 0), *margins]
    require_small(prod(size + sum(pair) for size, pair in zip(image.shape, margins)))
    return np.pad(image, margins, constant_values=pick)


def conv(
    x: Value,
    w: Value,
    bias: Value | None = None,
    /,
    *,
    auto_pad: bytes = b"NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    x, w = signal(x), constant(w)
    kernel = _Kernel(x, _taps(w, kernel_shape), strides, dilations)
    image = _padded(x.index, kernel.margins(auto_pad, pads))
    filters = w.reshape(group, len(w) // group, *w.shape[1:])
    return _filtered(x, kernel.windows(image, kernel.strides), filters, bias)


def conv_transpose(
    x: Value,
    w: Value,
    bias: Value | None = None,
    /,
    *,
    auto_pad: bytes = b"NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    """It is a convolution, with mirrored filters, of the image spread out by the strides."""
    x, w = signal(x), constant(w)
    kernel = _Kernel(x, _taps(w, kernel_shape), strides, dilations)
    extras = list(output_padding or [0] * kernel.rank)
    spread = [(size - 1) * step + 1 for size, step in zip(kernel.sizes, kernel.strides)]
    full = [n + span - 1 + more for n, span, more in zip(spread, kernel.spans, extras, strict=True)]
    if auto_pad in (b"SAME_UPPER", b"SAME_LOWER") and not (output_shape or any(pads)):
        output_shape = [size * step for size, step in zip(kernel.sizes, kernel.strides)]
    if output_shape:
        cuts = _halves([n - size for n, size in zip(full, output_shape, strict=True)], auto_pad)
    else:
        cuts = kernel.margins(auto_pad, pads)
    # The standard's own tests have an output_shape that is one longer than the whole convolution.
    beyond = [int(auto_pad == b"NOTSET" and pair == (0, -1)) for pair in cuts]
    if min(*extras, *(min(a, b + more) for (a, b), more in zip(cuts, beyond))) < 0:
        raise InputError("runtimes disagree on an output so long; give the pads and output_padding")
    if any(sum(pair) >= n for n, pair in zip(full, cuts)):
        raise ValueError
    require_small(prod(shape := (*x.shape[:2], *spread)))
    image = np.full(shape, _PADDING)
    image[:, :, *(slice(None, None, step) for step in kernel.strides)] = x.index
    ends = zip(kernel.spans, extras, beyond)
    image = _padded(image, [(span - 1, span - 1 + extra + more) for span, extra, more in ends])
    kept = (slice(a, n + span - 1 - b) for n, span, (a, b) in zip(full, kernel.spans, cuts))
    mirrored = np.flip(w, tuple(range(2, w.ndim)))
    filters = mirrored.reshape(group, len(w) // group, *w.shape[1:]).swapaxes(1, 2)
    return _filtered(x, kernel.windows(image[:, :, *kept], [1] * kernel.rank), filters, bias)


def _taps(w: Array, kernel_shape: Sequence[int]) -> Shape:
    if tuple(kernel_shape or w.shape[2:]) != w.shape[2:]:
        raise ValueError
    return w.shape[2:]


def _filtered(x: Tensor, windows: Integers, filters: Array, bias: Value | None) -> Tensor:
    """The filters have the shape (groups, outputs of a group, its channels, *taps)."""
    (samples, channels, *places, taps), (groups, count, depth, *_) = windows.shape, filters.shape
    if channels != groups * depth:
        raise ValueError
    picks = windows.reshape(samples, groups, depth, prod(places), taps).swapaxes(2, 3)
    y = x.weighted_sums(
        picks.reshape(samples, groups, 1, prod(places), -1),
        filters.reshape(groups, count, 1, depth * taps),
    )
    y = y.holding(y.forms, (samples, groups * count, *places))
    return y if bias is None else add(y, constant(bias).reshape(groups * count, *[1] * len(places)))


def _pools(
    x: Tensor,
    /,
    *,
    auto_pad: bytes = b"NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] = (),
    kernel_shape: Sequence[int],
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Integers:
    kernel = _Kernel(x, kernel_shape, strides, dilations)
    margins = kernel.margins(auto_pad, pads)
    if auto_pad.startswith(b"SAME") and kernel.spans != kernel_shape:
        raise InputError("runtimes disagree on auto_pad with dilations; give the pads")
    image = _padded(x.index, margins)
    if ceil_mode:
        overhangs = []
        for size, span, step, (a, b) in zip(kernel.sizes, kernel.spans, kernel.strides, margins):
            more = -(size + a + b - span) % step
            starts_inside = size + a + b + more - span < size + a
            overhangs.append((0, more * starts_inside))
        image = _padded(image, overhangs, _OVERHANG)
    windows = kernel.windows(image, kernel.strides)
    if (windows < 0).all(axis=-1).any():
        raise InputError("a window holds nothing but padding")
    return windows


def max_pool(x: Value, /, *, storage_order: int = 0, **window: Any) -> Tensor:
    """A window's own last entry stands in for the padding."""
    picks = _pools(x := signal(x), **window)
    return largest(x, np.where(picks < 0, picks.max(axis=-1, keepdims=True), picks))


def average_pool(x: Value, /, *, count_include_pad: int = 0, **window: Any) -> Tensor:
    picks = _pools(x := signal(x), **window)
    counts = (picks >= (_PADDING if count_include_pad else 0)).sum(axis=-1, dtype=np.float64)
    return div(x.weighted_sums(np.maximum(picks, _PADDING), np.ones(1)), counts)


OPERATIONS: Operations = {
    "AveragePool": average_pool,
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "MaxPool": max_pool,
}
