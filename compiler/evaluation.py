"""Picks the kernel that a report describes. For open shapes, as it runs on one set of them."""

import math
from collections.abc import Mapping
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from bcast.dialects import ub
from bcast.dialects.names import name_of
from bcast.dialects.records import Extent, target_of
from bcast.dialects.shapes import is_static
from bcast.dialects.signature import Signature
from bcast.passes.canonicalize_shapes.frame import canonical_shapes, strides
from bcast.passes.index_builder import IndexBuilder
from bcast.passes.tiling import Tiling, extent_of


def kernel_for(host: FuncOp, call: Signature) -> FuncOp:
    """`call` is `host`'s signature at the shapes that are known."""
    launch = next(op for op in host.walk() if isinstance(op, ub.LaunchOp))
    extent = Extent.of(launch.kernel)
    if extent is None or not extent.is_open:
        return launch.kernel
    if not all(is_static(tensor.shape) for tensor in call.inputs):
        flags = (v.index for v in launch.kernel.args if _is_flag(launch, v.index))
        return _specialized(launch.kernel, dict.fromkeys(flags, False))

    # The tiling is written once, in IR, so it is run and not worked out again.
    from bcast.sim.engine.host import host_launch

    unused = dict.fromkeys((parameter.name for parameter in call.parameters), 0)
    found = host_launch(host, call, unused, target_of(host).cores)
    assert found is not None
    data = {
        position: value
        for position, value in enumerate(found.arguments)
        if _is_flag(found.op, position)
        or isinstance(found.op.arguments[position].type, IndexType | ub.AxesType)
    }
    kernel = _specialized(found.op.kernel, data)
    tile = next(
        data[v.index] for v in kernel.args if v.index in data and name_of(v) == "tile_shape"
    )
    _extent(kernel, call, tile if isinstance(tile, tuple) else (tile,)).attach(kernel)
    return kernel


def _is_flag(launch: ub.LaunchOp, position: int) -> bool:
    return isinstance(launch.arguments[position].owner, ub.IsBroadcastOp)


def _specialized(original: FuncOp, arguments: Mapping[int, Any]) -> FuncOp:
    """A copy with these arguments as constants, and without the branches that they rule out."""
    module = original.parent_op()
    assert module is not None
    kernel = original.clone()
    ModuleOp([kernel], dict(module.attributes))
    known: dict[SSAValue, Any] = {
        kernel.args[position]: value for position, value in arguments.items()
    }
    for op in list(kernel.walk()):
        if isinstance(op, ub.TileBoxOp) and op.shape in known:
            known[op.sizes], known[op.count] = known[op.shape], math.prod(known[op.shape])
        elif isinstance(op, arith.XOrIOp) and op.lhs in known:
            known[op.result] = not known[op.lhs]
        elif isinstance(op, scf.IfOp) and op.cond in known:
            taken = op.true_region if known[op.cond] else op.false_region
            body = [each for block in taken.blocks for each in list(block.ops)[:-1]]
            Rewriter.insert_op(
                [taken.block.detach_op(each) for each in body], InsertPoint.before(op)
            )
            Rewriter.erase_op(op)
    constants = IndexBuilder(kernel, InsertPoint.at_start(kernel.body.block))
    for value, number in known.items():
        if value.type == IndexType():
            value.replace_all_uses_with(constants.value(number))
        elif isinstance(value.type, ub.AxesType):
            axes = constants.insert(ub.AxesOp([constants.value(each) for each in number]))
            value.replace_all_uses_with(axes.result)
    return kernel


def _extent(kernel: FuncOp, call: Signature, tile: tuple[int, ...]) -> Extent:
    declared = [*(tensor.aligned_shape for tensor in call.inputs), call.output_shape]
    frame, canonical = canonical_shapes([shape for shape in declared if is_static(shape)])
    copies = (op for op in kernel.walk() if isinstance(op, ub.CopyInOp | ub.NdDmaOp | ub.LoadBoxOp))
    per_tile = {name_of(op.source) for op in copies if op.parent is not kernel.body.block}
    used = {name_of(v) for v in kernel.args if isinstance(v.type, ub.GmType) and v.first_use}
    reads = [
        (tensor, strides(shape) if tensor.name in per_tile else None)
        for tensor, shape in zip(call.inputs, canonical, strict=False)
        if tensor.name in used
    ]
    return extent_of(Tiling(frame, tile[-len(frame) :]), reads, call.outputs, target_of(kernel))
