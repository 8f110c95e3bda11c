"""Prints a kernel in AscendC's static style: its own UB addresses, and its own flag ids."""

from itertools import groupby

from xdsl.dialects import scf
from xdsl.dialects.builtin import i1
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from bcast.backend.copies import CopyPrinter
from bcast.backend.identifiers import Namer
from bcast.backend.instructions import may_saturate, print_instruction
from bcast.backend.launch import printed_arguments
from bcast.backend.scalars import Binds, Expression, ScalarPrinter, cpp_type
from bcast.backend.spreading import print_spreading
from bcast.backend.vector_function import captured_indices, captured_scalars, captured_tiles
from bcast.backend.writer import Writer
from bcast.dialects import pipe, ub
from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.elements import element_of
from bcast.dialects.indices import constant_index
from bcast.dialects.interfaces import PipeWork, work_in
from bcast.dialects.locations import error_at
from bcast.dialects.names import describe, name_of
from bcast.dialects.records import target_of


class KernelPrinter:
    def __init__(self, out: Writer, kernel: FuncOp, functions: dict[ub.VectorFunctionOp, str]):
        self.out, self.kernel, self.functions = out, kernel, functions
        self.target = target_of(kernel)
        self.namer = Namer("saturation", "saturates", *functions.values())
        self.scalars = ScalarPrinter(out, self.namer)
        self.copies = CopyPrinter(self.scalars)
        self._holder: dict[ub.BufferOp, ub.TileOp] = {}
        self._declared: dict[tuple[ub.BufferOp, str, str], Expression] = {}

    def print(self, name: str) -> None:
        out = self.out
        arguments = printed_arguments(self.kernel)
        pointers = {
            argument: self.namer.name(name_of(argument) or f"arg{argument.index}", "ptr")
            for argument in arguments
            if isinstance(argument.type, ub.GmType)
        }
        parameters = []
        for argument in arguments:
            if argument in pointers:
                of, variable = f"__gm__ {element_of(argument.type).cpp}*", pointers[argument]
            else:
                of, variable = cpp_type(argument.type), self.scalars.bind(argument)
            parameters.append(
                f"{of} {variable}" if argument.first_use else f"{of} /* {variable} */"
            )
        out.listing(f"__global__ __vector__ void {name}(", parameters, ")")
        with out.block():
            out.line("InitSocState();")
            if casts := any(map(_is_register_cast, self.kernel.walk())):
                out.line("const int64_t saturation = GetCtrlSpr<60, 60>();")
                out.line("SetCtrlSpr<60, 60>(0);", "each cast says itself whether it saturates")
            if narrows := any(map(may_saturate, self.kernel.walk())):
                out.line("const bool saturates = GetSaturationFlag<SaturationMode::FLOAT>();")
                out.line("SetSaturationFlag<SaturationMode::FLOAT>(false);", "keeps inf and NaN")
            if any(isinstance(op, ub.NdDmaOp | ub.LoadBoxOp) for op in self.kernel.walk()):
                out.line("NdDmaDci();", "NDDMA reads through a cache, which may be stale")
            for argument, pointer in pointers.items():
                tensor = self._variable(argument, "gm")
                out.line(f"GlobalTensor<{element_of(argument.type).cpp}> {tensor};")
                out.line(f"{tensor}.SetGlobalBuffer({pointer});")
            self._block(self.kernel.body.block)
            out.line("PipeBarrier<PIPE_ALL>();")
            if casts:
                out.line("SetCtrlSpr<60, 60>(saturation);")
            if narrows:
                out.line("SetSaturationFlag<SaturationMode::FLOAT>(saturates);")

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
            case ub.VersionOp():
                tile = ub.tile_of(op.tile)
                assert tile is not None
                pitch = tile.home.bytes // element_of(op.tile.type).bytes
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
                scalars.declare(op.result, Expression("GetBlockIdx()"))
            case ub.ReadScalarOp():
                of, name = cpp_type(op.value.type), scalars.bind(op.value)
                out.line(f"const {of} {name} = {scalars.text(op.source)}.GetValue(0);")
            case PipeWork():
                self._work(op)
            case pipe.ForOp():
                self._loop(op.trip, "0", op.trips, "++{}", op.body.block)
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
                self._flag(op)
            case pipe.BarrierOp():
                out.line(f"PipeBarrier<PIPE_{'ALL' if op.pipe is None else op.pipe.data}>();")
            case pipe.FlagOp() | scf.YieldOp() | ReturnOp():
                pass
            case _:
                scalars.define(op)

    def _variable(self, value: SSAValue, role: str) -> str:
        name = self.namer.name(name_of(value) or "unnamed", role)
        self.scalars.expressions[value] = Expression(name)
        return name

    def _buffer(self, op: ub.BufferOp) -> None:
        assert op.address is not None
        if op.memory.data != "UB":
            raise error_at(op, f"a buffer in {op.memory.data} has no spelling in a vector kernel")
        if op.buffer.first_use is not None:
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
        if role in self._declared:
            self.scalars.expressions[op.tile] = self._declared[role]
        elif op.tile.first_use is not None:
            elements = home.bytes * home.copies // element.bytes
            fields = f"TPosition::VECCALC, {self.scalars.text(home.buffer)}, {elements}"
            self.out.line(f"LocalTensor<{element.cpp}> {self._variable(op.tile, 'ub')}({fields});")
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

    def _flag(self, op: pipe.FlagUse) -> None:
        flag, number = op.declaration, constant_index(op.id)
        call = "SetFlag" if isinstance(op, pipe.SetOp) else "WaitFlag"
        id_text = self.scalars.text(op.id) if number is None else f"EVENT_ID{number}"
        why = ""
        if not _is_around_loop(op):
            why = f"{flag.hazard.data} {flag.reason.data}" if isinstance(op, pipe.WaitOp) else ""
        elif _is_first_of_run(op):
            self.out.gap()
            self.out.comment(
                "The first trips have no earlier trip to wait for."
                if isinstance(op, pipe.SetOp)
                else "No flag may stay set."
            )
        self.out.line(f"{call}<HardEvent::{flag.hard_event}>({id_text});", why)


def _branch_or_self(op: Operation) -> Operation | SSAValue:
    return op.cond if isinstance(op, scf.IfOp) and not op.false_region.blocks else op


def _is_register_cast(op: Operation) -> bool:
    is_cast = isinstance(op, PrimitiveOp) and op.primitive.name == "cast"
    return is_cast and not is_scalar(op.results[0].type)


def _is_around_loop(op: pipe.FlagUse) -> bool:
    """Whether it primes or drains a flag that a loop beside it carries from trip to trip."""
    holders = (use.operation.parent_op() for use in op.flag.uses)
    return any(isinstance(each, pipe.ForOp) and each.parent is op.parent for each in holders)


def _is_first_of_run(op: pipe.FlagUse) -> bool:
    earlier = op.prev_op
    while earlier is not None and earlier.dialect_name() == "arith":
        earlier = earlier.prev_op
    return type(earlier) is not type(op)


def _starts_paragraph(op: Operation) -> bool:
    before = op.prev_op
    if isinstance(op.parent_op(), pipe.ForOp):
        if isinstance(op, pipe.ForOp):
            return True
        opens_task = pipe.WaitOp | pipe.BarrierOp
        return isinstance(op, opens_task | pipe.TaskOp) and not isinstance(before, opens_task)
    if isinstance(op, ub.BufferOp | ub.ReadScalarOp):
        return type(before) is not type(op)
    return isinstance(op, ub.CoreIndexOp | pipe.ForOp)
