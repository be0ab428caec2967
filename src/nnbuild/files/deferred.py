"""What lets one module both read and write a format, without the prover being imported to read."""

from collections.abc import Callable
from importlib import import_module


def candidate(module: str, name: str) -> Callable[[str], tuple[type, ...]]:
    """A module's `__getattr__`, which gives it `CANDIDATES` only when an export asks for them."""

    def attribute(wanted: str) -> tuple[type, ...]:
        if wanted != "CANDIDATES":
            raise AttributeError(wanted)
        return (getattr(import_module(f"{__package__}.{module}"), name),)

    return attribute
