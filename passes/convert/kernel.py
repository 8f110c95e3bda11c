"""The kernel: a loop over one core's tiles that loads, computes and stores."""

from collections.abc import Mapping

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntAttr, IntegerAttr, UnitAttr, i64
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import InsertPoint

from bcast.dialects import pipe, ub
from bcast.dialects.bcast import ExtractOp
from bcast.dialects.names import set_name
from bcast.dialects.records import Candidate, Peak, Plan, target_of
from bcast.dialects.signature import Attr, Output
from bcast.passes.capacity import granules
from bcast.passes.convert.scalars import Scalars
from bcast.passes.convert.steps import StepBuilder, new_tile
from bcast.passes.convert.variant import Variant
from bcast.passes.formula import Formula
from bcast.passes.index_builder import Index, IndexBuilder
from bcast.passes.liveness.flow import Kind, flow
from bcast.support.numbers import round_up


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
        formula, variant = self.formula, self.variant
        for record in filter(None, (plan, Peak.of(formula.func), variant.extent)):
            record.attach(self.func)
        Candidate.attach_all(self.func, Candidate.all_of(formula.func))
        self.func.body.block.add_op(end := ReturnOp())
        build = IndexBuilder(self.func, InsertPoint.before(end))
        variant.bypass_cache(build, self.tensors, self.data)
        self._read_scalars(build)
        actions = flow(formula.graph_for(plan, idle=variant.layout.idle))
        types = self._tile_types()
        tiles = {
            value: new_tile(
                build, types[value], formula.name(value), variant.is_kept(value, self.data)
            )
            for action in actions
            for value in action.writes
        }
        core = build.insert(ub.CoreIndexOp())
        declare = build.at(InsertPoint.before(core))

        tile, group, is_first = self._loops(build.index(core.result).named("core"), plan)
        trip = variant.trip(tile, group, is_first, self.data)
        steps = StepBuilder(variant, trip, declare, self.lowered)
        for kind, subject, reads, writes in actions:
            if kind is Kind.COMPUTE and formula.steps[subject] in formula.scratch:
                spread = trip.spread(reads[0], [tiles[value] for value in (*reads, *writes)])
                spread.location = formula.steps[subject].location
            elif kind is Kind.COMPUTE:
                placed = {formula.values[v]: trip.placed(v, tiles[v]) for v in (*reads, *writes)}
                steps.build(formula.steps[subject], placed)
            elif kind is Kind.STORE:
                for output in formula.stores[subject]:
                    trip.store(subject, tiles[subject], self.tensors[output.name])
            else:
                trip.load(subject, self.tensors[formula.loads[subject].tensor.name], tiles[subject])
        return self.func

    def _tile_types(self) -> list[ub.TileType]:
        formula = self.formula
        return [
            ub.TileType(
                IntAttr(round_up(self.variant.capacity(value), granule)),
                *(formula.tile_element(value).type, formula.is_mask(value)),
            )
            for value, granule in enumerate(granules(formula, self.target))
        ]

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

    def _loops(self, core: Index, plan: Plan) -> tuple[Index, Index, SSAValue]:
        """Inside them: the tile's number in its group, the group's, and whether it is the first."""
        build, data, groups = core.builder, self.data, self.variant.extent.groups
        member = (core % data["team_size"]).named("member") if "teams" in data else core
        is_main = build.compare(member, "slt", data["main_cores"])
        set_name(is_main, "is_main")
        main_tiles = build.index(data["main_tiles"])
        first = member * main_tiles - build.select(is_main, 0, member - data["main_cores"])
        trips = build.select(is_main, main_tiles, main_tiles - 1).named("tiles")
        first.named("first_tile")

        group = team = (
            (core // data["team_size"]).named("team") if "teams" in data else build.index(0)
        )
        if groups > 1:
            rounds = (build.index(groups) - team).ceil_div(data["teams"]).named("rounds")
            outer = build.insert(pipe.ForOp(rounds.value, groups))
            build = build.at(InsertPoint.at_end(outer.body.block))
            group = build.index(outer.trip).named("round") * data["teams"] + team
        loop = build.insert(pipe.ForOp(trips.value, self.variant.max_trips))
        if plan.versions:
            loop.max_versions = IntegerAttr(plan.versions, i64)
        group = build.at(InsertPoint.before(loop)).index(group.named("group"))
        build = build.at(InsertPoint.at_end(loop.body.block))
        trip = build.index(loop.trip).named("i")
        is_first = build.compare(trip, "eq", 0)
        return (build.index(first) + trip).named("tile"), group, is_first
