"""Writes special functions that our language lacks in terms of operators that it has.

Each takes an f32 tensor, and then the other arguments of PyTorch's operator. Every coefficient has
a closed form, so none is tabulated.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import torch

_BERNOULLI = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66
_HIGHEST_POLYGAMMA = 6
"""Up to this order, the series below are within the precision of f32."""


def _polynomial(coefficients: Sequence[float], x: Any) -> Any:
    """Evaluates a polynomial whose constant term comes first."""
    result = x * coefficients[-1]
    for each in reversed(coefficients[1:-1]):
        result = (result + each if each else result) * x
    return result + coefficients[0]


def _bessel_i(order: int, is_scaled: bool, x: Any) -> Any:
    """Uses the power series up to 10, and the asymptotic series beyond."""
    size = x.abs()
    series = [16**k / (math.factorial(k) * math.factorial(k + order)) for k in range(19)]
    near = _polynomial(series, (x / 8).square())
    near = near * size / 2 if order else near
    ratios = (((2 * k - 1) ** 2 - 4 * order**2) / (8 * k) for k in range(1, 10))
    asymptotic = [*accumulate(ratios, lambda a, b: a * b, initial=(2 * math.pi) ** -0.5)]
    far = _polynomial(asymptotic, size.reciprocal()) * size.rsqrt()
    near, far = (near * (-size).exp(), far) if is_scaled else (near, far * size.exp())
    result = torch.where(size <= 10, near, far)
    return result.copysign(x) if order else result


def _erfcx(x: Any) -> Any:
    # The square of `high` is exact, so the exponential does not magnify a rounding error.
    high = ((own := x.clamp(min=-10)) * 256).round() / 256
    near = (high * high).exp() * (((own - high) * (own + high)).exp() * own.erfc())
    series = accumulate(range(1, 7), lambda a, k: a * (0.5 - k), initial=math.pi**-0.5)
    return torch.where(x < 8, near, _polynomial([*series], (x * x).reciprocal()) / x)


def _polygamma(x: Any, n: int) -> Any:
    """Sums the first terms of Hurwitz's zeta function, and the rest by Euler and Maclaurin."""
    if n == 0:
        return x.digamma()
    if n > _HIGHEST_POLYGAMMA:
        return NotImplemented
    start = torch.where(x > 0, x, 1 - x)
    inverse = (start + 6).reciprocal()
    weights = [b * math.comb(n + 2 * k - 1, 2 * k) / n for k, b in enumerate(_BERNOULLI, 1)]
    zeta = (_polynomial([1 / n, *weights], inverse.square()) + inverse / 2) * _power(inverse, n)
    for k in reversed(range(6)):
        zeta = zeta + _power((start + k).reciprocal(), n + 1)
    value = zeta * ((-1) ** (n + 1) * math.factorial(n))
    if n > 1:
        value = torch.where(x == math.inf, math.nan, value)  # PyTorch has this in place of 0.
    # Each derivative of the cotangent is a polynomial in it, which the reflection formula needs.
    derivative = [0.0, math.pi]
    for _ in range(n):
        slopes = [k * each for k, each in enumerate(derivative)][1:]
        derivative = [
            -math.pi * (a + b) for a, b in zip([*slopes, 0, 0], [0, 0, *slopes], strict=True)
        ]
    rest = x - x.round()
    half_turn = (0.5 - rest.abs()).copysign(rest) * math.pi
    cotangent = torch.where(rest.abs() < 0.25, (rest * math.pi).tan().reciprocal(), half_turn.tan())
    reflected = (-1) ** n * value - _polynomial(derivative, cotangent)
    pole = (-1) ** (n + 1) * math.inf
    return torch.where(x > 0, value, torch.where(x == x.floor(), pole, reflected))


def _power(x: Any, exponent: int) -> Any:
    """Multiplies, since a general power would take a logarithm."""
    return x**exponent if exponent <= 4 else x**4 * _power(x, exponent - 4)


def _mvlgamma(x: Any, p: int) -> Any:
    return sum(((x - k / 2).lgamma() for k in range(p)), p * (p - 1) / 4 * math.log(math.pi))


def _round(x: Any, *, decimals: int) -> Any:
    scale = 10.0 ** abs(decimals)
    return (x * scale).round() / scale if decimals >= 0 else (x / scale).round() * scale


def _spherical_bessel_j0(x: Any) -> Any:
    return torch.where(x == 0, 1.0, torch.where(x.isinf(), 0.0, x.sin() / x))


SPECIAL_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("i0", "special_modified_bessel_i0"), partial(_bessel_i, 0, False)),
    **dict.fromkeys(("special_i1", "special_modified_bessel_i1"), partial(_bessel_i, 1, False)),
    "special_i0e": partial(_bessel_i, 0, True),
    "special_i1e": partial(_bessel_i, 1, True),
    "special_spherical_bessel_j0": _spherical_bessel_j0,
    "special_erfcx": _erfcx,
    "polygamma": _polygamma,
    "mvlgamma": _mvlgamma,
    "round.decimals": _round,
    "angle": lambda x: torch.where(x.isnan(), x, (x < 0) * math.pi),
}
