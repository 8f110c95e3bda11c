"""Finds the function that a call names, as NumPy, PyTorch or Python would spell it."""

from dataclasses import replace

from bcast.dialects.primitives import PRIMITIVES
from bcast.frontend import syntax
from bcast.frontend.habits import FOR_NEW_AXES
from bcast.frontend.shorthands import SHORTHANDS
from bcast.support.errors import suggest
from bcast.support.source import Source

ARITIES = {name: each.arity for name, each in PRIMITIVES.items() if each.is_function}
ARITIES |= {"cast": 2} | {name: len(each.parameters) for name, each in SHORTHANDS.items()}

ALIASES = {
    "absolute": "abs",
    "fabs": "abs",
    "clip": "clamp",
    "clamp_min": "maximum",
    "clamp_max": "minimum",
    "max": "maximum",
    "min": "minimum",
    "power": "pow",
    "rint": "round",
} | {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")}

_REDUCTIONS = ("sum", "mean", "prod", "amax", "amin", "norm", "softmax", "any", "all", "cumsum")
_RESHAPES = ("unsqueeze", "expand_dims", "reshape")
_CASTS = {"float": "f32", "int": "i32", "bool": "bool"}
_BOUNDS = {"min": 1, "a_min": 1, "max": 2, "a_max": 2}


def resolve_call(call: syntax.Apply, source: Source) -> syntax.Apply:
    """The call by the function's own name, with as many arguments as it takes, all in order."""
    name, operands = _function(call, source), call.operands
    if name == "clamp":
        name, operands = _clamp(call, source)
    elif call.keywords:
        cause = f"'{call.operator}' takes no argument by name"
        raise source.error(call.keywords[0].name.at, cause, "give them in order")
    if len(operands) != (arity := ARITIES[name]):
        cause = f"'{call.operator}' takes {arity} argument{'s' * (arity != 1)}, not {len(operands)}"
        raise source.error(call.at, cause)
    return replace(call, operator=name, operands=operands, keywords=())


def _function(call: syntax.Apply, source: Source) -> str:
    module, _, written = call.operator.rpartition(".")
    name, cause = ALIASES.get(written, written), f"unknown function '{call.operator}'"
    fix: str | None
    if module and written in ("max", "min"):
        cause, fix = f"'{call.operator}' may reduce over an axis", f"write {name}(a, b)"
    elif call.operator == "math.remainder":
        fix = "write a - round(a / b) * b"
    elif name in ARITIES:
        return name
    elif name in _REDUCTIONS:
        cause, fix = f"'{name}' is not element-wise", "compute it first, and pass it as an input"
    elif name == "float" and any(isinstance(each, syntax.Text) for each in call.operands):
        fix = "write inf or nan"
    elif name in _RESHAPES:
        fix = FOR_NEW_AXES
    elif name in _CASTS:
        fix = f"write cast(x, {_CASTS[name]})"
    else:
        fix = suggest(name, ARITIES) or "write it out, from the functions in docs/language.md"
    raise source.error(call.at, cause, fix)


def _clamp(call: syntax.Apply, source: Source) -> tuple[str, tuple[syntax.Expression, ...]]:
    """A bound may be given by name, and may be `None` or absent."""
    given = dict(enumerate(call.operands))
    for keyword in call.keywords:
        if (position := _BOUNDS.get(keyword.name.text, 0)) in given or not position:
            cause = f"'{call.operator}' takes 'min' and 'max' by name, once each"
            raise source.error(keyword.name.at, cause)
        given[position] = keyword.value
    kept = {n: each for n, each in sorted(given.items()) if not _is_none(each)}
    one_sided: dict[tuple[int, ...], str] = {(0, 1): "maximum", (0, 2): "minimum"}
    return one_sided.get(tuple(kept), "clamp"), tuple(kept.values())


def _is_none(node: syntax.Expression) -> bool:
    return isinstance(node, syntax.Name) and node.text == "None"
