"""Builds expansions for a target without registers, where each op is one instruction on tiles."""

import math
import struct

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from bcast.analysis.steps import aliased, is_mask
from bcast.dialects.bcast import PrimitiveOp, ViewOp, is_scalar
from bcast.dialects.bcast.derived import is_parameter
from bcast.dialects.bcast.primitives import PRIMITIVES
from bcast.dialects.elements import element_of, nearest
from bcast.dialects.ub import operand_kinds
from bcast.dialects.utils.names import name_of, set_name
from bcast.passes.formula.expand.builder import (
    ExpansionBuilder,
    ExpansionContext,
    Expr,
    Operand,
    first_data_operand,
    operand_element,
)
from bcast.passes.formula.expand.conversions import intermediate_float
from bcast.passes.formula.expand.i64_emulation import ON_WORDS, on_words
from bcast.shapes.elements import BOOL, F16, F32, I8, I16, I32, I64, U8, Element, Kind

_INTEGERS = {1: U8, 2: I16, 4: I32, 8: I64}
_EXACT_IN_FLOATS = ("splat", "where", "maximum", "minimum", "eq", "lt", "le", "gt", "ge")
"""These primitives only compare or select their operands, so they create no new values."""
_SELECTING = ("splat", "where", "maximum", "minimum", "abs", "relu")
_ARITHMETIC = ("add", "sub", "mul")
_PACKING = {F32: "f", F16: "e", I32: "i", I16: "h"}


class TensorLevelBuilder(ExpansionBuilder):
    """Builds an expansion from tensor-level instructions.

    Every such instruction makes a pass over UB, so this builder computes nothing twice and folds
    what it can. A bitcast is free, since it only gives a tile a second name.
    """

    def has(self, primitive: str, of: Element, to: Element | None = None) -> bool:
        return primitive == "bitcast" or super().has(primitive, of, to)

    def apply(self, primitive: str, *operands: Operand, to: Element | None = None) -> Expr:
        """Builds a primitive, after converting bools to masks and emulating missing types."""
        if primitive == "bitcast":
            (x,) = operands
            assert isinstance(x, Expr) and to is not None
            return self._bitcast(x, to)
        operands = tuple(self._as_mask(x) if isinstance(x, Expr) else x for x in operands)
        element = operand_element(primitive, operands)
        # Arithmetic on f16 rounds to nearest, so it cannot stand in for a cast that rounds to odd.
        if to is F16 and (narrow := self._in_f16(operands[0], primitive == "cast")) is not None:
            return narrow
        if primitive == "ne" and element is not BOOL:
            return ~self.apply("eq", *operands)
        if self._stays_narrow(primitive, element):
            return self.expanded(primitive, self.as_exprs(operands, element))
        if element is I64 and primitive in ON_WORDS and self.has("saturate", I64, I32):
            return on_words(primitive, self.as_exprs(operands, element))
        if element in (I8, U8) and (wrapped := self._in_i16(primitive, operands)) is not None:
            return wrapped
        in_floats = self._in_floats(primitive, operands) if primitive in _EXACT_IN_FLOATS else None
        return super().apply(primitive, *operands, to=to) if in_floats is None else in_floats

    def _stays_narrow(self, primitive: str, element: Element) -> bool:
        """Tells whether the expansion has its instructions on this type, and needs no widening."""
        basis = {"neg": "mul", "xor": "and"}.get(primitive)
        return basis is not None and self.has(basis, element) and not self.has(primitive, element)

    def _in_floats(self, primitive: str, operands: tuple[Operand, ...]) -> Expr | None:
        """Computes a primitive on narrow integers in a float type, if that is possible.

        On this target a narrow integer reaches i32 only through a float, in which the result is
        already exact.
        """
        element = operand_element(primitive, operands)
        through = intermediate_float(self, element)
        if through is None or self.has(primitive, element) or not self.has(primitive, through):
            return None
        floats = list(operands)
        for n, x in list(enumerate(operands))[first_data_operand(primitive) :]:
            number = x.constant if isinstance(x, Expr) else x
            if number is not None:
                floats[n] = self.constant(number, through)
            elif isinstance(x, Expr) and not is_scalar(x.value.type):
                floats[n] = x.cast(through)
            else:
                return None
        result = self.apply(primitive, *floats)
        if result.element is BOOL:
            return result
        narrow = result.cast(element)
        self.cache["cast", through, narrow.value] = result.value
        return narrow

    def _in_i16(self, primitive: str, operands: tuple[Operand, ...]) -> Expr | None:
        """Computes a sum or a product of 8-bit integers on lanes of 16 bits, if that is possible.

        Only the low bits of the operands matter, so a chain of such ops wraps just once.
        """
        if primitive not in (*_ARITHMETIC, "neg") or not self.has("cast", F16, I16):
            return None
        element = operand_element(primitive, operands)
        inputs = self.as_exprs(operands, element)
        if any(is_scalar(x.value.type) and x.constant is None for x in inputs):
            return None

        def widened(x: Expr) -> Expr:
            if x.constant is not None:
                return self.constant(x.constant, I16)
            unwrapped = self.cache.get(("unwrapped", x.value))
            return x.cast(F16).cast(I16) if unwrapped is None else Expr(self, unwrapped)

        result = self.apply(primitive, *map(widened, inputs))
        narrow = (result & 0xFF).cast(F16).cast(U8).bitcast(element)
        self.cache["unwrapped", narrow.value] = result.value
        return narrow

    def _in_f16(self, x: Operand, is_rounded: bool, depth: int = 4) -> Expr | None:
        """Computes an f32 on lanes of f16 instead, if that gives the same bits.

        It does for an op that only selects among f16, and for one sum or product of them that
        `is_rounded` to the nearest f16 at once: an f32 has enough bits for both roundings.
        """
        if not isinstance(x, Expr) or x.element is not F32 or not depth:
            return None
        if x.constant is not None:
            return (
                self.constant(x.constant, F16) if nearest(x.constant, F16) == x.constant else None
            )
        op = x.value.owner
        if not isinstance(op, PrimitiveOp) or is_scalar(x.value.type):
            return None
        name, inputs = op.primitive.name, [Expr(self, each) for each in op.inputs]
        if name == "cast":
            return inputs[0] if op.element is F16 else None
        keeps_bits = name in _SELECTING or (is_rounded and name in _ARITHMETIC)
        if not (keeps_bits and self.has(name, F16) and x.value.has_one_use()):
            return None
        first = first_data_operand(name)
        narrow = [self._in_f16(each, False, depth - 1) for each in inputs[first:]]
        found = [each for each in narrow if each is not None]
        return self.apply(name, *inputs[:first], *found) if len(found) == len(narrow) else None

    def _as_mask(self, x: Expr) -> Expr:
        """Converts a bool that was loaded from GM, which is a byte, to a mask of bits."""
        if x.element is not BOOL or is_scalar(x.value.type) or self._is_mask(x):
            return x
        return x.bitcast(U8).cast(F16).differs(0)

    def _is_mask(self, x: Expr) -> bool:
        """Does what `is_mask` does, but also for an op that is not yet in a function."""
        op = x.value.owner
        return x.element is BOOL and isinstance(op, PrimitiveOp) and op.primitive.name != "bitcast"

    def _bitcast(self, x: Expr, to: Element) -> Expr:
        while (source := x.operands_of("bitcast")) is not None:
            (x,) = source
        if x.element is to:
            return x
        if self._is_mask(x):
            return x.cast(to)
        if x.constant is not None and {x.element, to} <= _PACKING.keys():
            packed = struct.pack(_PACKING[x.element], x.constant)
            (number,) = struct.unpack(_PACKING[to], packed)
            # C++ has no literal for the payload of a NaN, and may flush a subnormal literal.
            if isinstance(number, int) or number == 0 or 2.0**-14 <= abs(number) < math.inf:
                return self.constant(number, to)
        return self._emit("bitcast", self._with_vector_operand([x]), to)

    def _instruction(self, primitive: str, inputs: list[Expr], to: Element | None) -> Expr:
        if (simpler := self._folded(primitive, inputs)) is not None:
            return simpler
        if self._accepts_operands(primitive, inputs, to):
            return self._emit(primitive, inputs, to)
        if (other := self._with_scalar_last(primitive, inputs)) is not None:
            return other
        first = next((n for n, each in enumerate(inputs) if is_scalar(each.value.type)), None)
        if first is None:
            return self.expanded(primitive, inputs, to)
        inputs = [each.apply("splat") if n == first else each for n, each in enumerate(inputs)]
        return self._instruction(primitive, inputs, to)

    def _accepts_operands(self, primitive: str, inputs: list[Expr], to: Element | None) -> bool:
        """Tells whether an instruction takes scalars in these positions, perhaps after a swap."""
        kinds, of = operand_kinds(each.value for each in inputs), inputs[-1].element.name
        forms = [(primitive, kinds)]
        if (swapped := PRIMITIVES[primitive].swapped) is not None:
            forms.append((swapped, kinds[1::-1] + kinds[2:]))
        return any(
            row.operands == kinds
            for name, kinds in forms
            for row in self.target.rows(self.level, name, of, to.name if to else None)
        )

    def _with_scalar_last(self, primitive: str, inputs: list[Expr]) -> Expr | None:
        """Builds an equivalent form that takes the scalar directly, which saves a splat."""
        match primitive, operand_kinds(each.value for each in inputs):
            case "sub", "sv":
                return -inputs[1] + inputs[0]
            case "sub", "vs" if (negated := self._negated(inputs[1])) is not None:
                return inputs[0] + negated
            case "where", "vsv":
                return self._instruction("where", [~inputs[0], inputs[2], inputs[1]], None)
            case (("shift_left" | "shift_right"), "vv"):
                return self.expanded(primitive, inputs)
        return None

    def _negated(self, scalar: Expr) -> Expr | None:
        """Returns the negation of a scalar, if it is a constant or an f32."""
        if scalar.constant is not None:
            is_least = (
                scalar.element.kind is Kind.INT and scalar.constant == scalar.element.values[0]
            )
            return scalar if is_least else self.constant(-scalar.constant, scalar.element)
        if scalar.element is not F32:
            return None
        self.scalar_ops.append(negated := PrimitiveOp.get("neg", [scalar.value]))
        set_name(negated.result, (name := name_of(scalar.value)) and f"minus_{name}")
        return Expr(self, negated.result)

    def _folded(self, primitive: str, inputs: list[Expr]) -> Expr | None:
        """Folds a `not` into a `not` or a `where` that uses it."""
        if primitive == "not" and (inner := inputs[0].operands_of("not")):
            return inner[0]
        if primitive == "where" and (inner := inputs[0].operands_of("not")):
            is_mixed = operand_kinds(each.value for each in inputs) == "vvs"
            return None if is_mixed else inner[0].select(inputs[2], inputs[1])
        return None

    def _emit(self, primitive: str, inputs: list[Expr], to: Element | None) -> Expr:
        # A splat is not cached, because filling a tile again is cheaper than keeping it live.
        if primitive == "splat":
            return super()._emit(primitive, inputs, to)
        key = primitive, to, *(each.value for each in inputs)
        if key not in self.cache:
            self.cache[key] = super()._emit(primitive, inputs, to).value
        return Expr(self, self.cache[key])


def prepare_stores(func: FuncOp, context: ExpansionContext) -> None:
    """Gives each output a tile of its own element type, which a store needs.

    A mask is converted to bytes. An output that is a bitcast of a tile of another type gets a copy.
    """
    returned = func.get_return_op()
    assert returned is not None
    stored_as: dict[SSAValue, Element] = {}
    for index, output in enumerate(returned.operands):
        view = output.owner
        is_result = isinstance(view, ViewOp) and not is_parameter(view.source)
        value = view.source if isinstance(view, ViewOp) and is_result else output
        if not isinstance(op := value.owner, PrimitiveOp):
            continue
        builder, tile = TensorLevelBuilder(op, context), aliased(value)
        x = Expr(builder, value)
        if is_mask(value):
            new = x.cast(U8).bitcast(BOOL)
        else:
            own = x.element if isinstance(tile.owner, PrimitiveOp) else element_of(tile.type)
            if stored_as.setdefault(tile, own) is x.element:
                continue
            new = _copy(x)
        for each in (ops := [*builder.scalar_ops, *builder.chain]):
            each.location = op.location
        if isinstance(view, ViewOp) and is_result:
            view.operands[0] = new.value
            ops.append(func.body.block.detach_op(view))
        else:
            returned.operands[index] = new.value
        Rewriter.insert_op(ops, InsertPoint.before(returned))


def _copy(x: Expr) -> Expr:
    """Builds a copy of a tile, as the `or` of its bits with themselves."""
    bits = x.bitcast(_INTEGERS[x.element.bytes])
    x.builder.chain.append(copy := PrimitiveOp.get("or", [bits.value, bits.value]))
    return Expr(x.builder, copy.result).bitcast(x.element)
