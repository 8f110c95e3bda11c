"""Declares each element-wise primitive, in one place.

A declaration gives the op `bcast.<name>`, the function of that name in the language, its types,
its meaning and its spelling in scalar C++. On vectors it is computed by a row of the target's
instruction table or, where there is none, by an expansion in `bcast-expand`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, TypeAlias

from bcast.dialects.bcast import special_functions
from bcast.shapes.elements import NARROW_FLOATS, Element, Kind

Pattern: TypeAlias = int | tuple[str, *tuple["Pattern", ...]]
"""A pattern is a tree of primitives, `(name, operand, ...)`, whose leaves number the operands."""

Meaning: TypeAlias = str | Callable[..., Any]
"""A meaning is a NumPy function's name, or a function of the `numpy` module and the operands."""

_NUMBER = Kind.INT | Kind.FLOAT
_BITS = Kind.INT | Kind.BOOL
_ANY = _NUMBER | Kind.BOOL


class Typing(Enum):
    """A typing rule relates the element types of a primitive's operands and its result."""

    SAME = auto()
    """The operands and the result have one element type."""
    PREDICATE = auto()
    """The operands have one element type, and the result is bool."""
    CHOICE = auto()
    """The first operand is bool, and the others have the result's type."""
    CONVERSION = auto()
    """The result has a type of its own."""


@dataclass(frozen=True)
class Primitive:
    """A primitive is an element-wise op, with the kinds of type that it accepts and its meaning."""

    name: str
    arity: int
    accepts: Kind
    meaning: Meaning
    cpp: str | None = None
    """This format string computes it in C++, on the host or on a target's scalar unit."""
    typing: Typing = Typing.SAME
    swapped: str | None = None
    """This primitive gives the same result if the first two operands are exchanged."""
    is_function: bool = False
    """If this is true, the language has a function of this name."""
    fuses: Pattern | None = None
    """A fused instruction computes this tree of simpler primitives."""

    def evaluate(self, np: Any, *operands: Any) -> Any:
        """Computes the primitive with `np`, the `numpy` module, which compiling must not import."""
        if isinstance(self.meaning, str):
            return getattr(np, self.meaning)(*operands)
        return self.meaning(np, *operands)


def _function(name: str, arity: int, accepts: Kind, meaning: Meaning, cpp: str) -> Primitive:
    return Primitive(name, arity, accepts, meaning, cpp, is_function=True)


def _libm(name: str, meaning: Meaning, arity: int = 1, accepts: Kind = Kind.FLOAT) -> Primitive:
    """Declares a function that has the same name in C++'s `<cmath>`."""
    return _function(name, arity, accepts, meaning, f"std::{name}({', '.join(['{}'] * arity)})")


def _test(name: str) -> Primitive:
    return replace(_libm(name, name), typing=Typing.PREDICATE)


def _comparison(name: str, meaning: str, symbol: str, swapped: str) -> Primitive:
    return Primitive(name, 2, _ANY, meaning, f"{{}} {symbol} {{}}", Typing.PREDICATE, swapped)


def _commutative(primitive: Primitive) -> Primitive:
    return replace(primitive, swapped=primitive.name)


def _fused(name: str, arity: int, meaning: Meaning, tree: Pattern) -> Primitive:
    return Primitive(name, arity, Kind.FLOAT, meaning, fuses=tree)


def _whole(name: str, rounding: str) -> Primitive:
    """Declares a rounding to a whole number, in which a result of 0 loses its sign."""
    return Primitive(f"whole_{name}", 1, Kind.FLOAT, lambda np, x: getattr(np, rounding)(x) + 0)


def _round_to(element: Element) -> Primitive:
    """Declares a cast to a narrow float and back, since the host holds no value of such a type."""

    def meaning(np: Any, x: Any) -> Any:
        return np.asarray(x).astype(element.numpy).astype(np.result_type(x))

    name = f"round_to_{element.name}"
    return Primitive(name, 1, Kind.FLOAT, meaning, f"bcast::{name}({{}})")


def _on_words(name: str, operation: str) -> Primitive:
    """Declares an op on the two 32-bit words of an i64, with no carry from one to the other."""

    def meaning(np: Any, a: Any, b: Any) -> Any:
        low, high = (getattr(np, operation)(a >> shift, b >> shift) for shift in (0, 32))
        return high << 32 | low & 0xFFFF_FFFF

    return Primitive(f"{name}_words", 2, Kind.INT, meaning)


def _relu(np: Any, x: Any) -> Any:
    return np.where(x <= 0, np.zeros_like(x), x)


def _sigmoid(np: Any, x: Any) -> Any:
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, np.ones_like(small)) / (1 + small)


def _power(np: Any, base: Any, exponent: Any) -> Any:
    if np.result_type(base).kind == "f":
        return np.power(base, exponent)
    # NumPy refuses a negative integer exponent. The result truncates to 0, unless |base| is 1.
    power = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), np.zeros_like(power), power)


def _from_math(function: Callable[[float], float]) -> Callable[..., Any]:
    def meaning(np: Any, x: Any) -> Any:
        # This takes half the time of `np.vectorize`.
        results = np.fromiter(map(function, np.ravel(x).tolist()), np.result_type(x), np.size(x))
        return results.reshape(np.shape(x))

    return meaning


_erfc = _from_math(math.erfc)


def _gelu(np: Any, x: Any) -> Any:
    return x * (0.5 * _erfc(np, x * -math.sqrt(0.5)))


def _gelu_tanh(np: Any, x: Any) -> Any:
    return x * _sigmoid(np, math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x))


def _softplus_beta(np: Any, x: Any, beta: Any) -> Any:
    rest = np.log1p(np.exp(-np.abs(beta * x))) / beta
    return np.where(beta * x > 0, x + rest, rest)


def _scalbn(np: Any, x: Any, n: Any) -> Any:
    """Scales `x` by 2 to the whole part of `n`, which is a float as every operand here is."""
    return np.ldexp(x, np.clip(np.nan_to_num(n), -(2**12), 2**12).astype(np.int32))


def _ours(name: str, meaning: Meaning) -> Primitive:
    """Declares a function of one float that the host library computes."""
    return _function(name, 1, Kind.FLOAT, meaning, f"bcast::{name}({{}})")


_MUL_ADD: Pattern = ("add", ("mul", 0, 1), 2)

_OPERATORS = (
    _commutative(Primitive("add", 2, _ANY, "add", "{} + {}")),
    Primitive("sub", 2, _NUMBER, "subtract", "{} - {}"),
    _commutative(Primitive("mul", 2, _ANY, "multiply", "{} * {}")),
    Primitive("div", 2, Kind.FLOAT, "divide", "{} / {}"),
    Primitive("floor_div", 2, _NUMBER, "floor_divide", "bcast::floor_div({}, {})"),
    Primitive("mod", 2, _NUMBER, "remainder", "bcast::mod({}, {})"),
    Primitive("neg", 1, _NUMBER, "negative", "-{}"),
    _commutative(Primitive("and", 2, _BITS, "bitwise_and", "{} & {}")),
    _commutative(Primitive("or", 2, _BITS, "bitwise_or", "{} | {}")),
    _commutative(Primitive("xor", 2, _BITS, "bitwise_xor", "{} ^ {}")),
    Primitive("not", 1, _BITS, "invert", "bcast::invert({})"),
    Primitive("shl", 2, Kind.INT, "left_shift", "bcast::shl({}, {})"),
    Primitive("shr", 2, Kind.INT, "right_shift", "bcast::shr({}, {})"),
    _comparison("lt", "less", "<", "gt"),
    _comparison("le", "less_equal", "<=", "ge"),
    _comparison("gt", "greater", ">", "lt"),
    _comparison("ge", "greater_equal", ">=", "le"),
    _comparison("eq", "equal", "==", "eq"),
    _comparison("ne", "not_equal", "!=", "ne"),
)

_FUNCTIONS = (
    _function("abs", 1, _NUMBER, "abs", "bcast::abs({})"),
    _function("sign", 1, _NUMBER, "sign", "bcast::sign({})"),
    _function("relu", 1, _NUMBER, _relu, "bcast::relu({})"),
    _commutative(_function("maximum", 2, _ANY, "maximum", "bcast::maximum({}, {})")),
    _commutative(_function("minimum", 2, _ANY, "minimum", "bcast::minimum({}, {})")),
    _function(
        "clamp",
        3,
        _NUMBER,
        lambda np, x, low, high: np.minimum(np.maximum(x, low), high),
        "bcast::minimum(bcast::maximum({}, {}), {})",
    ),
    replace(_function("where", 3, _ANY, "where", "{} ? {} : {}"), typing=Typing.CHOICE),
    *(_libm(name, name) for name in ("floor", "ceil", "trunc")),
    _function("round", 1, Kind.FLOAT, "rint", "std::nearbyint({})"),
    _function("fmod", 2, _NUMBER, "fmod", "bcast::fmod({}, {})"),
    Primitive("fma", 3, Kind.FLOAT, lambda np, a, b, c: a * b + c, "std::fma({}, {}, {})"),
    _libm("copysign", "copysign", arity=2),
    *map(_test, ("isnan", "isinf", "isfinite")),
    *(_libm(name, name) for name in ("sqrt", "cbrt", "exp", "exp2", "expm1")),
    *(_libm(name, name) for name in ("log", "log2", "log10", "log1p")),
    _ours("softplus", lambda np, x: np.logaddexp(x, 0)),
    _function("logaddexp", 2, Kind.FLOAT, "logaddexp", "bcast::logaddexp({}, {})"),
    _libm("hypot", "hypot", arity=2),
    _function("rsqrt", 1, Kind.FLOAT, lambda np, x: 1 / np.sqrt(x), "1 / std::sqrt({})"),
    _function("pow", 2, _NUMBER, _power, "std::pow({}, {})"),
    _function("sigmoid", 1, Kind.FLOAT, _sigmoid, "1 / (1 + std::exp(-{}))"),
    *(_libm(name, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")),
    *(_libm(name, f"arc{name[1:]}") for name in ("asin", "acos", "atan")),
    *(_libm(name, f"arc{name[1:]}") for name in ("asinh", "acosh", "atanh")),
    _libm("atan2", "arctan2", arity=2),
    _libm("erf", _from_math(math.erf)),
    _libm("erfc", _erfc),
    _ours("erfinv", _from_math(special_functions.erfinv)),
    _libm("lgamma", _from_math(special_functions.lgamma)),
    _ours("digamma", _from_math(special_functions.digamma)),
    _ours("silu", lambda np, x: x * _sigmoid(np, x)),
    _ours("mish", lambda np, x: x * np.tanh(np.logaddexp(x, 0))),
    _ours("gelu", _gelu),
    # The language reaches these through `gelu`, `softplus` and `ldexp`.
    replace(_ours("gelu_tanh", _gelu_tanh), is_function=False),
    Primitive("softplus_beta", 2, Kind.FLOAT, _softplus_beta, "bcast::softplus_beta({}, {})"),
    Primitive("scalbn", 2, Kind.FLOAT, _scalbn, "bcast::scalbn({}, {})"),
)

# The reference and the engines give a conversion its result type, so it means the identity here.
_CHANGES_OF_TYPE = (
    Primitive("cast", 1, _ANY, "asarray", typing=Typing.CONVERSION),
    Primitive("bitcast", 1, _ANY, "asarray", typing=Typing.CONVERSION),
    Primitive("splat", 1, _ANY, "asarray"),
    Primitive("spread", 1, _ANY, "asarray"),
    *map(_round_to, NARROW_FLOATS),
)

# These are the hardware's own operations, which only passes create. Each has a meaning only for
# the operands on which the hardware's instruction is defined.
_MACHINE = (
    Primitive("div_exact", 2, Kind.FLOAT, "divide"),
    Primitive("quotient", 2, Kind.INT, lambda np, a, b: (a - np.fmod(a, b)) // b),
    Primitive("shift_left", 2, Kind.INT, "left_shift"),
    Primitive("shift_right", 2, Kind.INT, "right_shift", "{} >> {}"),
    _commutative(_on_words("add", "add")),
    _on_words("sub", "subtract"),
    Primitive("saturate", 1, Kind.INT, "asarray", typing=Typing.CONVERSION),
    # These casts differ from `cast` only in how they round.
    Primitive("cast_nearest", 1, Kind.FLOAT, "asarray", typing=Typing.CONVERSION),
    Primitive("cast_odd", 1, Kind.FLOAT, "asarray", typing=Typing.CONVERSION),
    Primitive("cast_toward_zero", 1, Kind.INT, "asarray", typing=Typing.CONVERSION),
    *(_whole(name, name) for name in ("floor", "ceil", "trunc")),
    _whole("round", "rint"),
    _commutative(_fused("mul_add", 3, lambda np, a, b, c: a * b + c, _MUL_ADD)),
    _fused("mul_add_relu", 3, lambda np, a, b, c: _relu(np, a * b + c), ("relu", _MUL_ADD)),
    _fused("add_relu", 2, lambda np, a, b: _relu(np, a + b), ("relu", ("add", 0, 1))),
    _fused("sub_relu", 2, lambda np, a, b: _relu(np, a - b), ("relu", ("sub", 0, 1))),
)

PRIMITIVES = {each.name: each for each in (*_OPERATORS, *_FUNCTIONS, *_CHANGES_OF_TYPE, *_MACHINE)}
