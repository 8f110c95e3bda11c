"""Moves a function's tensors into their common frame.

    %y = bcast.add %a, %b : (tensor<2x4x8xf32>, tensor<8xf32>) -> tensor<2x4x8xf32>

becomes

    %a_1 = bcast.view %a strides [8, 1] : tensor<2x4x8xf32> to tensor<8x8xf32>
    %b_1 = bcast.view %b strides [0, 1] : tensor<8xf32> to tensor<8x8xf32>
    %y = bcast.add %a_1, %b_1 : tensor<8x8xf32>
    %y_1 = bcast.view %y strides [32, 8, 1] : tensor<8x8xf32> to tensor<2x4x8xf32>

The shapes must be static, and every result must have the broadcast shape of all inputs.
"""

from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.dead_code_elimination import region_dce

from bcast.dialects import bcast, shapes
from bcast.dialects.elements import element_type
from bcast.dialects.locations import error_at
from bcast.dialects.records import Frame
from bcast.dialects.shapes import Shape
from bcast.dialects.signature import Input, Signature
from bcast.passes.base import FormulaPass
from bcast.passes.canonicalize_shapes.frame import canonical_shapes, strides

_FORMULA_OPS = (
    *(bcast.PrimitiveOp, bcast.BroadcastOp, bcast.ExtractOp, bcast.FusedOp, bcast.YieldOp),
    *(arith.ConstantOp, arith.TruncFOp, ReturnOp),
)


@dataclass(frozen=True)
class CanonicalizeShapes(FormulaPass):
    name = "bcast-canonicalize-shapes"

    def run(self, func: FuncOp) -> None:
        enter_frame(func)


def enter_frame(func: FuncOp) -> Shape:
    """Canonicalize `func` unless that has been done, and return its frame."""
    if (done := Frame.of(func)) is not None:
        _check_ops(func, (*_FORMULA_OPS, bcast.ViewOp))
        return done.shape
    _check_ops(func, _FORMULA_OPS)
    inputs, output_shape = _static_shapes(func)
    frame, canonical = canonical_shapes([*inputs.values(), output_shape])

    region_dce(func.body)
    for op in list(func.body.walk()):
        if isinstance(op, bcast.BroadcastOp):
            Rewriter.replace_op(op, [], [op.source])
            continue
        for result in op.results:
            if shapes.is_tensor(result.type):
                framed = TensorType(element_type(result.type), frame)
                Rewriter.replace_value_with_new_type(result, framed)

    at_start = Builder(InsertPoint.at_start(func.body.block))
    for argument, shape in zip(inputs, canonical, strict=False):
        uses = [use for use in argument.uses if not isinstance(use.operation, bcast.ExtractOp)]
        if uses:
            view = at_start.insert(bcast.ViewOp.get(argument, frame, strides(shape)))
            view.result.name_hint = argument.name_hint
            for use in uses:
                use.operation.operands[use.index] = view.result

    if output_shape != frame:
        returned = func.get_return_op()
        assert returned is not None
        at_end = Builder(InsertPoint.before(returned))
        returned.operands = [
            at_end.insert(bcast.ViewOp.get(value, output_shape, strides(output_shape))).result
            for value in returned.operands
        ]
    Frame(frame).attach(func)
    return frame


def _check_ops(func: FuncOp, allowed: tuple[type, ...]) -> None:
    for op in func.body.walk():
        on_tensors = any(shapes.is_tensor(result.type) for result in op.results)
        if not isinstance(op, allowed) or (on_tensors and op.dialect_name() != "bcast"):
            cause = f"'{op.name}' cannot stand in a formula"
            raise error_at(op, cause, "use bcast primitives, with scalars for constants")


def _static_shapes(func: FuncOp) -> tuple[dict[SSAValue, Shape], Shape]:
    signature = Signature.of(func)
    inputs: dict[SSAValue, Shape] = {}
    for argument, tensor in zip(func.args, signature.parameters, strict=False):
        if isinstance(tensor, Input):
            if not shapes.is_static(aligned := tensor.aligned_shape):
                cause = f"the shape of '{tensor.name}' is {shapes.show(tensor.shape)}"
                fix = f"give it, as in --shape {tensor.name}=64,1000"
                raise error_at(argument, f"{cause}, and must be known at compile time", fix)
            inputs[argument] = aligned
    output_shape = signature.output_shape
    assert shapes.is_static(output_shape)
    for output, of in zip(signature.outputs, func.function_type.outputs, strict=True):
        if (found := shapes.pattern_of(of)) != output_shape:
            raise error_at(
                func,
                f"'{output.name}' is {shapes.show(found)}, "
                f"but the inputs broadcast to {shapes.show(output_shape)}",
                "every output has the broadcast shape of all inputs",
            )
    return inputs, output_shape
