"""Prints a `ub.vector_function` as a free function on registers.

Every value has 64 lanes of 32 bits. A narrower element takes the low bits of its lane, an i64 takes
a pair of registers, and a bool is a bit of a mask.
"""

import re

from xdsl.dialects import arith
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Block, SSAValue

from bcast.backend.identifiers import Namer
from bcast.backend.scalars import ScalarPrinter, cpp_type
from bcast.backend.writer import Writer
from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.elements import BOOL, Element, element_of
from bcast.dialects.names import name_of
from bcast.dialects.ub.vector import is_spent
from bcast.targets.model import Instruction, Target

_UNPACKING = {1: "DIST_UNPACK4_B8", 2: "DIST_UNPACK_B16"}
_PACKING = {1: "DIST_PACK4_B32", 2: "DIST_PACK_B32"}
_BYTES_AS_LANES = "(Reg::RegTensor<int32_t>&)bytes"


def captured_tiles(op: ub.VectorFunctionOp) -> list[SSAValue]:
    accesses = [each for each in op.walk() if isinstance(each, ub.LoadOp | ub.StoreOp)]
    return list(dict.fromkeys(each.tile for each in accesses))


def repeated_loads(op: ub.VectorFunctionOp) -> dict[SSAValue, ub.LoadOp]:
    """By tile. Such a tile comes with its step from trip to trip, which is 0 if it repeats."""
    return {each.tile: each for each in op.walk() if isinstance(each, ub.LoadOp) and each.repeated}


def captured_scalars(op: ub.VectorFunctionOp) -> list[SSAValue]:
    operands = (v for each in op.walk() if isinstance(each, PrimitiveOp) for v in each.inputs)
    scalars = (value for value in dict.fromkeys(operands) if is_scalar(value.type))
    return [value for value in scalars if not isinstance(value.owner, arith.ConstantOp)]


def _register_type(element: Element) -> str:
    if element is BOOL:
        return "Reg::MaskReg"
    return f"Reg::RegTensor<{element.cpp}{', Reg::RegTraitNumTwo' * (element.bytes == 8)}>"


class VectorFunctionPrinter:
    """The parameters are the captured tiles, the captured scalars, and the count."""

    def __init__(self, out: Writer, op: ub.VectorFunctionOp, target: Target):
        self.out, self.op, self.target = out, op, target
        self.namer = Namer("count", "trips", "i", "mask", "all", "bytes")
        self.scalars = ScalarPrinter(out, self.namer)
        self.names: dict[SSAValue, str] = {}
        self.steps: dict[SSAValue, str] = {}
        primitives = (each for each in op.walk() if isinstance(each, PrimitiveOp))
        self.instructions = {each: op.instruction(each, target) for each in primitives}

    def print(self, name: str) -> None:
        out, op, lanes = self.out, self.op, self.target.lanes
        parameters, repeated = [], repeated_loads(op)
        for tile in captured_tiles(op):
            self.names[tile] = self.namer.name(name_of(tile) or "tile", "ub")
            parameters.append(f"__ubuf__ {element_of(tile.type).cpp}* {self.names[tile]}")
            if tile in repeated:
                self.steps[tile] = self.namer.name(name_of(tile) or "tile", "step")
                parameters.append(f"uint32_t {self.steps[tile]}")
        parameters += [f"{cpp_type(v.type)} {self.scalars.bind(v)}" for v in captured_scalars(op)]
        out.listing(f"__simd_vf__ inline void {name}(", [*parameters, "uint32_t count"], ")")
        with out.block():
            self._declare_constants()
            self._declare_registers()
            hoisted = (
                row for each, row in self.instructions.items() if each.parent is op.body.block
            )
            if any(map(_takes_mask, hoisted)):
                out.line("Reg::MaskReg all = Reg::CreateMask<float, Reg::MaskPattern::ALL>();")
            self._block(op.body.block, "all")
            out.line(f"const uint16_t trips = CeilDivision(count, {lanes});")
            with out.block("for (uint16_t i = 0; i < trips; ++i)"):
                out.line("Reg::MaskReg mask = Reg::UpdateMask<float>(count);")
                self._block(op.sweep.body.block, "mask")

    def _declare_constants(self) -> None:
        templates = " ".join(row.template or "" for row in self.instructions.values())
        for name, value in self.target.constants.items():
            if name in re.findall(r"\w+", templates):
                struct, _, fields = value.removesuffix("}").partition("{")
                self.out.listing(f"static constexpr {struct} {name}{{", fields.split(", "), "};")

    def _declare_registers(self) -> None:
        declared: dict[str, list[str]] = {}
        unnamed = 0
        for value in (result for op in self.op.walk() for result in op.results):
            if not isinstance(value.type, VectorType):
                continue
            if (shared := self._shared_register(value)) is not None:
                self.names[value] = shared
                continue
            if (name := name_of(value)) is None:
                self.names[value], unnamed = self.namer.name(f"t{unnamed}"), unnamed + 1
            else:
                self.names[value] = self.namer.name(name, "reg")
            declared.setdefault(_register_type(element_of(value.type)), []).append(
                self.names[value]
            )
        if any(element_of(tile.type) is BOOL for tile in captured_tiles(self.op)):
            declared.setdefault("Reg::RegTensor<uint8_t>", []).append("bytes")
        for register_type, names in declared.items():
            self.out.listing(f"{register_type} ", names, ";")

    def _shared_register(self, value: SSAValue) -> str | None:
        """An operand's register, if `value` is that read as another type, or accumulates in it."""
        op = value.owner
        if not isinstance(op, PrimitiveOp):
            return None
        if not self.instructions[op].name:
            source = self.names[op.inputs[0]].rpartition(")")[2]
            return f"({_register_type(element_of(value.type))}&){source}"
        if (position := self.instructions[op].overwrites) is None:
            return None
        return self.names[op.inputs[position]] if is_spent(op, position) else None

    def _block(self, block: Block, mask: str) -> None:
        for op in block.ops:
            if isinstance(op, ub.LoadOp):
                self._load(op)
            elif isinstance(op, ub.StoreOp):
                self._store(op)
            elif isinstance(op, PrimitiveOp) and self.instructions[op].name:
                self._instruction(op, self.instructions[op], mask)

    def _load(self, op: ub.LoadOp) -> None:
        element, register = element_of(op.tile.type), self.names[op.register]
        mode = _UNPACKING.get(element.bytes)
        call = (
            f"Reg::LoadAlign<{element.cpp}, Reg::LoadDist::{mode}>(" if mode else "Reg::LoadAlign("
        )
        self.out.listing(
            call, ["bytes" if element is BOOL else register, self._here(op.tile)], ");"
        )
        if element is BOOL:
            operands = [register, _BYTES_AS_LANES, "0", "mask"]
            self.out.listing("Reg::Compares<int32_t, CMPMODE::NE>(", operands, ");")

    def _store(self, op: ub.StoreOp) -> None:
        element, register = element_of(op.tile.type), self.names[op.register]
        if element is BOOL:
            self.out.line(
                f"Reg::Duplicate({_BYTES_AS_LANES}, 1, {register});", "0 in the other lanes"
            )
        mode = _PACKING.get(element.bytes)
        call = (
            f"Reg::StoreAlign<{element.cpp}, Reg::StoreDist::{mode}>("
            if mode
            else "Reg::StoreAlign("
        )
        self.out.listing(
            call, [self._here(op.tile), "bytes" if element is BOOL else register, "mask"], ");"
        )

    def _here(self, tile: SSAValue) -> str:
        return f"{self.names[tile]} + i * {self.steps.get(tile, self.target.lanes)}"

    def _instruction(self, op: PrimitiveOp, row: Instruction, mask: str) -> None:
        result = self.names[op.result]
        operands = [self.names.get(value) or self._scalar(value, row) for value in op.inputs]
        if row.overwrites is not None and (held := operands.pop(row.overwrites)) != result:
            fill = "Duplicate" if row.operands[row.overwrites] == "s" else "Move"
            self.out.line(f"Reg::{fill}({result}, {held});")
        if row.writes is not None:
            result = f"(Reg::RegTensor<{row.writes}>&){result}"
        if row.computes == "where":
            operands.append(operands.pop(0))
        template = "" if row.template is None else f"<{row.template.format(T=op.element.cpp)}>"
        self.out.listing(
            f"Reg::{row.name}{template}(", [result, *operands, *[mask] * _takes_mask(row)], ");"
        )

    def _scalar(self, value: SSAValue, row: Instruction) -> str:
        return (
            self.scalars.text(value)
            if row.scalar is None
            else f"{row.scalar}({self.scalars.text(value)})"
        )


def _takes_mask(row: Instruction) -> bool:
    return bool(row.name) and row.computes not in ("splat", "where")
