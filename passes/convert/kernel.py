"""The kernel: a loop over one core's tiles that loads, computes and stores."""

import math
from collections.abc import Mapping

from xdsl.dialects import scf
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntAttr, UnitAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

from bcast.dialects import pipe, ub
from bcast.dialects.bcast import ExtractOp
from bcast.dialects.elements import element_type
from bcast.dialects.names import set_name
from bcast.dialects.records import Peak, Plan, target_of
from bcast.dialects.signature import Attr, Output
from bcast.passes.convert.scalars import Scalars
from bcast.passes.convert.steps import Repeated, lower_step
from bcast.passes.convert.variant import CORE_SPLIT, Variant
from bcast.passes.formula import Formula
from bcast.passes.index_builder import Index, IndexBuilder
from bcast.passes.liveness.flow import Kind, flow


class Kernel:
    """Its arguments are the tensors, the host's scalars, and the tiling `data`."""

    def __init__(
        self, formula: Formula, scalars: Scalars, variant: Variant, data: Mapping[str, Attribute]
    ):
        self.formula, self.scalars, self.variant = formula, scalars, variant
        self.target = target_of(formula.func)
        signature = formula.signature
        tensors = [each for each in signature.parameters if not isinstance(each, Attr)]
        types = [
            *(ub.GmType(each.element.type) for each in tensors),
            *(v.type for v in scalars.passed),
            *data.values(),
        ]
        self.func = FuncOp(f"{variant.name}.kernel", (types, []))
        self.func.attributes[ub.KERNEL] = UnitAttr()

        entries = [DictionaryAttr({})] * len(types)
        for position, tensor in enumerate(tensors):
            if isinstance(tensor, Output) and (aliased := signature.aliased_input(tensor)):
                entries[position] = ub.may_alias_attributes(tensors.index(aliased))
        if any(each.data for each in entries):
            self.func.arg_attrs = ArrayAttr(entries)

        arguments = iter(self.func.args)
        self.tensors: dict[str, SSAValue] = {each.name: next(arguments) for each in tensors}
        self.lowered: dict[SSAValue, SSAValue] = {v: next(arguments) for v in scalars.passed}
        self.data: dict[str, SSAValue] = {name: next(arguments) for name in data}
        for name, argument in (*self.tensors.items(), *self.data.items()):
            set_name(argument, name)
        for value, argument in self.lowered.items():
            argument.name_hint = value.name_hint

    def build(self, plan: Plan) -> FuncOp:
        formula, lowered = self.formula, self.lowered
        for record in filter(None, (plan, Peak.of(formula.func), self.variant.extent)):
            record.attach(self.func)
        build = IndexBuilder(self.func, InsertPoint.at_end(self.func.body.block))
        self._read_scalars(build)
        actions = flow(formula.graph(plan.in_place, plan.early_stores))
        for value in (value for action in actions for value in action.writes):
            tensor, elements = formula.values[value], math.prod(self.variant.extent.tile)
            lowered[tensor] = _new_tile(build, tensor, elements, formula.name(value))
        repeated = self._load_once(build)

        first, trips = self._core_range(build)
        loop = build.insert(pipe.ForOp(trips.value, self.variant.max_trips))
        build.insert(ReturnOp())
        build = build.at(InsertPoint.at_end(loop.body.block))
        tile = (build.index(first) + build.index(loop.trip).named("i")).named("tile")
        transfers = self.variant.transfers(build, tile, self.data)
        for kind, subject, _, _ in actions:
            if kind is Kind.COMPUTE:
                step, count = formula.steps[subject], transfers.count.value
                build.insert(lower_step(step, lowered, repeated, count, self.target))
            elif kind is Kind.STORE:
                for output in formula.stores[subject]:
                    transfers.store(lowered[formula.values[subject]], self.tensors[output.name])
            else:
                source = formula.loads[subject]
                transfers.load(
                    source, self.tensors[source.tensor.name], lowered[formula.values[subject]]
                )
        return self.func

    def _read_scalars(self, build: IndexBuilder) -> None:
        parameters = zip(self.formula.func.args, self.formula.signature.parameters, strict=False)
        names: dict[SSAValue, str] = {argument: each.name for argument, each in parameters}
        for op in self.scalars.in_kernel:
            new = (
                ub.ReadScalarOp(self.tensors[names[op.source]])
                if isinstance(op, ExtractOp)
                else op.clone(self.lowered)
            )
            self.lowered[op.results[0]] = build.insert(new).results[0]
            new.results[0].name_hint = op.results[0].name_hint

    def _load_once(self, build: IndexBuilder) -> dict[SSAValue, Repeated]:
        """A register's worth of each input that turns out to have one element."""
        repeated = {}
        for value, source in self.formula.loads.items():
            if (flag := self.variant.repeats(source)) is not None:
                tensor, name, lanes = (
                    self.formula.values[value],
                    source.tensor.name,
                    self.target.lanes,
                )
                tile = _new_tile(build, tensor, lanes, f"{name}_once")
                fill = ub.NdDmaOp(
                    self.tensors[name], build.value(0), tile, [build.value(lanes)], [build.value(0)]
                )
                repeated[tensor] = Repeated(tile, self.data[flag]), fill
        for each, fill in repeated.values():
            build.insert(scf.IfOp(each.when, [], Region(Block([fill, scf.YieldOp()]))))
        return {tensor: each for tensor, (each, _) in repeated.items()}

    def _core_range(self, build: IndexBuilder) -> tuple[Index, Index]:
        """This core's first tile, and how many it takes."""
        main_tiles, main_cores = (build.index(self.data[name]) for name in CORE_SPLIT)
        core = build.index(build.insert(ub.CoreIndexOp()).result).named("core")
        is_main = build.compare(core, "slt", main_cores)
        set_name(is_main, "is_main")
        first = core * main_tiles - build.select(is_main, 0, core - main_cores)
        trips = build.select(is_main, main_tiles, main_tiles - 1)
        return first.named("first_tile"), trips.named("tiles")


def _new_tile(build: IndexBuilder, tensor: SSAValue, elements: int, name: str) -> SSAValue:
    tile = build.insert(ub.TileOp(ub.TileType(IntAttr(elements), element_type(tensor.type)))).tile
    set_name(tile, name)
    return tile
