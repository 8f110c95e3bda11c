"""Fixes the shapes of a function's inputs, and refines its types to match."""

from collections.abc import Mapping

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType
from xdsl.dialects.func import FuncOp
from xdsl.rewriter import Rewriter

from bcast.dialects import shapes
from bcast.dialects.bcast import BroadcastOp, PrimitiveOp
from bcast.dialects.elements import element_type
from bcast.dialects.locations import error_at
from bcast.dialects.shapes import Shape, ShapePattern, show
from bcast.dialects.signature import SHAPE, Input, Signature
from bcast.support.errors import UsageError, suggest


def specialize(func: FuncOp, given: Mapping[str, Shape]) -> None:
    """`given` holds shapes of inputs, of `*S` variables, or of named extents."""
    signature = Signature.of(func)
    resolved = _Binding(func, signature, given).resolved
    if all(resolved[tensor.name] == tensor.shape for tensor in signature.inputs):
        return

    entries = list(func.arg_attrs or [DictionaryAttr({})] * len(func.args))
    for index, tensor in enumerate(signature.parameters):
        if isinstance(tensor, Input):
            shape = resolved[tensor.name]
            argument = func.args[index]
            new_type = shapes.tensor_type(tensor.align(shape), tensor.element.type)
            Rewriter.replace_value_with_new_type(argument, new_type).location = argument.location  # type: ignore[attr-defined]
            kept = {key: value for key, value in entries[index].data.items() if key != SHAPE}
            if not shapes.is_static(shape) or tensor.axes is not None:
                kept[SHAPE] = Input(tensor.name, tensor.element, shape).attributes(True).data[SHAPE]
            entries[index] = DictionaryAttr(kept)
    func.arg_attrs = ArrayAttr(entries)
    func.function_type = FunctionType.from_lists(
        func.body.block.arg_types, func.function_type.outputs.data
    )

    output_shape = Signature.of(func).output_shape
    _check_named_extents(func, signature, resolved, output_shape)
    for op in func.body.ops:
        if isinstance(op, BroadcastOp | PrimitiveOp):
            element = element_type(op.result.type)
            stretches = isinstance(op, BroadcastOp) or op.primitive.name == "splat"
            if not stretches:
                new = shapes.broadcast_type(op.operand_types, element)
            elif shapes.is_static(shapes.pattern_of(op.result.type)):
                continue
            else:
                new = shapes.tensor_type(output_shape, element)
            Rewriter.replace_value_with_new_type(op.result, new)
    func.update_function_type()


class _Binding:
    def __init__(self, func: FuncOp, signature: Signature, given: Mapping[str, Shape]):
        self.func, self.signature = func, signature
        self.variables: dict[str, tuple[Shape, str]] = {}
        inputs = {tensor.name: tensor for tensor in signature.inputs}
        named = {
            extent.lstrip("*"): extent
            for tensor in signature.inputs
            for extent in tensor.shape
            if isinstance(extent, str) and extent not in ("*", "?")
        }
        for name, shape in given.items():
            if any(not 0 <= extent <= 2**62 for extent in shape):
                raise UsageError(f"the shape of '{name}' has an extent below 0 or above 2^62")
            if name in inputs:
                self._match(inputs[name], shape)
            elif name not in named:
                cause = f"'{signature.name}' has no input '{name}'"
                raise UsageError(cause, fix=suggest(name, [*inputs, *named]))
            elif named[name] == name and len(shape) != 1:
                raise UsageError(f"'{name}' is one extent, not {show(shape)}")
            else:
                self._bind(named[name], shape, name)
        self.resolved: dict[str, ShapePattern] = {
            name: given[name] if name in given and not tensor.scalar else self._substitute(tensor)
            for name, tensor in inputs.items()
        }

    def _error(self, name: str, cause: str) -> Exception:
        names = [parameter.name for parameter in self.signature.parameters]
        return error_at(self.func.args[names.index(name)] if name in names else self.func, cause)

    def _match(self, tensor: Input, shape: Shape) -> None:
        if tensor.scalar:
            if set(shape) - {1}:
                raise self._error(tensor.name, f"'{tensor.name}' is a scalar, not {show(shape)}")
            return
        spelled = shapes.trailing(tensor.shape)
        leading = len(shape) - len(spelled)
        pairs = list(zip(spelled, shape[leading:], strict=False))
        if (
            leading < 0
            or (leading > 0 and shapes.is_ranked(tensor.shape))
            or any(isinstance(declared, int) and declared != extent for declared, extent in pairs)
        ):
            cause = f"'{tensor.name}' is declared {show(tensor.shape)}, but is given {show(shape)}"
            raise self._error(tensor.name, cause)
        if not shapes.is_ranked(tensor.shape):
            self._bind(str(tensor.shape[0]), shape[:leading], tensor.name)
        for declared, extent in pairs:
            if isinstance(declared, str):
                self._bind(declared, (extent,), tensor.name)

    def _bind(self, variable: str, value: Shape, by: str) -> None:
        if variable not in ("*", "?"):
            first, first_by = self.variables.setdefault(variable, (value, by))
            if first != value:
                cause = (
                    f"'{variable}' is {show(first)} in '{first_by}', but {show(value)} in '{by}'"
                )
                raise self._error(by, cause)

    def _substitute(self, tensor: Input) -> ShapePattern:
        known = {variable: value for variable, (value, _) in self.variables.items()}
        return tuple(each for extent in tensor.shape for each in known.get(str(extent), (extent,)))


def _check_named_extents(
    func: FuncOp, declared: Signature, resolved: Mapping[str, ShapePattern], output: ShapePattern
) -> None:
    for argument, tensor in zip(func.args, declared.parameters, strict=False):
        if isinstance(tensor, Input):
            aligned = shapes.trailing(tensor.aligned_shape), tensor.align(resolved[tensor.name])
            axes = zip(*map(reversed, (*aligned, output)), strict=False)
            for name, extent, stretched in axes:
                if (
                    isinstance(name, str)
                    and name != "?"
                    and extent == 1
                    and stretched not in (1, "?")
                ):
                    cause = f"'{name}' is 1 in '{tensor.name}', and would stretch to {stretched}"
                    raise error_at(argument, cause, "a named extent never stretches: write '?'")
