"""VNN-COMP's list of instances, and its result file."""

import csv
import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from nnbuild.core.errors import InputError, brief
from nnbuild.files.disk import read_text
from nnbuild.files.vnnlib.declarations import Declared

_MAX_BYTES = 16_000_000
_PAIR = re.compile(r"""\(\s*(["'])(\w+)\1\s*,\s*(["'])([^"']+)\3\s*\)""")
_SECONDS = re.compile(r"\d++\.?+\d*+(?:[eE][-+]?\d+)?|inf", re.ASCII)


class Instance(NamedTuple):
    """One row, with its names as they are written there."""

    network: str
    property: str
    seconds: float | None
    folder: Path
    fault: str | None = None
    """What is wrong with the row, which must not cost the others."""

    def networks(self) -> dict[str | None, Path]:
        """One file, or several by name, as in `[('f', 'a.onnx'), ('g', 'b.onnx')]`."""
        pairs = _PAIR.findall(self.network) if self.network.startswith("[") else ()
        named: dict[str | None, Path] = {name: self.path(file) for _, name, _, file in pairs}
        return named or {None: self.path(self.network)}

    def path(self, name: str) -> Path:
        """The competition keeps a large file only as .gz."""
        path = self.folder / name
        is_packed = not os.path.exists(path) and os.path.exists(f"{path}.gz")  # noqa: PTH110
        return Path(f"{path}.gz") if is_packed else path


def instances(path: Path) -> list[Instance]:
    rows = csv.reader(io.StringIO(read_text(path, str(path), _MAX_BYTES), newline=""))
    found = []
    try:
        for cells in ([cell.strip() for cell in row] for row in rows):
            if any(cells):
                found.append(_instance(cells, path, rows.line_num))
    except csv.Error as error:
        raise InputError(f"line {rows.line_num}: {error}", str(path)) from None
    if found and found[0].fault and "." not in found[0].network + found[0].property:
        del found[0]  # a header
    if not found:
        raise InputError("it lists no instance; each row is: network, property, seconds", str(path))
    return found


def _instance(cells: list[str], path: Path, line: int) -> Instance:
    network, property, seconds, *more = [*cells, "", ""]
    if network and property and not any(more) and _SECONDS.fullmatch(seconds or "0"):
        return Instance(network, property, float(seconds) if seconds else None, path.parent)
    cause = f"line {line}: expected network, property, seconds, not '{brief(','.join(cells))}'"
    return Instance(network, property, None, path.parent, f"{path}: {cause}")


def witness_lines(
    networks: Sequence[Declared], names: Sequence[str], values: Mapping[str, float]
) -> Iterator[str]:
    """What follows `sat` in a result file. Each version has a form of its own."""
    ports = [port for network in networks for port in network.ports]
    if ports[0].shape is None:
        pairs = (f"({names[x]} {values[names[x]]!r})" for port in ports for x in port.variables)
        yield "(" + "\n ".join(pairs) + ")"
        return
    for port in ports:
        yield f"{port.name} {port.type} [{','.join(map(str, port.shape or ()))}]"
        yield from (repr(values[names[each]]) for each in port.variables)
