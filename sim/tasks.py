"""Runs cores that wait for each other: one at a time, in a fixed order."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

Task: TypeAlias = Iterator[Callable[[], bool]]
"""Runs until it must wait, and then yields the test of whether it may go on."""


def take_turns(tasks: Iterable[Task], unblock: Callable[[], bool] = lambda: False) -> None:
    """Until each has ended or, in a deadlock, until none of the rest may go on.

    When none may, `unblock` can let time pass, and says whether that changed anything.
    """
    waiting: dict[Task, Callable[[], bool]] = dict.fromkeys(tasks, lambda: True)
    has_moved = True
    while has_moved or (waiting and unblock()):
        has_moved = False
        for task in list(waiting):
            while task in waiting and waiting[task]():
                has_moved = True
                if (may_go_on := next(task, None)) is None:
                    del waiting[task]
                else:
                    waiting[task] = may_go_on
