"""A spec's tree as blocks in series and in parallel, in the order in which they run."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from typing import TypeVar

from nnbuild.core.digits import counted, rounded
from nnbuild.core.network import count_params
from nnbuild.core.steps import Steps, depths
from nnbuild.make.nodes.combinators import Compose, Scale, Stack, Sum
from nnbuild.make.nodes.linear import Tun
from nnbuild.make.nodes.node import Node
from nnbuild.spec.source import Source
from nnbuild.views.plots.pictures import Block, Diagram, Parallel, Serial, plain
from nnbuild.views.plots.widths import sizes, title

Item = TypeVar("Item")
Parts = list[Block | Parallel]

_MOST_STEPS, _MOST_BRANCHES = 5, 8
"""Of one compose, and of one stack or sum."""
_MOST_COLUMNS, _MOST_ROWS, _MOST_LEVELS = 7, 12, 5


def tree_diagram(source: Source) -> Diagram:
    shape, names = source.shape, source.settings.names
    if source.tree and (source.tree.is_sized or source.tree.parts):
        root = source.tree.definition() or source.tree
        # Nested parts are opened for as long as the picture stays legible.
        flow = Serial(_opened(root, 1))
        for levels in range(2, _MOST_LEVELS + 1):
            columns, rows = _extent(finer := Serial(_opened(root, levels)))
            if columns > _MOST_COLUMNS or rows > _MOST_ROWS:
                break
            flow = finer
    else:
        flow = Serial(_layers(shape.widths) if source.is_plain else _steps(source.network.steps))
    inputs = ", ".join(names) if len(", ".join(names)) <= 10 else counted(len(names), "input")
    outputs = "output" if shape.outputs == 1 else counted(shape.outputs, "output")
    return Diagram(title(source), sizes(source), flow, plain(inputs, 20), outputs)


def _layers(widths: Sequence[int]) -> Parts:
    def layer(k: int) -> Parts:
        units = f"{widths[k]:,} {'ReLU' if k < len(widths) - 1 else 'affine'}"
        params = counted(count_params(widths[k - 1 : k + 1]), "param")
        return [Block("network", f"Layer {k}", (units, params), widths[k - 1])]

    return list(chain(*_elided(range(1, len(widths)), _MOST_STEPS, layer)))


def _steps(steps: Steps) -> Parts:
    """Those of one depth stand side by side. A step that no line leads to says what it reads."""
    levels: dict[int, list[int]] = defaultdict(list)
    for number, depth in enumerate(depths(steps)):
        levels[depth].append(number)

    def block(number: int, before: list[int]) -> Parts:
        step, reads = steps[number - 1], steps[number - 1].reads
        named = plain("reads " + ", ".join(str(read or "inputs") for read in reads), 30)
        params = counted(count_params((step.layer.inputs, step.layer.outputs)), "param")
        units = f"{step.outputs:,} {step.operation.name}"
        details = (units, params) if [*reads] == before else (named, units, params)
        return [Block("network", f"Layer {number}", details, step.layer.inputs)]

    def level(depth: int) -> Parts:
        blocks = _elided(levels[depth], _MOST_BRANCHES, lambda k: block(k, levels[depth - 1]))
        return [Parallel([*map(Serial, blocks)])] if blocks[1:] else blocks[0]

    return [part for each in _elided(range(1, len(levels)), _MOST_STEPS, level) for part in each]


def _opened(node: Node, levels: int) -> Parts:
    if isinstance(node, Scale) and levels:
        factor = Block("linear", "× " + rounded(node.by).replace("-", "−"), (), node.shape.outputs)
        return [*_opened(node.net, levels - isinstance(node.net, Scale)), factor]
    if isinstance(node, Compose) and levels:
        return list(chain(*_elided(node.nets[::-1], _MOST_STEPS, lambda x: _opened(x, levels - 1))))
    if isinstance(node, Stack | Sum) and levels:
        shape, count = node.shape, len(node.nets)

        def padded(net: Node) -> Parts:
            missing = shape.depth - net.shape.depth if node.is_sized else 0
            tunnel = [_block(Tun(missing + 1, net.shape.outputs))] if missing else []
            return [*_opened(net, levels - 1), *tunnel]

        branches = Parallel([Serial(each) for each in _elided(node.nets, _MOST_BRANCHES, padded)])
        if isinstance(node, Stack):
            return [branches]
        copies = _sized("Cpy", (), (shape.inputs, count * shape.inputs))
        return [copies, branches, _sized("Sum", (), (count * shape.outputs, shape.outputs))]
    return [_block(node)]


def _elided(items: Sequence[Item], most: int, drawn: Callable[[Item], Parts]) -> list[Parts]:
    if len(items) <= most:
        return [drawn(item) for item in items]
    head, tail = most // 2, (most - 1) // 2
    gap = Block("gap", f"{len(items) - head - tail:,} more")
    return [*map(drawn, items[:head]), [gap], *map(drawn, items[-tail:])]


def _block(node: Node) -> Block:
    if isinstance(node, Tun):
        return _sized("Tun", (), node.shape.widths)._replace(kind="tunnel")
    name, _, keys = node.label.removesuffix(")").partition("(")
    if node.parts and not keys:
        keys = f"of {counted(len(node.parts), 'network')}"
    if not node.is_sized:
        return Block("network", name, (plain(keys, 30),), node.shape.inputs)
    return _sized(name, (plain(keys, 30),) if keys else (), node.shape.widths)


def _sized(name: str, keys: tuple[str, ...], widths: Sequence[int]) -> Block:
    depth = len(widths) - 1
    details = (*keys, f"depth {depth:,}", counted(count_params(widths), "param"))
    return Block("network" if depth > 1 else "linear", name, details, widths[0])


def _extent(part: Block | Parallel | Serial) -> tuple[int, int]:
    """In columns and rows of blocks."""
    if isinstance(part, Block):
        return 1, 1
    columns, rows = zip(*map(_extent, part.parts if isinstance(part, Serial) else part.branches))
    return (sum(columns), max(rows)) if isinstance(part, Serial) else (max(columns), sum(rows))
