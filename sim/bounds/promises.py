"""Lists the errors that the manual promises, for the bounds and the accuracy tests.

A primitive that is not listed is exact, or correctly rounded.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bcast.dialects.bcast.primitives import PRIMITIVES
from bcast.shapes.elements import BF16, F16, Element
from bcast.sim.arrays import Array

SMALLEST_NORMAL = float(np.finfo(np.float32).smallest_normal)

ExactAt: TypeAlias = Callable[[Sequence[Array], Array], Any]
"""Such a function tells, from the arguments and the f64 result, whether that result is exact."""


def _at_zero_or_infinity(arguments: Sequence[Array], _: Array) -> Any:
    return reduce(np.logical_or, ((each == 0) | np.isinf(each) for each in arguments))


def _at_whole_arguments(arguments: Sequence[Array], _: Array) -> Any:
    return arguments[0] == np.floor(arguments[0])


def _at_whole_results(_: Sequence[Array], result: Array) -> Any:
    return result == np.floor(result)


def _at_trivial_bases(arguments: Sequence[Array], result: Array) -> Any:
    return _at_zero_or_infinity(arguments, result) | (np.abs(arguments[0]) == 1)


def _anywhere(_: Sequence[Array], __: Array) -> Any:
    return True


MOST_ADDITIONS = 164
"""In a reduction, no term of a sum is rounded more often than this: 78 times in its tile, 68 times
in a core's sweep over up to 98,304 pieces, and 18 times in a team of 64 cores."""


def nowhere(_: Sequence[Array], __: Array) -> Any:
    """Tells that no result is exact."""
    return False


def _size_of_reflection(name: str, x: Array) -> Array:
    """Returns a power of two near the size of the terms that cancel at a negative argument."""
    size = 2 + 2 * np.abs(PRIMITIVES[name].evaluate(np, 1 - np.fmin(x, 0)))
    return np.where(x < 0, np.exp2(np.floor(np.log2(size))), SMALLEST_NORMAL)


class Promise(NamedTuple):
    """A promise limits the error of one function."""

    ulp: int
    """It counts from the exact result: 1 allows both f32 around that, and 0 only the nearer."""
    least: float = SMALLEST_NORMAL
    """Below this result an ulp gets no smaller. Otherwise the result has the exact one's sign."""
    may_flush: bool = False
    """If true, `flush_subnormals` lets the function treat subnormal operands and results as 0."""
    exact_at: ExactAt = _at_zero_or_infinity
    """A result that is an f32 comes out exactly. This tells where one does not just seem so."""
    least_at: Callable[[Array], Array] | None = None
    """If given, this computes `least` from the argument."""
    is_relative: bool = False
    """If true, an ulp is 2^-23 of the result, and not of the power of two below it."""


INSTRUCTIONS = ("div", "sqrt", "exp", "log")
"""These are the approximate instructions, from which every other function is built."""

_FUNCTION = Promise(4)
_FLUSHING = _FUNCTION._replace(may_flush=True)

PROMISES = {
    **dict.fromkeys(("div", "sqrt"), Promise(1, may_flush=True)),
    # The instructions are within 1 ulp too, but scaling for subnormals adds roundings to these.
    **dict.fromkeys(("exp", "log"), Promise(2, may_flush=True)),
    "fma": Promise(1),
    **dict.fromkeys(("expm1", "log1p", "erf", "erfc", "erfinv"), _FUNCTION),
    **dict.fromkeys(("sin", "cos", "tan", "asin", "acos", "atan"), _FUNCTION),
    **dict.fromkeys(("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"), _FUNCTION),
    **dict.fromkeys(("hypot", "cbrt"), _FUNCTION._replace(exact_at=_anywhere)),
    **dict.fromkeys(("log2", "log10"), _FUNCTION._replace(exact_at=_at_whole_results)),
    "exp2": _FUNCTION._replace(exact_at=_at_whole_arguments),
    **dict.fromkeys(("sigmoid", "softplus", "atan2"), _FLUSHING),
    **dict.fromkeys(("rsqrt", "pow"), _FLUSHING._replace(exact_at=_anywhere)),
    **dict.fromkeys(("silu", "mish", "gelu", "gelu_tanh", "softplus_beta"), _FLUSHING),
    "lgamma": _FUNCTION._replace(least_at=partial(_size_of_reflection, "lgamma")),
    "digamma": _FLUSHING._replace(least_at=partial(_size_of_reflection, "digamma")),
    "logaddexp": _FLUSHING._replace(least=0.5),
    # Compounds, which the compiler may expand as one function.
    "tanh(softplus)": _FLUSHING,
    "1 + tanh": _FLUSHING._replace(least=2.0**-100),
    "1 + erf": _FLUSHING._replace(least=0.5),
}

_SHORT = Promise(512, may_flush=True, exact_at=nowhere, is_relative=True)
_SHORT_FORMS = {
    "div": Promise(3, may_flush=True),
    **dict.fromkeys(("exp2", "expm1", "log2", "log10", "cbrt", "hypot", "tanh"), _SHORT),
    **dict.fromkeys(("sin", "cos"), _SHORT),
    **dict.fromkeys(("erf", "erfc", "softplus", "silu", "mish", "gelu_tanh"), _SHORT),
    "pow": _SHORT._replace(exact_at=_at_trivial_bases),
    "tanh(softplus)": _SHORT,
    "1 + tanh": _SHORT._replace(least=2.0**-100),
}

SHORT_PROMISES: dict[Element, dict[str, Promise]] = {
    element: {
        **_SHORT_FORMS,
        "gelu": _SHORT._replace(ulp=ulp),
        # The absolute error is that of the full form.
        "1 + erf": _SHORT._replace(ulp=ulp, least=2 / ulp),
    }
    for element, ulp in ((F16, 2**11), (BF16, 2**14))
}
"""These replace the promises of functions whose results only need the accuracy of such a type."""
