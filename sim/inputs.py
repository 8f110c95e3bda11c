"""The arguments of a run: seeded test data, and checks on what the caller gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bcast.dialects.shapes import is_static, show
from bcast.dialects.signature import Input, Signature
from bcast.sim.arrays import Array
from bcast.support.errors import InputError, UsageError, suggest

_DEFAULT_RANGE = (-1.0, 1.0)


def seeded_inputs(signature: Signature, seed: int = 0) -> dict[str, Array]:
    """Uniform in each input's range."""
    random = np.random.default_rng(seed)
    arrays = {}
    for tensor in signature.inputs:
        assert is_static(tensor.shape)
        drawn = random.uniform(*(tensor.range or _DEFAULT_RANGE), size=tensor.shape)
        arrays[tensor.name] = drawn.astype(tensor.element.numpy)
    return arrays


def bind_arguments(
    signature: Signature, inputs: Mapping[str, Any], attrs: Mapping[str, float]
) -> dict[str, Any]:
    """Every input and attribute by name, in the type that the operator takes."""
    check_input_names(signature, inputs)
    arguments: dict[str, Any] = {p.name: _as_input(p, inputs[p.name]) for p in signature.inputs}
    declared = {attr.name: attr.default for attr in signature.attrs}
    for name in attrs:
        if name not in declared:
            raise UsageError(
                f"'{signature.name}' has no attribute '{name}'", fix=suggest(name, declared)
            )
    for name, value in (declared | dict(attrs)).items():
        if value is None:
            raise UsageError(
                f"the attribute '{name}' has no default", fix=f"give --attr {name}=VALUE"
            )
        try:
            arguments[name] = float(value)
        except (TypeError, ValueError):
            raise UsageError(f"the attribute '{name}' takes a number, not {value!r}") from None
    return arguments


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
    if array.dtype.kind != "f":
        raise InputError(
            f"'{tensor.name}' takes {tensor.element.name}, but the array is {array.dtype}"
        )
    if array.size != 1 if tensor.scalar else array.shape != tensor.shape:
        expected = "one element" if tensor.scalar else f"the shape {show(tensor.shape)}"
        raise InputError(f"'{tensor.name}' takes {expected}, but the array is {show(array.shape)}")
    with np.errstate(over="ignore"):
        converted = array.astype(tensor.element.numpy, copy=False)
    return converted.reshape(()) if tensor.scalar else converted
