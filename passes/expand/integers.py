"""Integer division, shifts and powers, defined for every operand as the hardware's are not."""

from bcast.dialects.elements import Kind
from bcast.passes.expand.builder import Lanes, expansion


def _divide(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """The quotient toward zero, and its remainder. Both are 0 for a divisor of 0."""
    if b.constant not in (None, 0, -1):
        quotient = a.apply("quotient", b)
        return quotient, a - quotient * b
    # The hardware defines neither a / 0 nor the least value / -1. For both, a * b is the answer.
    is_special = b.equals(0) | b.equals(-1)
    divisor = is_special.select(1, b)
    quotient = a.apply("quotient", divisor)
    return is_special.select(a * b, quotient), a - quotient * divisor


def _rounded_up(remainder: Lanes, b: Lanes) -> Lanes:
    """Where the exact quotient is negative and not whole."""
    return remainder.differs(0) & ((remainder ^ b) < 0)


@expansion("floor_div", Kind.INT)
def _floor_div(a: Lanes, b: Lanes) -> Lanes:
    quotient, remainder = _divide(a, b)
    return _rounded_up(remainder, b).select(quotient + -1, quotient)


@expansion("mod", Kind.INT)
def _mod(a: Lanes, b: Lanes) -> Lanes:
    _, remainder = _divide(a, b)
    return _rounded_up(remainder, b).select(remainder + b, remainder)


@expansion("fmod", Kind.INT)
def _fmod(a: Lanes, b: Lanes) -> Lanes:
    return _divide(a, b)[1]


def _last_bit(x: Lanes) -> int:
    return 8 * x.element.bytes - 1


def _is_known_in_range(count: Lanes) -> bool:
    return count.constant is not None and 0 <= count.constant <= _last_bit(count)


# As in NumPy, a count that is negative or past the width shifts every bit out.
@expansion("shl", Kind.INT)
def _shl(x: Lanes, count: Lanes) -> Lanes:
    if _is_known_in_range(count):
        return x << count
    wrapped = count & _last_bit(x)
    return wrapped.equals(count).select(x << wrapped, 0)


@expansion("shr", Kind.INT)
def _shr(x: Lanes, count: Lanes) -> Lanes:
    if _is_known_in_range(count):
        return x >> count
    return x >> (count < 0).select(_last_bit(x), count.apply("minimum", _last_bit(x)))


def multiplied(base: Lanes, times: int) -> Lanes:
    """`base` to a positive power, by squaring."""
    result = base
    for bit in f"{times:b}"[1:]:
        result = result * result * base if bit == "1" else result * result
    return result


@expansion("pow", Kind.INT)
def _pow(base: Lanes, exponent: Lanes) -> Lanes:
    if exponent.constant is not None and exponent.constant > 0:
        return multiplied(base, int(exponent.constant))
    if not base.builder.has("mul", base.element):
        # It would be thousands of instructions.
        raise base.builder.refusal(f"'mul' on {base.element.name}, and the exponent is no literal")
    one = base.builder.constant(1, base.element)
    odd_power = result = (exponent & 1).differs(0).select(base, one)
    square = base
    for bit in range(1, _last_bit(base)):
        square *= square
        result = (exponent & (1 << bit)).differs(0).select(result * square, result)
    return (exponent < 0).select(abs(base).equals(1).select(odd_power, 0), result)
