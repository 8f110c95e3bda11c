"""Prints the program of one core.

It uses AscendC's static tensor style, in which the kernel chooses its own addresses and flag ids
and has no `TPipe` or `TQue`.
"""

from collections.abc import Mapping
from itertools import groupby

from xdsl.dialects import arith, scf
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from bcast.backend.ascendc.comm import CommPrinter
from bcast.backend.ascendc.copies import CopyPrinter
from bcast.backend.ascendc.cube import CubePrinter, print_legend
from bcast.backend.ascendc.flags import print_flag
from bcast.backend.ascendc.helpers import Helper
from bcast.backend.ascendc.images import print_offsets, print_parts, print_runs
from bcast.backend.ascendc.instructions import print_instruction, print_on_rows
from bcast.backend.ascendc.members import print_lookup
from bcast.backend.ascendc.modes import modes_for
from bcast.backend.ascendc.reductions import print_accumulate, print_reduce, print_table_op
from bcast.backend.ascendc.scalars import Expression, Precedence, ScalarPrinter, is_printed
from bcast.backend.ascendc.spreading import print_spreading
from bcast.backend.ascendc.storage import StoragePrinter
from bcast.backend.ascendc.vector_function import print_call
from bcast.dialects import comm, cube, pipe, ub
from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import element_of
from bcast.dialects.interfaces import PipeWork
from bcast.dialects.ub import CoreKind
from bcast.dialects.utils.indices import constant_index
from bcast.shapes.elements import E8M0, F16
from bcast.targets.model import VECTOR_CORES_PER_CUBE


class ProgramPrinter:
    """Prints the body of a kernel for one `kind` of core, and delegates each family of ops."""

    def __init__(
        self,
        scalars: ScalarPrinter,
        kernel: FuncOp,
        kind: CoreKind,
        functions: dict[ub.VectorFunctionOp, str],
    ):
        self.scalars, self.out = scalars, scalars.out
        self.kernel, self.kind, self.functions = kernel, kind, functions
        self.target, self.copies = target_of(kernel), CopyPrinter(scalars)
        self.storage, self.comm = StoragePrinter(scalars), CommPrinter(scalars, kernel)

    def print(self, variables: Mapping[int, str]) -> None:
        """Prints the program. `variables` has the C++ name of each kernel argument, by position."""
        out, ops = self.out, list(self.kernel.walk())
        with modes_for(out, self.kind, ops):
            if any(isinstance(op, ub.NdDmaOp | ub.LoadBoxOp) for op in ops):
                out.line("NdDmaDci();", "NDDMA reads through a cache, which may be stale")
            for argument in self.kernel.args:
                if argument.first_use is not None:
                    self._argument(argument, variables[argument.index])
            print_legend(out, ops)
            self._block(self.kernel.body.block)
            out.line("PipeBarrier<PIPE_ALL>();")

    def _argument(self, argument: SSAValue, variable: str) -> None:
        """Binds a kernel argument to its variable. A pointer to GM becomes a `GlobalTensor`."""
        if not isinstance(argument.type, ub.GmType):
            self.scalars.expressions[argument] = Expression(variable)
            return
        tensor = self.scalars.bind_as(argument, "gm")
        element, why = self.scalars.spelling.element_of(argument), ""
        if element_of(argument.type) is E8M0:
            element, why = F16.cpp, "scales are copied in pairs, as 16-bit elements"
            variable = f"reinterpret_cast<__gm__ {element}*>({variable})"
        self.out.line(f"GlobalTensor<{element}> {tensor};", why)
        self.out.line(f"{tensor}.SetGlobalBuffer({variable});")

    def _block(self, block: Block) -> None:
        for _, alike in groupby(block.ops, key=_branch_or_self):
            op, *others = alike
            if _starts_paragraph(op):
                self.out.gap()
            if isinstance(op, scf.IfOp) and not op.results:
                self._branch(op, others)
            else:
                self._op(op)

    def _branch(self, op: scf.IfOp, others: list[Operation]) -> None:
        """Prints one `if` for `op` and `others`, which have the same condition and no `else`."""
        self.copies.declare_ahead(op)
        with self.out.block(f"if ({self.scalars.text(op.cond)})"), self.copies.scope():
            for each in op, *others:
                self._block(each.regions[0].block)
        if op.false_region.blocks:
            head, region = "else", op.false_region
            match list(region.ops):
                case [scf.IfOp() as inner, _] if not inner.false_region.blocks:
                    head, region = f"else if ({self.scalars.text(inner.cond)})", inner.true_region
            with self.out.block(head), self.copies.scope():
                self._block(region.block)

    def _op(self, op: Operation) -> None:
        out, scalars = self.out, self.scalars
        match op:
            case ub.BufferOp():
                self.storage.buffer(op)
            case ub.TileOp() if isinstance(op.tile.type, comm.StageType):
                self.comm.stage(op)
            case ub.TileOp():
                self.storage.tile(op)
            case ub.VersionOp() | arith.SelectOp() if not is_printed(op.results[0]):
                pass
            case ub.VersionOp():
                self.storage.version(op)
            case ub.TileBoxOp():
                out.uses.helpers.add(Helper.TILE_BOX)
                self._struct(op, "box", "bcast::TileBox")
            case ub.FootprintOp():
                out.uses.helpers.add(Helper.FOOTPRINT)
                stem = scalars.spelling.name_of(op.offset) or "part"
                self._struct(op, stem, "bcast::FootprintOf")
            case ub.FindMemberOp() | ub.MemberOp() | ub.ReadMemberOp():
                print_lookup(op, scalars)
            case ub.CoreIndexOp():
                scalars.declare(op.result, self._block_index())
            case cube.HalfOp():
                scalars.declare(op.result, Expression("GetSubBlockIdx()"))
            case pipe.CounterOp():
                out.line(f"int64_t {scalars.bind_as(op.counter, '')} = 0;")
            case pipe.CountOp():
                self._count(op)
            case cube.CubeWork():
                CubePrinter(scalars).print(op)
            case ub.ReadScalarOp():
                of, name = scalars.type_of(op.value), scalars.bind(op.value)
                out.line(f"const {of} {name} = {scalars.text(op.source)}.GetValue(0);")
            case _ if op.dialect_name() == comm.COMM.name:
                self.comm.print(op)
            case scf.WhileOp() if not op.operands and not op.results:
                with out.block("while (true)"), self.copies.scope():
                    self._block(op.before_region.block)
                    self._block(op.after_region.block)
            case scf.ConditionOp():
                with out.block(f"if (!{scalars.text(op.condition, Precedence.ATOM)})"):
                    out.line("break;")
            case PipeWork():
                self._work(op)
            case pipe.ForOp() | scf.ForOp() if not op.results:
                with out.block(self._loop_head(op)), self.copies.scope():
                    self._block(op.body.block)
            case ub.BypassCacheOp():
                hint = "SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE)"
                out.line(f"{scalars.text(op.tensor)}.{hint};", "each byte is read only once")
            case pipe.TaskOp():
                self._block(op.body.block)
            case pipe.FlagUse():
                print_flag(op, scalars)
            case pipe.BarrierOp():
                out.line(f"PipeBarrier<PIPE_{'ALL' if op.pipe is None else op.pipe.data.unit}>();")
            case pipe.FlagOp() | scf.YieldOp() | ReturnOp():
                pass
            case _:
                scalars.define(op)

    def _struct(self, op: ub.TileBoxOp | ub.FootprintOp, stem: str, function: str) -> None:
        """Prints a call of `function`, and binds the results of `op` to the returned fields."""
        name = self.scalars.namer.name(stem)
        self.out.call(f"const auto {name} = {function}", *map(self.scalars.text, op.operands))
        for result, field in zip(op.results, op.FIELDS, strict=True):
            self.scalars.expressions[result] = Expression(f"{name}.{field}")

    def _block_index(self) -> Expression:
        if self.kind is CoreKind.VECTOR and ub.core_kind(self.kernel) is CoreKind.MIXED:
            return Expression(f"GetBlockIdx() / {VECTOR_CORES_PER_CUBE}", Precedence.PRODUCT)
        return Expression("GetBlockIdx()")

    def _count(self, op: pipe.CountOp) -> None:
        """Prints a read of a counter. Its own loop needs no copy, as only the step changes it."""
        parent, count = op.parent_op(), self.scalars.expressions[op.counter]
        if isinstance(parent, pipe.ForOp) and parent.counter is op.counter:
            self.scalars.expressions[op.result] = count
        else:
            self.out.line(f"const int64_t {self.scalars.bind(op.result)} = {count.text};")

    def _loop_head(self, op: pipe.ForOp | scf.ForOp) -> str:
        text, name = self.scalars.text, self.scalars.bind(op.body.block.args[0])
        step = f"++{name}"
        if isinstance(op, pipe.ForOp):
            start, end = "0", op.trip_count
            if op.counter is not None:
                step += f", ++{text(op.counter)}"
        else:
            start, end = text(op.lb), op.ub
            if constant_index(op.step) != 1:
                step = f"{name} += {text(op.step)}"
        return f"for (int64_t {name} = {start}; {name} < {text(end, Precedence.SUM)}; {step})"

    def _work(self, op: PipeWork) -> None:
        self.storage.note_buffer_reuse(op)
        match op:
            case ub.CopyInOp():
                self.copies.copy_in(op)
            case ub.NdDmaOp():
                self.copies.nddma(op)
            case ub.LoadBoxOp():
                self.copies.load_box(op)
            case ub.CopyOutOp():
                self.copies.copy_out(op)
            case ub.UbBroadcastOp():
                print_spreading(op, self.scalars)
            case ub.RunsOp():
                print_runs(op, self.scalars)
            case ub.OffsetsOp():
                print_offsets(op, self.scalars)
            case ub.PartsOp():
                print_parts(op, self.scalars)
            case ub.ReduceTileOp():
                print_reduce(op, self.scalars)
            case ub.TableOp():
                print_table_op(op, self.scalars)
            case ub.AccumulateOp():
                print_accumulate(op, self.scalars)
            case ub.ComputeOp():
                print_instruction(op, self.scalars, self.target)
            case ub.ComputeRowsOp():
                print_on_rows(op, self.scalars, self.target)
            case ub.VectorFunctionOp():
                print_call(op, self.functions[op], self.scalars, self.target)
            case _:
                self.scalars.define(op)


def _branch_or_self(op: Operation) -> Operation | SSAValue:
    """Returns a key that is equal for adjacent ops that can share one `if`."""
    return op.cond if isinstance(op, scf.IfOp) and not op.false_region.blocks else op


def _starts_paragraph(op: Operation) -> bool:
    """Returns whether a blank line goes before `op`."""
    before = op.prev_op
    if isinstance(op.parent_op(), pipe.ForOp):
        opens_task = pipe.WaitOp | pipe.BarrierOp
        is_task = isinstance(op, opens_task | pipe.TaskOp | pipe.ForOp)
        return is_task and not isinstance(before, opens_task)
    if isinstance(op, ub.BufferOp | ub.ReadScalarOp):
        return type(before) is not type(op)
    return isinstance(op, ub.CoreIndexOp | pipe.ForOp)
