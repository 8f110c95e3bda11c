"""Prints the calls that reach other cards, and the few functions that they share."""

from collections.abc import Iterator, Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from bcast.backend.scalars import Binds, Expression, ScalarPrinter
from bcast.dialects import comm, ub
from bcast.dialects.elements import element_of
from bcast.dialects.interfaces import work_in
from bcast.dialects.locations import error_at
from bcast.dialects.ub.storage import capacity_of

INCLUDE = '#include "adv_api/hcomm/hcomm.h"'

_RING = """\
struct Ring {
    int64_t rank, worldSize, launchNumber, channelCount;
    int64_t timeoutCycles;
    uint64_t channels;  // in GM: a handle for each rank and each number
    uint64_t failure;   // in GM: the first Failure, or 0
    uint64_t staging;   // in GM: a part for each core
};

enum Failure : int64_t { FAILURES };

// Leaves the first failure for the host. The kernel goes on, so that no core waits for this one.
__aicore__ inline bool Check(const Ring& ring, Failure failure, int32_t result)
{
    __gm__ int64_t* word = reinterpret_cast<__gm__ int64_t*>(ring.failure);
    if (result != 0 && ReadGmByPassDCache(word) == 0) {
        WriteGmByPassDCache<int64_t>(word, failure);
    }
    return result == 0;
}

template <typename T>
__aicore__ inline GM_ADDR At(const GlobalTensor<T>& tensor, int64_t offset)
{
    return reinterpret_cast<GM_ADDR>(tensor.GetPhyAddr(offset));
}

template <typename T>
__aicore__ inline GM_ADDR At(__gm__ T* remote, int64_t offset)
{
    return reinterpret_cast<GM_ADDR>(remote + offset);
}"""

_CHANNEL = """\
__aicore__ inline ChannelHandle ChannelTo(const Ring& ring, int64_t rank, int64_t number)
{
    const int64_t peer = (rank % ring.worldSize + ring.worldSize) % ring.worldSize;
    __gm__ uint64_t* table = reinterpret_cast<__gm__ uint64_t*>(ring.channels);
    return ReadGmByPassDCache(table + peer * ring.channelCount + number);
}"""

_AWAIT = """\
// The data cache would not show a peer's write.
__aicore__ inline int32_t Await(const Ring& ring, __gm__ int64_t* word, int64_t value)
{
    const int64_t deadline = GetSystemCycle() + ring.timeoutCycles;
    while (ReadGmByPassDCache(word) < value) {
        if (GetSystemCycle() > deadline) {
            return -1;
        }
    }
    return 0;
}"""

_FIELDS: dict[type[Operation], str] = {
    comm.RankOp: "rank",
    comm.WorldSizeOp: "worldSize",
    comm.LaunchNumberOp: "launchNumber",
}
_METHODS: dict[type[Operation], str] = {
    comm.ReadOp: "ReadNbi",
    comm.WriteOp: "WriteNbi",
    comm.WriteNotifyOp: "WriteWithNotifyNbi",
    comm.FetchAddOp: "AtomicFAA",
    comm.CompareSwapOp: "AtomicCAS",
    comm.CommitOp: "Commit",
    comm.DrainOp: "Drain",
}


def is_on_ring(kernel: FuncOp) -> bool:
    return any(isinstance(each.type, comm.RingType) for each in kernel.args)


def comm_helpers(kernels: Sequence[FuncOp], ops: Sequence[Operation]) -> Iterator[str]:
    if any(map(is_on_ring, kernels)):
        first, *others = map(_failure_name, comm.Failure)
        yield _RING.replace("FAILURES", ", ".join([f"{first} = 1", *others]))
    for text, kind in (_CHANNEL, comm.ChannelOp), (_AWAIT, comm.AwaitOp):
        if any(isinstance(op, kind) for op in ops):
            yield text


def _failure_name(failure: comm.Failure) -> str:
    return f"k{failure.name.title()}"


class CommPrinter:
    def __init__(self, scalars: ScalarPrinter, kernel: FuncOp):
        self.scalars, self.out, self.kernel = scalars, scalars.out, kernel

    def print(self, op: Operation) -> None:
        scalars, text = self.scalars, self.scalars.text
        match op:
            case comm.Fallible():
                self._call(op)
            case comm.CheckOp():
                if not _is_checked_at_once(op.call):
                    self._check(op, [text(op.status)])
            case comm.ChannelOp():
                number, is_offset = op.peer
                own = f"{text(op.ring)}.rank {'-' if number < 0 else '+'} "
                operands = text(op.ring), own * is_offset + str(abs(number)), text(op.number)
                head = f"const ChannelHandle {scalars.bind(op.channel)} = bcast::ChannelTo("
                self.out.listing(head, operands, ");")
            case comm.StagedOp():
                scalars.expressions[op.tensor] = scalars.expressions[op.tile]
            case comm.LoadWordOp():
                read = f"ReadGmByPassDCache({self._word(op.words, op.offset)})"
                unused = "[[maybe_unused]] " * (op.value.first_use is None)
                self.out.line(f"{unused}const int64_t {scalars.bind(op.value)} = {read};")
            case comm.StoreWordOp():
                head = f"WriteGmByPassDCache<{element_of(op.words.type).cpp}>("
                self.out.listing(head, [self._word(op.words, op.offset), text(op.value)], ");")
            case comm.SyncAllOp():
                self.out.line("SyncAll<true>();", "a Drain speaks only for its own core")
            case _ if type(op) in _FIELDS:
                field = f"{text(op.operands[0])}.{_FIELDS[type(op)]}"
                scalars.expressions[op.results[0]] = Expression(field)
            case _:
                scalars.define(op)

    def stage(self, op: ub.TileOp, variable: str) -> None:
        ring = next((v for v in self.kernel.args if v.type == comm.RingType()), None)
        if ring is None:
            raise error_at(op, "a staging tile needs a kernel that takes a !comm.ring")
        element = element_of(op.tile.type).cpp
        part = f"GetBlockIdx() * {comm.staging_bytes(self.kernel)}"
        start = f"{self.scalars.text(ring)}.staging + {part} + {self.scalars.text(op.home.buffer)}"
        self.out.line(f"GlobalTensor<{element}> {variable};")
        self.out.line(f"{variable}.SetGlobalBuffer(")
        self.out.line(f"    reinterpret_cast<__gm__ {element}*>({start}));")

    def _call(self, op: comm.Fallible) -> None:
        function, arguments = self._spelled(op)
        pieces = [f"{function}({arguments[0]}", *arguments[1:]]
        pieces[-1] += ")"
        if isinstance(op, comm.PeerStatusOp):
            pieces[-1] += " != 0"
        if _is_checked_at_once(op):
            assert isinstance(op.next_op, comm.CheckOp)
            self._check(op.next_op, pieces)
        else:
            self.out.listing(f"const int32_t {self.scalars.bind(op.results[-1])} = ", pieces, ";")
        if isinstance(op, comm.DrainOp) and any(map(self._meets_nddma, op.freed)):
            self.out.line("NdDmaDci();", "its cache may hold what was staged here before")

    def _check(self, op: comm.CheckOp, result: Sequence[str]) -> None:
        keeps = f"const bool {self.scalars.bind(op.ok)} = " if op.ok.first_use else ""
        operands = [self.scalars.text(op.ring), f"bcast::{_failure_name(op.call.failure)}", *result]
        self.out.listing(f"{keeps}bcast::Check(", operands, ");")

    def _spelled(self, op: comm.Fallible) -> tuple[str, list[str]]:
        text = self.scalars.text
        if isinstance(op, comm.InitOp):
            name = self.scalars.bind(op.hcomm)
            self.out.line(f"Hcomm<COMM_PROTOCOL_{op.protocol.name}> {name};")
            return f"{name}.Init", [text(op.scratch), str(capacity_of(op.scratch))]
        if isinstance(op, comm.AwaitOp):
            return "bcast::Await", [text(op.ring), self._word(op.words, op.offset), text(op.value)]
        if isinstance(op, comm.PeerStatusOp):
            return "ReadGmByPassDCache", [self._word(op.words, op.offset)]
        assert isinstance(op, comm.Call)
        method, arguments = f"{text(op.hcomm)}.{_METHODS[type(op)]}", [text(op.channel)]
        if not isinstance(op, comm.Post):
            return method, arguments
        element, options = element_of(op.local.type).cpp, ["false"] * (op.deferred is not None)
        ends = [self._at(op.remote, op.remote_offset), self._at(op.local, op.local_offset)]
        arguments += ends[::-1] if isinstance(op, comm.ReadOp) else ends
        if isinstance(op, comm.ReadOp | comm.WriteOp | comm.WriteNotifyOp):
            arguments.append(f"{text(op.count, Binds.PRODUCT)} * sizeof({element})")
        else:
            options.insert(0, element)
            arguments += map(text, op.operands[: 1 + isinstance(op, comm.CompareSwapOp)])
        if isinstance(op, comm.WriteNotifyOp):
            arguments += self._at(op.remote, op.word), text(op.value)
        return method + f"<{', '.join(options)}>" * bool(options), arguments

    def _at(self, tensor: SSAValue, offset: SSAValue) -> str:
        return f"bcast::At({self.scalars.text(tensor)}, {self.scalars.text(offset)})"

    def _word(self, words: SSAValue, offset: SSAValue) -> str:
        return f"{self.scalars.text(words)}.GetPhyAddr({self.scalars.text(offset)})"

    def _meets_nddma(self, freed: SSAValue) -> bool:
        def memory(value: SSAValue) -> object:
            return ub.tile_of(value) or value

        loads = (op for op in work_in(self.kernel) if isinstance(op, ub.NdDmaOp | ub.LoadBoxOp))
        return any(memory(op.source) is memory(freed) for op in loads)


def _is_checked_at_once(op: comm.Fallible) -> bool:
    status = op.results[-1]
    return (
        status.has_one_use()
        and isinstance(op.next_op, comm.CheckOp)
        and op.next_op.status is status
    )
