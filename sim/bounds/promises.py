"""The errors that the manual promises. The bounds and the accuracy tests both read them here.

A primitive that is not listed is exact, or correctly rounded.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcast.sim.arrays import Array

SMALLEST_NORMAL = float(np.finfo(np.float32).smallest_normal)


class Promise(NamedTuple):
    ulp: int
    """Counted from the exact result. 1 means one of the two f32 around it, or itself if it is one.

    The result also has the sign of the exact one, and is 0 or infinite where that is.
    """
    least: float = SMALLEST_NORMAL
    """Below this result an ulp gets no smaller, so the error is absolute."""
    is_exact: Callable[[Array, Array], Array] | None = None
    """From the argument and the exact result, where there is no error at all."""


def _at_whole_arguments(argument: Array, _: Array) -> Array:
    return np.asarray(argument == np.floor(argument))


def _at_whole_results(_: Array, result: Array) -> Array:
    return np.asarray(result == np.floor(result))


INSTRUCTIONS = ("div", "sqrt", "exp", "log")
"""The approximate instructions, from which every other function is built."""

_FUNCTIONS = (
    *("rsqrt", "cbrt", "pow", "hypot", "expm1", "log1p", "sigmoid", "softplus", "erf", "erfc"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)

PROMISES = {
    **dict.fromkeys(("div", "sqrt", "log", "fma"), Promise(1)),
    "exp": Promise(1, is_exact=lambda argument, _: argument == 0),
    **dict.fromkeys(_FUNCTIONS, Promise(4)),
    "exp2": Promise(4, is_exact=_at_whole_arguments),
    "log2": Promise(4, is_exact=_at_whole_results),
    "log10": Promise(4, is_exact=_at_whole_results),
    "logaddexp": Promise(4, least=0.5),
    # Compounds, which the compiler may expand as one function.
    "1 + tanh": Promise(4),
    "1 + erf": Promise(4, least=0.5),
    "tanh(softplus)": Promise(4),
}
