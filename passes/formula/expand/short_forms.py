"""Expands functions in few instructions, for a result that is soon rounded to 16 bits.

That rounding hides a relative error of `SHORT_FORM_ERROR`. Each form keeps it over the whole range
of f32, and gives the special values of the full form. The two forms of GELU also have polynomials
that use all the tolerance that a result has.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from bcast.passes.formula.expand import coefficients
from bcast.passes.formula.expand.activations import CUBIC, LINEAR, tail_matters
from bcast.passes.formula.expand.builder import Expr
from bcast.passes.formula.expand.demands import SHORT_FORM_ERROR
from bcast.passes.formula.expand.exponentials import SATURATED, fast_sigmoid
from bcast.passes.formula.expand.floats import flip_sign, polynomial, sign_bit
from bcast.passes.formula.expand.hyperbolic import hypotenuse
from bcast.passes.formula.expand.magnitudes import SMALLEST_NORMAL
from bcast.passes.formula.expand.powers import has_simple_form, magnitude_of, with_special_cases
from bcast.passes.formula.expand.quotients import by_reduced_divisor
from bcast.passes.formula.expand.subnormals import logarithm, with_exponential_tail
from bcast.passes.formula.expand.trigonometry import short_sine

_T = TypeVar("_T")

_NEAR_ZERO = 2.0**-7
"""Below this a short series is enough, and above it `exp(x) - 1` keeps enough bits."""
_SCALE = 2.0**-23
_SHIFT = -math.log(_SCALE)
"""Shifting an exponent by this keeps a small exponential from being flushed too early."""

_NORMAL_TAILS = {
    2.0**-9: (coefficients.NORMAL_TAIL_3_OFFSET, coefficients.NORMAL_TAIL_3),
    2.0**-12: (coefficients.NORMAL_TAIL_4_OFFSET, coefficients.NORMAL_TAIL_4),
    SHORT_FORM_ERROR: (coefficients.NORMAL_TAIL_6_OFFSET, coefficients.NORMAL_TAIL_6),
}
_LOGITS = {2.0**-10: coefficients.ERF_LOGIT_4, 2.0**-12: coefficients.ERF_LOGIT_5}
"""These tables are indexed by relative error, with the cheapest entry first."""


def _cheapest(table: Mapping[float, _T], tolerance: float) -> _T | None:
    return next((each for error, each in table.items() if error <= tolerance), None)


def logit_of_one_plus_erf(tolerance: float) -> tuple[float, ...] | None:
    """Returns the P for which `1 + erf(x)` is `2 sigmoid(x P(x^2))`, within that tolerance."""
    return _cheapest(_LOGITS, tolerance)


def gate(terms: tuple[float, ...], x: Expr, factor: Expr | float) -> Expr:
    """Builds `factor * sigmoid(x P(x^2))`, where P has these coefficients.

    The sigmoid may be flushed to 0, as the sum with 1 that it replaces would be.
    """
    negated = [-each for each in terms]
    slope = polynomial(x * x, negated) if len(terms) > 1 else negated[0]
    divisor = (x * slope).apply("exp") + 1
    may_flush = not x.builder.must_preserve_subnormals("div") or not isinstance(factor, Expr)
    if may_flush or x.builder.negligible >= 2 * SMALLEST_NORMAL:
        return factor / divisor
    return factor * (1 / divisor)


def _exp_of_product(x: Expr, factor: Expr | float) -> Expr:
    builder = x.builder
    if builder.must_preserve_subnormals("exp") and builder.negligible < 2 * SMALLEST_NORMAL:
        # Exp would flush a subnormal result, and a product does not.
        half = x * 0.5 * factor if isinstance(factor, Expr) else x * (factor * 0.5)
        root = half.apply("exp")
        return root * root
    return (x * factor).apply("exp")


def _expm1(x: Expr) -> Expr:
    return (abs(x) < _NEAR_ZERO).select(x * x.mul_add(0.5, 1), x.apply("exp") + -1)


def _tanh(x: Expr) -> Expr:
    e = (x * 2).apply("minimum", SATURATED).apply("exp")
    return (abs(x) < _NEAR_ZERO).select(x, (e + -1) / (e + 1))


def _erf(x: Expr) -> Expr:
    bounded = x.apply("clamp", -coefficients.SHORT_ERF_LIMIT, coefficients.SHORT_ERF_LIMIT)
    return bounded * polynomial(bounded * bounded, coefficients.SHORT_ERF)


def _softplus(x: Expr) -> Expr:
    def form(x: Expr) -> Expr:
        e = x.apply("minimum", SATURATED).apply("exp")
        beyond = (e + 1).apply("log").apply("maximum", x)
        return (e < _NEAR_ZERO).select(e * e.mul_add(-0.5, 1), beyond)

    return with_exponential_tail(form, x, x.builder.negligible)


def tanh_of_softplus(x: Expr) -> Expr:
    """Builds `tanh(log1p(exp(x)))`, which is (u^2 - 1) / (u^2 + 1) for u = 1 + exp(x)."""
    bounded = x.apply("minimum", SATURATED)
    if not _loses_tail(x):
        e = bounded.apply("exp")
        odds = e * (e + 2)
        return odds / (odds + 2)
    # Only products see the exponential where it is subnormal.
    e = (bounded + _SHIFT).apply("exp") * _SCALE
    plus_two = e + 2
    return e * (plus_two / e.mul_add(plus_two, 2))


def _loses_tail(x: Expr) -> bool:
    return tail_matters(x) and (x.builder.flushes("exp") or x.builder.flushes("div"))


def _times_sigmoid(x: Expr, argument: Expr) -> Expr:
    """Builds x sigmoid(argument), with a sigmoid that may be subnormal."""
    if not _loses_tail(x):
        return x * fast_sigmoid(argument)
    return x * (1 / ((-_SHIFT - argument).apply("exp") + _SCALE) * _SCALE)


def _normal_tail(a: Expr, factor: float, tolerance: float) -> tuple[Expr, Expr, Expr]:
    """Returns d, a / d and t, such that t / d is `factor * Phi(-a)`, for 0 <= a <= GELU_LIMIT."""
    found = _cheapest(_NORMAL_TAILS, tolerance)
    assert found is not None
    (offset, terms), flushes = found, a.builder.flushes("exp")
    # Halving the divisor doubles the ratio, so that a subnormal one cannot be rounded up too far.
    half = a * -0.5
    divisor = half + -0.5 * offset
    ratio = a * (1 / divisor) if a.builder.must_preserve_subnormals("div") else a / divisor
    exponent = half.mul_add(a, _SHIFT) if flushes else half * a
    factor *= _SCALE if flushes else 1
    scaled = [factor * each * (-0.5) ** (degree + 1) for degree, each in enumerate(terms)]
    return divisor, ratio, polynomial(ratio, scaled) * exponent.apply("exp")


def _gelu(x: Expr) -> Expr:
    # With a = |x|, gelu(x) = max(x, 0) - a Phi(-a), which never cancels.
    a = abs(x.apply("minimum", coefficients.GELU_LIMIT))
    _, ratio, tail = _normal_tail(a, -1, x.builder.tolerance)
    return tail.mul_add(ratio, x.apply("maximum", -0.0))


def _erfc(x: Expr) -> Expr:
    a = (abs(x) * math.sqrt(2)).apply("minimum", coefficients.GELU_LIMIT)
    divisor, _, tail = _normal_tail(a, 2, SHORT_FORM_ERROR)
    tail = tail * (1 / divisor)
    return (x < 0).select(2 - tail, tail)


def _cbrt(x: Expr) -> Expr:
    return flip_sign((logarithm(abs(x)) * (1 / 3)).apply("exp"), sign_bit(x))


def _pow(base: Expr, exponent: Expr) -> Expr | None:
    # The product is off by under 2^-22 of itself, and is below 104 unless the power is 0 or inf.
    if has_simple_form(base, exponent):
        return None
    if base.constant is not None and 0 < base.constant < math.inf:
        return _exp_of_product(exponent, math.log(base.constant))
    found, factor = logarithm(magnitude_of(base)), exponent.constant or exponent
    return with_special_cases(base, exponent, found, partial(_exp_of_product, factor=factor))


SHORT_FORMS: dict[str, Callable[..., Expr | None]] = {
    "div": by_reduced_divisor,
    "exp2": lambda x: _exp_of_product(x, math.log(2)),
    "expm1": _expm1,
    "log2": lambda x: logarithm(x) * (1 / math.log(2)),
    "log10": lambda x: logarithm(x) * (1 / math.log(10)),
    "pow": _pow,
    "cbrt": _cbrt,
    "hypot": partial(hypotenuse, is_corrected=False),
    "sin": partial(short_sine, is_cosine=False),
    "cos": partial(short_sine, is_cosine=True),
    "tanh": _tanh,
    "erf": _erf,
    "erfc": _erfc,
    "softplus": _softplus,
    "silu": lambda x: _times_sigmoid(x, x),
    "mish": lambda x: x * tanh_of_softplus(x),
    "gelu": _gelu,
    "gelu_tanh": lambda x: _times_sigmoid(x, x * (x * x).mul_add(-CUBIC, -LINEAR)),
}
"""Each takes operands of f32, and returns None where it is no shorter than the full form."""
