"""Vector clocks for the pipes of one core, and the rules of flags."""

from collections.abc import Iterator
from typing import NamedTuple

from bcast.sim.trace import Access, Barrier, Finding, Flag, Set, Wait, Work
from bcast.targets.model import Pipe, Target


class Stamp(NamedTuple):
    """The place of a piece of work among all that its core issued."""

    time: int
    known: dict[Pipe, int]
    """The time up to which each pipe is certain to have finished when this work starts."""


class Use(NamedTuple):
    """An access, with who makes it and when."""

    access: Access
    work: Work
    core: int
    stamp: Stamp

    def follows(self, earlier: "Use") -> bool:
        """Whether `earlier` is certain to be over when this work starts."""
        if earlier.core != self.core:
            return False
        # The scalar unit issues all work, and has what it read before it goes on.
        if earlier.work.pipe is Pipe.S and not earlier.access.is_write:
            return True
        return self.stamp.known[earlier.work.pipe] >= earlier.stamp.time


class Clocks:
    """`known[p][q]` is the time up to which pipe p knows pipe q to have finished."""

    def __init__(self, core: int, target: Target):
        self.core, self.target = core, target
        self.time = 0
        self.known = {pipe: dict.fromkeys(Pipe, 0) for pipe in Pipe}
        self._raised: dict[Flag, tuple[dict[Pipe, int], Set]] = {}
        self._last_wait: dict[Flag, int] = {}

    def start(self, work: Work) -> Stamp:
        self.time += 1
        if work.pipe in self.target.in_order_pipes:
            self.known[work.pipe][work.pipe] = self.time
        return Stamp(self.time, self.known[work.pipe].copy())

    def synchronize(self, event: Set | Wait | Barrier) -> Iterator[Finding]:
        self.time += 1
        if isinstance(event, Barrier):
            for pipe in Pipe if event.pipe is None else [event.pipe]:
                self.known[pipe].update(
                    dict.fromkeys(Pipe if event.pipe is None else [pipe], self.time)
                )
            return
        flag = event.flag
        if not 0 <= flag.id < self.target.event_ids:
            yield self._finding("flag id", event, f"uses {flag}, past {self.target.event_ids - 1}")
        if isinstance(event, Set):
            yield from self._set(event)
        elif flag not in self._raised:
            yield self._finding("deadlock", event, f"waits for {flag}, which nothing has set")
        else:
            carried, _ = self._raised.pop(flag)
            # A wait on the scalar pipe holds up the issue of all later work.
            for pipe in Pipe if flag.dst is Pipe.S else [flag.dst]:
                known = self.known[pipe]
                known.update(
                    {other: time for other, time in carried.items() if time > known[other]}
                )
            self._last_wait[flag] = self.time

    def _set(self, event: Set) -> Iterator[Finding]:
        flag, known = event.flag, self.known[event.flag.src]
        if flag in self._raised:
            problem = f"sets {flag} again, with no wait since {self._raised[flag][1].what}"
            yield self._finding("flag set twice", event, problem)
        elif flag.dst is not Pipe.S and known[flag.dst] < self._last_wait.get(flag, 0):
            problem = (
                f"sets {flag} again before its last wait is certain. "
                f"It needs another id, or an event {flag.dst}_{flag.src} between them"
            )
            yield self._finding("flag reused early", event, problem)
        self._raised[flag] = known | {flag.src: self.time}, event

    def finish(self) -> Iterator[Finding]:
        for flag, (_, event) in self._raised.items():
            yield self._finding("flag left set", event, f"sets {flag}, and nothing waits for it")

    def _finding(self, kind: str, event: Set | Wait, problem: str) -> Finding:
        return Finding(kind, f"on core {self.core}, {event.what} {problem}")
