"""Prints a `ub.vector_function` as a free function on registers."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Block, SSAValue

from bcast.backend.identifiers import Namer
from bcast.backend.scalars import ScalarPrinter, cpp_type
from bcast.backend.writer import Writer
from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.elements import element_of
from bcast.dialects.names import name_of
from bcast.targets.model import Target


def captured_tiles(op: ub.VectorFunctionOp) -> list[SSAValue]:
    return list(dict.fromkeys([*op.reads(), *op.writes()]))


def captured_scalars(op: ub.VectorFunctionOp) -> list[SSAValue]:
    operands = (v for each in op.walk() if isinstance(each, PrimitiveOp) for v in each.inputs)
    scalars = (value for value in dict.fromkeys(operands) if is_scalar(value.type))
    return [value for value in scalars if not isinstance(value.owner, arith.ConstantOp)]


class VectorFunctionPrinter:
    """The parameters are the captured tiles, the captured scalars, and the count."""

    def __init__(self, out: Writer, op: ub.VectorFunctionOp, target: Target):
        self.out, self.op, self.target = out, op, target
        self.namer = Namer("count", "trips", "i", "mask", "all")
        self.scalars = ScalarPrinter(out, self.namer)
        self.names: dict[SSAValue, str] = {}

    def print(self, name: str) -> None:
        out, op, lanes = self.out, self.op, self.target.lanes
        parameters = []
        for tile in captured_tiles(op):
            self.names[tile] = self.namer.name(name_of(tile) or "tile", "ub")
            parameters.append(f"__ubuf__ {element_of(tile.type).cpp}* {self.names[tile]}")
        parameters += [f"{cpp_type(v.type)} {self.scalars.bind(v)}" for v in captured_scalars(op)]
        out.listing(f"__simd_vf__ inline void {name}(", [*parameters, "uint32_t count"], ")")
        with out.block():
            self._declare_registers()
            hoisted = (each for each in op.body.ops if isinstance(each, PrimitiveOp))
            if any(each.primitive.name != "splat" for each in hoisted):
                out.line("Reg::MaskReg all = Reg::CreateMask<float, Reg::MaskPattern::ALL>();")
            self._instructions(op.body.block, "all")
            out.line(f"const uint16_t trips = CeilDivision(count, {lanes});")
            with out.block("for (uint16_t i = 0; i < trips; ++i)"):
                out.line("Reg::MaskReg mask = Reg::UpdateMask<float>(count);")
                self._instructions(op.sweep.body.block, "mask")

    def _declare_registers(self) -> None:
        by_type: dict[str, list[str]] = {}
        unnamed = 0
        for value in (result for op in self.op.walk() for result in op.results):
            if isinstance(value.type, VectorType):
                if (name := name_of(value)) is None:
                    self.names[value], unnamed = self.namer.name(f"t{unnamed}"), unnamed + 1
                else:
                    self.names[value] = self.namer.name(name, "reg")
                by_type.setdefault(element_of(value.type).cpp, []).append(self.names[value])
        for element, names in by_type.items():
            self.out.listing(f"Reg::RegTensor<{element}> ", names, ";")

    def _instructions(self, block: Block, mask: str) -> None:
        names, here = self.names, f"i * {self.target.lanes}"
        for op in block.ops:
            if isinstance(op, ub.LoadOp):
                self.out.line(f"Reg::LoadAlign({names[op.register]}, {names[op.tile]} + {here});")
            elif isinstance(op, ub.StoreOp):
                self.out.line(
                    f"Reg::StoreAlign({names[op.tile]} + {here}, {names[op.register]}, {mask});"
                )
            elif isinstance(op, PrimitiveOp):
                operands = [names.get(v) or self.scalars.text(v) for v in (op.result, *op.inputs)]
                operands += [] if op.primitive.name == "splat" else [mask]
                self.out.listing(
                    f"Reg::{self.op.instruction(op, self.target).name}(", operands, ");"
                )
