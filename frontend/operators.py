"""The language's operators, and the ways of writing them that would mislead."""

import operator
from collections.abc import Callable

from bcast.frontend import syntax

_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
_BITWISE = {"&": "and", "|": "or", "^": "xor"}
_ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "div", "//": "floor_div", "%": "mod"}
_BINARY = _ARITHMETIC | _COMPARISONS | _BITWISE | {"**": "pow", "<<": "shl", ">>": "shr"}
_UNARY = {"-": "neg", "~": "not"}

_EXACT: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "pow": operator.pow,
    "shl": operator.lshift,
}
_MOST_FOLDED_BITS = 128


def primitive_of(node: syntax.Apply) -> str | None:
    return (_UNARY if len(node.operands) == 1 else _BINARY).get(node.operator)


def pitfall(node: syntax.Apply) -> tuple[str, str] | None:
    """The cause and the fix, if Python reads `node` otherwise than its writer is likely to."""
    if node.is_call or node.operator not in _COMPARISONS:
        return None
    bare = [e for e in node.operands if isinstance(e, syntax.Apply) and not e.bracketed]
    for inner in bare:
        if inner.operator in _BITWISE:
            cause = f"'{inner.operator}' binds more tightly than '{node.operator}'"
            return cause, f"bracket each comparison, as in m {inner.operator} (x {node.operator} 0)"
    if any(inner.operator in _COMPARISONS for inner in bare):
        return "comparisons of tensors cannot be chained", "write (a < x) & (x < b)"
    return None


def fold_integers(primitive: str, operands: list[object]) -> int | None:
    """Arithmetic on integer literals alone, such as `2 ** 31 - 1`, is a literal too."""
    match operands:
        case [syntax.Number(value=int(a)), syntax.Number(value=int(b))] if primitive in _EXACT:
            is_small = max(abs(a), abs(b)).bit_length() <= _MOST_FOLDED_BITS
            if is_small and (primitive not in ("pow", "shl") or 0 <= b <= _MOST_FOLDED_BITS):
                return _EXACT[primitive](a, b)
    return None
