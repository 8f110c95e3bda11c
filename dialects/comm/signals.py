"""Single words in GM, past the data cache, by which ranks tell each other how far they are."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import IndexType, i32, i64
from xdsl.ir import SSAValue
from xdsl.irdl import eq, irdl_op_definition, operand_def, result_def

from bcast.dialects.comm.ring import Failure, Fallible, ScalarWork
from bcast.dialects.comm.types import RingType, StatusType
from bcast.dialects.ub.storage import GmType

_WORDS = eq(GmType(i64)) | eq(GmType(i32))


@irdl_op_definition
class AwaitOp(Fallible):
    """Polls a word until it has reached a value. It fails once the ring's time is up.

    %s = comm.await %signals[%i] reaching %launch in %ring
    """

    name = "comm.await"

    FAILURE: ClassVar = Failure.TIMEOUT

    words = operand_def(GmType(i64))
    offset = operand_def(IndexType())
    value = operand_def(IndexType())
    ring = operand_def(RingType())
    status = result_def(StatusType())

    assembly_format = "$words `[` $offset `]` `reaching` $value `in` $ring attr-dict"

    def __init__(self, words: SSAValue, offset: SSAValue, value: SSAValue, ring: SSAValue):
        super().__init__(operands=[words, offset, value, ring], result_types=[StatusType()])


@irdl_op_definition
class PeerStatusOp(Fallible):
    """Fails unless a word is 0, as a copy of a peer's `comm.failure` is if all went well there."""

    name = "comm.peer_status"

    FAILURE: ClassVar = Failure.PEER

    words = operand_def(GmType(i64))
    offset = operand_def(IndexType())
    status = result_def(StatusType())

    assembly_format = "$words `[` $offset `]` attr-dict"

    def __init__(self, words: SSAValue, offset: SSAValue):
        super().__init__(operands=[words, offset], result_types=[StatusType()])

    def reads(self) -> Sequence[SSAValue]:
        return (self.words,)


@irdl_op_definition
class LoadWordOp(ScalarWork):
    """Reads one word of local GM, past the data cache."""

    name = "comm.load_word"

    words = operand_def(_WORDS)
    offset = operand_def(IndexType())
    value = result_def(IndexType())

    assembly_format = "$words `[` $offset `]` attr-dict `:` type($words)"

    def __init__(self, words: SSAValue, offset: SSAValue):
        super().__init__(operands=[words, offset], result_types=[IndexType()])

    def reads(self) -> Sequence[SSAValue]:
        return (self.words,)


@irdl_op_definition
class StoreWordOp(ScalarWork):
    """Writes one word of local GM, past the data cache."""

    name = "comm.store_word"

    value = operand_def(IndexType())
    words = operand_def(_WORDS)
    offset = operand_def(IndexType())

    assembly_format = "$value `to` $words `[` $offset `]` attr-dict `:` type($words)"

    def writes(self) -> Sequence[SSAValue]:
        return (self.words,)


@irdl_op_definition
class SyncAllOp(ScalarWork):
    """Every core of this launch, on this rank, finishes its pipes and waits for the others."""

    name = "comm.sync_all"

    assembly_format = "attr-dict"
