"""Choosing among searches for one question by trying them. The order only decides the speed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nnbuild.core.clock import Clock
from nnbuild.proof.engines.search import Referee, Search

_FIRST_STAGE = 25_000_000
_LEAD = 4
"""Work doubles from stage to stage. The leader runs so many stages ahead of the others."""


class Entry(NamedTuple):
    start: Callable[[], Search | None]
    """It gives None if that way turns out to be closed."""
    after: float
    """It starts once the leader has done so much work."""
    is_fine: bool = True
    """Whether it rounds as little as any. If so, it also starts when none that runs is gaining; and
    if it stalls, no other would do better."""


def race(
    entries: Sequence[Entry], clock: Clock, most: float = np.inf, referee: Referee | None = None
) -> tuple[list[Search], bool]:
    """The searches that ran, the one that ended last; and whether no box was left worth splitting.

    Each takes in what the others have found. A coarse one that stalls short of its goals gives way.
    """
    waiting, done, fine = list(entries), list[Search](), list[Search]()
    running: dict[Search, list[float]] = {}  # with its excess at the end of each stage
    while True:
        work = max((each.work for each in running), default=0)
        is_lost = not any(map(_is_gaining, running, running.values()))
        if entry := next((x for x in waiting if x.after <= work or (is_lost and x.is_fine)), None):
            waiting.remove(entry)
            if search := entry.start():
                running[search], search.referee = [], referee
                fine += [search] * entry.is_fine
            elif running or waiting:
                continue
        if not running:
            return done, True
        search = _next_to_run(running)
        for other in (*done, *running):
            if other is not search:
                search.learn_from(other)
        stage = _FIRST_STAGE << len(running[search]) if waiting or len(running) > 1 else np.inf
        stalled = search.run(clock, min(stage, most))
        is_over = clock.is_up() or search.work > min(search.stop_at, most)
        if is_over or (stalled and (search in fine or search.has_met_goals)):
            return [*done, *(each for each in running if each is not search), search], stalled
        running[search].append(np.inf if search.is_stuck else search.excess)
        if stalled:
            del running[search]
            done.append(search)
            if not (running or waiting):
                return done, True


def _is_gaining(search: Search, excesses: list[float]) -> bool:
    """Only the first stages tell, as the worst box is left waiting once memory is short."""
    return not search.is_stuck and (len(excesses) < 3 or excesses[2] < 0.95 * excesses[0])


def _next_to_run(running: dict[Search, list[float]]) -> Search:
    behind = min(running, key=lambda search: len(running[search]))
    if not (stage := len(running[behind])):
        return behind
    leader = min(running, key=lambda search: (search.is_stuck, running[search][stage - 1]))
    return leader if len(running[leader]) < stage + _LEAD else behind
