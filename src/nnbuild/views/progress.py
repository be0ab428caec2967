"""Progress bars for a long proof or fit, on standard error."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, TextColumn, TimeElapsedColumn


def transient(label: str, *figures: str | ProgressColumn) -> Progress:
    """A bar that leaves nothing behind. A user's text in its label is not read as markup."""
    columns = TextColumn(label, markup=False), BarColumn(), *figures, TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True)


class GapBar(AbstractContextManager["GapBar"]):
    """It appears only once there is something to show."""

    def __init__(self, name: str) -> None:
        self._bar = transient("{task.description}", "gap {task.fields[gap]:.1e}")
        self._task = self._bar.add_task(name, total=1.0, gap=1.0)

    def show(self, gap: float, wanted: float) -> None:
        """The bar fills as the gap falls, on a log scale."""
        done = math.log(max(gap, wanted)) / math.log(wanted) if 0 < wanted < 1 else 1 - gap
        self._bar.update(self._task, completed=min(done, 0.99), gap=gap)
        self._bar.start()

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


@contextmanager
def fit_bar() -> Iterator[Callable[[str, float], None]]:
    with transient("{task.description:<22}") as bar:
        task = bar.add_task("preparing", total=1.0)
        yield lambda doing, done: bar.update(task, description=doing, completed=min(done, 0.99))
