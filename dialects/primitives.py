"""Every element-wise primitive, declared once.

A declaration gives the op `bcast.<name>`, the function of that name in the language, its meaning
and its spelling in scalar C++. A target's instruction table says how vectors compute it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

Pattern: TypeAlias = int | tuple[str, *tuple["Pattern", ...]]
"""A tree of primitives, `(name, operand, ...)`, whose leaves number the operands."""


@dataclass(frozen=True)
class Primitive:
    name: str
    arity: int
    meaning: Callable[..., Any]
    """Takes the `numpy` module, which compiling does not import, and then the operands."""
    cpp: str | None = None
    commutative: bool = False
    is_function: bool = False
    """Whether the language calls it by name."""
    fuses: Pattern | None = None
    """For a fused instruction, the tree that it stands for."""


def _relu(np: Any, x: Any) -> Any:
    return np.where(x <= 0, np.zeros_like(x), x)


_MUL_ADD: Pattern = ("add", ("mul", 0, 1), 2)

PRIMITIVES = {
    primitive.name: primitive
    for primitive in (
        Primitive("add", 2, lambda np, a, b: a + b, "{} + {}", commutative=True),
        Primitive("sub", 2, lambda np, a, b: a - b, "{} - {}"),
        Primitive("mul", 2, lambda np, a, b: a * b, "{} * {}", commutative=True),
        Primitive("div", 2, lambda np, a, b: a / b, "{} / {}"),
        Primitive("neg", 1, lambda np, x: -x, "-{}"),
        Primitive("sqrt", 1, lambda np, x: np.sqrt(x), "std::sqrt({})", is_function=True),
        Primitive("exp", 1, lambda np, x: np.exp(x), "std::exp({})", is_function=True),
        Primitive("relu", 1, _relu, "bcast::Relu({})", is_function=True),
        Primitive("splat", 1, lambda np, x: x),
        Primitive("mul_add", 3, lambda np, a, b, c: a * b + c, fuses=_MUL_ADD),
        Primitive(
            "mul_add_relu", 3, lambda np, a, b, c: _relu(np, a * b + c), fuses=("relu", _MUL_ADD)
        ),
        Primitive("add_relu", 2, lambda np, a, b: _relu(np, a + b), fuses=("relu", ("add", 0, 1))),
        Primitive("sub_relu", 2, lambda np, a, b: _relu(np, a - b), fuses=("relu", ("sub", 0, 1))),
    )
}
