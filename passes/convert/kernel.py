"""Builds a kernel: its arguments, its scalars, and a loop nest with the body emitted into it."""

from typing import Generic, TypeVar

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, UnitAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from bcast.dialects import comm, ub
from bcast.dialects.bcast import ExtractOp
from bcast.dialects.bcast.attributes import PeakProof
from bcast.dialects.bcast.candidates import Candidate
from bcast.dialects.bcast.signature import parameter_values
from bcast.dialects.cube.attributes import CubePlan
from bcast.passes.convert.loop_nest import LaunchSite, LoopNest
from bcast.passes.convert.scalars import Scalars
from bcast.passes.convert.tile_emitter import TileEmitter
from bcast.passes.convert.tiling_data import passed_values, received
from bcast.passes.formula.cleanup import erase_dead_ops
from bcast.passes.utils.index_builder import IndexBuilder, named
from bcast.shapes.signature import Input, Output, Parameter

_Data = TypeVar("_Data")


class KernelBuilder(Generic[_Data]):
    """Builds one kernel, which takes the tensors, the host's scalars and the tiling data."""

    def __init__(self, nest: LoopNest[_Data], scalars: Scalars, site: LaunchSite, host_data: _Data):
        self.nest, self.formula, self.scalars = nest, nest.formula, scalars
        signature = self.formula.signature
        tensors = [each for each in signature.parameters if each.name in site.tensors]
        self._site, self._host_data, data = site, host_data, passed_values(host_data)
        types = [value.type for value in (*site.tensors.values(), *site.scalars, *data)]
        self.func = FuncOp(f"{nest.name}.kernel", (types, []))
        self.func.attributes[ub.KERNEL] = UnitAttr()
        if signature.links:
            self.func.attributes[comm.PENDING] = UnitAttr()
        if nest.core_kind is not ub.CoreKind.VECTOR:
            self.func.attributes[ub.CORES] = ub.CoreKindAttr(nest.core_kind)

        entries = [DictionaryAttr({})] * len(types)
        positions: dict[Parameter | None, int] = {each: n for n, each in enumerate(tensors)}
        firsts = {part: e.operands[0] for e in self.formula.images for part in e.operands[1:]}
        for position, tensor in enumerate(tensors):
            aliased = signature.aliased_input(tensor) if isinstance(tensor, Output) else None
            first = firsts.get(tensor) if isinstance(tensor, Input) else None
            entries[position] = ub.argument_attributes(positions.get(aliased), positions.get(first))
        if any(each.data for each in entries):
            self.func.arg_attrs = ArrayAttr(entries)

        arguments = iter(self.func.args)
        self.tensors = {each.name: named(next(arguments), each.name) for each in tensors}
        self.lowered: dict[SSAValue, SSAValue] = {}
        """This maps each scalar of the formula to its value in the kernel."""
        self._passed = {value: next(arguments) for value in scalars.passed}
        for value, argument in self._passed.items():
            argument.name_hint = value.name_hint
        self._received = {value: named(next(arguments), name) for value, name in data.items()}

    def launch(self) -> FuncOp:
        """Emits the kernel, and the host's launch of it. Returns the kernel."""
        kernel, site = self._build(), self._site
        erase_dead_ops(kernel)
        arguments = [*site.tensors.values(), *site.scalars]
        for value, argument in zip(self._received, kernel.args[len(arguments) :], strict=True):
            if argument.first_use is None:
                kernel.body.block.erase_arg(argument)
            else:
                arguments.append(value)
        kernel.update_function_type()
        if kernel.arg_attrs is not None:
            kernel.arg_attrs = ArrayAttr(kernel.arg_attrs.data[: len(arguments)])
        site.build.insert(ub.LaunchOp(kernel, site.cores, arguments))
        return kernel

    def _build(self) -> FuncOp:
        nest, source = self.nest, self.formula.func
        for record in filter(
            None, (nest.plan, CubePlan.of(source), PeakProof.of(source), nest.launch_summary)
        ):
            record.attach(self.func)
        Candidate.attach_all(self.func, Candidate.all_of(source))
        self.func.body.block.add_op(end := ReturnOp())
        build = IndexBuilder(self.func, InsertPoint.before(end))
        data = received(self._host_data, self._received, build)
        nest.bypass_cache(build, self.tensors, data)
        self._read_scalars(build)
        core = build.insert(ub.CoreIndexOp())
        declare = build.at(InsertPoint.before(core))
        number = build.index(core.result).named("core")
        iteration = nest.build_loops(number, declare, self.tensors, data)
        if iteration is not None:
            self._read_scalars(iteration.build, iteration.member)
            tensors = {**self.tensors, **iteration.tensors}
            emitter = TileEmitter(self.formula, iteration, declare, tensors, self.lowered)
            emitter.emit(nest.plan, nest.shortcuts)
        return self.func

    def _read_scalars(self, build: IndexBuilder, member: SSAValue | None = None) -> None:
        """Emits the scalars that are still missing. Those that differ by `member` wait for one."""
        lowered, parameters = (
            self.lowered,
            parameter_values(self.formula.func, self.formula.signature),
        )

        def emit(value: SSAValue, op: Operation) -> None:
            lowered[value] = build.insert(op).results[0]
            lowered[value].name_hint = value.name_hint

        for value, argument in self._passed.items():
            if not isinstance(argument.type, ub.MembersType):
                lowered[value] = argument
            elif member is not None:
                emit(value, ub.MemberOp(argument, member))
        for op in (each for each in self.scalars.in_kernel if each.results[0] not in lowered):
            if isinstance(op, ExtractOp):
                tensor = self.tensors[parameters[op.source].name]
                if not isinstance(tensor.type, ub.MembersType):
                    emit(op.result, ub.ReadScalarOp(tensor))
                elif member is not None:
                    emit(op.result, ub.ReadMemberOp(tensor, member))
            elif all(operand in lowered for operand in op.operands):
                emit(op.results[0], op.clone(lowered))
