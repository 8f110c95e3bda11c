"""Writes PyTorch's element-wise operators and reductions in our language, with PyTorch's types.

A rule is an expression in which each argument of the operator's schema stands in braces. The
arguments are converted as PyTorch promotes them, so no rule relies on our own promotion.
"""

import math
from collections.abc import Callable, Mapping
from functools import reduce
from string import Formatter
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import fx
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

from bcast.pytorch.sizes import LeftToPyTorch
from bcast.shapes.elements import BOOL, ELEMENTS, F32, I32, I64, NARROW_FLOATS, Element, Kind

Arguments: TypeAlias = Mapping[str, Any]
_Rule: TypeAlias = str | Callable[[Arguments, Element], str]

ELEMENT_OF = {getattr(torch, each.numpy): each for each in ELEMENTS.values()}
_DTYPE_OF = {element: dtype for dtype, element in ELEMENT_OF.items()}


class WeakValue(NamedTuple):
    """This is a number, or a node whose value the host passes as an attribute."""

    value: bool | int | float | fx.Node


class TypedExpression(NamedTuple):
    """In the `template`, "{0}" and so on stand for the values of the `nodes`."""

    template: str
    nodes: list[fx.Node]


def _scaled(template: str) -> _Rule:
    """Returns a rule in which ALPHA multiplies by `alpha`, unless that is 1."""

    def rule(given: Arguments, of: Element) -> str:
        is_plain = isinstance(alpha := given["alpha"], int | float) and alpha == 1
        return template.replace("ALPHA", "" if is_plain else "{alpha} * ")

    return rule


def _division(given: Arguments, of: Element) -> str:
    return {
        None: "{self} / {other}",
        "floor": "{self} // {other}",
        "trunc": 'div({self}, {other}, rounding_mode="trunc")',
    }[given.get("rounding_mode")]


def _clamp(given: Arguments, of: Element) -> str:
    low, high = ("None" if given[name] is None else f"{{{name}}}" for name in ("min", "max"))
    return f"clamp({{self}}, {low}, {high})"


def _ldexp(given: Arguments, of: Element) -> str:
    # Only for these kinds does PyTorch avoid an overflow on the way.
    is_exact = [attribute_kind(given[each]) is Kind.FLOAT for each in ("self", "other")] == [1, 0]
    return "ldexp({self}, {other})" if is_exact else "{self} * exp2({other})"


def _sign(given: Arguments, of: Element) -> str:
    # PyTorch gives 0 for NaN.
    of_float = "where({self} > 0, 1.0, where({self} < 0, -1.0, 0.0))"
    return {Kind.FLOAT: of_float, Kind.INT: "sign({self})", Kind.BOOL: "{self}"}[of.kind]


def _by_kind(of_float: str, otherwise: str) -> _Rule:
    return lambda given, of: of_float if of.kind is Kind.FLOAT else otherwise


def _calls(names: str, arguments: str = "{self}") -> dict[str, _Rule]:
    return {name: f"{name}({arguments})" for name in names.split()}


def _infix(**symbols: str) -> dict[str, _Rule]:
    return {name: f"{{self}} {symbol} {{other}}" for name, symbol in symbols.items()}


_PAIR = "{self}, {other}"

COPIES = dict.fromkeys(("clone", "_to_copy", "lift_fresh_copy"), "self")
COPIES |= {"convert_element_type": "a", "full": "fill_value", "scalar_tensor": "s"}
"""Each of these operators converts one of its arguments to the type of its result."""

_EXACT: dict[str, _Rule] = {
    **_calls("abs relu floor ceil trunc round"),
    **_calls("maximum minimum fmax fmin copysign", _PAIR),
    **_infix(bitwise_and="&", bitwise_or="|", bitwise_xor="^"),
    **_infix(bitwise_left_shift="<<", bitwise_right_shift=">>", __lshift__="<<", __rshift__=">>"),
    **{"neg": "-{self}", "bitwise_not": "~{self}", "sign": _sign, "sgn": _sign},
    **{"clamp": _clamp, "clamp_min": "maximum({self}, {min})"},
    **{"clamp_max": "minimum({self}, {max})", "where": "where({condition}, {self}, {other})"},
    **{name: f"{{{argument}}}" for name, argument in COPIES.items()},
}
"""These give one of their operands, or something that its type holds just as exactly."""

_ON_ROUNDED: dict[str, _Rule] = {**_infix(remainder="%"), **_calls("fmod", _PAIR)}
"""These round a scalar to the type of the tensor first."""

_ARITHMETIC: dict[str, _Rule] = {
    **_calls("sqrt rsqrt exp exp2 expm1 log log2 log10 log1p reciprocal sigmoid silu mish"),
    **_calls("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"),
    **_calls("erf erfc erfinv lgamma digamma frac"),
    **_calls("atan2 hypot logaddexp", _PAIR),
    **_infix(mul="*", true_divide="/", floor_divide="//"),
    "add": _scaled("{self} + ALPHA{other}"),
    "sub": _scaled("{self} - ALPHA{other}"),
    "rsub": _scaled("{other} - ALPHA{self}"),
    "fma": "{a} * {b} + {c}",
    "div": _division,
    "ldexp": _ldexp,
    "pow": "pow({self}, {exponent})",
    "lerp": "lerp({self}, {end}, {weight})",
    "softplus": "softplus({self}, {beta}, {threshold})",
    "gelu": lambda given, of: "gelu({self}" + ', "tanh"' * (given["approximate"] == "tanh") + ")",
}
"""These compute in f32 for a narrower float, also from a scalar, and round the result once."""

_PREDICATES: dict[str, _Rule] = {
    **_infix(lt="<", le="<=", gt=">", ge=">=", eq="==", ne="!="),
    "isnan": _by_kind("isnan({self})", "{self} != {self}"),
    "isinf": _by_kind("isinf({self})", "{self} != {self}"),
    "signbit": _by_kind("signbit({self})", "{self} < 0"),
}

_LOGICAL = {**_infix(logical_and="&", logical_or="|", logical_xor="^"), "logical_not": "~{self}"}

ELEMENTWISE = _EXACT | _ON_ROUNDED | _ARITHMETIC | _PREDICATES | _LOGICAL

REDUCTIONS = {name: name for name in ("sum", "mean", "amax", "amin", "any", "all")}
REDUCTIONS |= {"max": "amax", "min": "amin"}
"""This maps PyTorch's name to ours."""
_COMBINED = {"sum": "{} + {}", "mean": "{} + {}", "any": "{} | {}", "all": "{} & {}"}
_COMBINED |= {"amax": "maximum({}, {})", "amin": "minimum({}, {})"}


def has_rule(overload: Any) -> bool:
    """Tells whether an operator is in one of the tables, or is `cat`."""
    name, arguments = overload.overloadpacket.__name__, overload._schema.arguments
    if overload.namespace != "aten":
        return overload.namespace == "prims" and name in ("convert_element_type", "fma")
    names = {each.name for each in arguments}
    if name in REDUCTIONS:
        return "other" not in names
    return name == "cat" or (name in ELEMENTWISE and "decimals" not in names)


def element_of(dtype: torch.dtype) -> Element:
    """Returns our type for one of PyTorch's."""
    if dtype not in ELEMENT_OF:
        raise LeftToPyTorch(f"kernels have no {str(dtype).removeprefix('torch.')}")
    return ELEMENT_OF[dtype]


def rounded(number: float, to: Element) -> bool | int | float:
    """Returns the value that a number has in a tensor of that type."""
    if to.kind is Kind.INT and not (math.isfinite(number) and int(number) in to.values):
        raise LeftToPyTorch(f"{number} does not fit {to.name}")
    if to.kind is not Kind.FLOAT:
        return bool(number) if to is BOOL else int(number)
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        wide = torch.tensor(number, dtype=torch.float64, device="cpu")
        return float(wide.to(_DTYPE_OF[to]))


def converted(text: str, given: Element, to: Element) -> str:
    """Returns an expression for the conversion that PyTorch makes."""
    if given.kind is Kind.FLOAT and to.kind is Kind.INT and to.bytes < I32.bytes:
        # PyTorch goes through a wider integer and so wraps, where `cast` would saturate.
        text = f"cast({text}, i32)"
    return text if given is to else f"cast({text}, {to.name})"


def elementwise(
    name: str,
    given: Arguments,
    result: Element,
    weak: Callable[[Any], WeakValue | None],
    rounds: bool,
) -> TypedExpression:
    """Returns the expression of an operator. `weak` tells which arguments are no tensors to it.

    The result of arithmetic on a narrow float is rounded to that type only if `rounds` is true.
    """
    of = BOOL if name in _LOGICAL else result
    if name in _PREDICATES:
        values = [_example(given[each]) for each in ("self", "other") if each in given]
        kind = ELEMENTWISE_TYPE_PROMOTION_KIND.NO_OPMATH
        of = element_of(elementwise_dtypes(*values, type_promotion_kind=kind)[1])
    rule = ELEMENTWISE[name]
    text = rule if isinstance(rule, str) else rule(given, of)
    used = [*dict.fromkeys(field for _, field, _, _ in Formatter().parse(text) if field)]
    nodes: list[fx.Node] = []
    # Without a tensor among its operands, an expression would take the host's types.
    needs_type = all(weak(given[each]) for each in used if each != "condition")
    of_scalars = of.widened if name in _ARITHMETIC and of.kind is Kind.FLOAT else of

    def operand(field: str) -> str:
        to, to_scalar = (BOOL, BOOL) if field == "condition" else (of, of_scalars)
        found = weak(given[field])
        node = given[field] if found is None else found.value
        if not isinstance(node, fx.Node):
            return _literal(node, to_scalar, is_typed=needs_type)
        nodes.append(node)
        slot = f"{{{len(nodes) - 1}}}"
        if found is not None:
            is_implicit = to_scalar in (F32, I64) and attribute_kind(node) is to.kind
            return slot if is_implicit and not needs_type else f"cast({slot}, {to_scalar.name})"
        own, is_scalar = element_of(_example(node).dtype), _example(node).dim() == 0
        return converted(slot, own, to_scalar if is_scalar and own is not to else to)

    text = text.format_map({each: operand(each) for each in used})
    is_inexact = name in _ARITHMETIC or name in _ON_ROUNDED
    if rounds and is_inexact and result in NARROW_FLOATS:
        text = f"cast({text}, {result.name})"
    return TypedExpression(text, nodes)


def reduction(name: str, given: Element, result: Element, rounds: bool, terms: int | None) -> str:
    """Returns the template that reduces "{0}" over the axes "{1}", or else combines `terms`."""
    function = REDUCTIONS[name]
    if result is BOOL and function not in ("any", "all"):
        function = "all" if function == "amin" else "any"
    of = BOOL if function in ("any", "all") else result
    operands = [converted(f"{{{n}}}", given, of) for n in range(terms or 1)]
    if terms == 1:
        return converted(operands[0], of, result)
    if terms is None:
        text = f"{function}({operands[0]}, axis={{1}}, keepdims=True)"
    else:
        text = reduce(_COMBINED[function].format, operands)
        text = f"({text}) / {terms}" if function == "mean" else text
    if function in ("sum", "mean"):
        of = I64 if result.kind is Kind.INT else F32 if rounds else result
    return converted(text, of, result)


def _example(argument: Any) -> Any:
    return argument.meta["val"] if isinstance(argument, fx.Node) else argument


def attribute_kind(node: fx.Node) -> Kind:
    """Returns the kind of a symbolic scalar, or of the element of a tensor."""
    if isinstance(value := node.meta["val"], torch.Tensor):
        is_bool, is_float = value.dtype == torch.bool, value.dtype.is_floating_point
    else:
        is_bool = isinstance(value, bool | torch.SymBool)
        is_float = isinstance(value, float | torch.SymFloat)
    return Kind.BOOL if is_bool else Kind.FLOAT if is_float else Kind.INT


def _literal(number: float, to: Element, is_typed: bool) -> str:
    value = rounded(number, to)
    # The shorter spelling is kept if it stands for the same f32.
    text = repr(float(number) if to is F32 and math.isfinite(value) and value else value)
    return f"cast({text}, {to.name})" if is_typed else text
