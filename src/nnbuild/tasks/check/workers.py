"""Independent audits in several processes."""

import signal
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import TypeVar

from nnbuild.tasks.check.checker import check

Item = TypeVar("Item")
Result = TypeVar("Result")

KILLED = "its process was killed, perhaps for lack of memory"
_WARM_UP = ("phi_k: {k: 3}", "prd: {q: 3, eps: 1}")
_SECONDS_TO_START = 2.0


def in_processes(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int | None,
    warm_up: Sequence[str] = (),
    if_quick: Callable[[Item], Result | None] | None = None,
) -> Iterator[tuple[int, Result | None]]:
    """Each item's index and result as it ends; None for one that killed its process.

    `jobs` is by default one a core. `warm_up` names tiny specs that need the same kernels. With no
    `jobs`, items first go to `if_quick` in this process, until it declines one or workers would pay.
    """
    from joblib import Parallel, cpu_count, delayed, parallel_config
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    workers = min(jobs or cpu_count(), len(items))
    if workers <= 1:
        yield from enumerate(map(task, items))
        return
    left, suspects = dict(enumerate(items)), 0
    if if_quick and not jobs:
        for index, result in _while_quick(if_quick, items, workers):
            del left[index]
            yield index, result
    for spec in (*_WARM_UP, *warm_up) if left else ():
        check(spec)  # so that the workers find the kernels on disk, and do not each compile them
    with parallel_config("loky", inner_max_num_threads=1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="joblib")  # of the tasks that Ctrl-C cancels
        while left:
            # A worker that is killed takes the pool with it. Items then run alone, to find whose it was.
            batch = list(left.items())[: 1 if suspects else None]
            suspects = max(suspects - 1, 0)
            pool = Parallel(
                workers, return_as="generator_unordered", batch_size=1, initializer=_ignore_ctrl_c
            )
            try:
                with closing(pool(delayed(_numbered)(task, *each) for each in batch)) as results:
                    for index, result in results:
                        del left[index]
                        yield index, result
            except TerminatedWorkerError:
                if len(batch) > 1:
                    suspects = 2 * workers
                else:
                    del left[batch[0][0]]
                    yield batch[0][0], None


def _while_quick(
    if_quick: Callable[[Item], Result | None], items: Sequence[Item], workers: int
) -> Iterator[tuple[int, Result]]:
    start = time.process_time()
    for index, item in enumerate(items):
        spent = time.process_time() - start
        saving = spent / max(index, 1) * (len(items) - index) * (1 - 1 / workers)
        # The first items also pay for imports, so their pace is not trusted at once.
        if min(spent, saving) > _SECONDS_TO_START or (result := if_quick(item)) is None:
            return
        yield index, result


def _numbered(task: Callable[[Item], Result], index: int, item: Item) -> tuple[int, Result]:
    return index, task(item)


def _ignore_ctrl_c() -> None:
    """The terminal tells every process, and it is for the first to end the others."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
