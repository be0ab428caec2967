"""The source files that a module depends on, and a digest of them.

Imports are found by a pattern, as parsing the files would slow every start. It also matches text
that only looks like an import, which at worst costs a needless compilation.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

_PACKAGE = Path(__file__).parents[2]
# The names are only looked ahead at, so that a false match cannot swallow a true one.
_IMPORT = re.compile(r"import\b(?=[ \t]*(\((?:#.*|[^)#])*+|[\w. \t,]*))")
_FROM = re.compile(r"from\b([\w. \t]+)$")
_NAME = re.compile(r"#.*|as\s+\w+|([\w.]+)")


def digest(module: str, root: Path = _PACKAGE) -> str:
    """It changes with any file that `module` depends on, and with no other."""
    files = _files(root)
    texts = (_text(files[name]) for name in sorted(dependencies(module, root)))
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:12]


def dependencies(module: str, root: Path = _PACKAGE) -> set[str]:
    """The module, all in `root` that it imports at any remove, and the packages above those.

    Python runs a package before its modules, but what it imports for its own users is not followed.
    """
    found, pending = {module}, [module]
    while pending:
        new = _imported_by(pending.pop(), root) - found
        found |= new
        pending += new
    above = {name.rsplit(".", up)[0] for name in found for up in range(name.count(".") + 1)}
    return above & _files(root).keys()


@cache
def _imported_by(module: str, root: Path) -> frozenset[str]:
    if module not in (files := _files(root)):
        return frozenset()  # as in a zip file, whose every change Numba notices itself
    package = module if files[module].endswith("__init__.py") else module.rpartition(".")[0]
    names = _imported_names(_text(files[module]), package)
    # A name that is not a module is a value in one.
    modules = {name if name in files else name.rpartition(".")[0] for name in names}
    return frozenset(modules & files.keys())


def _imported_names(text: str, package: str) -> Iterator[str]:
    """Such as `a.b.c`, both for `import a.b.c` and for `from a.b import c`."""
    text = text.replace("\\\n", " ")
    for found in _IMPORT.finditer(text):
        names = [*filter(None, _NAME.findall(found[1]))] or ["*"]
        if origin := _FROM.search(text, text.rfind("\n", 0, found.start()) + 1, found.start()):
            with suppress(ImportError):  # prose, with more dots than there are packages
                start = resolve_name("".join(origin[1].split()), package)
                yield from (f"{start}.{name}" for name in names)
        else:
            yield from names


@cache
def _files(root: Path) -> dict[str, str]:
    """Each module's file. Paths stay strings here, as pathlib would take most of the time."""
    files, skipped = {}, len(str(root)) - len(root.name)
    for folder, subfolders, names in os.walk(root, followlinks=True):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        for file in (f"{folder}{os.sep}{name}" for name in names if name.endswith(".py")):
            files[file[skipped:-3].replace(os.sep, ".").removesuffix(".__init__")] = file
    return files


@cache
def _text(file: str) -> str:
    return Path(file).read_text(encoding="utf-8")
