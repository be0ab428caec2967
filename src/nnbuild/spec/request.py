"""The keys of an `approx` node."""

from typing import Annotated, Any, get_args

from msgspec import Meta

from nnbuild.approx.request import Cost, Request, Tails
from nnbuild.constructions.keys import Count
from nnbuild.constructions.shape import MAX_ENDS, require_at_most
from nnbuild.errors import InputError, brief, located
from nnbuild.formula.parse import count_inputs
from nnbuild.network import FloatType
from nnbuild.spec.document import place_of
from nnbuild.spec.settings import resolve
from nnbuild.spec.values import convert, known_keys

SHARED = ("domain", "tol", "side")
"""These may also stand beside the node, as settings of the spec."""
_CHOICES = {"minimize": Cost, "dtype": FloatType, "tails": Tails}
_COUNTS = {
    "inputs": Count,
    "max_neurons": Count,
    "max_depth": Annotated[int, Meta(ge=2, description="a whole number, 2 or more")],
}


def read_request(value: Any) -> Request:
    if not isinstance(value, dict):
        raise InputError(f"approx needs keys, as in {{f: exp(x), tol: 1e-6}}, not {brief(value)}")
    keys = known_keys(value, ["f", *SHARED, *_CHOICES, *_COUNTS])
    given = {
        name: (value[key], place_of(value, key))
        for name, key in keys.items()
        if value[key] is not None
    }
    if "f" not in given or not given.keys() & {"tol", "max_neurons"}:
        raise InputError("approx needs the key 'f', and 'tol' or 'max_neurons'")
    options: dict[str, Any] = {}
    for name, (item, place) in given.items():
        with located(place):
            if name in _COUNTS:
                options[name] = convert(item, _COUNTS[name], name)
            elif name in _CHOICES:
                options[name], choices = str(item).lower(), get_args(_CHOICES[name])
                if options[name] not in choices:
                    raise InputError(f"{name} must be {' or '.join(choices)}, not '{brief(item)}'")

    formulas = given["f"][0] if isinstance(given["f"][0], list) else [given["f"][0]]
    domain = given.setdefault("domain", ([-1, 1], None))[0]
    listed = isinstance(domain, dict) or (
        isinstance(domain, list) and domain and isinstance(domain[0], list)
    )
    inputs = options.pop(
        "inputs", len(domain) if listed else max(map(count_inputs, map(str, formulas)), default=1)
    )
    require_at_most(inputs, MAX_ENDS, "inputs")
    settings = resolve([{**given, "target": given["f"]}], inputs, max(len(formulas), 1), None)
    if options.get("tails", "any") != "any" and inputs != 1:
        raise InputError("tails needs a formula of one input", given["tails"][1])
    assert settings.targets and settings.box
    return Request(
        tuple(settings.targets),
        settings.names,
        settings.box,
        settings.tol,
        settings.side,
        **options,
    )
