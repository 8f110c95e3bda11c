"""The signals that bracket a kernel's transfers. Hcomm itself never waits for a peer.

For each offset k, a rank touches the tensors of rank + k, and rank - k touches its own:

    tell rank - k "ready"    wait until rank + k is ready      its earlier work is over
    ... the loop ...         wait for all cores
    tell rank + k "done"     wait until rank - k is done       nothing is in flight at the end

A signal is the launch's number, so an earlier launch's cannot be taken for it. It carries the
sender's failure word along. Every wait ends when the ring's time is up.
"""

from enum import IntEnum

from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from bcast.dialects import comm, pipe
from bcast.dialects.names import set_name
from bcast.passes.index_builder import IndexBuilder, named
from bcast.passes.remote.links import Links


class _Word(IntEnum):
    """Each link has these. After each signal comes the failure word that it carries."""

    READY = 0
    DONE = 2


_WORDS_IN_A_LINK = 2 * len(_Word)


class Handshake:
    def __init__(self, links: Links):
        self.links, self.offsets, build = links, links.signature.links, links.build
        self.words = links.passed(comm.WordsOp(_WORDS_IN_A_LINK * len(self.offsets)), "signals")
        self.failure = links.passed(comm.FailureOp(), "failure")
        self.launch = build.insert(comm.LaunchNumberOp(links.ring)).result
        is_first_core = build.compare(links.core, "eq", 0)
        self.speaks = named(build.all_of([is_first_core, links.is_up]), "speaks")

    def surround(self, loop: pipe.ForOp) -> None:
        links, before = self.links, self.links.build
        self._signal(before.only_if(self.speaks), _Word.READY, -1)
        self._await(before, _Word.READY)
        failure = before.insert(comm.LoadWordOp(self.failure, before.value(0))).value
        set_name(failure, "first_failure")
        trips = before.select(before.compare(failure, "eq", 0), loop.trips, 0)
        loop.operands = [trips.named("sound_trips").value]

        after = before.at(InsertPoint.after(loop))
        after.insert(comm.SyncAllOp())
        self._signal(after.only_if(self.speaks), _Word.DONE, 1)
        self._await(after.only_if(after.compare(links.core, "eq", 0)), _Word.DONE)

    def _place(self, build: IndexBuilder, offset: int, word: int) -> SSAValue:
        return build.value(self.offsets.index(offset) * _WORDS_IN_A_LINK + word)

    def _signal(self, outside: IndexBuilder, word: _Word, way: int) -> None:
        links = self.links
        for offset in self.offsets:
            build, peer = outside.only_if(links.is_remote[offset]), way * offset
            ends = self.failure, build.value(0), links.on_peer(self.words, peer)
            payload, signal = (self._place(build, offset, each) for each in (word + 1, word))
            on = links.hcomm, links.channel(peer)
            notify = comm.WriteNotifyOp(*on, [*ends, payload], self.launch, signal, build.value(1))
            links.checked(build, notify)
            links.checked(build, comm.DrainOp(*on, []))

    def _await(self, outside: IndexBuilder, word: _Word) -> None:
        links = self.links
        for offset in self.offsets:
            build = outside.only_if(links.is_remote[offset])
            signal = self._place(build, offset, word)
            links.checked(build, comm.AwaitOp(self.words, signal, self.launch, links.ring))
            if word is _Word.DONE:
                links.checked(
                    build, comm.PeerStatusOp(self.words, self._place(build, offset, word + 1))
                )
