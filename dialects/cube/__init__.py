"""The `cube` dialect multiplies matrices: from GM through L1, L0A and L0B to L0C, and out again.

Layouts are types, and ops count elements. `fields.py` alone knows the hardware's units.
"""

from xdsl.ir import Dialect

from bcast.dialects.cube.copies import ClearOp, CopyInOp, CopyScalesOp
from bcast.dialects.cube.cores import programs
from bcast.dialects.cube.layouts import (
    AccumulatorType,
    ImageType,
    Layout,
    LeftType,
    RightType,
    ScalesType,
)
from bcast.dialects.cube.products import LoadOp, MmadOp
from bcast.dialects.cube.results import HalfOp, HandOverOp, StoreOp
from bcast.dialects.cube.work import CubeWork

__all__ = [
    "CUBE",
    "AccumulatorType",
    "ClearOp",
    "CopyInOp",
    "CopyScalesOp",
    "CubeWork",
    "HalfOp",
    "HandOverOp",
    "ImageType",
    "Layout",
    "LeftType",
    "LoadOp",
    "MmadOp",
    "RightType",
    "ScalesType",
    "StoreOp",
    "programs",
]

CUBE = Dialect(
    "cube",
    [CopyInOp, CopyScalesOp, ClearOp, LoadOp, MmadOp, StoreOp, HandOverOp, HalfOp],
    [ImageType, ScalesType, LeftType, RightType, AccumulatorType],
)
