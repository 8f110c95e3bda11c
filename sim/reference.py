"""Evaluates a formula with NumPy, a block of the output at a time."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from bcast.dialects import bcast
from bcast.dialects.elements import F32, F64, Element, Kind, constant_value, element_of
from bcast.dialects.locations import error_at
from bcast.dialects.matmul import MatmulOp, matmul_of
from bcast.dialects.product_frame import product_frame
from bcast.dialects.records import OPEN_FRAME, Frame
from bcast.dialects.signature import Input, Parameter, Signature
from bcast.sim.arrays import Array
from bcast.sim.blocks import Block, blocks_of
from bcast.sim.call import Call
from bcast.sim.conversions import convert, dtype_of
from bcast.sim.products import ExactProduct


class _Step(NamedTuple):
    """An op of the formula. Values go by number: the arguments, a matmul, and then the steps."""

    compute: Callable[..., Any]
    operands: list[int]
    result: int
    dying: list[int]
    """The values that nothing reads after it."""


class Reference:
    """Floats are computed in `precision`, from the same f32 constants as the kernel has."""

    def __init__(self, func: FuncOp, arguments: Mapping[str, Any], precision: str = "float64"):
        self._precision = np.dtype(precision)
        call = Call.of(Signature.of(func), arguments)
        self.shape = call.output_shape
        self.product = None if call.signature.product is None else ExactProduct(call)
        # A view may take any element anywhere, so a formula with one is evaluated whole.
        has_views = any(
            isinstance(op, bcast.ViewOp) and op.strides is not None for op in func.walk()
        )
        is_framed = Frame.of(func) not in (None, Frame(OPEN_FRAME))
        self._frame = product_frame(call.signature) if is_framed and self.product else None
        whole = (has_views or self._frame is not None) and 0 not in self.shape
        self.blocks = [Block.whole(self.shape)] if whole else blocks_of(self.shape)
        parameters = call.signature.parameters[: len(func.args)]
        self._arguments = [(_argument(p, call.values[p.name]), p.element) for p in parameters]
        self._uniform = {
            number: self._as_computed(array, element)
            for number, (array, element) in enumerate(self._arguments)
            if array.size == 1
        }
        """The arguments that are the same in every block."""
        self._steps, returned = self._translate(func)
        names = (output.name for output in call.signature.outputs)
        self._outputs = dict(zip(names, returned, strict=True))

    def evaluate(self, block: Block, product_error: int = 0) -> dict[str, Array]:
        """With a `product_error` of 1 or -1, every sum is off by as much as it may be."""
        values = dict(self._uniform)
        for number, (array, element) in enumerate(self._arguments):
            if number not in values:
                values[number] = self._as_computed(block.of(array), element)
        with np.errstate(all="ignore"):
            if self.product is not None:
                values[len(values)] = self._sums(self.product, block, product_error)
            for compute, operands, result, dying in self._steps:
                values[result] = compute(*[values[operand] for operand in operands])
                for value in dying:
                    del values[value]
        return {name: np.broadcast_to(values[v], block.shape) for name, v in self._outputs.items()}

    def _translate(self, func: FuncOp) -> tuple[list[_Step], list[int]]:
        """The steps, and the numbers of the values that `func` returns."""
        if (returned := func.get_return_op()) is None:
            raise error_at(func, "the function does not return")
        numbers: dict[SSAValue, int] = {argument: argument.index for argument in func.args}
        steps: list[_Step] = []
        if (matmul := matmul_of(func)) is not None:
            numbers[matmul.result] = len(numbers)
        for op in func.body.walk(region_first=True):
            if isinstance(op, bcast.FusedOp):
                numbers.update(zip(op.results, map(numbers.__getitem__, op.yielded), strict=True))
            elif op is not returned and not isinstance(op, bcast.YieldOp | MatmulOp):
                operands, result = [numbers[value] for value in op.operands], len(numbers)
                steps.append(_Step(self._meaning(op), operands, result, []))
                numbers[op.results[0]] = result
        outputs = [numbers[value] for value in returned.operands]
        last_use = {value: step for step in steps for value in step.operands}
        for value, step in last_use.items():
            if value not in outputs:
                step.dying.append(value)
        return steps, outputs

    def _sums(self, product: ExactProduct, block: Block, error: int) -> Array:
        sums = block.of(product.values)
        if error:
            sums = sums + error * block.of(product.uncertainty)
        if self._frame is not None:
            sums = np.ascontiguousarray(np.broadcast_to(sums, self.shape))
            steps = [n * sums.itemsize for n in self._frame.strides[next(iter(self._outputs))]]
            sums = np.lib.stride_tricks.as_strided(sums, self._frame.extents, steps)
        return sums.astype(self._precision, copy=False) if product.is_rounded else sums

    def _meaning(self, op: Operation) -> Callable[..., Any]:
        match op:
            case bcast.PrimitiveOp():
                return self._primitive(op)
            case bcast.BroadcastOp() | bcast.ViewOp(strides=None):
                return lambda operand: operand
            case bcast.ExtractOp():
                return lambda operand: operand.reshape(())
            case bcast.ViewOp():
                return partial(_view, op)
            case arith.TruncFOp():
                return partial(self._as_computed, element=element_of(op.result.type))
            case arith.ConstantOp() if (number := constant_value(op.value)) is not None:
                constant = self._as_computed(number, element_of(op.result.type))
                return lambda: constant
        raise error_at(op, f"the reference cannot evaluate '{op.name}'")

    def _primitive(self, op: bcast.PrimitiveOp) -> Callable[..., Any]:
        of, to = op.element, element_of(op.result.type)
        evaluate = partial(op.primitive.evaluate, np)
        if op.primitive.name == "bitcast":
            return lambda operand: self._as_computed(convert(operand, of).view(dtype_of(to)), to)
        # The reference is there to be more precise than f32. Any other type is part of the meaning.
        if to is F32 and of is not F64 and of.kind is Kind.FLOAT and op.primitive.name != "cast":
            return evaluate
        return lambda *operands: self._as_computed(evaluate(*operands), to)

    def _as_computed(self, value: Any, element: Element) -> Array:
        """`value` as `element` holds it, carried in the chosen precision if that is a float."""
        exact = convert(value, element)
        is_carried = element.kind is Kind.FLOAT and element is not F64
        return exact.astype(self._precision, copy=False) if is_carried else exact


def _argument(parameter: Parameter, value: Any) -> Array:
    """In a shape that broadcasts to the output's. Of an input with views, only those are read."""
    array = np.asarray(value)
    if not isinstance(parameter, Input):
        return array
    if parameter.is_viewed:
        return np.zeros((), array.dtype)
    return array.reshape(() if parameter.scalar else parameter.align(array.shape))


def _view(op: bcast.ViewOp, source: Any) -> Array:
    assert isinstance(op.source.type, TensorType) and isinstance(op.result.type, TensorType)
    assert op.strides is not None
    if op.is_of_derived_input:
        frame, steps = op.result.type.get_shape(), op.strides.get_values()
        own = [n if step else 1 for n, step in zip(frame, steps, strict=True)]
        return np.broadcast_to(source.reshape(own), frame)
    dense = np.ascontiguousarray(np.broadcast_to(source, op.source.type.get_shape()))
    strides = [stride * dense.itemsize for stride in op.strides.get_values()]
    return np.lib.stride_tricks.as_strided(dense, op.result.type.get_shape(), strides)
