"""Recognizes compositions of functions that cost less when they are expanded as one function.

They are the ones that the common activations are written with.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from xdsl.ir import SSAValue

from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.bcast.constants import literal
from bcast.passes.formula.expand import short_forms
from bcast.passes.formula.expand.builder import Expr
from bcast.passes.formula.expand.demands import SHORT_FORM_ERROR, Demands
from bcast.passes.formula.expand.error_functions import one_plus_erf
from bcast.passes.formula.expand.exponentials import one_plus_tanh, tanh_of_softplus
from bcast.shapes.elements import F32

# Each key lists the functions with the outermost first. "1+" adds the constant 1, on either side.
_COMPOUNDS: dict[str, Callable[[Expr], Expr]] = {
    "1+ erf": one_plus_erf,
    "1+ tanh": one_plus_tanh,
    "tanh softplus": tanh_of_softplus,
    "tanh log1p exp": tanh_of_softplus,
    "tanh log 1+ exp": tanh_of_softplus,
}
_MOST_FOLDED = 2.0**4
"""A literal factor of an argument is folded into a polynomial if it is within this of 1."""


class Compound(NamedTuple):
    """Holds one occurrence of a composition, and the function that expands it."""

    name: str
    expand: Callable[..., Expr]
    ops: list[PrimitiveOp]
    """The outermost op comes first. Each of the others is used only by an op before it."""
    operands: list[tuple[PrimitiveOp, int]]
    """These are the positions of the function's arguments among the operands of `ops`."""

    @property
    def arguments(self) -> list[SSAValue]:
        """Returns the arguments, which change as the ops before the compound are expanded."""
        return [op.inputs[position] for op, position in self.operands]


def compounds_among(ops: list[PrimitiveOp], demands: Demands) -> Iterator[Compound]:
    """Yields the compounds that `ops` form, of which no two share an op.

    Where two overlap, the inner one wins: in `1 + tanh(log1p(exp(x)))`, it is the one that ends
    with the tanh.
    """
    free = {op for op in ops if op.element is F32}
    for op in ops:
        for name, expand in _COMPOUNDS.items():
            if (matched := _match_composition(op, name.split())) and free.issuperset(matched):
                compound = Compound(name, expand, matched, [(matched[-1], 0)])
                if (tolerance := demands.tolerance(op.result)) >= SHORT_FORM_ERROR:
                    compound = _in_short_form(compound, tolerance, free)
                free.difference_update(compound.ops)
                yield compound


def _in_short_form(compound: Compound, tolerance: float, free: set[PrimitiveOp]) -> Compound:
    """Returns the compound's short form, if one is within the tolerance.

    Both forms of GELU are `0.5 * x * (1 + f(c * y))`, so those take in the products around them.
    """
    name, _, ops, (argument,) = compound
    if not name.startswith("1+"):
        return compound._replace(expand=short_forms.tanh_of_softplus)
    terms = (2.0,) if name == "1+ tanh" else short_forms.logit_of_one_plus_erf(tolerance)
    if terms is None:
        return compound
    if (scaled := _scaling(ops[-1].inputs[0], free)) is not None:
        op, position, scale = scaled
        if 1 / _MOST_FOLDED < abs(scale) < _MOST_FOLDED:
            terms = tuple(each * scale ** (2 * n + 1) for n, each in enumerate(terms))
            ops, argument = [*ops, op], (op, position)
    expand, user = partial(short_forms.gate, terms), ops[0].result.get_user_of_unique_use()
    if isinstance(user, PrimitiveOp) and user in free and user.primitive.name == "mul":
        (other,) = (each for each in user.inputs if each is not ops[0].result)
        if literal(other) == 0.5:
            return Compound(name, partial(expand, factor=1.0), [user, *ops], [argument])
        if (halved := _scaling(other, free)) is not None and halved[2] == 0.5:
            return Compound(name, expand, [user, halved[0], *ops], [argument, halved[:2]])
    return Compound(name, partial(expand, factor=2.0), ops, [argument])


def _scaling(value: SSAValue, free: set[PrimitiveOp]) -> tuple[PrimitiveOp, int, float] | None:
    """Returns the op, the position of x, and c, if `value` is x times a literal c, used once."""
    op = value.owner
    if not (isinstance(op, PrimitiveOp) and op in free and value.has_one_use()):
        return None
    if op.primitive.name == "div" and (divisor := literal(op.inputs[1])):
        return op, 0, 1 / divisor
    for position in (0, 1) if op.primitive.name == "mul" else ():
        if factor := literal(op.inputs[1 - position]):
            return op, position, factor
    return None


def _match_composition(op: PrimitiveOp, functions: list[str]) -> list[PrimitiveOp] | None:
    """Returns the ops that compute `functions`, outermost first, if `op` is the outermost."""
    outermost, *rest = functions
    if (argument := _argument(op, outermost)) is None:
        return None
    if not rest:
        return [op]
    inner = argument.owner
    if not (
        isinstance(inner, PrimitiveOp) and inner.parent is op.parent and argument.has_one_use()
    ):
        return None
    return [op, *matched] if (matched := _match_composition(inner, rest)) else None


def _argument(op: PrimitiveOp, function: str) -> SSAValue | None:
    if function == "1+" and op.primitive.name == "add":
        left, right = op.inputs
        return right if literal(left) == 1 else left if literal(right) == 1 else None
    return op.inputs[0] if op.primitive.name == function else None
