"""Reads an operator's signature from its function, and writes one to a function.

The caller's parameters are the function's arguments and results, each with its `#bcast.param`. In a
formula, the outputs are results. In the host function that lowering leaves in its place, they are
arguments. The views, virtual tensors and sizes are ops. The signature lists the tensors among them
after the last input, and the sizes after the last attribute.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from bcast.dialects.bcast.derived import DerivedOp, DerivedTensorOp, derived_ops
from bcast.dialects.bcast.interface import (
    ElementwiseOperandsOp,
    OutputOp,
    derived_op,
    operand_list,
    output_ops,
)
from bcast.dialects.bcast.matmul import has_recorded_product, read_product
from bcast.dialects.bcast.parameters import (
    Param,
    ParamAttr,
    ParamRole,
    param_for,
    parameter_in,
    slots_of,
    verify_params,
)
from bcast.dialects.bcast.signature_cache import remembered
from bcast.dialects.bcast.signature_checks import check_derivations, check_signature
from bcast.dialects.bcast.sizes import MeasureOp
from bcast.dialects.bcast.views import InputViewOp
from bcast.dialects.elements import find_element
from bcast.dialects.tensor_types import tensor_type
from bcast.dialects.utils.locations import error_at
from bcast.dialects.utils.names import set_name
from bcast.shapes.binding import ShapeError, with_view_shapes
from bcast.shapes.elements import I64, SUPPORTED_TYPES
from bcast.shapes.signature import Attr, Input, Output, Parameter, Signature
from bcast.shapes.views import View

MemoryType = Callable[[Attribute], Attribute]
"""This gives the type that a tensor has in a host function, from its element type."""


@remembered
def read_signature(func: FuncOp) -> Signature:
    """Returns the signature of `func`, or raises an `InputError` if it is no valid operator."""
    signature = read_unchecked_signature(func)
    check_signature(signature, func, _values_by_name(func, signature))
    return signature


@remembered
def read_unchecked_signature(func: FuncOp) -> Signature:
    """Returns the signature of a function whose inputs need not broadcast together yet."""
    verify_params(func)
    given = [parameter_in(slot, func) for slot in slots_of(func)]
    count = len(func.function_type.inputs)
    parameters = given
    if derived_ops(func) or operand_list(func) or output_ops(func):
        parameters = _with_derived(func, given[:count], given[count:])
    product = read_product(func, given)
    signature = Signature(func.sym_name.data, tuple(parameters), product)
    if parameters is given:
        return signature
    values = _values_by_name(func, signature)
    check_derivations(signature, func, values)
    try:
        return with_view_shapes(signature)
    except ShapeError as error:
        raise error_at(values.get(error.culprit, func), error.cause, error.fix) from None


def _with_derived(
    func: FuncOp, arguments: Sequence[Parameter], results: Sequence[Parameter]
) -> list[Parameter]:
    """Adds the sizes, and the derived tensors, whose shapes are yet to be inferred."""
    found: dict[SSAValue, Parameter] = dict(zip(func.args, arguments, strict=True))
    taken = {slot.name for slot in slots_of(func)}
    for op in derived_ops(func):
        if (name := op.param_name.data) in taken:
            raise error_at(op, f"the name '{name}' is taken by another parameter")
        taken.add(name)
        found[op.result] = _derived_parameter(op, found)
    listing = operand_list(func)
    listed = {*(func.args if listing is None else listing.tensors)}
    parameters = [
        replace(p, is_viewed=value not in listed) if isinstance(p := found[value], Input) else p
        for value in _values_in_order(func)
    ]
    parameters += results
    positions = {p.name: n for n, p in enumerate(parameters)}
    for output in output_ops(func):
        position, into = positions.get(name := output.output.data, -1), found[output.tensor].name
        if position < 0 or not isinstance(p := parameters[position], Output) or p.into:
            raise error_at(output, f"expected one bcast.output for an output named '{name}'")
        parameters[position] = replace(p, into=into)
    return parameters


def _derived_parameter(op: DerivedOp, found: Mapping[SSAValue, Parameter]) -> Parameter:
    name = op.param_name.data

    def tensor(value: SSAValue) -> Input:
        if not isinstance(parameter := found.get(value), Input):
            raise error_at(op, f"'{name}' must be derived from an input")
        return parameter

    if isinstance(op, MeasureOp):
        return Attr(name, I64, measure=op.measure(lambda value: tensor(value).name))
    assert isinstance(op, DerivedTensorOp)
    kind, text = op.kind(lambda value: tensor(value).name), op.text.data if op.text else ""
    if isinstance(op, InputViewOp):
        source = tensor(op.source)
        view = View(source.name, kind)
        return Input(name, source.element, ("*",), source.scalar, view=view, text=text)
    if (element := find_element(op.result.type)) is None:
        raise error_at(op, f"'{name}' has the unsupported type {op.result.type}", SUPPORTED_TYPES)
    return Input(name, element, ("*",), virtual=kind, text=text)


def _values_in_order(func: FuncOp) -> list[SSAValue]:
    """Returns the arguments, views and sizes of `func`, in the order of its signature."""
    values: list[SSAValue] = [*func.args]
    if ops := derived_ops(func):
        slots = [slot for slot in slots_of(func) if not slot.is_result]
        for kind, roles in (
            (MeasureOp, (ParamRole.INPUT, ParamRole.ATTRIBUTE)),
            (DerivedTensorOp, (ParamRole.INPUT,)),
        ):
            end = max((slot.position + 1 for slot in slots if slot.role in roles), default=0)
            values[end:end] = [op.result for op in ops if isinstance(op, kind)]
    return values


def parameter_values(func: FuncOp, signature: Signature) -> dict[SSAValue, Parameter]:
    """Maps the arguments, views and sizes of `func` to their parameters, in the same order.

    `signature` is that of `func`, at any shapes.
    """
    return dict(zip(_values_in_order(func), signature.parameters, strict=False))


def _values_by_name(func: FuncOp, signature: Signature) -> dict[str, SSAValue]:
    return {p.name: value for value, p in parameter_values(func, signature).items()}


def verify_signature(func: FuncOp) -> None:
    """Verifies what `func` declares. A function without views need not be an operator."""
    if derived_ops(func) or output_ops(func):
        read_signature(func)
    elif has_recorded_product(func):
        read_unchecked_signature(func)
    elif func.arg_attrs or func.res_attrs:
        verify_params(func)


def write_signature(
    func: FuncOp, signature: Signature, memory_type: MemoryType | None = None
) -> dict[str, SSAValue]:
    """Declares `signature` on `func`, and returns the value of each argument and derived op.

    The arguments and results of `func` must be those that the caller passes, with their final
    types. Derived ops that `func` has already get their new bounds and types, and its other
    attributes stay. A host function needs `memory_type`.
    """
    params = [
        param_for(parameter, slot._replace(param=Param()))
        for parameter, slot in zip(signature.given, slots_of(func), strict=True)
    ]
    count = len(func.args)
    func.arg_attrs = _with_params(func.arg_attrs, params[:count])
    func.res_attrs = _with_params(func.res_attrs, params[count:])

    values = add_derived_ops(func, signature, memory_type)
    for tensor in (each for each in signature.inputs if memory_type is None):
        if isinstance(op := values[tensor.name].owner, DerivedTensorOp) and tensor.derivation:
            op.set_kind(tensor.derivation)
            of = tensor_type(tensor.shape, tensor.element.type)
            if of != op.result.type:
                values[tensor.name] = Rewriter.replace_value_with_new_type(op.result, of)
    locations = {op.output.data: op.location for op in output_ops(func)}
    for old in filter(None, (operand_list(func), *output_ops(func))):
        Rewriter.erase_op(old)
    end = after_derived_ops(func)
    if any(tensor.is_viewed or not tensor.is_given for tensor in signature.inputs):
        listed = [values[tensor.name] for tensor in signature.inputs if not tensor.is_viewed]
        Rewriter.insert_op(ElementwiseOperandsOp(listed), end)
    for output in (OutputOp(p.name, values[p.into]) for p in signature.outputs if p.into):
        output.location = locations.get(output.output.data, output.location)
        Rewriter.insert_op(output, end)
    return values


def add_derived_ops(
    func: FuncOp, signature: Signature, memory_type: MemoryType | None = None
) -> dict[str, SSAValue]:
    """Adds the derived ops that `func` lacks, and returns the values of all its parameters."""
    values: dict[str, SSAValue] = {
        p.name: argument for p, argument in zip(signature.given, func.args, strict=False)
    }
    values |= {op.param_name.data: op.result for op in derived_ops(func)}
    end = after_derived_ops(func)
    for parameter in signature.parameters:
        if parameter.name not in values and not isinstance(parameter, Output):
            op = derived_op(parameter, values, _type_of(parameter, memory_type))
            Rewriter.insert_op(op, end)
            set_name(op.result, parameter.name)
            values[parameter.name] = op.result
    return values


def _type_of(parameter: Input | Attr, memory_type: MemoryType | None) -> Attribute:
    if isinstance(parameter, Attr):
        return parameter.element.type
    if memory_type is not None:
        return memory_type(parameter.element.type)
    return tensor_type(parameter.shape, parameter.element.type)


def after_derived_ops(func: FuncOp) -> InsertPoint:
    """Returns the first point of `func` at which all its views and sizes are defined."""
    ops = derived_ops(func)
    return InsertPoint.after(ops[-1]) if ops else InsertPoint.at_start(func.body.blocks[0])


def _with_params(
    stored: ArrayAttr[DictionaryAttr] | None, params: Sequence[Param]
) -> ArrayAttr[DictionaryAttr] | None:
    entries = [{} for _ in params] if stored is None else [dict(each.data) for each in stored]
    for own, param in zip(entries, params, strict=True):
        own.pop(Param.KEY, None)
        if param != Param():
            own[Param.KEY] = ParamAttr(param)
    return ArrayAttr(map(DictionaryAttr, entries)) if any(entries) else None
