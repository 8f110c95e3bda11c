"""Prints a `ub.vector_function` as a free function on registers.

Every value has 64 lanes of 32 bits. A narrower element takes the low bits of its lane, an i64 takes
a pair of registers, and a bool is a bit of a mask.
"""

from collections.abc import Container

from xdsl.dialects import arith
from xdsl.dialects.builtin import VectorType, i1
from xdsl.ir import Block, Operation, SSAValue

from bcast.backend.helpers import Helper
from bcast.backend.identifiers import Namer
from bcast.backend.scalars import Binds, ScalarPrinter, cpp_type
from bcast.backend.writer import Writer
from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.elements import BOOL, Element, element_of
from bcast.dialects.indices import constant_index
from bcast.dialects.names import name_of
from bcast.dialects.ub.registers import is_spent
from bcast.targets.model import Instruction, Target

_UNPACKING = {1: "DIST_UNPACK4_B8", 2: "DIST_UNPACK_B16"}
_PACKING = {1: "DIST_PACK4_B32", 2: "DIST_PACK_B32"}
_BYTES_AS_LANES = "(Reg::RegTensor<int32_t>&)bytes"


def captured_tiles(op: ub.VectorFunctionOp) -> list[SSAValue]:
    return list(dict.fromkeys(each.tile for each in op.accesses))


def _captured_indices(op: ub.VectorFunctionOp) -> list[SSAValue]:
    """The pitches that are not constants, and the flags of loads that may repeat.

    A flag is passed as the load's step from trip to trip, which is 0 if it repeats.
    """
    found: list[SSAValue | None] = []
    for each in op.accesses:
        found.append(each.pitch if each.pitch and constant_index(each.pitch) is None else None)
        found.append(each.repeats if isinstance(each, ub.LoadOp) else None)
    return list(dict.fromkeys(filter(None, found)))


def _captured_scalars(op: ub.VectorFunctionOp) -> list[SSAValue]:
    operands = (v for each in op.walk() if isinstance(each, PrimitiveOp) for v in each.inputs)
    scalars = (value for value in dict.fromkeys(operands) if is_scalar(value.type))
    return [value for value in scalars if not isinstance(value.owner, arith.ConstantOp)]


def print_constants(out: Writer, used: Container[str], target: Target) -> None:
    """Define the `used` constants of the target, which instructions take as template arguments.

    They are at file scope, because GCC 12 fails on one that is local to a function template.
    """
    out.gap()
    for name, value in target.constants.items():
        if name in used:
            struct, _, fields = value.removesuffix("}").partition("{")
            out.listing(f"static constexpr {struct} {name}{{", fields.split(", "), "};")


def print_call(op: ub.VectorFunctionOp, name: str, scalars: ScalarPrinter, target: Target) -> None:
    """With an argument for each of `VectorFunctionPrinter`'s parameters."""
    scalars.out.uses.helpers.add(Helper.UB_ADDRESS)
    arguments = [f"UbAddress({scalars.text(tile)})" for tile in captured_tiles(op)]
    arguments += map(scalars.text, _captured_scalars(op))
    for value in _captured_indices(op):
        if value.type == i1:
            arguments.append(f"{scalars.text(value, Binds.LOGIC)} ? 0 : {target.lanes}")
        else:
            arguments.append(scalars.cast(value, "uint32_t"))
    if op.rows is not None:
        arguments.append(scalars.cast(op.rows.count, "uint16_t"))
    arguments.append(scalars.cast(op.sweep.count, "uint32_t"))
    scalars.out.call(f"asc_vf_call<{name}>", *arguments)


def _register_type(element: Element, cpp: str | None = None) -> str:
    """`cpp` is another type of the element's size."""
    if element is BOOL:
        return "Reg::MaskReg"
    pair = ", Reg::RegTraitNumTwo" if element.bytes == 8 else ""
    return f"Reg::RegTensor<{cpp or element.cpp}{pair}>"


class VectorFunctionPrinter:
    """The parameters are the captured tiles, scalars and indices, and then the loops' counts."""

    def __init__(self, out: Writer, op: ub.VectorFunctionOp, target: Target):
        self.out, self.op, self.target = out, op, target
        self.namer = Namer("count", "trips", "i", "mask", "all", "bytes", "rows", "row", "left")
        self.scalars = ScalarPrinter(out, self.namer)
        self.names: dict[SSAValue, str] = {}
        primitives = (each for each in op.walk() if isinstance(each, PrimitiveOp))
        self.instructions = {each: op.instruction(each, target) for each in primitives}

    def print(self, name: str) -> None:
        out, op, lanes = self.out, self.op, self.target.lanes
        out.listing(f"__simd_vf__ inline void {name}(", self._parameters(), ")")
        with out.block():
            self._declare_registers()
            if any(map(self._needs_all_lanes, op.walk())):
                out.line("Reg::MaskReg all = Reg::CreateMask<float, Reg::MaskPattern::ALL>();")
            self._block(op.body.block, "all")
            out.line(f"const uint16_t trips = CeilDivision(count, {lanes});")
            if op.rows is None:
                self._sweep("count")
                return
            with out.block("for (uint16_t row = 0; row < rows; ++row)"):
                self._block(op.rows.body.block, "all")
                out.line("uint32_t left = count;")
                self._sweep("left")

    def _parameters(self) -> list[str]:
        op, parameters = self.op, []
        for tile in captured_tiles(op):
            self.names[tile] = self.namer.name(name_of(tile) or "tile", "ub")
            parameters.append(f"__ubuf__ {element_of(tile.type).cpp}* {self.names[tile]}")
        parameters += [f"{cpp_type(v.type)} {self.scalars.bind(v)}" for v in _captured_scalars(op)]
        accesses = op.accesses
        for value in _captured_indices(op):
            users = [each for each in accesses if value in each.operands]
            stem = name_of(users[0].tile) if len(users) == 1 else None
            role = "step" if value.type == i1 else "pitch"
            self.names[value] = self.namer.name(stem, role) if stem else self.namer.name(role)
            parameters.append(f"uint32_t {self.names[value]}")
        if op.rows is not None:
            parameters.append("uint16_t rows")
        return [*parameters, "uint32_t count"]

    def _sweep(self, left: str) -> None:
        with self.out.block("for (uint16_t i = 0; i < trips; ++i)"):
            self.out.line(f"Reg::MaskReg mask = Reg::UpdateMask<float>({left});")
            self._block(self.op.sweep.body.block, "mask")

    def _needs_all_lanes(self, op: Operation) -> bool:
        if op.parent_op() is self.op.sweep:
            return False
        if isinstance(op, ub.LoadSplatOp):
            return element_of(op.tile.type) is BOOL
        return isinstance(op, PrimitiveOp) and _takes_mask(self.instructions[op])

    def _declare_registers(self) -> None:
        declared: dict[str, list[str]] = {}
        unnamed = 0
        for value in (result for op in self.op.walk() for result in op.results):
            if not isinstance(value.type, VectorType):
                continue
            if (shared := self._shared_register(value)) is not None:
                self.names[value] = shared
                continue
            if (name := name_of(value) or self._accumulated_name(value)) is None:
                self.names[value], unnamed = self.namer.name(f"t{unnamed}"), unnamed + 1
            else:
                self.names[value] = self.namer.name(name, "reg")
            register_type = _register_type(element_of(value.type))
            declared.setdefault(register_type, []).append(self.names[value])
        if any(element_of(tile.type) is BOOL for tile in captured_tiles(self.op)):
            declared.setdefault("Reg::RegTensor<uint8_t>", []).append("bytes")
        for register_type, names in declared.items():
            self.out.listing(f"{register_type} ", names, ";")

    def _accumulated_name(self, value: SSAValue) -> str | None:
        """That of the first named result that overwrites its register."""
        while isinstance(op := value.get_user_of_unique_use(), PrimitiveOp):
            position = self.instructions[op].overwrites
            if position is None or op.inputs[position] is not value or not is_spent(op, position):
                break
            if name := name_of(value := op.result):
                return name
        return None

    def _shared_register(self, value: SSAValue) -> str | None:
        """An operand's register, if `value` is that read as another type, or accumulates in it."""
        op = value.owner
        if not isinstance(op, PrimitiveOp):
            return None
        if not self.instructions[op].name:
            source = self.names[op.inputs[0]].rpartition(")")[2]  # without a cast of its own
            return f"({_register_type(element_of(value.type))}&){source}"
        if (position := self.instructions[op].overwrites) is None:
            return None
        return self.names[op.inputs[position]] if is_spent(op, position) else None

    def _block(self, block: Block, mask: str) -> None:
        for op in block.ops:
            if isinstance(op, ub.LoadOp | ub.LoadSplatOp):
                self._load(op, mask)
            elif isinstance(op, ub.StoreOp):
                self._store(op)
            elif isinstance(op, ub.MemoryBarrierOp):
                self.out.line(
                    "Reg::LocalMemBar<Reg::MemType::VEC_LOAD, Reg::MemType::VEC_STORE>();"
                )
            elif isinstance(op, PrimitiveOp) and self.instructions[op].name:
                self._instruction(op, self.instructions[op], mask)

    def _load(self, op: ub.LoadOp | ub.LoadSplatOp, mask: str) -> None:
        element, register = element_of(op.tile.type), self.names[op.register]
        is_splat = isinstance(op, ub.LoadSplatOp)
        mode = f"DIST_BRC_B{8 * element.bytes}" if is_splat else _UNPACKING.get(element.bytes)
        template = f"<{element.cpp}, Reg::LoadDist::{mode}>" if mode else ""
        loaded = "bytes" if element is BOOL else register
        self.out.call(f"Reg::LoadAlign{template}", loaded, self._here(op))
        if element is BOOL:
            self.out.call(
                "Reg::Compares<int32_t, CMPMODE::NE>", register, _BYTES_AS_LANES, "0", mask
            )

    def _store(self, op: ub.StoreOp) -> None:
        element, stored = element_of(op.tile.type), self.names[op.register]
        if element is BOOL:
            self.out.line(
                f"Reg::Duplicate({_BYTES_AS_LANES}, 1, {stored});", "0 in the other lanes"
            )
            stored = "bytes"
        mode = _PACKING.get(element.bytes)
        template = f"<{element.cpp}, Reg::StoreDist::{mode}>" if mode else ""
        self.out.call(f"Reg::StoreAlign{template}", self._here(op), stored, "mask")

    def _here(self, op: ub.RegisterAccess) -> str:
        terms = [self.names[op.tile]]
        if op.pitch is not None:
            pitch = self.names.get(op.pitch) or self.scalars.text(op.pitch)
            terms.append("row" if pitch == "1" else f"row * {pitch}")
        if not isinstance(op, ub.LoadSplatOp):
            repeats = op.repeats if isinstance(op, ub.LoadOp) else None
            terms.append(f"i * {self.names[repeats] if repeats else self.target.lanes}")
        return " + ".join(terms)

    def _instruction(self, op: PrimitiveOp, row: Instruction, mask: str) -> None:
        result = self.names[op.result]
        operands = [self.names.get(value) or self._scalar(value, row) for value in op.inputs]
        if row.overwrites is not None and (held := operands.pop(row.overwrites)) != result:
            fill = "Duplicate" if row.operands[row.overwrites] == "s" else "Move"
            self.out.line(f"Reg::{fill}({result}, {held});")
        if row.view is not None:
            viewed = f"({_register_type(op.element, row.view)}&)"
            result, operands[0] = viewed + result, viewed + operands[0]
        if row.writes is not None:
            result = f"(Reg::RegTensor<{row.writes}>&){result}"
        if row.computes == "where":
            condition, *choices = operands
            operands = [*choices, condition]
        if _takes_mask(row):
            operands.append(mask)
        self.out.call(f"Reg::{row.name}{self._template_arguments(op, row)}", result, *operands)

    def _template_arguments(self, op: PrimitiveOp, row: Instruction) -> str:
        """Return the `<...>` of an instruction, and record the constants among its arguments."""
        if row.template is None:
            return ""
        arguments = row.template.split(", ")
        names = {argument.removeprefix("&") for argument in arguments}
        self.out.uses.constants |= names & self.target.constants.keys()
        types = {"{T}": op.element.cpp}
        return f"<{', '.join(types.get(argument, argument) for argument in arguments)}>"

    def _scalar(self, value: SSAValue, row: Instruction) -> str:
        text = self.scalars.text(value)
        return text if row.scalar is None else f"{row.scalar}({text})"


def _takes_mask(row: Instruction) -> bool:
    return bool(row.name) and row.computes not in ("splat", "where")
