"""Checks that the kernels which `bcast-form-kernels` forms compute what NumPy does.

Each kernel is evaluated in its frame, by the strides that the compiler gives its operands.
"""

import math

import numpy as np
import pytest
from helpers.random_views import RandomViews
from numpy.lib.stride_tricks import as_strided

from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.bcast.signature import parameter_values, read_signature
from bcast.dialects.verification import verify
from bcast.passes.base import tensor_functions
from bcast.passes.formula.form_kernels import FormKernels
from bcast.shapes.binding import with_shapes
from bcast.shapes.extents import Dimension, are_numbers, substitute
from bcast.shapes.frame.static import frame_of
from bcast.shapes.frame.symbolic import symbolic_frame
from bcast.shapes.layout import NotStrided
from bcast.support.errors import InputError


def run_kernel(func, inputs, outputs, stores):
    declared = read_signature(func)
    call = with_shapes(declared, {name: array.shape for name, array in inputs.items()})
    if (frame := frame_of(call)) is None:
        raise NotStrided
    check_symbolic_frame(declared, inputs, frame)
    sizes = {math.prod(call.input_named[p.into].shape) for p in call.outputs}
    assert sizes == {math.prod(call.broadcast_shape)}

    def in_frame(memory, name):
        strides, offset = frame.accesses[name]
        last = offset + sum((n - 1) * step for n, step in zip(frame.shape, strides, strict=True))
        assert 0 in frame.shape or 0 <= offset <= last < memory.size
        return as_strided(memory.reshape(-1)[offset:], frame.shape, [8 * n for n in strides])

    for tensor in (p for p in call.inputs if p.has_memory and not p.is_given):
        outputs.setdefault(tensor.name, np.zeros(tensor.shape, int))
        stores.setdefault(tensor.name, np.zeros(tensor.shape, int))
    memory, filled = inputs | outputs, {p.into for p in call.outputs}
    values = {
        value: in_frame(memory[call.root(p).name], p.name)
        for value, p in parameter_values(func, call).items()
        if p in call.operands and call.root(p).has_memory and p.name not in filled
    }
    for op in func.body.ops:
        if isinstance(op, PrimitiveOp):
            a, b = (values[each] for each in op.inputs)
            values[op.result] = a + b if op.primitive.name == "add" else a - b
        elif op.name == "bcast.all_reduce":
            strides = frame.accesses[call.reduction_mask.name].strides
            axes = tuple(n for n, stride in enumerate(strides) if not stride)
            if terms := call.reduction_terms:
                axes = tuple(n for n in axes if frame.accesses[terms.name].strides[n])
            reduced = getattr(np, op.combiner)(values[op.source], axes, keepdims=True)
            values[op.result] = np.broadcast_to(reduced, values[op.source].shape)
        elif op.name == "bcast.broadcast":
            values[op.result] = values[op.source]
    for output, value in zip(call.outputs, func.get_return_op().operands, strict=True):
        name = call.memory_of(output).name.removesuffix("_value")
        in_frame(outputs[name], output.name)[...] = values[value]
        in_frame(stores[name], output.name)[...] += 1


def check_symbolic_frame(declared, inputs, frame):
    """Checks that a frame which holds for every call visits the same elements as this call's."""
    if (symbolic := symbolic_frame(declared)) is None or 0 in frame.shape:
        return

    def value_of(symbol):
        if isinstance(symbol, Dimension):
            return inputs[symbol.tensor].shape[symbol.axis]
        if isinstance(symbol, str) and symbol[0] == "*":
            return inputs[symbol[1]].size
        return int(symbol[1:]) // (1 + (symbol[0] == "H")) if isinstance(symbol, str) else None

    def visited(extents, strides, offset):
        return (np.tensordot(strides, np.indices(extents), 1).ravel() + offset).tolist()

    extents = tuple(substitute(each, value_of) for each in symbolic.extents)
    for name, access in frame.accesses.items():
        own = (*symbolic.strides[name], symbolic.offsets[name])
        *strides, offset = own = tuple(substitute(each, value_of) for each in own)
        if are_numbers((*extents, *own)):
            assert visited(extents, strides, offset) == visited(frame.shape, *access)


def agrees_with_numpy(seed, declare, reduces):
    """Returns false if the formula has too many pieces, or a dynamic one has no strides."""
    formula = RandomViews(seed, declare, reduces=reduces)
    verify(formula.module)
    try:
        FormKernels().run_on_module(formula.module)
    except InputError as error:
        assert "more than 64 pieces" in error.cause
        return False
    verify(formula.module)
    outputs = {name: np.zeros(array.shape, int) for name, array in formula.outputs.items()}
    stores = {name: np.zeros(array.shape, int) for name, array in formula.outputs.items()}
    try:
        for func in tensor_functions(formula.module):
            run_kernel(func, formula.inputs, outputs, stores)
    except NotStrided:
        assert declare != "static"
        return False
    for name, expected in formula.outputs.items():
        assert np.array_equal(outputs[name], expected) and (stores[name] == 1).all()
    return True


@pytest.mark.parametrize("declare", ["static", "named", "open", "unranked"])
def test_random_views_concats_and_reductions_agree_with_numpy(declare):
    assert sum(agrees_with_numpy(seed, declare, reduces=seed % 2) for seed in range(20)) >= 17
