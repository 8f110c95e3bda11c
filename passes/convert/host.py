"""The host's entry: it computes on attributes, picks a kernel, tiles for it and launches it."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IndexType
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import InsertPoint

from bcast.dialects import ub
from bcast.dialects.names import set_name
from bcast.dialects.signature import Attr, Input, Parameter
from bcast.passes.convert.scalars import Scalars
from bcast.passes.formula import Formula
from bcast.passes.index_builder import IndexBuilder


class Host:
    def __init__(self, formula: Formula, scalars: Scalars):
        parameters = formula.signature.parameters
        types, attributes = zip(*map(_argument, parameters), strict=True)
        self.func = FuncOp(formula.signature.name, (types, []), arg_attrs=ArrayAttr(attributes))
        self.tensors: dict[str, SSAValue] = {}
        for parameter, argument in zip(parameters, self.func.args, strict=True):
            set_name(argument, parameter.name)
            if not isinstance(parameter, Attr):
                self.tensors[parameter.name] = argument

        lowered: dict[SSAValue, SSAValue] = dict(
            zip(formula.func.args, self.func.args, strict=False)
        )
        cores, end = ub.CoreCountOp(), ReturnOp()
        self.func.body.block.add_ops([*(op.clone(lowered) for op in scalars.on_host), cores, end])
        self.scalars = [lowered[value] for value in scalars.passed]
        self.cores = cores.result
        set_name(self.cores, "cores")
        self._build = IndexBuilder(self.func, InsertPoint.before(end))

    def branches(self, ranks: Sequence[int]) -> list[IndexBuilder]:
        """A place for each rank's launch. A frame takes the first rank that it fits."""
        build, places = self._build, []
        if len(ranks) > 1:
            frame_rank = build.index(build.insert(ub.FrameRankOp(IndexType())).result).named("rank")
        for rank in ranks[:-1]:
            fits, build = build.branches(build.compare(frame_rank, "sle", rank))
            places.append(fits)
        return [*places, build]


def _argument(parameter: Parameter) -> tuple[Attribute, DictionaryAttr]:
    if isinstance(parameter, Attr):
        return parameter.element.type, parameter.attributes()
    in_memory = ub.GmType(parameter.element.type)
    if isinstance(parameter, Input):
        return in_memory, parameter.attributes(with_shape=True)
    return in_memory, parameter.attributes(as_argument=True)
