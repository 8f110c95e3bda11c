"""Functions that stand for an expression in the language itself, so that formulas paste."""

from dataclasses import replace
from typing import NamedTuple

from bcast.frontend import syntax
from bcast.frontend.parser import parse
from bcast.support.source import Source


class Shorthand(NamedTuple):
    parameters: str
    """A letter each."""
    body: str
    """Assignments, the last of which gives the result."""
    on_floats: bool = False
    """Whether integer arguments become floats first."""

    def assignments(self, at: int) -> list[syntax.Assignment]:
        """As if they were all written at `at`."""
        (op,) = parse(Source("<shorthand>", f"op f {{ {self.body} }}"))
        statements = (each for each in op.statements if isinstance(each, syntax.Assignment))
        return [replace(each, value=_moved(each.value, at)) for each in statements]


def _moved(node: syntax.Expression, at: int) -> syntax.Expression:
    if isinstance(node, syntax.Apply):
        return replace(node, at=at, operands=tuple(_moved(each, at) for each in node.operands))
    return replace(node, at=at)


def _math(parameters: str, *statements: str) -> Shorthand:
    return Shorthand(parameters, "; ".join(statements), on_floats=True)


# The forms of the math functions neither cancel near 0 nor overflow before their result does.
SHORTHANDS = {
    "square": Shorthand("x", "y = x * x"),
    "logical_and": Shorthand("ab", "y = cast(a, bool) & cast(b, bool)"),
    "logical_or": Shorthand("ab", "y = cast(a, bool) | cast(b, bool)"),
    "logical_xor": Shorthand("ab", "y = cast(a, bool) ^ cast(b, bool)"),
    "logical_not": Shorthand("x", "y = ~cast(x, bool)"),
    "zeros_like": Shorthand("x", "y = 0"),
    "ones_like": Shorthand("x", "y = 1"),
    "full_like": Shorthand("xv", "y = v"),
    "reciprocal": _math("x", "y = 1 / x"),
    "signbit": _math("x", "y = copysign(1, x) < 0"),
    "log10": _math("x", "y = log(x) / log(10)"),
    "softplus": _math("x", "y = relu(x) + log1p(exp(-abs(x)))"),
    "logaddexp": _math("ab", "y = maximum(a, b) + log1p(exp(where(a == b, 0, -abs(a - b))))"),
    "hypot": _math(
        "ab",
        "far = maximum(abs(a), abs(b))",
        "ratio = where(far == 0, 0, minimum(abs(a), abs(b)) / far)",
        "y = where(isinf(a) | isinf(b), inf, far * sqrt(1 + ratio * ratio))",
    ),
    "sinh": _math(
        "x",
        "t = expm1(0.5 * abs(x))",
        "y = copysign(t * ((t + 2) * (0.5 + 0.5 / (t + 1) ** 2)), x)",
    ),
    "cosh": _math("x", "root = exp(0.5 * abs(x))", "y = 0.5 * root * root + 0.5 / (root * root)"),
    "asinh": _math(
        "x",
        "a = abs(x)",
        "is_far = a > 1e18",
        "t = where(is_far, a, a + a * a / (1 + sqrt(1 + a * a)))",
        "y = copysign(log1p(t) + where(is_far, log(2), 0), x)",
    ),
    "acosh": _math(
        "x",
        "is_far = x > 1e18",
        "t = where(is_far, x, x - 1 + sqrt(x - 1) * sqrt(x + 1))",
        "y = log1p(t) + where(is_far, log(2), 0)",
    ),
    "atanh": _math("x", "a = abs(x)", "y = copysign(0.5 * log1p(2 * a / (1 - a)), x)"),
}
