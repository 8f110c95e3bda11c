"""Runs scalar arithmetic and control flow, on the host and on a core alike.

Each op becomes a closure once, because a loop body runs for every tile. xDSL's interpreter looks
each op up again every time, which would cost more than the tile's arithmetic.
"""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects import arith, scf
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from bcast.dialects import pipe, ub
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.elements import constant_value, element_of, find_element
from bcast.dialects.utils.indices import INDEX_VALUES
from bcast.dialects.utils.locations import error_at
from bcast.sim.conversions import convert, dtype_of
from bcast.sim.engine.batches import entry_of, find_member
from bcast.support.limits import MOST_SIMULATED_ITERATIONS

Action: TypeAlias = Callable[[], None]


def _quotient(a: int, b: int) -> int:
    """Divides as C++ does, rounding toward zero."""
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _product(a: int, b: int) -> int:
    if int(product := a * b) not in INDEX_VALUES:
        raise OverflowError
    return product


_PURE: dict[type[Operation], Callable[..., Any]] = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: _product,
    arith.DivSIOp: _quotient,
    arith.RemSIOp: lambda a, b: a - _quotient(a, b) * b,
    arith.MinSIOp: min,
    arith.MaxSIOp: max,
    arith.AndIOp: operator.and_,
    arith.OrIOp: operator.or_,
    arith.XOrIOp: operator.xor,
    ub.AxesOp: lambda *indices: indices,
    ub.MemberOp: entry_of,
    ub.FindMemberOp: find_member,
    arith.SelectOp: lambda condition, a, b: a if condition else b,
}
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
"""These are indexed by the predicate number of `arith.cmpi`."""
_CAUSES = {
    ZeroDivisionError: "this divides by zero",
    OverflowError: "this overflows 64 bits",
    IndexError: "this names a member that the batch does not have",
}
_FAULTS = tuple(_CAUSES)


def _located(op: Operation, fault: Exception) -> Exception:
    return error_at(op, next(text for kind, text in _CAUSES.items() if isinstance(fault, kind)))


def iterations_of(
    loop: pipe.ForOp | scf.ForOp,
    values: Mapping[SSAValue, Any],
    most: int | None = MOST_SIMULATED_ITERATIONS,
) -> range:
    """Returns the values of the loop's induction variable, of which there may be `most`."""
    operands = (loop.trip_count,) if isinstance(loop, pipe.ForOp) else (loop.lb, loop.ub, loop.step)
    bounds = [values[each] for each in operands]
    if min(bounds[2:], default=1) < 1:
        raise error_at(loop, f"this loop has a step of {bounds[2]}, so it would not end")
    iterations = range(*bounds)
    if most is not None and iterations[most:]:
        cause = f"this loop runs to {iterations.stop:,}"
        raise error_at(loop, f"{cause}, and a run simulates at most {most:,} iterations")
    return iterations


class Interpreter:
    """Interprets ops by turning each into a closure. Subclasses extend `prepare`."""

    def __init__(self) -> None:
        self.values: dict[SSAValue, Any] = {}

    def run_once(self, op: Operation) -> None:
        if (action := self.prepare(op)) is not None:
            action()

    def prepare_block(self, block: Block) -> Action:
        actions = [action for op in block.ops if (action := self.prepare(op)) is not None]

        def run() -> None:
            for action in actions:
                action()

        return run

    def prepare(self, op: Operation) -> Action | None:
        """Returns the closure that runs `op`, or None if there is nothing to do at run time."""
        values = self.values
        match op:
            case _ if type(op) in _PURE:
                return self.computing(op, _PURE[type(op)])
            case arith.ConstantOp() if (number := constant_value(op.value)) is not None:
                element = find_element(op.result.type)
                values[op.result] = number if element is None else dtype_of(element).type(number)
            case arith.CmpiOp() if op.predicate.value.data < len(_COMPARISONS):
                return self.computing(op, _COMPARISONS[op.predicate.value.data])
            case arith.TruncFOp():
                to = element_of(op.result.type)
                return self.computing(op, lambda operand: convert(operand, to)[()])
            case PrimitiveOp():
                evaluate, to = op.primitive.evaluate, element_of(op.result.type)
                return self.computing(
                    op, lambda *operands: convert(evaluate(np, *operands), to)[()]
                )
            case pipe.ForOp() | scf.ForOp() if not op.results:
                return self._loop(op)
            case pipe.CounterOp():
                return self.computing(op, lambda: 0)
            case pipe.CountOp():
                return self.computing(op, lambda count: count)
            case scf.IfOp() if not op.results:
                condition, if_true = op.cond, self.prepare_block(op.true_region.block)
                if_false = self.prepare_block(op.false_region.first_block or Block())
                return lambda: if_true() if values[condition] else if_false()
            case scf.IfOp():
                return self._choice(op)
            case scf.ForOp():
                return self._carrying_loop(op)
            case ub.AxisOp():
                return self.computing(op, operator.itemgetter(op.position.value.data))
            case scf.YieldOp() | ReturnOp():
                pass
            case _:
                raise error_at(op, f"the sim engine cannot run '{op.name}' here")
        return None

    def computing(self, op: Operation, function: Callable[..., Any]) -> Action:
        """Returns an action that sets the result of `op` to `function` of its operands."""
        values, operands, result = self.values, tuple(op.operands), op.results[0]
        value_of = values.__getitem__

        def run() -> None:
            try:
                values[result] = function(*map(value_of, operands))
            except _FAULTS as fault:
                raise _located(op, fault) from None

        if len(operands) != 2:
            return run
        lhs, rhs = operands

        # Most ops have two operands, and unpacking those takes as long as the arithmetic.
        def run_on_two() -> None:
            try:
                values[result] = function(values[lhs], values[rhs])
            except _FAULTS as fault:
                raise _located(op, fault) from None

        return run_on_two

    def iterations(self, op: pipe.ForOp | scf.ForOp) -> Callable[[], Iterator[None]]:
        """Returns a generator function that sets up each iteration, and yields for its body."""
        values, induction = self.values, op.body.block.args[0]
        counter = op.counter if isinstance(op, pipe.ForOp) else None

        def run() -> Iterator[None]:
            for number in iterations_of(op, values):
                values[induction] = number
                yield
                if counter is not None:
                    values[counter] += 1

        return run

    def _loop(self, op: pipe.ForOp | scf.ForOp) -> Action:
        iterations, body = self.iterations(op), self.prepare_block(op.body.block)

        def run() -> None:
            for _ in iterations():
                body()

        return run

    def _choice(self, op: scf.IfOp) -> Action:
        regions = op.true_region, op.false_region
        if_true, if_false = (self._yielding(region.block, op.results) for region in regions)
        return lambda: if_true() if self.values[op.cond] else if_false()

    def _carrying_loop(self, op: scf.ForOp) -> Action:
        values, (counter, *carried) = self.values, op.body.block.args
        body = self._yielding(op.body.block, carried)

        def run() -> None:
            self._assign(carried, op.iter_args)
            for number in iterations_of(op, values):
                values[counter] = number
                body()
            self._assign(op.results, carried)

        return run

    def _yielding(self, block: Block, targets: Sequence[SSAValue]) -> Action:
        body, end = self.prepare_block(block), block.last_op
        assert end is not None

        def run() -> None:
            body()
            self._assign(targets, end.operands)

        return run

    def _assign(self, targets: Sequence[SSAValue], sources: Sequence[SSAValue]) -> None:
        self.values.update(zip(targets, [self.values[each] for each in sources], strict=True))
