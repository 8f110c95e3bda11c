"""The `ub` dialect says where data lives: tiles, their buffers, and the work done on them.

MLIR and xDSL have a `ub` of their own, for undefined behaviour. No op name is in both, and
`bcast.dialects.registry` loads the two side by side.
"""

from xdsl.ir import Dialect

from bcast.dialects.ub.boxes import LoadBoxOp, TileBoxOp
from bcast.dialects.ub.copies import CopyInOp, CopyOutOp, NdDmaOp, ReadScalarOp
from bcast.dialects.ub.frame import (
    AxesOp,
    AxesType,
    AxisOp,
    FrameExtentsOp,
    FrameQuery,
    FrameRankOp,
    FrameStridesOp,
    IsBroadcastOp,
)
from bcast.dialects.ub.launch import (
    KERNEL,
    CoreCountOp,
    CoreIndexOp,
    LaunchOp,
    is_kernel,
    kernels,
    may_alias_attributes,
    memory_of,
)
from bcast.dialects.ub.storage import (
    BufferOp,
    BufferType,
    GmType,
    TileOp,
    TileType,
    VersionOp,
    tile_of,
)
from bcast.dialects.ub.vector import (
    ComputeOp,
    ForLanesOp,
    LoadOp,
    StoreOp,
    VectorFunctionOp,
    operand_kinds,
)

__all__ = [
    "KERNEL",
    "UB",
    "AxesOp",
    "AxesType",
    "AxisOp",
    "BufferOp",
    "BufferType",
    "ComputeOp",
    "CopyInOp",
    "CopyOutOp",
    "CoreCountOp",
    "CoreIndexOp",
    "ForLanesOp",
    "FrameExtentsOp",
    "FrameQuery",
    "FrameRankOp",
    "FrameStridesOp",
    "GmType",
    "IsBroadcastOp",
    "LaunchOp",
    "LoadBoxOp",
    "LoadOp",
    "NdDmaOp",
    "ReadScalarOp",
    "StoreOp",
    "TileBoxOp",
    "TileOp",
    "TileType",
    "VectorFunctionOp",
    "VersionOp",
    "is_kernel",
    "kernels",
    "may_alias_attributes",
    "memory_of",
    "operand_kinds",
    "tile_of",
]

UB = Dialect(
    "ub",
    [
        *(BufferOp, TileOp, VersionOp),
        *(CopyInOp, NdDmaOp, CopyOutOp, ReadScalarOp),
        *(ComputeOp, VectorFunctionOp, ForLanesOp, LoadOp, StoreOp),
        *(CoreIndexOp, CoreCountOp, LaunchOp),
        *(AxesOp, AxisOp, FrameRankOp, FrameExtentsOp, FrameStridesOp, IsBroadcastOp),
        *(TileBoxOp, LoadBoxOp),
    ],
    [GmType, BufferType, TileType, AxesType],
)
