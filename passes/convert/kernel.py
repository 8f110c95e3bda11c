"""The kernel: a loop over one core's tiles that loads, computes and stores."""

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IndexType, IntAttr, UnitAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce

from bcast.dialects import pipe, ub
from bcast.dialects.bcast import ExtractOp
from bcast.dialects.elements import element_type
from bcast.dialects.locations import error_at
from bcast.dialects.names import set_name
from bcast.dialects.records import Peak, Plan, target_of
from bcast.dialects.signature import Attr, Output
from bcast.passes.convert.host import CORE_SPLIT
from bcast.passes.convert.scalars import Scalars
from bcast.passes.convert.steps import lower_step
from bcast.passes.convert.transfers import TileTransfers
from bcast.passes.formula import Formula
from bcast.passes.index_builder import Index, IndexBuilder
from bcast.passes.liveness.flow import Kind, flow
from bcast.passes.tiling import Tiling, launch_extent


def kernel_function(formula: Formula, scalars: Scalars, tiling: Tiling, plan: Plan) -> FuncOp:
    target = target_of(formula.func)
    kernel, tensors, lowered = _declare(formula, scalars)
    for record in plan, Peak.of(formula.func), launch_extent(formula, tiling, target):
        if record is not None:
            record.attach(kernel)

    build = IndexBuilder(kernel, InsertPoint.at_end(kernel.body.block))
    for op in scalars.in_kernel:
        new = (
            ub.ReadScalarOp(lowered[op.source]) if isinstance(op, ExtractOp) else op.clone(lowered)
        )
        lowered[op.results[0]] = build.insert(new).results[0]
        new.results[0].name_hint = op.results[0].name_hint
    actions = flow(formula.graph(plan.in_place, plan.early_stores))
    for value in (value for action in actions for value in action.writes):
        tensor = formula.values[value]
        tile_type = ub.TileType(IntAttr(tiling.elements), element_type(tensor.type))
        lowered[tensor] = build.insert(ub.TileOp(tile_type)).tile
        set_name(lowered[tensor], formula.name(value))

    first, trips = _core_range(build, kernel)
    loop = build.insert(pipe.ForOp(trips.value, max_trips=tiling.tiles))
    build.insert(ReturnOp())
    build = build.at(InsertPoint.at_end(loop.body.block))
    tile = (build.index(first) + build.index(loop.trip).named("i")).named("tile")
    transfers = TileTransfers(build, tiling, tile, target)
    for kind, subject, _, _ in actions:
        if kind is Kind.COMPUTE:
            build.insert(lower_step(formula.steps[subject], lowered, transfers.count.value, target))
        elif kind is Kind.STORE:
            for output in formula.stores[subject]:
                transfers.store(lowered[formula.values[subject]], tensors[output.name])
        else:
            source, strides = formula.loads[subject]
            if not (target.broadcast_in_transfer or tiling.is_contiguous(strides)):
                cause = f"'{source.name}' is broadcast, which {target.name} cannot do in a transfer"
                raise error_at(formula.func, cause)
            transfers.load(tensors[source.name], strides, lowered[formula.values[subject]])
    region_dce(kernel.body)
    return kernel


def _declare(
    formula: Formula, scalars: Scalars
) -> tuple[FuncOp, dict[str, SSAValue], dict[SSAValue, SSAValue]]:
    """The empty kernel, its tensors by name, and its arguments by the values that they replace."""
    signature = formula.signature
    tensors = [each for each in signature.parameters if not isinstance(each, Attr)]
    types = [
        *(ub.GmType(tensor.element.type) for tensor in tensors),
        *(value.type for value in scalars.passed),
        *(IndexType() for _ in CORE_SPLIT),
    ]
    entries = [DictionaryAttr({})] * len(types)
    for position, tensor in enumerate(tensors):
        if isinstance(tensor, Output) and (aliased := signature.aliased_input(tensor)) is not None:
            entries[position] = ub.may_alias_attributes(tensors.index(aliased))
    has_entries = any(each.data for each in entries)
    kernel = FuncOp(
        f"{signature.name}.kernel",
        (types, []),
        arg_attrs=ArrayAttr(entries) if has_entries else None,
    )
    kernel.attributes[ub.KERNEL] = UnitAttr()

    by_name: dict[str, SSAValue] = {}
    for tensor, argument in zip(tensors, kernel.args, strict=False):
        by_name[tensor.name] = argument
        set_name(argument, tensor.name)
    lowered: dict[SSAValue, SSAValue] = {
        argument: by_name[parameter.name]
        for argument, parameter in zip(formula.func.args, signature.parameters, strict=False)
        if parameter.name in by_name
    }
    for value, argument in zip(scalars.passed, kernel.args[len(tensors) :], strict=False):
        lowered[value] = argument
        argument.name_hint = value.name_hint
    return kernel, by_name, lowered


def _core_range(build: IndexBuilder, kernel: FuncOp) -> tuple[Index, Index]:
    """This core's first tile, and how many it takes."""
    main_tiles, main_cores = (
        build.index(argument).named(name)
        for argument, name in zip(kernel.args[-len(CORE_SPLIT) :], CORE_SPLIT, strict=True)
    )
    core = build.index(build.insert(ub.CoreIndexOp()).result).named("core")
    is_main = build.compare(core, "slt", main_cores)
    set_name(is_main, "is_main")
    first = core * main_tiles - build.select(is_main, 0, core - main_cores)
    return first.named("first_tile"), build.select(is_main, main_tiles, main_tiles - 1).named(
        "tiles"
    )
