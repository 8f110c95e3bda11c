"""Declares every key under which an op may hold an attribute in one of our namespaces.

xDSL verifies only the attributes that an op itself defines. These are the discardable ones, which
stand on ops of other dialects such as `func.func`. The table does the job of MLIR's
`Dialect::verifyOperationAttribute`: it says where each key belongs, and what its value must be.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields
from enum import Flag, auto
from functools import partial
from typing import Any, NamedTuple

from xdsl.dialects import scf
from xdsl.dialects.builtin import (
    DictionaryAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation

from bcast.dialects import comm, pipe
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.bcast import attributes as bcast
from bcast.dialects.bcast.candidates import CandidatesAttr
from bcast.dialects.bcast.matmul import FactorsAttr
from bcast.dialects.bcast.parameters import Param, ParamAttr
from bcast.dialects.bcast.target import TargetAttr
from bcast.dialects.bcast.version import FORMAT_VERSION, format_version
from bcast.dialects.cube.attributes import CubePlanAttr
from bcast.dialects.tensor_types import is_tensor
from bcast.dialects.ub import GmType, entry_type, is_kernel
from bcast.dialects.ub import attributes as ub
from bcast.dialects.utils.locations import error_at
from bcast.dialects.utils.symbols import symbol_of
from bcast.support.errors import closest_name, suggest_for_typo

NAMESPACES = "bcast.", "ub.", "pipe.", "cube.", "comm."
"""A key with one of these prefixes is ours. Upstream's `ub` dialect has no such keys."""
_UPSTREAM_UB_OPS = "ub.poison", "ub.unreachable"


class Part(Flag):
    """An attribute stands on an op itself, or on an argument or a result of a function."""

    OP = auto()
    ARGUMENT = auto()
    RESULT = auto()


class Place(NamedTuple):
    """A place is a kind of op, or a part of such an op, on which an attribute may stand."""

    description: str
    accepts: Callable[[Operation], bool]
    parts: Part = Part.OP


class AttributeKey(NamedTuple):
    """Declares the class of a key's value, and the places where the key belongs."""

    value: type[Attribute]
    places: tuple[Place, ...]
    verify: Callable[[Operation, Any], object] | None = None
    """This checks what the class cannot, given the op and the value. It raises an `InputError`."""


def _is_formula(op: Operation) -> bool:
    return isinstance(op, FuncOp) and any(map(is_tensor, op.function_type.outputs))


def _is_device_code(op: Operation) -> bool:
    """Tells whether `op` is a kernel, or an unmarked function that holds a `pipe` loop."""
    loops = (each for each in op.walk() if isinstance(each, pipe.ForOp))
    return isinstance(op, FuncOp) and (is_kernel(op) or any(loops))


def _is_function(op: Operation) -> bool:
    return isinstance(op, FuncOp)


_MODULE = Place("a module", lambda op: isinstance(op, ModuleOp))
_FUNCTION = Place("a function", _is_function)
_FORMULA = Place("a function that returns tensors", _is_formula)
_LOWERED = Place(
    "a function that returns no tensor", lambda op: _is_function(op) and not _is_formula(op)
)
_KERNEL = Place("a kernel", _is_device_code)
_KERNEL_ARGUMENT = Place("an argument of a kernel", _is_device_code, Part.ARGUMENT)
_PARAMETER = Place("an argument or a result", _is_function, Part.ARGUMENT | Part.RESULT)
_HELPER_RESULT = Place("a result of a tiling function", _LOWERED.accepts, Part.RESULT)
_PRIMITIVE = Place("an element-wise op of 'bcast'", lambda op: isinstance(op, PrimitiveOp))
_WHERE = Place("'bcast.where'", lambda op: op.name == "bcast.where")
_SCALAR_WORK = Place(
    "an op of 'arith' or 'scf.for'", lambda op: op.name.startswith(("arith.", "scf.for"))
)
_IF = Place("'scf.if'", lambda op: isinstance(op, scf.IfOp))


def _verify_causes(module: Operation, causes: DictionaryAttr) -> None:
    if not all(isinstance(each, StringAttr) for each in causes.data.values()):
        raise error_at(module, f"'{bcast.SKIPPED}' must give a string for each function")


def _verify_operator(variant: Operation, operator: SymbolRefAttr) -> None:
    beside = variant.parent.ops if variant.parent else ()
    names = {symbol_of(op) for op in beside if isinstance(op, FuncOp) and op is not variant}
    if operator.string_value() not in names:
        cause = f"'{bcast.VARIANT_OF}' refers to {operator}, which is not another function here"
        raise error_at(variant, cause)


def _verify_position(key: str, kernel: Operation, position: IntegerAttr[Any]) -> None:
    assert isinstance(kernel, FuncOp)
    types = dict(enumerate(map(entry_type, kernel.function_type.inputs)))
    if not isinstance(types.get(position.value.data), GmType):
        raise error_at(kernel, f"'{key}' must be the position of a tensor in GM")


ATTRIBUTE_KEYS: dict[str, AttributeKey] = {
    FORMAT_VERSION: AttributeKey(IntegerAttr, (_MODULE,), lambda op, _: format_version(op)),
    TargetAttr.name: AttributeKey(TargetAttr, (_MODULE,)),
    bcast.SKIPPED: AttributeKey(DictionaryAttr, (_MODULE,), _verify_causes),
    bcast.VARIANT_OF: AttributeKey(SymbolRefAttr, (_FORMULA,), _verify_operator),
    bcast.FrameAttr.name: AttributeKey(bcast.FrameAttr, (_FORMULA,)),
    bcast.EXPANDED: AttributeKey(UnitAttr, (_FORMULA,)),
    bcast.FUSION_DONE: AttributeKey(UnitAttr, (_FORMULA,)),
    bcast.PICKED: AttributeKey(UnitAttr, (_WHERE,)),
    bcast.NO_CONTRACTION: AttributeKey(UnitAttr, (_FUNCTION, _PRIMITIVE)),
    bcast.FLUSH_SUBNORMALS: AttributeKey(UnitAttr, (_FUNCTION, _PRIMITIVE)),
    bcast.PeakProofAttr.name: AttributeKey(bcast.PeakProofAttr, (_FORMULA, _KERNEL)),
    bcast.PlanAttr.name: AttributeKey(bcast.PlanAttr, (_FORMULA, _KERNEL)),
    CandidatesAttr.name: AttributeKey(CandidatesAttr, (_FORMULA, _KERNEL)),
    CubePlanAttr.name: AttributeKey(CubePlanAttr, (_FORMULA, _KERNEL)),
    FactorsAttr.name: AttributeKey(FactorsAttr, (_LOWERED,)),
    ub.KERNEL: AttributeKey(UnitAttr, (_LOWERED,)),
    ub.CORES: AttributeKey(ub.CoreKindAttr, (_KERNEL,)),
    ub.LaunchSummaryAttr.name: AttributeKey(ub.LaunchSummaryAttr, (_KERNEL,)),
    **{
        key: AttributeKey(IntegerAttr, (_KERNEL_ARGUMENT,), partial(_verify_position, key))
        for key in (ub.MAY_ALIAS, ub.COPIED_WITH)
    },
    comm.PENDING: AttributeKey(UnitAttr, (_KERNEL,)),
    pipe.FIRST_ITERATION: AttributeKey(UnitAttr, (_IF,)),
    ParamAttr.name: AttributeKey(ParamAttr, (_PARAMETER,)),
    ub.RESULT_NAME: AttributeKey(StringAttr, (_HELPER_RESULT,)),
    ub.COMMENT: AttributeKey(StringAttr, (_LOWERED, _SCALAR_WORK)),
}

_DESCRIPTIONS: dict[type[Attribute], str] = {
    UnitAttr: "a unit attribute, which has no value",
    IntegerAttr: "an integer",
    StringAttr: "a string",
    DictionaryAttr: "a dictionary",
    SymbolRefAttr: "a reference to a function, such as @f",
    ub.CoreKindAttr: "a #ub<cores ...>",
}


def verify_attributes(op: Operation) -> None:
    """Verifies our discardable attributes on `op` and, for a function, on its parameters.

    The properties of a function must have been verified.
    """
    if op.attributes:
        _verify_entries(op, Part.OP, op.attributes)
        _refuse_misspelt_names(op)
    if isinstance(op, FuncOp):
        for part, stored in (Part.ARGUMENT, op.arg_attrs), (Part.RESULT, op.res_attrs):
            for entries in stored or ():
                _verify_entries(op, part, entries.data)


def _verify_entries(op: Operation, part: Part, entries: Mapping[str, Attribute]) -> None:
    for name, value in entries.items():
        if not name.startswith(NAMESPACES):
            continue
        if (key := ATTRIBUTE_KEYS.get(name)) is None:
            raise error_at(op, f"unknown attribute '{name}'", _similar_key(name))
        if not any(part in place.parts and place.accepts(op) for place in key.places):
            places = " or ".join(place.description for place in key.places)
            raise error_at(op, f"'{name}' belongs on {places}, not on {_described(op, part)}")
        if not isinstance(value, key.value):
            expected = _DESCRIPTIONS.get(key.value, f"a #{key.value.name}<...>")
            raise error_at(op, f"'{name}' must be {expected}")
        if key.verify is not None:
            key.verify(op, value)


def _refuse_misspelt_names(op: Operation) -> None:
    """Refuses an attribute whose name is nearly one that the op defines.

    xDSL would take it for a discardable attribute, and ignore it. Any other name passes, since a
    host compiler may tag our ops as it likes.
    """
    if isinstance(op, IRDLOperation) and op.name.startswith(NAMESPACES):
        definition = op.get_irdl_definition()
        own = [*definition.attributes, *definition.properties]
        for name in op.attributes:
            if name not in own and "." not in name and (fix := suggest_for_typo(name, own)):
                raise error_at(op, f"'{op.name}' has no attribute '{name}'", fix)


def _similar_key(wrong: str) -> str | None:
    """Suggests a key by the part after the dot, since the prefix makes any two keys alike."""
    namespace, _, name = wrong.partition(".")
    names = {key.partition(".")[2]: key for key in ATTRIBUTE_KEYS}
    names |= {key.partition(".")[2]: key for key in ATTRIBUTE_KEYS if key.startswith(namespace)}
    if (closest := closest_name(name, names)) is not None:
        return f"did you mean '{names[closest]}'?"
    field = closest_name(name, [each.name for each in fields(Param)])
    return field and f"did you mean the field '{field}' of a #{Param.KEY}<...>?"


def _described(op: Operation, part: Part) -> str:
    holder = f"@{op.sym_name.data}" if isinstance(op, FuncOp) else f"'{op.name}'"
    return {Part.ARGUMENT: "an argument of ", Part.RESULT: "a result of "}.get(part, "") + holder


def holds_our_ir(root: Operation) -> bool:
    """Tells whether `root` holds an op or a discardable attribute of our dialects."""
    for op in root.walk():
        names = [*op.attributes] if op.name in _UPSTREAM_UB_OPS else [op.name, *op.attributes]
        if isinstance(op, FuncOp):
            names += [
                n for each in (*(op.arg_attrs or ()), *(op.res_attrs or ())) for n in each.data
            ]
        if any(name.startswith(NAMESPACES) for name in names):
            return True
    return False
