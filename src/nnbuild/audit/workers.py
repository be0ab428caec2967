"""Independent audits in several processes."""

import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import TypeVar

from nnbuild.audit import check

Item = TypeVar("Item")
Result = TypeVar("Result")

KILLED = "its process was killed, perhaps for lack of memory"
_WARM_UP = ("phi_k: {k: 3}", "prd: {q: 3, eps: 1}")


def in_processes(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int | None,
    warm_up: Sequence[str] = (),
) -> Iterator[tuple[int, Result | None]]:
    """Each item's index and result as it ends; None for one that killed its process.

    `jobs` is by default one a core. `warm_up` names tiny specs that need the same kernels.
    """
    from joblib import Parallel, cpu_count, delayed, parallel_config
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    workers = min(jobs or cpu_count(), len(items))
    if workers <= 1:
        yield from enumerate(map(task, items))
        return
    for spec in (*_WARM_UP, *warm_up):
        check(spec)  # so that the workers find the kernels on disk, and do not each compile them
    left, suspects = dict(enumerate(items)), 0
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


def _numbered(task: Callable[[Item], Result], index: int, item: Item) -> tuple[int, Result]:
    return index, task(item)


def _ignore_ctrl_c() -> None:
    """The terminal tells every process, and it is for the first to end the others."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
