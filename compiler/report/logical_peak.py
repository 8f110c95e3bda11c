"""Finds the logical peak L: the fewest tensors that the formula, as written, has live at once."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from bcast.analysis.formula import Formula
from bcast.analysis.liveness.order import Order, least_peak_order
from bcast.compiler.report.launch import copy_of
from bcast.dialects.bcast import FusedOp, PrimitiveOp
from bcast.dialects.bcast.signature import read_signature
from bcast.frontend.specialize import retype
from bcast.passes.formula.canonicalize_shapes import CanonicalizeShapes
from bcast.passes.formula.form_kernels import FormKernels
from bcast.shapes.signature import Signature
from bcast.support.errors import InputError


def logical_order(formula: FuncOp, kernel: Signature) -> Order | None:
    """Returns the order of steps with the least peak, or None if the formula is partly lowered.

    This is the one figure that is not read off the final IR, which has lost the formula's steps.
    If `bcast-form-kernels` has made the `kernel`, it counts that kernel's part of the formula.
    """
    if any(map(_is_lowered, formula.walk())):
        return None
    formula = copy_of(formula)
    signature = read_signature(formula)
    if any(tensor.default is not None for tensor in signature.inputs):
        retype(formula, signature.with_all_required())
    if (part := _part_for(kernel, formula) if kernel.is_formed else formula) is None:
        return None
    CanonicalizeShapes().run(part)
    return least_peak_order(Formula(part).graph(in_place=False, early_stores=False))


def _part_for(kernel: Signature, formula: FuncOp) -> FuncOp | None:
    """Forms the kernels of a formula, and returns the one that has the same outputs.

    There may be none if the formula has variants, since each of those was formed by itself.
    """
    module = formula.parent_op()
    assert isinstance(module, ModuleOp)
    try:
        FormKernels().run(formula)
    except InputError:
        return None
    names = [each.name for each in kernel.outputs]
    formed = (op for op in module.ops if isinstance(op, FuncOp) and op.function_type.outputs)
    parts = ((each, read_signature(each).outputs) for each in formed)
    return next((part for part, own in parts if [each.name for each in own] == names), None)


def _is_lowered(op: Operation) -> bool:
    """Tells whether `op` is a fused step or a broadcast in UB, which no user writes."""
    if isinstance(op, PrimitiveOp):
        return bool(op.primitive.fuses) or op.primitive.name == "spread"
    return isinstance(op, FusedOp)
