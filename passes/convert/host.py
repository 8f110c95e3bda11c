"""The host's two functions: the tiling, and the entry that launches the kernel."""

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IndexType, StringAttr
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce

from bcast.dialects import ub
from bcast.dialects.names import set_name
from bcast.dialects.signature import NAME, Attr, Input, Output, Parameter
from bcast.passes.convert.scalars import Scalars
from bcast.passes.formula import Formula
from bcast.passes.index_builder import IndexBuilder
from bcast.passes.tiling import Tiling

CORE_SPLIT = ("main_tiles", "main_cores")
"""The first `main_cores` cores take `main_tiles` tiles each, and the others one fewer."""


def tiling_function(name: str, tiling: Tiling) -> FuncOp:
    results = ("used_cores", *CORE_SPLIT)
    func = FuncOp(
        f"{name}.tiling",
        ([IndexType()], [IndexType()] * len(results)),
        visibility="private",
        res_attrs=ArrayAttr(DictionaryAttr({NAME: StringAttr(each)}) for each in results),
    )
    build = IndexBuilder(func, InsertPoint.at_end(func.body.block))
    cores = build.index(func.args[0]).named("cores")
    tiles = build.index(tiling.tiles)
    # A launch on no cores is an error, so an empty tensor gets one, with nothing to do.
    used = build.min(cores, build.max(tiles, 1)).named(results[0])
    main_tiles = tiles.ceil_div(used).named(results[1])
    main_cores = (tiles - (main_tiles - 1) * used).named(results[2])
    build.insert(ReturnOp(used.value, main_tiles.value, main_cores.value))
    return func


def lowered_argument(parameter: Parameter) -> tuple[Attribute, DictionaryAttr]:
    if isinstance(parameter, Attr):
        return parameter.element.type, parameter.attributes()
    in_memory = ub.GmType(parameter.element.type)
    if isinstance(parameter, Input):
        return in_memory, parameter.attributes(with_shape=True)
    return in_memory, parameter.attributes(as_argument=True)


def host_function(formula: Formula, scalars: Scalars, tiling: FuncOp, kernel: FuncOp) -> FuncOp:
    parameters = formula.signature.parameters
    types, attributes = zip(*map(lowered_argument, parameters), strict=True)
    func = FuncOp(formula.signature.name, (types, []), arg_attrs=ArrayAttr(attributes))
    for parameter, argument in zip(parameters, func.args, strict=True):
        set_name(argument, parameter.name)

    block = func.body.block
    lowered: dict[SSAValue, SSAValue] = dict(zip(formula.func.args, func.args, strict=False))
    block.add_ops(op.clone(lowered) for op in scalars.on_host)
    cores = ub.CoreCountOp()
    set_name(cores.result, "cores")
    split = CallOp(tiling.sym_name.data, [cores], tiling.function_type.outputs.data)
    for result, name in zip(split.results, ("used_cores", *CORE_SPLIT), strict=True):
        set_name(result, name)
    tensors = [
        argument
        for parameter, argument in zip(parameters, func.args, strict=True)
        if isinstance(parameter, Input | Output)
    ]
    arguments = [*tensors, *(lowered[value] for value in scalars.passed), *split.results[1:]]
    block.add_ops([cores, split, ub.LaunchOp(kernel, split.results[0], arguments), ReturnOp()])
    region_dce(func.body)
    return func
