"""Propagates constants through index arithmetic, conditions and values on axes, and folds them."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any, TypeAlias

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from bcast.dialects import cube, pipe, ub
from bcast.dialects.elements import constant_value
from bcast.dialects.utils.indices import INDEX_VALUES
from bcast.shapes import Shape
from bcast.support.numbers import ceil_div

Constant: TypeAlias = Any
"""This is a Python number, or a tuple of them for a `!ub.axes` or a `!ub.members`."""


def _quotient(a: int, b: int) -> int:
    """Divides as C++ does, toward zero."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_FUNCTIONS: dict[type[Operation], Callable[..., Constant]] = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
    arith.DivSIOp: _quotient,
    arith.RemSIOp: lambda a, b: a - _quotient(a, b) * b,
    arith.MinSIOp: min,
    arith.MaxSIOp: max,
    arith.AndIOp: operator.and_,
    arith.OrIOp: operator.or_,
    arith.XOrIOp: operator.xor,
    arith.SelectOp: lambda condition, a, b: a if condition else b,
    ub.AxesOp: lambda *indices: indices,
}
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
"""These are indexed by the number of the predicate of `arith.cmpi`."""


def evaluate(op: Operation, operands: Sequence[Constant]) -> Sequence[Constant] | None:
    """Returns the results of `op` for these operands, or None if it does not fold.

    A division by zero and an overflow do not fold.
    """
    if isinstance(op, arith.DivSIOp | arith.RemSIOp) and not operands[1]:
        return None
    if (function := _FUNCTIONS.get(type(op))) is not None:
        result = function(*operands)
        return None if isinstance(result, int) and result not in INDEX_VALUES else [result]
    match op:
        case arith.ConstantOp() if (number := constant_value(op.value)) is not None:
            return [number]
        case arith.CmpiOp() if op.predicate.value.data < len(_COMPARISONS):
            return [_COMPARISONS[op.predicate.value.data](*operands)]
        case ub.AxisOp():
            return [operands[0][op.position.value.data]]
        case ub.PrefixSumOp() if operands[2] > 0:
            sizes, count, unit = operands
            *starts, total = accumulate((ceil_div(n, unit) for n in sizes[:count]), initial=0)
            return [tuple(starts), total]
        case ub.TileBoxOp():
            return _tile_box(*operands)
        case ub.FootprintOp():
            corner, sizes, strides = operands
            return [_dot(corner, strides), 1 + _dot([size - 1 for size in sizes], strides)]
    return None


def _tile_box(
    tile: int, extents: Shape, shape: Shape, grid: Shape, origin: Shape = ()
) -> Sequence[Constant]:
    axes = range(len(extents))
    pieces = [max(1, count) for count in grid]
    corner = tuple(tile // math.prod(pieces[n + 1 :]) % pieces[n] * shape[n] for n in axes)
    corner = tuple(map(operator.add, corner, origin)) or corner
    sizes = tuple(min(shape[n], extents[n] - corner[n]) for n in axes)
    offset = _dot(corner, [math.prod(extents[n + 1 :]) for n in axes])
    return corner, sizes, offset, math.prod(sizes[:-1]), sizes[-1]


def _dot(left: Sequence[int], right: Sequence[int]) -> int:
    return sum(a * b for a, b in zip(left, right, strict=True))


def fold_constants(
    kernel: FuncOp,
    arguments: Mapping[int, Constant],
    first_tile: bool = False,
    starts: Mapping[pipe.ForOp, int] = {},
) -> None:
    """Makes the `arguments`, given by position, constants, and folds all that follows from them.

    With `first_tile`, the kernel is folded as core 0 runs its first iteration. That tile is a full
    one, so the ops then have the constant sizes from which their costs follow. Such a kernel serves
    only for estimates. The arguments of a kernel for a batch must be those of a single member. A
    loop in `starts` is taken at that iteration instead of its first.
    """
    given: dict[SSAValue, Constant] = {kernel.args[n]: value for n, value in arguments.items()}
    known = {argument: value for argument, value in given.items() if _is_control(argument)}
    ops = list(kernel.body.walk())
    for op in ops:
        if first_tile:
            known |= _at_first_tile(op, starts)
        if isinstance(op, ub.MemberOp) and op.members in given and _is_control(op.result):
            (known[op.result],) = given[op.members]
        elif op.results and _is_control(op.results[0]):
            known.update(zip(op.results, _folded(op, known) or (), strict=False))

    constants = _Constants()

    def materialize(value: SSAValue) -> None:
        if value.first_use is not None:
            value.replace_all_uses_with(constants.get(value.type, known[value]))

    # Users go first, so that only the values that unfolded ops still use need a constant.
    for op in reversed(ops):
        if isinstance(op, scf.IfOp) and op.cond in known:
            _inline_taken_branch(op, known[op.cond])
        elif op.results and op.results[0] in known:
            if not isinstance(op, arith.ConstantOp):
                for result in op.results:
                    materialize(result)
                Rewriter.erase_op(op)
        elif (same := _forwarded_operand(op, known)) is not None:
            Rewriter.replace_op(op, [], [same])
    for value in known:
        if not isinstance(value.owner, Operation):
            materialize(value)
    Rewriter.insert_op(constants.ops, InsertPoint.at_start(kernel.body.block))


def _is_control(value: SSAValue) -> bool:
    return isinstance(value.type, IndexType | ub.AxesType) or value.type == i1


def _at_first_tile(op: Operation, starts: Mapping[pipe.ForOp, int]) -> dict[SSAValue, int]:
    if isinstance(op, pipe.ForOp):
        return {op.iteration: starts.get(op, 0)}
    if isinstance(op, pipe.TaskOp) and isinstance(loop := op.parent_op(), pipe.ForOp):
        # In a skewed loop, each task reaches the first tile in the iteration of its stage.
        return {loop.iteration: starts.get(loop, 0) + (pipe.int_of(op.stage) or 0)}
    if isinstance(op, ub.CoreIndexOp | cube.HalfOp | pipe.CountOp):
        return {op.results[0]: 0}
    return {}


def _folded(op: Operation, known: Mapping[SSAValue, Constant]) -> Sequence[Constant] | None:
    if all(operand in known for operand in op.operands):
        return evaluate(op, [known[operand] for operand in op.operands])
    if (same := _forwarded_operand(op, known)) is not None and same in known:
        return [known[same]]
    return None


def _forwarded_operand(op: Operation, known: Mapping[SSAValue, Constant]) -> SSAValue | None:
    """Returns the operand that `op` equals, if one known condition decides that."""
    if isinstance(op, arith.SelectOp) and op.cond in known:
        return op.lhs if known[op.cond] else op.rhs
    if isinstance(op, arith.AndIOp | arith.OrIOp) and op.result.type == i1:
        for one, other in (op.lhs, op.rhs), (op.rhs, op.lhs):
            if one in known:
                return one if bool(known[one]) == isinstance(op, arith.OrIOp) else other
    return None


def _inline_taken_branch(op: scf.IfOp, condition: bool) -> None:
    # This mark tells the timing model that later iterations skip the work, so its op stays.
    if pipe.FIRST_ITERATION in op.attributes:
        return
    results: list[SSAValue] = []
    for block in (op.true_region if condition else op.false_region).blocks:
        *body, end = block.ops
        Rewriter.insert_op([block.detach_op(each) for each in body], InsertPoint.before(op))
        results += end.operands
    Rewriter.replace_op(op, [], results)


class _Constants:
    """Creates each constant once. `ops` lists them so that definitions precede their uses."""

    def __init__(self) -> None:
        self.ops: list[Operation] = []
        self._values: dict[tuple[Attribute, Constant], SSAValue] = {}

    def get(self, of: Attribute, value: Constant) -> SSAValue:
        if (of, value) not in self._values:
            self.ops.append(op := self._create(of, value))
            self._values[of, value] = op.results[0]
        return self._values[of, value]

    def _create(self, of: Attribute, value: Constant) -> Operation:
        op: Operation
        if isinstance(of, ub.AxesType):
            op, name = ub.AxesOp([self.get(IndexType(), each) for each in value]), "axes"
        elif of == i1:
            op, name = (
                arith.ConstantOp(IntegerAttr.from_bool(bool(value))),
                str(bool(value)).lower(),
            )
        else:
            op, name = arith.ConstantOp(IntegerAttr(value, IndexType())), f"c{value}"
        # With no name, it would take that of the first value that it replaces.
        op.results[0].name_hint = name
        return op
