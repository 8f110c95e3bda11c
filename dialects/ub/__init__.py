"""The `ub` dialect says where data lives: tiles, their buffers, and the work done on them.

MLIR and xDSL have a `ub` of their own, for undefined behaviour. No op name is in both, and
`bcast.dialects.registry` loads the two side by side.
"""

from xdsl.ir import Dialect

from bcast.dialects.ub.copies import CopyInOp, CopyOutOp, NdDmaOp, ReadScalarOp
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
    "BufferOp",
    "BufferType",
    "ComputeOp",
    "CopyInOp",
    "CopyOutOp",
    "CoreCountOp",
    "CoreIndexOp",
    "ForLanesOp",
    "GmType",
    "LaunchOp",
    "LoadOp",
    "NdDmaOp",
    "ReadScalarOp",
    "StoreOp",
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
    ],
    [GmType, BufferType, TileType],
)
