"""The `comm` dialect reaches other cards: transfers from GM to GM, and the signals around them."""

from xdsl.ir import Dialect

from bcast.dialects.comm.host import (
    ChannelCountOp,
    FailureOp,
    Needs,
    RemoteOp,
    RingOp,
    WordsOp,
    staging_bytes,
)
from bcast.dialects.comm.ring import (
    PENDING,
    ChannelOp,
    CheckOp,
    Failure,
    Fallible,
    LaunchNumberOp,
    RankOp,
    WorldSizeOp,
)
from bcast.dialects.comm.signals import AwaitOp, LoadWordOp, PeerStatusOp, StoreWordOp, SyncAllOp
from bcast.dialects.comm.transfers import (
    SCRATCH_BYTES,
    Call,
    CommitOp,
    CompareSwapOp,
    DrainOp,
    FetchAddOp,
    InitOp,
    Post,
    Protocol,
    ReadOp,
    StagedOp,
    WriteNotifyOp,
    WriteOp,
)
from bcast.dialects.comm.types import (
    ChannelType,
    HcommType,
    Peer,
    RemoteType,
    RingType,
    StageType,
    StatusType,
)

__all__ = [
    "COMM",
    "PENDING",
    "SCRATCH_BYTES",
    "AwaitOp",
    "Call",
    "ChannelCountOp",
    "ChannelOp",
    "ChannelType",
    "CheckOp",
    "CommitOp",
    "CompareSwapOp",
    "DrainOp",
    "Failure",
    "FailureOp",
    "Fallible",
    "FetchAddOp",
    "HcommType",
    "InitOp",
    "LaunchNumberOp",
    "LoadWordOp",
    "Needs",
    "Peer",
    "PeerStatusOp",
    "Post",
    "Protocol",
    "RankOp",
    "ReadOp",
    "RemoteOp",
    "RemoteType",
    "RingOp",
    "RingType",
    "StageType",
    "StagedOp",
    "StatusType",
    "StoreWordOp",
    "SyncAllOp",
    "WordsOp",
    "WorldSizeOp",
    "WriteNotifyOp",
    "WriteOp",
    "staging_bytes",
]

COMM = Dialect(
    "comm",
    [
        *(RingOp, ChannelCountOp, WordsOp, FailureOp, RemoteOp),
        *(RankOp, WorldSizeOp, LaunchNumberOp, ChannelOp, CheckOp, StagedOp),
        *(InitOp, ReadOp, WriteOp, WriteNotifyOp, FetchAddOp, CompareSwapOp, CommitOp, DrainOp),
        *(AwaitOp, PeerStatusOp, LoadWordOp, StoreWordOp, SyncAllOp),
    ],
    [RingType, HcommType, ChannelType, StatusType, RemoteType, StageType],
)
