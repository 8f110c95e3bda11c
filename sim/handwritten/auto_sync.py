"""Adds the events that the vendor's compiler inserts between the scalar unit and the other pipes.

It also inserts barriers between vector instructions, which `rules.hardware_rules` accounts for.
It adds nothing among V, MTE2 and MTE3, and nothing for a scalar atomic.
"""

from collections.abc import Container, Iterable

from bcast.sim.trace import Access, Barrier, Event, Flag, Set, Wait, Work, implicit_event
from bcast.targets.model import Pipe

_OTHER_PIPES = (Pipe.V, Pipe.MTE2, Pipe.MTE3)


def with_auto_sync(events: list[Event], unseen: Container[str]) -> list[Event]:
    """Returns a core's events, with one added wherever S and another pipe touch the same bytes.

    No event is added for work whose `what` is among the `unseen`.
    """
    if not any(isinstance(event, Work) and event.pipe is Pipe.S for event in events):
        return events
    result: list[Event] = []
    # For each pipe and memory, these are the positions of the accesses that S has not waited for.
    pending: dict[Pipe, dict[str, dict[Access, int]]] = {pipe: {} for pipe in _OTHER_PIPES}
    sets: dict[Flag, int] = {}
    behind_scalar_writes: set[Pipe] = set()
    for event in events:
        match event:
            case Work(pipe=Pipe.S, accesses=accesses):
                for access in (each for each in accesses if not each.is_atomic):
                    for pipe, by_memory in pending.items():
                        if _conflicts(access, by_memory.get(access.memory, ())):
                            result += implicit_event(pipe, Pipe.S)
                            by_memory.clear()
                    if access.is_write:
                        behind_scalar_writes.update(_OTHER_PIPES)
            case Work(pipe=pipe, what=what, accesses=accesses) if what not in unseen:
                # This orders only S's own writes, so it hides nothing where none conflicts.
                if pipe in behind_scalar_writes:
                    result += implicit_event(Pipe.S, pipe)
                    behind_scalar_writes.remove(pipe)
                for access in accesses:
                    pending[pipe].setdefault(access.memory, {})[access] = len(result)
            case Set(flag=Flag(src=src, dst=Pipe.S) as flag) if src in pending:
                sets[flag] = len(result)
            case Wait(flag=Flag() as flag) if flag in sets:
                # The wait settles only what came before its set.
                since = sets.pop(flag)
                pending[flag.src] = {
                    memory: {access: at for access, at in accesses.items() if at > since}
                    for memory, accesses in pending[flag.src].items()
                }
            case Barrier(pipe=None):
                pending = {pipe: {} for pipe in _OTHER_PIPES}
        result.append(event)
    return result


def _conflicts(scalar: Access, others: Iterable[Access]) -> bool:
    return any(
        (scalar.is_write or other.is_write) and other.overlaps(scalar.start, scalar.end)
        for other in others
    )
