"""Turns PyTorch's tensors into arrays. It never imports PyTorch: a caller with a tensor has."""

import math
import sys
from typing import Any

import numpy as np

from bcast.shapes.elements import F4E2M1, INPUT_ELEMENTS
from bcast.sim.arrays import Array
from bcast.sim.conversions import dtype_of
from bcast.support.errors import InputError

_ELEMENTS = {f"torch.{element.numpy}": element for element in INPUT_ELEMENTS.values()}


def without_tensors(name: str, given: Any) -> Any:
    """Returns the input `name` with an array, of the same strides, in place of each tensor."""
    if (torch := sys.modules.get("torch")) is None:
        return given
    if isinstance(given, list | tuple):
        return [without_tensors(name, each) for each in given]
    if not isinstance(given, torch.Tensor):
        return given
    try:
        return _as_array(given.detach().cpu().resolve_conj().resolve_neg(), torch)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"'{name}' is not an array: {error}") from None


def _as_array(tensor: Any, torch: Any) -> Array:
    """PyTorch converts only NumPy's own types, so the others travel as their bits."""
    array: Array
    if str(tensor.dtype) == "torch.float4_e2m1fn_x2":
        pairs = tensor.view(torch.uint8).numpy()
        halves = np.stack([pairs & 15, pairs >> 4], -1).view(dtype_of(F4E2M1))
        array = halves.reshape(*pairs.shape[:-1], math.prod(halves.shape[-2:]))
    elif (element := _ELEMENTS.get(str(tensor.dtype))) is None:
        array = tensor.numpy()
    else:
        bits = getattr(torch, f"int{8 * tensor.element_size()}")
        array = tensor.view(bits).numpy().view(dtype_of(element))
    return array
