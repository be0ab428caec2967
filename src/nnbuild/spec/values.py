"""Keys and numbers, checked against their types."""

import math
from collections.abc import Iterable
from typing import Any, get_args

import msgspec

from nnbuild.errors import InputError, brief, unknown
from nnbuild.formula.parse import parse
from nnbuild.spec.document import place_of


def known_keys(mapping: dict[str, Any], known: Iterable[str], kind: str = "key") -> dict[str, str]:
    """For each known name in the mapping, the key as it was written, in any letter case."""
    names, found = list(known), {}
    for key in mapping:
        name, place = str(key).lower(), place_of(mapping, key)
        if name in found:
            raise InputError(f"duplicate key '{name}'", place)
        if name not in names:
            squeezed = ":" in name and name.partition(":")[0] in names
            raise InputError(
                f"put a space after the colon in '{brief(key)}'"
                if squeezed
                else unknown(kind, key, names),
                place,
            )
        found[name] = key
    return found


def convert(value: Any, kind: Any, key: str) -> Any:
    """A value as one of the types in `constructions.keys`. Text is read as a constant formula."""
    refusal = f"{key} must be {get_args(kind)[-1].description}, not "
    try:
        return msgspec.convert(_numbers(value), kind)
    except (msgspec.ValidationError, InputError):
        shown = (
            "empty"
            if value is None
            else f"'{brief(value)}'"
            if isinstance(value, str)
            else brief(value)
        )
        raise InputError(refusal + shown) from None


def _numbers(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_numbers(item) for item in value]
    if isinstance(value, str):
        value = constant(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InputError("not finite")
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    return value


def constant(source: str) -> float:
    """The float64 nearest to a formula with no inputs."""
    from nnbuild.proof.formulas import float_at

    return float_at(parse(source))
