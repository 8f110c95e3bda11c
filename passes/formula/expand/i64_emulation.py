"""Emulates i64 arithmetic with two i32 words, on a chip that has only casts and bitwise ops for
i64.

No instruction moves data between lanes. To split or join an i64, a piece of at most 24 bits is
therefore masked out and cast to f32, where a product with a power of two shifts it exactly.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import NamedTuple

from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.passes.formula.expand.builder import Expr
from bcast.passes.formula.expand.floats import SIGN_BIT
from bcast.shapes.elements import F32, I32, I64

_LOW_31 = 2**31 - 1
_LOW_16 = 2**16 - 1
_PIECE_BITS = 24
_EXACT_IN_F32 = 2**_PIECE_BITS


class Words(NamedTuple):
    """Holds the low and the high 32 bits of an i64, each as an i32."""

    low: Expr
    high: Expr

    @staticmethod
    def of(x: Expr) -> Words:
        """Splits an i64 into its words, or returns the words that it was joined from."""
        builder = x.builder
        if x.constant is not None:
            low, high = low_word(int(x.constant)), int(x.constant) >> 32
            return Words(builder.constant(low, I32), builder.constant(high, I32))
        if (small := _as_i32(x)) is not None:
            return Words(small, small >> 31)
        keys = ("low", x.value), ("high", x.value)
        if keys[0] not in builder.cache:
            words = _of_scalar(x) if is_scalar(x.value.type) else _of_tensor(x)
            builder.cache.update(zip(keys, (each.value for each in words), strict=True))
        return Words(*(Expr(builder, builder.cache[key]) for key in keys))

    def joined(self) -> Expr:
        """Returns the i64. If only emulated ops use it, the ops that join it are dead code."""
        middle = self.high & _LOW_16
        x = self.low.cast(I64) & ~_i64_splat(self.low, -(2**32))
        for piece in middle, self.high - middle:
            x |= (piece.cast(F32) * 2.0**32).cast(I64)
        for part, expr in ("low", self.low), ("high", self.high), ("joined", x):
            x.builder.cache[part, x.value] = expr.value
        return x


def low_word(number: int) -> int:
    """Returns the low 32 bits of a number, read as signed."""
    return (number - SIGN_BIT) % 2**32 + SIGN_BIT


def needs_words(x: Expr) -> bool:
    """Tells whether this is an i64, on a chip that computes with its two words."""
    return x.element is I64 and x.builder.has("saturate", I64, I32)


def shift_right_i64(x: Expr, count: int) -> Expr:
    """Builds `x >> count`. Moving its pieces is faster than splitting and joining its words."""
    if _is_computed_as_words(x) or _as_i32(x) is not None:
        return x >> count
    starts = range(count, 64, _PIECE_BITS)
    masks = [*((_EXACT_IN_F32 - 1) << start for start in starts[:-1]), -1 << starts[-1]]
    pieces = (((x & _i64_splat(x, mask)).cast(F32) * 2.0**-count).cast(I64) for mask in masks)
    return reduce(or_, pieces)


def _i64_splat(neighbour: Expr, bits: int) -> Expr:
    """Builds an i64 tensor of one value, whose significant bits must fit an f32."""
    return neighbour.builder.constant(bits, F32).apply("splat").cast(I64)


def _odd_part(number: int) -> int:
    """Returns the magnitude of a number without its trailing zero bits."""
    return abs(number) // (number & -number or 1)


def _of_tensor(x: Expr) -> Words:
    builder = x.builder
    bottom = builder.apply("saturate", x & builder.constant(_LOW_31, I32).cast(I64), to=I32)
    middle = ((x & _i64_splat(x, (_EXACT_IN_F32 - 1) << 31)).cast(F32) * 2.0**-31).cast(I32)
    top = ((x & _i64_splat(x, -1 << 55)).cast(F32) * 2.0**-32).cast(I32)
    return Words(bottom + (middle << 31), top + (middle >> 1))


def _of_scalar(x: Expr) -> Words:
    builder = x.builder
    shifted = PrimitiveOp.get("shift_right", [x.value, builder.constant(32, I64).value])
    words = [PrimitiveOp.get("cast", [each], I32.type) for each in (x.value, shifted.result)]
    builder.scalar_ops += [shifted, *words]
    return Words(*(Expr(builder, op.result) for op in words))


def _as_i32(x: Expr) -> Expr | None:
    """Returns the i64 `x` as an i32, if it is known to fit."""
    if x.constant is not None:
        return x.builder.constant(x.constant, I32) if int(x.constant) in I32.values else None
    source = x.operands_of("cast")
    return source[0] if source and source[0].element is I32 else None


def _carries(a: Expr, b: Expr, total: Expr) -> Expr:
    """Returns the bits that carry into the next in `total`, which is `a + b`."""
    return (a & b) | ((a | b) & ~total)


def _add(a: Words, b: Words) -> Words:
    low = a.low + b.low
    return Words(low, a.high + b.high - (_carries(a.low, b.low, low) >> 31))


def _sub(a: Words, b: Words) -> Words:
    low = a.low - b.low
    return Words(low, a.high - b.high + (_carries(low, b.low, a.low) >> 31))


def _whole_sum(primitive: str, a: Expr, b: Expr) -> Expr:
    """Adds or subtracts both words where they lie, and then the carry between them."""
    a, b = (each.apply("splat") if is_scalar(each.value.type) else each for each in (a, b))
    result = a.apply(f"{primitive}_words", b)
    carries = _carries(a, b, result) if primitive == "add" else _carries(result, b, a)
    carry = (carries & _i64_splat(a, 2**31)).cast(F32) * 2.0
    return result.apply(f"{primitive}_words", carry.cast(I64))


def _mul(a: Words, b: Words) -> Words:
    # The high word of the signed product of the low words is computed from their 16-bit halves.
    (a0, a1), (b0, b1) = ((each.low & _LOW_16, each.low >> 16) for each in (a, b))
    first = a1 * b0 + (((a0 * b0) >> 16) & _LOW_16)
    second = a0 * b1 + (first & _LOW_16)
    high = a1 * b1 + (first >> 16) + (second >> 16)
    for x, y in (a, b), (b, a):
        high += x.low * (y.high - (y.low >> 31))
    return Words(a.low * b.low, high)


def _shifted(x: Words, count: Words, is_left: bool) -> Words:
    known = count.low.constant
    by: Expr | int = count.low & 31 if known is None else int(known) & 31
    # A shift whose count may reach 32 is done as two shifts.
    if is_left:
        crossing = ((x.low >> 1) & _LOW_31) >> (31 - by)
        near = Words(x.low << by, (x.high << by) | crossing)
        far = Words(x.low.builder.constant(0, I32), near.low)
    else:
        unsigned = (x.low >> by) - (((x.low >> 31) << 1) << (31 - by))
        near = Words(unsigned | ((x.high << 1) << (31 - by)), x.high >> by)
        far = Words(near.high, x.high >> 31)
    if known is not None:
        return near if known < 32 else far
    return _where(count.low <= 31, near, far)


def _where(mask: Expr, a: Words, b: Words) -> Words:
    return Words(mask.select(a.low, b.low), mask.select(a.high, b.high))


def _at_most(a: Words, b: Words) -> Expr:
    # With their sign bits flipped, unsigned words compare as signed ones.
    by_low = a.low + SIGN_BIT <= b.low + SIGN_BIT
    return (a.high <= b.high) & (by_low | a.high.differs(b.high))


_TO_WORDS: dict[str, Callable[..., Words]] = {
    "add": _add,
    "sub": _sub,
    "mul": _mul,
    "splat": lambda x: x,
    "neg": lambda x: _sub(Words.of(x.low.builder.constant(0, I64)), x),
    "shift_left": lambda x, count: _shifted(x, count, is_left=True),
    "shift_right": lambda x, count: _shifted(x, count, is_left=False),
    "where": _where,
}
_COMPARISONS: dict[str, Callable[[Words, Words], Expr]] = {
    "eq": lambda a, b: a.low.equals(b.low) & a.high.equals(b.high),
    "le": _at_most,
    "ge": lambda a, b: _at_most(b, a),
    "lt": lambda a, b: ~_at_most(b, a),
    "gt": lambda a, b: ~_at_most(a, b),
}
_RANGE_PRESERVING = ("splat", "maximum", "minimum", "where", *_COMPARISONS)

ON_WORDS = frozenset((*_TO_WORDS, *_RANGE_PRESERVING))
"""These are the primitives that `on_words` can build."""


def on_words(primitive: str, inputs: list[Expr]) -> Expr:
    """Builds a primitive on i64 operands from operations on narrower types."""
    builder, is_choice = inputs[0].builder, primitive == "where"
    mask, numbers = (inputs[:1], inputs[1:]) if is_choice else ([], inputs)
    small = [each for x in numbers if (each := _as_i32(x)) is not None]
    if primitive in _RANGE_PRESERVING and len(small) == len(numbers):
        result = builder.apply(primitive, *mask, *small)
        return result if primitive in _COMPARISONS else result.cast(I64)
    if primitive == "splat" and (bits := numbers[0].constant) is not None:
        for pattern in int(bits), ~int(bits):
            if _odd_part(pattern) < _EXACT_IN_F32:
                filled = _i64_splat(numbers[0], pattern)
                return filled if pattern == bits else ~filled
    if primitive in ("maximum", "minimum"):
        a, b = numbers
        return (a >= b if primitive == "maximum" else a <= b).select(a, b)
    if is_choice and not any(map(_is_computed_as_words, numbers)):
        ones = mask[0].select(-1, 0).cast(I64)
        return (numbers[0] & ones) | (numbers[1] & ~ones)
    is_sum = primitive in ("add", "sub", "neg") and builder.has("add_words", I64)
    if is_sum and not any(map(_is_computed_as_words, numbers)):
        terms = [builder.constant(0, I64), *numbers][-2:]
        return _whole_sum("add" if primitive == "add" else "sub", *terms)
    if primitive not in _COMPARISONS:
        return _TO_WORDS[primitive](*mask, *map(Words.of, numbers)).joined()
    has_constant = any(x.constant is not None and abs(x.constant) < _EXACT_IN_F32 for x in numbers)
    if has_constant and not any(map(_is_computed_as_words, numbers)):
        # The constant is exact in f32, and rounding moves no other integer onto it or past it.
        floats = (x.cast(F32) if x.constant is None else x.constant for x in numbers)
        return builder.apply(primitive, *floats)
    if builder.has("cast_toward_zero", I64, F32) and all(map(_is_whole_tensor, numbers)):
        return builder.apply(primitive, *_ordered_alike(*numbers))
    return _COMPARISONS[primitive](*map(Words.of, numbers))


def _ordered_alike(a: Expr, b: Expr) -> list[Expr]:
    """Returns two f32 that compare as `a` and `b` do.

    Once the bits that both have are cleared, the leading bit decides, and truncation keeps that.
    """
    unshared = ~(a & b)
    return [a.builder.apply("cast_toward_zero", each & unshared, to=F32) for each in (a, b)]


def _is_whole_tensor(x: Expr) -> bool:
    return not (is_scalar(x.value.type) or _is_computed_as_words(x))


def _is_computed_as_words(x: Expr) -> bool:
    """Tells whether `x` was computed as words, so that using it whole would mean joining them."""
    return ("joined", x.value) in x.builder.cache
