"""What to write for a function that the language lacks.

A name that is merely close to one of ours is often another function, so it is suggested last.
"""

from collections.abc import Iterable

from bcast.dialects.elements import ELEMENTS
from bcast.frontend import syntax
from bcast.frontend.habits import FOR_NEW_AXES, FOR_REDUCTIONS, REDUCTIONS
from bcast.support.errors import suggest

FORMULAS = {
    "celu": "where(x > 0, x, alpha * expm1(x / alpha))",
    "elu": "where(x > 0, x, alpha * expm1(x))",
    "exp10": "10.0 ** x",
    "fmax": "where(isnan(x) | (y > x), y, x)",
    "fmin": "where(isnan(x) | (y < x), y, x)",
    "frac": "x - trunc(x)",
    "gelu": "0.5 * x * (1 + erf(x * sqrt(0.5)))",
    "hardsigmoid": "clamp(x + 3, 0, 6) / 6",
    "hardswish": "x * clamp(x + 3, 0, 6) / 6",
    "hardtanh": "clamp(x, -1, 1)",
    "leaky_relu": "where(x > 0, x, slope * x)",
    "lerp": "x + weight * (y - x)",
    "ln": "log(x)",
    "logit": "log(x / (1 - x))",
    "logsigmoid": "-softplus(-x)",
    "mish": "x * tanh(softplus(x))",
    "prelu": "where(x > 0, x, weight * x)",
    "relu6": "clamp(x, 0, 6)",
    "selu": "1.0507009873554805 * where(x > 0, x, 1.6732632423543772 * expm1(x))",
    "silu": "x * sigmoid(x)",
    "sinc": "where(x == 0, 1, sin(pi * x) / (pi * x))",
    "softsign": "x / (1 + abs(x))",
    "tanhshrink": "x - tanh(x)",
}

_RESHAPES = ("unsqueeze", "expand_dims", "reshape")
_CASTS = {each.numpy: name for name, each in ELEMENTS.items()} | {"float": "f32", "int": "i32"}


def means_another(module: str, name: str) -> bool:
    """Whether this module's function differs from ours of that name."""
    if name in ("max", "min"):
        return bool(module)
    return (module, name) in (("math", "remainder"), ("torch", "equal"))


def refusal(call: syntax.Apply, known: Iterable[str]) -> tuple[str, str]:
    """The cause and the fix."""
    name = call.operator.rpartition(".")[2]
    if name in ("max", "min"):
        return f"'{call.operator}' may reduce over an axis", f"write {name}imum(a, b)"
    if call.operator == "torch.equal":
        return "'torch.equal' compares whole tensors", "for each element, write a == b"
    if name in REDUCTIONS:
        return f"'{name}' is not element-wise", FOR_REDUCTIONS
    return f"unknown function '{call.operator}'", _fix(call, name, known)


def _fix(call: syntax.Apply, name: str, known: Iterable[str]) -> str:
    if call.operator == "math.remainder":
        return "write a - round(a / b) * b"
    if name == "float" and any(isinstance(each, syntax.Text) for each in call.operands):
        return "write inf or nan"
    if name in FORMULAS:
        return f"write it out: {FORMULAS[name]}"
    if name in _CASTS:
        return f"write cast(x, {_CASTS[name]})"
    if name in ("tensor", "array", "asarray"):
        return "write the value by itself"
    if name in _RESHAPES:
        return FOR_NEW_AXES
    as_long = (each for each in known if abs(len(each) - len(name)) <= 1)
    return suggest(name, as_long, 0) or "write it out, from the functions that the manual lists"
