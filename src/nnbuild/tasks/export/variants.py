"""An `approx` spec asks for any network within its tol, so one may be compiled for the file."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nnbuild.core.box import between
from nnbuild.core.digits import below
from nnbuild.core.formula.expression import Expr, text
from nnbuild.core.formula.floats import sample
from nnbuild.core.number_formats import NumberFormat
from nnbuild.files.pieces import MAX_DEEP_KNOTS
from nnbuild.make.approx.request import Request
from nnbuild.make.nodes.approx import Approx
from nnbuild.spec.opening import open_source
from nnbuild.spec.source import Source


class Variant(NamedTuple):
    change: str
    source: Source
    dtype: NumberFormat
    """The file's."""


def variants(source: Source, dtype: NumberFormat | None, *, as_table: bool) -> Iterator[Variant]:
    """None without a tol of its own: that of a mere `max_neurons` would change with the network."""
    if source.loaded or not isinstance(source.tree, Approx):
        return
    request = source.tree.request
    dtype = dtype or request.dtype
    if request.tol and as_table and len(request.box) == 1:
        asked = text([request.tol], request.names)[0]
        for share in _shares_left(request, request.tol, dtype):
            line = changed(
                source,
                tol=f"{below(share, 2)}*({asked})",
                max_depth=2,
                dtype="float64",
                tails="any",
            )
            line = replace(line, given=({"tol": (asked, None)}, *line.given))
            yield Variant("one hidden layer and room for rounding", line, dtype)
    if request.tol and dtype != request.dtype:
        yield Variant(f"dtype: {dtype}", changed(source, dtype=dtype), dtype)


@np.errstate(all="ignore")
def _shares_left(request: Request, tol: Expr, dtype: NumberFormat) -> list[float]:
    """Guesses at how much of tol a table's rounding leaves, if the table would not be too long."""
    points = between(*request.box[0], np.linspace(0, 1, 4097))[:, None]
    values, tols = sample(request.targets, points), sample([tol], points)
    last_bit = float((np.spacing(np.abs(values).astype(dtype)) / tols).max())
    pieces = np.sqrt(np.abs(np.diff(values, 2, axis=0)) / (16 * tols[1:-1])).sum()
    guesses = (0.99 - 1.1 * last_bit, 0.9 - 3 * last_bit)
    return [share for share in guesses if share > 0.05 and pieces < MAX_DEEP_KNOTS * share**0.5]


def changed(source: Source, **changes: Any) -> Source:
    """With other keys in its root node, and its settings as they are."""
    ((node, keys),) = source.tree_data.items()
    spec = {node: {key.lower(): value for key, value in keys.items()} | changes}
    return replace(open_source(spec), given=source.given)
