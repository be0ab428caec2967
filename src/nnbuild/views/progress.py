"""Progress bars for a long proof or fit, on standard error."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, TextColumn, TimeElapsedColumn


def transient(label: str, *figures: str | ProgressColumn) -> Progress:
    """A bar that leaves nothing behind. A user's text in its label is not read as markup."""
    columns = TextColumn(label, markup=False), BarColumn(), *figures, TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True)


@contextmanager
def gap_bar(name: str) -> Iterator[Callable[[float, float], None]]:
    """It appears once there is something to show, and fills as the gap falls, on a log scale."""
    bar = transient("{task.description}", "gap {task.fields[gap]:.1e}")
    task = bar.add_task(name, total=1.0, gap=1.0)

    def show(gap: float, wanted: float) -> None:
        done = math.log(max(gap, wanted)) / math.log(wanted) if 0 < wanted < 1 else 1 - gap
        bar.update(task, completed=min(done, 0.99), gap=gap)
        bar.start()

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


@contextmanager
def fit_bar() -> Iterator[Callable[[str, float], None]]:
    with transient("{task.description:<22}") as bar:
        task = bar.add_task("preparing", total=1.0)
        yield lambda doing, done: bar.update(task, description=doing, completed=min(done, 0.99))
