"""Expands the divisions that their uses make special.

One that is rounded to an integer or to fp8 is correctly rounded. One that is stored in 16 bits may
be a product with a reciprocal.
"""

from xdsl.ir import SSAValue

from bcast.dialects.bcast import AllReduceOp, FusedOp, PrimitiveOp, is_scalar
from bcast.passes.formula.expand.builder import Expr, expansion
from bcast.passes.formula.expand.demands import is_only_rounded, zero_sign_matters
from bcast.passes.formula.expand.floats import HALF_BITS, leading_half, residual, short_residual
from bcast.passes.formula.expand.magnitudes import Magnitudes, is_f16, significant_bits
from bcast.passes.formula.expand.subnormals import quotient
from bcast.shapes.elements import F32, FLOAT_FORMATS, I16, I32, Kind

_SMALL, _SCALE = 2.0**-75, 2.0**50
"""If an operand is below `_SMALL`, scaling by `_SCALE` keeps the remainder from being subnormal."""
_LEAST_EXACT_BY_RECIPROCAL = 2.0**-19
"""A smaller quotient of `_by_reciprocal` may have a subnormal remainder, and be off by an ulp."""
_TINY, _HUGE, _SCALE_DOWN = 2.0**-70, 2.0**64, 2.0**-32
_MOST_HALVES = 1000
"""The product of a count up to this and a part of the divisor is exact."""


def exact_quotient(x: Expr, y: Expr) -> Expr:
    """Builds `x / y` so that each use sees the correctly rounded quotient.

    It takes a shorter sequence where the operands or the uses allow one.
    """
    builder, result = x.builder, x.builder.origin.result
    if x.element is not F32:
        return x.apply("div_exact", y)
    is_by_scalar = _is_hoisted(y.value) and not _is_hoisted(x.value)
    if is_by_scalar and builder.has_fma and builder.negligible >= _LEAST_EXACT_BY_RECIPROCAL:
        return _by_reciprocal(x, y)
    is_small = builder.context.demands.window(result).reach <= _MOST_HALVES / 2
    is_small = is_small and is_only_rounded(result)
    if is_small and _is_short(x) and _is_short(y):
        # Such a quotient is a multiple of 1/2, or is several ulp away from any.
        return quotient(x, y, builder.negligible)
    if is_small and not builder.has("div_exact", F32):
        return _exact_near_halves(x, y)
    return rounded_quotient(x, y, x.magnitudes)


def rounded_quotient(x: Expr, y: Expr, dividend: Magnitudes) -> Expr:
    """Builds the correctly rounded `x / y`, for an `x` with the magnitudes of `dividend`."""
    if _is_short(y) and dividend.least > _SMALL:
        if y.constant is not None and 1 <= abs(y.constant) < 2**12:
            return _by_short_divisor(x, *x.builder.as_exprs((-y.constant, 1 / y.constant), F32))
        if is_f16(y.value) and dividend.most < _HUGE:
            return _by_short_divisor(x, -y, 1 / y)
    return x.apply("div_exact", y)


def _is_short(x: Expr) -> bool:
    return significant_bits(x.value) <= HALF_BITS


def by_reduced_divisor(x: Expr, y: Expr) -> Expr | None:
    """Builds `x / y` within 3 ulp, if its reciprocal is hoisted and Div would need scaling."""
    is_reduced = _is_hoisted(y.value) and not is_scalar(y.value.type) and not _is_hoisted(x.value)
    if not (is_reduced and x.builder.must_preserve_subnormals("div")):
        return None
    x, y = _scaled_into_range(x, y)
    return x * (1 / y).named("reciprocal")


def _by_short_divisor(x: Expr, minus_y: Expr, reciprocal: Expr) -> Expr:
    """Divides by a number of at most 12 bits, where nothing leaves the normal range.

    The remainder is then exact, and no quotient is within 2^-13 ulp of a tie, so one correction is
    enough.
    """
    estimate = x * reciprocal
    remainder = short_residual(minus_y, estimate, x)
    # A zero or an infinity is already right, and its remainder is 0 or NaN.
    return (abs(remainder) > 0).select(remainder.mul_add(reciprocal, estimate), estimate)


def _exact_near_halves(x: Expr, y: Expr) -> Expr:
    """Builds a quotient that is correctly rounded wherever it is near a small multiple of 1/2.

    Elsewhere it may be off by a few ulp, which a rounding to an integer does not show. That
    multiple has few bits, so two products give its exact remainder without a multiply-add.
    """
    x, y = _scaled_into_range(x, y)
    finite, largest = y, FLOAT_FORMATS[F32].largest
    if y.magnitudes.may_be_infinite:
        finite = y.apply("minimum", largest)
        finite = finite.apply("maximum", -largest) if y.magnitudes.may_be_negative else finite
    # This is a little less than half the divisor, so truncation finds a multiple that is near.
    half = leading_half(finite * (0.5 - 2.0**-15))
    estimate = x / half
    halves = estimate.cast(I16).cast(F32).named("halves")
    remainder = halves.mul_add(finite.mul_add(-0.5, half), halves.mul_add(-half, x))
    # The sum rounds at half an ulp, and the correction's true ratio to that is (n + d) / n, for the
    # divisor's significand n and a whole d other than 0. With n - 1 in its place, an error of 1 ulp
    # takes no ratio across 1 or down to it. A ratio of 1 rounds to the multiple, which is even.
    result = halves.mul_add(0.5, remainder / (y * (1 - 2.0**-24)))
    keeps_sign = zero_sign_matters(x.builder.origin.result)
    return result.apply("copysign", estimate) if keeps_sign else result


def _scaled_into_range(x: Expr, y: Expr) -> tuple[Expr, Expr]:
    """Scales both operands if a multiple of `y` might overflow, or a remainder underflow."""
    divisor = y.magnitudes
    may_be_huge = divisor.most > _HUGE or (divisor.may_be_infinite and x.magnitudes.most > _HUGE)
    if divisor.least < _TINY:
        scale: Expr | float = _scale_for(abs(y))
    elif may_be_huge:
        scale = _SCALE_DOWN
    else:
        return x, y
    return x * scale, y * scale


def _scale_for(size: Expr) -> Expr:
    """Returns a power of two that keeps a divisor's reciprocal and its remainders normal."""
    return (size < _TINY).select(1 / _TINY, (size > _HUGE).select(_SCALE_DOWN, 1.0))


def _is_hoisted(value: SSAValue) -> bool:
    """Tells whether the value follows from scalars and reductions, so that a loop can hoist it."""
    pending, seen, has_reduction = [value], {value}, False
    while pending:
        op = (current := pending.pop()).owner
        if isinstance(op, PrimitiveOp | FusedOp) and not is_scalar(current.type):
            new = {each for inner in op.walk() for each in inner.operands} - seen
            seen |= new
            pending += new
        elif isinstance(op, AllReduceOp):
            has_reduction = True
        elif not is_scalar(current.type):
            return False
    return has_reduction or is_scalar(value.type)


def _by_reciprocal(x: Expr, y: Expr) -> Expr:
    """Multiplies by the reciprocal, which is hoisted out of the loop, and corrects the product.

    If the reciprocal is correctly rounded, one correction gives the correctly rounded quotient
    (Brisebarre, Muller and Raina, 2004). The negations keep the sign of a zero.
    """
    largest, y = FLOAT_FORMATS[F32].largest, y.apply("splat") if is_scalar(y.value.type) else y
    size = abs(y)
    scale = _scale_for(size)
    divisor = size * scale
    minus_reciprocal = x.builder.apply("div_exact", -1.0, divisor).named("minus_reciprocal")
    minus_x = x * -scale.apply("copysign", y)
    # With finite factors, an infinite operand or quotient does not make the remainder NaN.
    estimate = (minus_x * minus_reciprocal).apply("clamp", -largest, largest)
    excess = estimate.mul_add(divisor.apply("minimum", largest), minus_x)
    return excess.mul_add(minus_reciprocal, estimate)


@expansion("div_exact", Kind.FLOAT)
def _div_exact(x: Expr, y: Expr) -> Expr:
    """Picks the nearer of the two f32 around the quotient, by the remainder of Div's result."""
    # Halving all the other operands keeps the product in the remainder from overflowing.
    scale = (abs(x).apply("minimum", abs(y)) < _SMALL).select(_SCALE, 0.5)
    x, y = x * scale, y * scale
    estimate = quotient(x, y)
    remainder = residual(-estimate, y, x)
    # The other candidate is one ulp further from 0 if the remainder has the dividend's sign, and
    # one ulp nearer otherwise. Incrementing the bits works for a subnormal quotient too.
    step = ((remainder * x).bitcast(I32) >> 31) | 1
    other = (estimate.bitcast(I32) + step).bitcast(F32)
    return (abs(remainder + remainder) > abs((other - estimate) * y)).select(other, estimate)
