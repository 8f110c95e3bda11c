"""What a vector instruction computes, rounding as the hardware documents it."""

from typing import Any

import numpy as np

from bcast.dialects.primitives import PRIMITIVES
from bcast.sim.arrays import Array
from bcast.targets.model import Instruction

_SMALLEST_NORMAL = np.finfo(np.float32).tiny


def execute(instruction: Instruction, operands: list[Any]) -> Any:
    if instruction.flushes_subnormals:
        operands = [_flushed(operand) for operand in operands]
    if instruction.computes.startswith("mul_add"):
        result = _fused_multiply_add(*operands)
        if instruction.computes == "mul_add_relu":
            result = PRIMITIVES["relu"].meaning(np, result)
    elif instruction.computes == "exp":
        # NumPy's f32 exp is 2.5 ulp off, and the instruction is within 1.
        result = np.exp(operands[0], dtype=np.float64).astype(np.float32)
    else:
        result = PRIMITIVES[instruction.computes].meaning(np, *operands)
    return _flushed(result) if instruction.flushes_subnormals else result


def _flushed(values: Any) -> Any:
    is_tiny = np.abs(values) < _SMALLEST_NORMAL
    return np.where(is_tiny, values * np.float32(0), values) if is_tiny.any() else values


def _fused_multiply_add(a: Array, b: Array, c: Array) -> Array:
    """Rounds once. The product is exact in f64, and rounding the sum to odd keeps it decisive."""
    product, addend = np.multiply(a, b, dtype=np.float64), np.asarray(c, np.float64)
    total = np.atleast_1d(product + addend)
    addend_taken = total - product
    lost = (product - (total - addend_taken)) + (addend - addend_taken)
    is_inexact_even = (np.abs(lost) > 0) & (total.view(np.int64) % 2 == 0)
    odd = np.where(is_inexact_even, np.nextafter(total, np.copysign(np.inf, lost)), total)
    return odd.astype(np.float32)
