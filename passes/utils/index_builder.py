"""Builds index arithmetic with Python's operators, folding what is constant."""

import copy
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import TypeAlias, TypeVar, Union

from xdsl.builder import Builder
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, StringAttr, i1, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from bcast.analysis.tiles.numbers import Arithmetic
from bcast.dialects import ub
from bcast.dialects.ub.attributes import COMMENT
from bcast.dialects.utils.indices import constant_index
from bcast.dialects.utils.names import constant_name, set_name

IndexLike: TypeAlias = Union["Index", SSAValue, int]
_OperationT = TypeVar("_OperationT", bound=Operation)
_BinaryOp: TypeAlias = type[arith.SignlessIntegerBinaryOperation]
_INDEX = IndexType()


class IndexBuilder:
    """An index builder inserts ops at one point of a function, and folds index arithmetic.

    Constants go to the top of the function, and an expression that has been built is reused. This
    is like MLIR's `OpBuilder` with `createOrFold`.
    """

    def __init__(self, func: FuncOp, point: InsertPoint):
        self._func = func
        self._builder = Builder(point)
        self._built: dict[tuple[object, ...], SSAValue] = {}
        self._constants = {
            (number, constant_name(op.result)): op.result
            for op in func.body.ops
            if isinstance(op, arith.ConstantOp) and op.result.type == _INDEX
            if (number := constant_index(op.result)) is not None
        }

    def at(self, point: InsertPoint) -> "IndexBuilder":
        """Returns a builder for another point, which everything built here must dominate."""
        inner = copy.copy(self)
        inner._builder, inner._built = Builder(point), dict(self._built)
        return inner

    @property
    def holder(self) -> Operation:
        """Returns the op into whose region this builder inserts."""
        holder = self._builder.insertion_point.block.parent_op()
        assert holder is not None
        return holder

    def insert(self, op: _OperationT) -> _OperationT:
        return self._builder.insert(op)

    def index(self, value: IndexLike) -> "Index":
        """Wraps a value as an `Index`, whose arithmetic is inserted by this builder."""
        known, label = (value.known, value.label) if isinstance(value, Index) else (value, None)
        constant = None if isinstance(known, int) else constant_index(known)
        return Index(self, known if constant is None else constant, label)

    def constant(self, number: int, name: str) -> "Index":
        """Returns a constant that host code calls by a name such as `kLanes`, unless it folds."""
        return Index(self, number, name)

    def named(self, value: "Index", name: str, comment: str = "") -> "Index":
        return value.named(name, comment)

    def name_condition(self, condition: SSAValue, name: str, comment: str = "") -> SSAValue:
        """Does for a condition what `Index.named` does."""
        if condition.name_hint is None and constant_index(condition) is None:
            named(condition, name, comment)
        return condition

    def value(self, of: IndexLike) -> SSAValue:
        """Returns an index as an SSA value, which creates a constant if one is needed."""
        index = self.index(of)
        if not isinstance(known := index.known, int):
            return known
        if (key := (known, index.label)) not in self._constants:
            constant = _constant(known, _INDEX)
            constant.result.name_hint = index.label or f"c{known}"
            Rewriter.insert_op(constant, InsertPoint.at_start(self._func.body.block))
            self._constants[key] = constant.result
        return self._constants[key]

    def binary(
        self, op: _BinaryOp, fold: Callable[[int, int], int], a: IndexLike, b: IndexLike
    ) -> "Index":
        """Emits `op(a, b)`, unless it has been built already or `fold` can compute it."""
        left, right = self.index(a).known, self.index(b).known
        if isinstance(left, int) and isinstance(right, int):
            number = fold(left, right)
            is_chosen = fold in (min, max)
            return self.index(a if number == left else b) if is_chosen else Index(self, number)
        if (op, left, right) not in self._built:
            self._built[op, left, right] = self._emit(op, _INDEX, self.value(a), self.value(b))
        return Index(self, self._built[op, left, right])

    def min(self, a: IndexLike, b: IndexLike) -> "Index":
        return self.index(a) if self._are_same(a, b) else self.binary(arith.MinSIOp, min, a, b)

    def max(self, a: IndexLike, b: IndexLike) -> "Index":
        return self.index(a) if self._are_same(a, b) else self.binary(arith.MaxSIOp, max, a, b)

    def _are_same(self, a: IndexLike, b: IndexLike) -> bool:
        return self.index(a).known is self.index(b).known

    def compare(self, a: IndexLike, predicate: str, b: IndexLike) -> SSAValue:
        left, right = self.index(a).known, self.index(b).known
        if isinstance(left, int) and isinstance(right, int):
            return self.truth(getattr(operator, predicate.removeprefix("s"))(left, right))
        number = _number(arith.CMPI_COMPARISON_OPERATIONS.index(predicate), i64)
        return self._emit(arith.CmpiOp, i1, self.value(a), self.value(b), predicate=number)

    def _emit(
        self, op: type[Operation], of: Attribute, *operands: SSAValue, **properties: Attribute
    ) -> SSAValue:
        """Inserts an op with one result. Host code has thousands, and constructors are slower."""
        new = op.create(operands=operands, result_types=[of], properties=properties)
        return self.insert(new).results[0]

    def truth(self, value: bool) -> SSAValue:
        """Emits a constant of type `i1`."""
        return self.insert(_constant(int(value), i1)).result

    def negation(self, condition: SSAValue) -> SSAValue:
        if (known := constant_index(condition)) is not None:
            return self.truth(not known)
        return self._emit(arith.XOrIOp, i1, condition, self.truth(True))

    def all_of(self, conditions: Sequence[SSAValue]) -> SSAValue:
        return self._combined(arith.AndIOp, conditions, deciding=False)

    def any_of(self, conditions: Sequence[SSAValue]) -> SSAValue:
        return self._combined(arith.OrIOp, conditions, deciding=True)

    def _combined(self, op: _BinaryOp, conditions: Sequence[SSAValue], deciding: bool) -> SSAValue:
        """Combines conditions. One constant of the `deciding` value is the result."""
        known = {each: bool(n) for each in conditions if (n := constant_index(each)) is not None}
        if deciding in known.values():
            return self.truth(deciding)
        if not (unknown := [each for each in conditions if each not in known]):
            return self.truth(not deciding)
        distinct = {_identity(each): each for each in unknown}
        return reduce(lambda a, b: self._emit(op, i1, a, b), distinct.values())

    def only_if(self, condition: SSAValue) -> "IndexBuilder":
        """Emits a branch, and returns a builder for its inside."""
        end = scf.YieldOp()
        self.insert(scf.IfOp(condition, [], Region(Block([end]))))
        return self.at(InsertPoint.before(end))

    def unless_never(self, condition: SSAValue) -> "IndexBuilder | None":
        """Returns a builder for work that runs if the condition holds, or None if it never does."""
        if (known := constant_index(condition)) is None:
            return self.only_if(condition)
        return self if known else None

    def branches(self, condition: SSAValue) -> tuple["IndexBuilder", "IndexBuilder"]:
        """Emits a two-way branch, and returns builders for its true and its false side."""
        ends = scf.YieldOp(), scf.YieldOp()
        self.insert(scf.IfOp(condition, [], Region(Block(ends[:1])), Region(Block(ends[1:]))))
        return self.at(InsertPoint.before(ends[0])), self.at(InsertPoint.before(ends[1]))

    def loop(self, count: IndexLike, name: str) -> "Index":
        """Emits an `scf.for`, and returns its variable, whose builder is for the loop's body."""
        body = Block([scf.YieldOp()], arg_types=[IndexType()])
        self.insert(scf.ForOp(self.value(0), self.value(count), self.value(1), [], body))
        return self.at(InsertPoint.at_start(body)).index(body.args[0]).named(name)

    def cheapest(
        self, choices: "Index", cost: "Callable[[Arithmetic[Index], Index], Index]"
    ) -> "Index":
        """Emits a loop that finds the first number below `choices` with the least `cost`."""
        body, no_cost = Block(arg_types=[_INDEX] * 3), self.constant(2**63 - 1, "kNoCostYet")
        zero, stop, one = self.value(0), self.value(choices), self.value(1)
        loop = self.insert(scf.ForOp(zero, stop, one, [zero, self.value(no_cost)], body))
        inner, names = self.at(InsertPoint.at_end(body)), ("choice", "best_choice", "least_cost")
        choice, best, least = (
            inner.index(v).named(n) for v, n in zip(body.args, names, strict=True)
        )
        own = cost(inner, choice).named("cost")
        best = inner.select(inner.compare(own, "slt", least), choice, best)
        inner.insert(scf.YieldOp(best.value, inner.min(own, least).value))
        return self.index(loop.results[0])

    def select(self, condition: SSAValue, a: IndexLike, b: IndexLike) -> "Index":
        if (known := constant_index(condition)) is not None:
            return self.index(a if known else b)
        if self.index(a).known == self.index(b).known:
            return self.index(a)
        operands = condition, self.value(a), self.value(b)
        return Index(self, self._emit(arith.SelectOp, _INDEX, *operands))

    def pack(self, indices: Sequence[IndexLike]) -> SSAValue:
        """Returns the indices as one `!ub.axes` value."""
        values = list(map(self.value, indices))
        if (key := (ub.AxesOp, *values)) not in self._built:
            self._built[key] = self.insert(ub.AxesOp(values)).result
        return self._built[key]


def _identity(condition: SSAValue) -> object:
    """Returns what is equal for two comparisons of the same values."""
    op = condition.owner
    return (op.predicate.value.data, *op.operands) if isinstance(op, arith.CmpiOp) else condition


@lru_cache(maxsize=1024)
def _number(value: int, of: IndexType | IntegerType) -> IntegerAttr:
    """Returns a shared attribute, since making one verifies it, which costs more than an op."""
    return IntegerAttr(value, of)


def _constant(value: int, of: IndexType | IntegerType) -> arith.ConstantOp:
    return arith.ConstantOp.create(result_types=[of], properties={"value": _number(value, of)})


@dataclass(frozen=True)
class Index:
    """An index is a constant or an SSA value, with the builder in which arithmetic on it goes.

    Division and remainder assume that their operands are not negative.
    """

    builder: IndexBuilder
    known: SSAValue | int
    label: str | None = field(default=None, compare=False)
    """A constant may have this name."""

    @property
    def value(self) -> SSAValue:
        return self.builder.value(self)

    def named(self, name: str, comment: str = "") -> "Index":
        """Gives the value a name hint, unless it is a constant or has one, and returns it."""
        if not isinstance(self.known, int) and self.known.name_hint is None:
            named(self.known, name, comment)
        return self

    def _is(self, number: int) -> bool:
        return isinstance(self.known, int) and self.known == number

    def __add__(self, other: IndexLike) -> "Index":
        other = self.builder.index(other)
        if self._is(0) or other._is(0):
            return other if self._is(0) else self
        return self.builder.binary(arith.AddiOp, operator.add, self, other)

    def __sub__(self, other: IndexLike) -> "Index":
        other = self.builder.index(other)
        if other._is(0):
            return self
        return self.builder.binary(arith.SubiOp, operator.sub, self, other)

    def __mul__(self, other: IndexLike) -> "Index":
        other = self.builder.index(other)
        if self._is(0) or other._is(1):
            return self
        if other._is(0) or self._is(1):
            return other
        return self.builder.binary(arith.MuliOp, operator.mul, self, other)

    def __floordiv__(self, other: IndexLike) -> "Index":
        other = self.builder.index(other)
        if self._is(0) or other._is(1):
            return self
        return self.builder.binary(arith.DivSIOp, operator.floordiv, self, other)

    def __mod__(self, other: IndexLike) -> "Index":
        other = self.builder.index(other)
        if self._is(0) or other._is(1):
            return self.builder.index(0)
        return self.builder.binary(arith.RemSIOp, operator.mod, self, other)

    def ceil_div(self, other: IndexLike) -> "Index":
        return (self + (self.builder.index(other) - 1)) // other

    def round_up(self, multiple: IndexLike) -> "Index":
        return self.ceil_div(multiple) * multiple


def named(value: SSAValue, name: str, comment: str = "") -> SSAValue:
    """Gives the value a name hint, and returns it. `comment` explains the rule that ends in it."""
    set_name(value, name)
    if comment and isinstance(value, OpResult) and (holder := _holder_of_comment(value.op)):
        holder.attributes[COMMENT] = StringAttr(comment)
    return value


def _holder_of_comment(op: Operation) -> Operation | None:
    """Returns the op that can keep the comment on a rule that ends in `op`, if there is one.

    The text of `arith.cmpi` keeps no attributes, so an operand from the same rule stands in for it.
    """
    holder: Operation | None = op
    while holder is not None and COMMENT not in holder.attributes:
        is_own = holder is op or any(each.owner is holder for each in op.operands)
        if is_own and holder.name.startswith("arith.") and not isinstance(holder, arith.CmpiOp):
            return holder if holder.operands else None
        holder = holder.prev_op if isinstance(op, arith.CmpiOp) else None
    return None


def pack_axes(indices: Sequence[Index], name: str) -> SSAValue:
    """Returns the indices as one `!ub.axes` value, which gets the name unless it has one."""
    packed = indices[0].builder.pack(indices)
    return packed if packed.name_hint else named(packed, name)


def unpack_axes(build: IndexBuilder, axes: SSAValue) -> list[Index]:
    """Returns the index on each axis. A single axis may travel as a plain index."""
    if not isinstance(axes.type, ub.AxesType):
        return [build.index(axes)]
    if (indices := ub.packed_indices(axes)) is not None:
        return list(map(build.index, indices))
    ops = (ub.AxisOp(axes, axis) for axis in range(axes.type.rank.data))
    return [build.index(build.insert(op).result) for op in ops]
