"""Prints a core's program in AscendC's static style: its own addresses, and its own flag ids."""

from collections.abc import Mapping
from itertools import groupby

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from bcast.backend.comm import CommPrinter
from bcast.backend.copies import CopyPrinter
from bcast.backend.cube import POSITIONS, CubePrinter, legend
from bcast.backend.flags import print_flag
from bcast.backend.instructions import may_saturate, print_instruction
from bcast.backend.scalars import Binds, Expression, ScalarPrinter, cpp_type, is_printed
from bcast.backend.spreading import print_spreading
from bcast.backend.vector_function import captured_indices, captured_scalars, captured_tiles
from bcast.dialects import comm, cube, pipe, ub
from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.elements import E8M0, F16, element_of
from bcast.dialects.indices import constant_index
from bcast.dialects.interfaces import PipeWork, work_in
from bcast.dialects.locations import error_at
from bcast.dialects.names import describe, name_of
from bcast.dialects.records import target_of
from bcast.dialects.ub import CoreKind
from bcast.targets.model import VECTOR_CORES_IN_A_GROUP


class ProgramPrinter:
    """Prints what one `kind` of core does."""

    def __init__(
        self,
        scalars: ScalarPrinter,
        kernel: FuncOp,
        kind: CoreKind,
        functions: dict[ub.VectorFunctionOp, str],
    ):
        self.scalars, self.out, self.namer = scalars, scalars.out, scalars.namer
        self.kernel, self.kind, self.functions = kernel, kind, functions
        self.target, self.copies = target_of(kernel), CopyPrinter(scalars)
        self._holder: dict[ub.BufferOp, ub.TileOp] = {}
        self._declared: dict[tuple[ub.BufferOp, str, str], Expression] = {}

    def print(self, variables: Mapping[int, str]) -> None:
        """`variables` are the kernel's parameters, by position."""
        out, ops = self.out, list(self.kernel.walk())
        mode = None
        if self.kind is CoreKind.CUBE:
            mode = "48, 48", 1, "keeps inf and NaN"
        elif any(map(_is_register_cast, ops)):
            mode = "60, 60", 0, "each cast says itself whether it saturates"
        if mode is not None:
            out.line(f"const int64_t saturation = GetCtrlSpr<{mode[0]}>();")
            out.line(f"SetCtrlSpr<{mode[0]}>({mode[1]});", mode[2])
        if narrows := any(map(may_saturate, ops)):
            out.line("const bool saturates = GetSaturationFlag<SaturationMode::FLOAT>();")
            out.line("SetSaturationFlag<SaturationMode::FLOAT>(false);", "keeps inf and NaN")
        if any(isinstance(op, ub.NdDmaOp | ub.LoadBoxOp) for op in ops):
            out.line("NdDmaDci();", "NDDMA reads through a cache, which may be stale")
        for argument in (each for each in self.kernel.args if each.first_use):
            self._argument(argument, variables[argument.index])
        for number, line in enumerate(legend(ops)):
            if not number:
                out.gap()
            out.comment(line)
        self._block(self.kernel.body.block)
        out.line("PipeBarrier<PIPE_ALL>();")
        if mode is not None:
            out.line(f"SetCtrlSpr<{mode[0]}>(saturation);")
        if narrows:
            out.line("SetSaturationFlag<SaturationMode::FLOAT>(saturates);")

    def _argument(self, argument: SSAValue, variable: str) -> None:
        if not isinstance(argument.type, ub.GmType):
            self.scalars.expressions[argument] = Expression(variable)
            return
        tensor, element, why = self._variable(argument, "gm"), element_of(argument.type), ""
        if element is E8M0:
            element, why = F16, "scales move in pairs"
            variable = f"reinterpret_cast<__gm__ {element.cpp}*>({variable})"
        self.out.line(f"GlobalTensor<{element.cpp}> {tensor};", why)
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
        """`others` follow it with the same condition, and none has an `else`."""
        self.copies.declare_ahead(op)
        with self.out.block(f"if ({self.scalars.text(op.cond)})"), self.copies.scope():
            for each in op, *others:
                self._block(each.regions[0].block)
        if op.false_region.blocks:
            match list(op.false_region.ops):
                case [scf.IfOp() as inner, _] if not inner.false_region.blocks:
                    head, block = (
                        f"else if ({self.scalars.text(inner.cond)})",
                        inner.true_region.block,
                    )
                case _:
                    head, block = "else", op.false_region.block
            with self.out.block(head), self.copies.scope():
                self._block(block)

    def _op(self, op: Operation) -> None:
        out, scalars = self.out, self.scalars
        match op:
            case ub.BufferOp():
                self._buffer(op)
            case ub.TileOp():
                self._tile(op)
            case ub.VersionOp() | arith.SelectOp() if not is_printed(op.results[0]):
                pass
            case ub.VersionOp():
                tile = ub.tile_of(op.tile)
                assert tile is not None
                pitch = 8 * tile.home.bytes // element_of(op.tile.type).bits
                text = f"{scalars.text(op.tile)}[{scalars.text(op.slot, Binds.PRODUCT)} * {pitch}]"
                scalars.expressions[op.version] = Expression(text)
            case ub.TileBoxOp() | ub.FootprintOp():
                is_tile = isinstance(op, ub.TileBoxOp)
                box = self.namer.name("box" if is_tile else name_of(op.offset) or "part")
                head = f"const auto {box} = bcast::{'TileBox' if is_tile else 'FootprintOf'}("
                out.listing(head, list(map(scalars.text, op.operands)), ");")
                for result, field in zip(op.results, op.FIELDS, strict=True):
                    scalars.expressions[result] = Expression(f"{box}.{field}")
            case ub.CoreIndexOp():
                is_paired = self.kind is CoreKind.VECTOR and ub.core_kind(self.kernel) != self.kind
                paired = Expression(f"GetBlockIdx() / {VECTOR_CORES_IN_A_GROUP}", Binds.PRODUCT)
                scalars.declare(op.result, paired if is_paired else Expression("GetBlockIdx()"))
            case cube.HalfOp():
                scalars.declare(op.result, Expression("GetSubBlockIdx()"))
            case pipe.CounterOp():
                out.line(f"int64_t {self._variable(op.counter, '')} = 0;")
            case pipe.CountOp():
                self._count(op)
            case cube.CubeWork():
                CubePrinter(scalars).print(op)
            case ub.ReadScalarOp():
                of, name = cpp_type(op.value.type), scalars.bind(op.value)
                out.line(f"const {of} {name} = {scalars.text(op.source)}.GetValue(0);")
            case _ if op.dialect_name() == comm.COMM.name:
                CommPrinter(scalars, self.kernel).print(op)
            case scf.WhileOp() if not op.operands and not op.results:
                with out.block("while (true)"), self.copies.scope():
                    self._block(op.before_region.block)
                    self._block(op.after_region.block)
            case scf.ConditionOp():
                with out.block(f"if (!{scalars.text(op.condition, Binds.ATOM)})"):
                    out.line("break;")
            case PipeWork():
                self._work(op)
            case pipe.ForOp():
                counts = "" if op.counter is None else f", ++{scalars.text(op.counter)}"
                self._loop(op.trip, "0", op.trips, "++{}" + counts, op.body.block)
            case scf.ForOp() if not op.results:
                step = (
                    "++{}" if constant_index(op.step) == 1 else f"{{}} += {scalars.text(op.step)}"
                )
                self._loop(op.body.block.args[0], scalars.text(op.lb), op.ub, step, op.body.block)
            case ub.BypassCacheOp():
                out.line(
                    f"{scalars.text(op.tensor)}.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);",
                    "read once",
                )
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

    def _variable(self, value: SSAValue, role: str) -> str:
        name = self.namer.name(name_of(value) or "unnamed", role)
        self.scalars.expressions[value] = Expression(name)
        return name

    def _count(self, op: pipe.CountOp) -> None:
        """Within a trip of its own loop, the counter stands still."""
        holder, count = op.parent_op(), self.scalars.expressions[op.counter]
        if isinstance(holder, pipe.ForOp) and holder.counter is op.counter:
            self.scalars.expressions[op.result] = count
        else:
            self.out.line(f"const int64_t {self.scalars.bind(op.result)} = {count.text};")

    def _buffer(self, op: ub.BufferOp) -> None:
        assert op.address is not None
        if any(tile.tile.first_use for tile in op.tiles):
            size = f"{op.copies} x {op.bytes} B" if op.copies > 1 else f"{op.bytes} B"
            holds = ", then ".join(name for name, _ in groupby(describe(t.tile) for t in op.tiles))
            holds += ", kept from the first trip" * any(tile.is_always_kept for tile in op.tiles)
            code = (
                f"constexpr uint32_t {self._variable(op.buffer, 'addr')} = {op.address.value.data};"
            )
            self.out.line(code, f"{size}: {holds}")

    def _tile(self, op: ub.TileOp) -> None:
        element, home = element_of(op.tile.type), op.home
        role = home, describe(op.tile), element.cpp
        if isinstance(op.tile.type, comm.StageType):
            CommPrinter(self.scalars, self.kernel).stage(op, self._variable(op.tile, "stage"))
        elif role in self._declared:
            self.scalars.expressions[op.tile] = self._declared[role]
        elif op.tile.first_use is not None:
            if (memory := home.memory.data) != op.tile.type.MEMORY:
                raise error_at(home, f"a plain tile in {memory} has no spelling in AscendC")
            elements = 8 * home.bytes * home.copies // element.bits
            fields = f"TPosition::{POSITIONS[memory]}, {self.scalars.text(home.buffer)}, {elements}"
            self.out.line(
                f"LocalTensor<{element.cpp}> {self._variable(op.tile, memory.lower())}({fields});"
            )
            self._declared[role] = self.scalars.expressions[op.tile]

    def _loop(self, trip: SSAValue, start: str, end: SSAValue, step: str, body: Block) -> None:
        name, bound = self.scalars.bind(trip), self.scalars.text(end, Binds.SUM)
        head = f"for (int64_t {name} = {start}; {name} < {bound}; {step.format(name)})"
        with self.out.block(head), self.copies.scope():
            self._block(body)

    def _work(self, op: PipeWork) -> None:
        self._note_new_roles(op)
        text = self.scalars.text
        if isinstance(op, ub.CopyInOp):
            self.copies.copy_in(op)
        elif isinstance(op, ub.NdDmaOp):
            self.copies.nddma(op)
        elif isinstance(op, ub.LoadBoxOp):
            self.copies.load_box(op)
        elif isinstance(op, ub.Spreading):
            print_spreading(op, self.scalars)
        elif isinstance(op, ub.CopyOutOp):
            self.copies.copy_out(op)
        elif isinstance(op, ub.ComputeOp):
            print_instruction(op, self.scalars, self.target)
        elif not isinstance(op, ub.VectorFunctionOp):
            self.scalars.define(op)
        else:
            operands = [f"UbAddress({text(tile)})" for tile in captured_tiles(op)]
            operands += map(text, captured_scalars(op))
            for value in captured_indices(op):
                step = f"{text(value, Binds.LOGIC)} ? 0 : {self.target.lanes}"
                operands.append(step if value.type == i1 else self.scalars.cast(value, "uint32_t"))
            if op.rows is not None:
                operands.append(self.scalars.cast(op.rows.count, "uint16_t"))
            operands.append(self.scalars.cast(op.sweep.count, "uint32_t"))
            self.out.listing(f"asc_vf_call<{self.functions[op]}>(", operands, ");")

    def _note_new_roles(self, op: Operation) -> None:
        changes = []
        for tile in (ub.tile_of(value) for work in work_in(op) for value in work.writes()):
            if tile is not None:
                before, self._holder[tile.home] = self._holder.get(tile.home, tile), tile
                if describe(before.tile) != describe(tile.tile):
                    names = map(describe, (tile.home.buffer, before.tile, tile.tile))
                    changes.append("{}: {} -> {}".format(*names))
        if changes:
            self.out.comment("; ".join(changes))


def _branch_or_self(op: Operation) -> Operation | SSAValue:
    return op.cond if isinstance(op, scf.IfOp) and not op.false_region.blocks else op


def _is_register_cast(op: Operation) -> bool:
    is_cast = isinstance(op, PrimitiveOp) and op.primitive.name == "cast"
    return is_cast and not is_scalar(op.results[0].type)


def _starts_paragraph(op: Operation) -> bool:
    before = op.prev_op
    if isinstance(op.parent_op(), pipe.ForOp):
        opens_task = pipe.WaitOp | pipe.BarrierOp
        is_task = isinstance(op, opens_task | pipe.TaskOp | pipe.ForOp)
        return is_task and not isinstance(before, opens_task)
    if isinstance(op, ub.BufferOp | ub.ReadScalarOp):
        return type(before) is not type(op)
    return isinstance(op, ub.CoreIndexOp | pipe.ForOp)
