"""What an exported file says should be audited: a network's `meta`, as one line of JSON."""

import json
from collections.abc import Mapping
from typing import Any

from nnbuild.errors import InputError, brief
from nnbuild.network import FloatType

KEY = "nnbuild"
_FORMAT = 1


def write(meta: Mapping[str, Any], dtype: FloatType) -> str:
    return json.dumps({"format": _FORMAT, "dtype": dtype, **meta}, separators=(",", ":"))


def read(text: str) -> tuple[dict[str, Any], FloatType]:
    try:
        stamp = json.loads(text)
    except (ValueError, RecursionError):
        stamp = None
    if not isinstance(stamp, dict):
        raise InputError(f"its {KEY} metadata is not a JSON object")
    if stamp.get("format", _FORMAT) != _FORMAT:
        raise InputError(f"its {KEY} metadata has format {brief(stamp['format'])}; upgrade nnbuild")
    meta = {key: stamp[key] for key in ("spec", "target", "domain") if stamp.get(key) is not None}
    return meta, "float32" if stamp.get("dtype") == "float32" else "float64"
