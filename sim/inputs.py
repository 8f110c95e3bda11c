"""The arguments of a run: seeded test data, and checks on what the caller gives."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from bcast.dialects.elements import BF16, Element, Kind
from bcast.dialects.shapes import is_static, show
from bcast.dialects.signature import Attr, Input, Signature
from bcast.sim.arrays import Array
from bcast.sim.conversions import convert
from bcast.support.errors import InputError, UsageError, suggest

_DEFAULT_RANGE = {Kind.FLOAT: (-1, 1), Kind.INT: (-100, 100), Kind.BOOL: (0, 1)}
_TRUTH = {"true": True, "false": False, "1": True, "0": False}


def seeded_inputs(signature: Signature, seed: int = 0) -> dict[str, Array]:
    """Uniform in each input's range, both ends included."""
    random = np.random.default_rng(seed)
    arrays = {}
    for tensor in signature.inputs:
        assert is_static(tensor.shape)
        element = tensor.element
        low, high = tensor.range or _DEFAULT_RANGE[element.kind]
        if element.kind is Kind.FLOAT:
            arrays[tensor.name] = convert(random.uniform(low, high, tensor.shape), element)
        else:
            ends = max(math.ceil(low), element.values[0]), min(math.floor(high), element.values[-1])
            arrays[tensor.name] = convert(
                random.integers(*ends, tensor.shape, endpoint=True), element
            )
    return arrays


def bind_arguments(
    signature: Signature, inputs: Mapping[str, Any], attrs: Mapping[str, float]
) -> dict[str, Any]:
    """Every input and attribute by name, in the type that the operator takes."""
    check_input_names(signature, inputs)
    arguments: dict[str, Any] = {p.name: _as_input(p, inputs[p.name]) for p in signature.inputs}
    declared = {attr.name: attr for attr in signature.attrs}
    for name in attrs:
        if name not in declared:
            cause = f"'{signature.name}' has no attribute '{name}'"
            raise UsageError(cause, fix=suggest(name, declared))
    for name, attr in declared.items():
        if (value := attrs.get(name, attr.default)) is None:
            fix = f"give --attr {name}=VALUE"
            raise UsageError(f"the attribute '{name}' has no default", fix=fix)
        arguments[name] = _as_attribute(attr, value)
    return arguments


def _as_attribute(attr: Attr, given: float | str) -> float:
    """`given` is a Python value, or its spelling on the command line."""
    kind = attr.element.kind
    with suppress(TypeError, ValueError, KeyError, OverflowError):
        if kind is Kind.FLOAT:
            return float(given)
        if kind is Kind.BOOL:
            return _TRUTH[str(given).lower()]
        if (whole := int(str(given))) in attr.element.values:
            return whole
    expected = {Kind.FLOAT: "a number", Kind.BOOL: "true or false"}
    takes = expected.get(kind, f"an integer that fits {attr.element.name}")
    raise UsageError(f"the attribute '{attr.name}' takes {takes}, not {given!r}")


def check_input_names(signature: Signature, inputs: Mapping[str, Any]) -> None:
    expected = [tensor.name for tensor in signature.inputs]
    for name in inputs:
        if name not in expected:
            raise InputError(
                f"'{signature.name}' has no input '{name}'", fix=suggest(name, expected)
            )
    if missing := [name for name in expected if name not in inputs]:
        raise InputError(f"no array is given for {', '.join(map(repr, missing))}")


def _as_input(tensor: Input, given: Any) -> Array:
    array = np.asarray(given)
    if not _stands_for(array, tensor.element):
        cause = f"'{tensor.name}' takes {tensor.element.name}, but the array is {array.dtype.name}"
        raise InputError(cause, fix="convert the array, or choose the op's type with --dtype")
    if array.size != 1 if tensor.scalar else array.shape != tensor.shape:
        expected = "one element" if tensor.scalar else f"the shape {show(tensor.shape)}"
        raise InputError(f"'{tensor.name}' takes {expected}, but the array is {show(array.shape)}")
    converted = convert(array, tensor.element)
    return converted.reshape(()) if tensor.scalar else converted


def _stands_for(array: Array, element: Element) -> bool:
    """Besides the type itself, NumPy's default types, and f32 for what an `.npz` cannot name."""
    name = array.dtype.name
    if name == element.numpy or (name, element.kind) == ("float64", Kind.FLOAT):
        return True
    if (name, element) == ("float32", BF16):
        return True
    is_wider = (name, element.kind) in (("float32", Kind.FLOAT), ("int64", Kind.INT))
    return is_wider and np.array_equal(convert(array, element), array, equal_nan=True)
