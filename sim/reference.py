"""Evaluates a formula on whole arrays with NumPy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Operation, SSAValue

from bcast.dialects import bcast
from bcast.dialects.elements import F32, F64, Kind, constant_value, element_of
from bcast.dialects.locations import error_at
from bcast.dialects.signature import Signature
from bcast.sim.arrays import Array
from bcast.sim.conversions import convert, dtype_of


def evaluate(
    func: FuncOp, arguments: Mapping[str, Any], precision: str = "float64"
) -> dict[str, Array]:
    """Floats are computed in `precision`, from the same f32 constants as the kernel has."""
    signature = Signature.of(func)
    given = {p.name: np.shape(arguments[p.name]) for p in signature.inputs}
    aligned = {
        p.name: np.reshape(arguments[p.name], p.align(given[p.name])) for p in signature.inputs
    }
    arguments = {**arguments, **aligned}
    values: dict[SSAValue, Any] = {
        argument: _as_computed(arguments[parameter.name], argument.type, precision)
        for argument, parameter in zip(func.args, signature.parameters, strict=False)
    }
    shape = signature.output_shape_for(given)
    ops = [op for op in func.body.walk(region_first=True) if not isinstance(op, bcast.YieldOp)]
    last_use = {value: op for op in ops for value in _operands(op)}
    with np.errstate(all="ignore"):
        for op in ops:
            operands = [values[value] for value in _operands(op)]
            if isinstance(op, ReturnOp):
                names = (output.name for output in signature.outputs)
                return {n: np.broadcast_to(v, shape) for n, v in zip(names, operands, strict=True)}
            results = (
                operands if isinstance(op, bcast.FusedOp) else [_apply(op, operands, precision)]
            )
            values.update(zip(op.results, results, strict=True))
            for value in {value for value in _operands(op) if last_use[value] is op}:
                del values[value]
    raise error_at(func, "the function does not return")


def _operands(op: Operation) -> list[SSAValue]:
    return list(op.yielded if isinstance(op, bcast.FusedOp) else op.operands)


def _as_computed(value: Any, of: Attribute, precision: str) -> Array:
    """`value` as the type `of` holds it, carried in `precision` if that is a float type."""
    element = element_of(of)
    exact = convert(value, element)
    return exact.astype(precision) if element.kind is Kind.FLOAT and element is not F64 else exact


def _primitive(op: bcast.PrimitiveOp, operands: list[Any], precision: str) -> Any:
    element = element_of(op.result.type)
    if op.primitive.name == "bitcast":
        operands = [convert(operands[0], op.element).view(dtype_of(element))]
    result = op.primitive.evaluate(np, *operands)
    # The reference is there to be more precise than f32. Any other type is part of the meaning.
    if element is F32 and op.element is not F64 and op.element.kind is Kind.FLOAT:
        return result
    return _as_computed(result, op.result.type, precision)


def _apply(op: Operation, operands: list[Any], precision: str) -> Any:
    match op:
        case bcast.PrimitiveOp():
            return _primitive(op, operands, precision)
        case bcast.BroadcastOp():
            return operands[0]
        case bcast.ExtractOp():
            return operands[0].reshape(())
        case bcast.ViewOp():
            assert isinstance(op.source.type, TensorType) and isinstance(op.result.type, TensorType)
            dense = np.ascontiguousarray(np.broadcast_to(operands[0], op.source.type.get_shape()))
            strides = [stride * dense.itemsize for stride in op.strides.get_values()]
            return np.lib.stride_tricks.as_strided(dense, op.result.type.get_shape(), strides)
        case arith.TruncFOp():
            return _as_computed(operands[0], op.result.type, precision)
        case arith.ConstantOp() if (number := constant_value(op.value)) is not None:
            return _as_computed(number, op.result.type, precision)
    raise error_at(op, f"the reference cannot evaluate '{op.name}'")
