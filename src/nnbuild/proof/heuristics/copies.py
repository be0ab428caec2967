"""Which ReLUs of a tape are much alike, as those of a network and of its rounded or pruned copy are."""

import numpy as np

from nnbuild.proof.rules import ops
from nnbuild.proof.rules.tape import Steps

_NEAR, _MOST_ENTRIES = 0.3, 1 << 23


def likes_in(steps: Steps) -> dict[int, int]:
    """For some ReLU steps, an earlier one that has nearly the same weights on like sources."""
    starts, sources = steps.starts.astype(np.intp), steps.sources.astype(np.intp)
    depths, like = np.zeros(len(steps.ops), int), np.arange(len(steps.ops))
    for step in np.flatnonzero(np.diff(starts)).tolist():
        depths[step] = 1 + depths[sources[starts[step] : starts[step + 1]]].max()
    readers, is_relu = np.repeat(like, np.diff(starts)), steps.ops == ops.RELU
    for depth in np.unique(depths[is_relu & (depths > 0)]).tolist():
        units = np.flatnonzero(is_here := is_relu & (depths == depth))
        terms = is_here[readers]
        read, columns = np.unique(like[sources[terms]], return_inverse=True)
        if len(units) * max(len(units), len(read)) > _MOST_ENTRIES:
            break
        rows = np.c_[np.zeros((len(units), len(read))), steps.bias[units]]
        np.add.at(rows, (np.searchsorted(units, readers[terms]), columns), steps.weights[terms])
        sizes = (rows * rows).sum(axis=1)
        both = sizes[:, None] + sizes
        apart = np.nan_to_num(1 - 2 * (rows @ rows.T) / both, nan=1.0) + np.eye(len(units))
        nearest, own = apart.argmin(axis=1), np.arange(len(units))
        follows = (nearest < own) & (nearest[nearest] == own) & (apart[own, nearest] < _NEAR**2)
        like[units[follows]] = units[nearest[follows]]
        if 4 * np.count_nonzero(follows) < len(units):  # later layers cannot be alike then
            like[units] = units
            break
    followers = np.flatnonzero(like != np.arange(len(like))).tolist()
    is_copy = 4 * len(followers) > is_relu.sum()
    return {step: int(like[step]) for step in followers} if is_copy else {}
