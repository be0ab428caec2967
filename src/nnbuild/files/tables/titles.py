"""Which column of a header each name stands for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from nnbuild.core.errors import InputError, brief
from nnbuild.core.formula.expression import default_names

UNIT = re.compile(r"\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\]")
_WITH_UNIT = re.compile(rf"([^(\[]+)({UNIT.pattern})")
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[^\W\d_][^\W\d_A-Z]*\d*")


def split_unit(title: str) -> tuple[str, str]:
    """`speed (m/s)` as `speed` and `m/s`."""
    match = _WITH_UNIT.fullmatch(title)
    return (match[1].strip(), match[2][1:-1].strip()) if match else (title, "")


def words(title: str) -> list[str]:
    """Those of `gps_time (s)` or `GpsTime`, in small letters and without the unit."""
    return [word.casefold() for word in _WORD.findall(split_unit(title)[0])]


def _folded(title: str) -> str:
    return unicodedata.normalize("NFKC", title).casefold()


def matching(titles: Sequence[str], names: Sequence[str]) -> list[list[int]]:
    """For each name, the columns that spell it exactly, or in any case, or else with a unit."""
    exact, any_case, bare = (defaultdict[str, list[int]](list) for _ in range(3))
    for index, title in enumerate(titles):
        exact[title].append(index)
        any_case[_folded(title)].append(index)
        bare[_folded(split_unit(title)[0])].append(index)
    return [exact[name] or any_case[_folded(name)] or bare[_folded(name)] for name in names]


def has_all(titles: Sequence[str], names: Sequence[str]) -> bool:
    return len(titles) >= len(names) and all(matching(titles, names))


def mentioned(titles: Sequence[str], names: Sequence[str]) -> list[tuple[int, int]]:
    """Each column that has a name among its words, as `x_pos` has `x`, with that name's index."""
    places = {_folded(name): index for index, name in enumerate(names)}
    return [
        (column, places[word])
        for column, title in enumerate(titles)
        for word in (_folded(split_unit(title)[0]), *words(title))
        if word in places
    ]


def by_name(titles: Sequence[str], names: Sequence[str]) -> list[int]:
    """The header must have them all."""
    taken: dict[int, str] = {}
    for name, (column, *others) in zip(names, matching(titles, names)):
        if others:
            raise InputError(f"two columns are named '{brief(name)}'")
        if column in taken:
            both = f"'{brief(taken[column])}' and '{brief(name)}'"
            raise InputError(f"the column '{brief(titles[column])}' cannot stand for both {both}")
        taken[column] = name
    return list(taken)


def for_inputs(
    titles: Sequence[str], width: int, names: Sequence[str]
) -> tuple[list[int], str | None]:
    """A column for each input, and a warning if the header could not confirm their order."""
    if has_all(titles, names):
        return by_name(titles, names), None
    used = [index for index in range(width) if not titles or titles[index]]
    inputs, shown = brief(", ".join(names)), brief(", ".join(titles))
    if len(used) == len(names):
        if not titles:
            return used, None
        own = [titles[index] for index in used]
        mentions = mentioned(own, names)
        for stock in () if mentions else _stock_headers(len(names)):
            if has_all(own, stock):
                return [used[index] for index in by_name(own, stock)], None
        # Inputs that nobody named have only their order, and no header can be expected to match.
        if tuple(names) == default_names(len(names)) and all(a == b for a, b in mentions):
            return used, f"the columns {shown} were taken in this order as the inputs {inputs}"
    found = f"has the columns {shown}" if titles else f"has {width} columns"
    raise InputError(f"{found}, but the network's inputs are {inputs}; name them in a header")


def _stock_headers(count: int) -> list[list[str]]:
    """Those that say a position: the names that any formula may use, and what `eval` writes."""
    numbered = [[f"{stem}{index + 1}" for index in range(count)] for stem in ("x", "output")]
    return numbered + [["output"]] * (count == 1)
