"""The names that an exported C function cannot have.

With such a name the file fails to compile, or its caller cannot declare it, or, worst, it silently
replaces the library's function in the whole program.
"""

import re
from functools import cache
from pathlib import Path

_SIZED = re.compile(r"(\w+)(?:f(?:16|32|64|128)x?|d(?:32|64|128))")
"""C23 repeats the maths functions for each sized type, as in `expf32`."""


def is_taken(name: str) -> bool:
    if (sized := _SIZED.fullmatch(name)) and {f"{sized[1]}f", f"{sized[1]}l"} <= _listed():
        return True
    return name in _listed()


@cache
def _listed() -> frozenset[str]:
    text = Path(__file__).with_suffix(".txt").read_text(encoding="ascii")
    return frozenset(re.sub(r"#.*", "", text).split())
