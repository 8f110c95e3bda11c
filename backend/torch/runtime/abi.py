"""Calls the C interface of `bcast/abi.h` through ctypes."""

import ctypes
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .description import PACKED_FP4, AttributeSpec

MAX_RANK = 8

_ADDRESS = struct.Struct("P")

_DTYPES = (
    *("float32", "float16", "bfloat16", "int64", "int32", "int16", "int8", "uint8", "bool"),
    *("float8_e4m3fn", "float8_e5m2", PACKED_FP4, "float8_e8m0fnu"),
)
# The types are looked up by name, because an older PyTorch lacks the last few.
_DTYPE_CODES = {f"torch.{name}": code for code, name in enumerate(_DTYPES, 1)}
_C_TYPES: dict[str, Any] = {
    "double": ctypes.c_double,
    "float": ctypes.c_float,
    "bool": ctypes.c_bool,
    "int64_t": ctypes.c_int64,
    "int32_t": ctypes.c_int32,
    "int16_t": ctypes.c_int16,
    "int8_t": ctypes.c_int8,
    "uint8_t": ctypes.c_uint8,
}


class OperatorError(RuntimeError):
    """An operator raises this if it refuses a call. `status` is a name like "BCAST_BAD_SHAPE"."""

    def __init__(self, details: str, status: str = ""):
        super().__init__(details, status)
        self.status = status

    def __str__(self) -> str:
        return f"{self.args[0]} ({self.status})"


class Shape(ctypes.Structure):
    """Mirrors `bcast_shape`."""

    _fields_ = (("rank", ctypes.c_int32), ("extents", ctypes.c_int64 * MAX_RANK))


class CTensor(ctypes.Structure):
    """Mirrors `bcast_tensor`."""

    _fields_ = (("data", ctypes.c_void_p), ("dtype", ctypes.c_int32), ("shape", Shape))


class StridedTensor(ctypes.Structure):
    """Mirrors `bcast_strided_tensor`. It begins with a `bcast_tensor`, so it may stand for one."""

    _fields_ = (("tensor", CTensor), ("strides", ctypes.c_int64 * MAX_RANK))


class TensorList(ctypes.Structure):
    """Mirrors `bcast_tensor_list`. Its tensors are given as their bytes."""

    _fields_ = (("tensors", ctypes.c_char_p), ("length", ctypes.c_int64))


def extents_of(tensor: torch.Tensor) -> tuple[Any, ...]:
    """Returns the shape in elements. For fp4, PyTorch counts the last axis in bytes."""
    if tensor.dim() and str(tensor.dtype) == f"torch.{PACKED_FP4}":
        return (*tensor.shape[:-1], 2 * tensor.shape[-1])
    return tuple(tensor.shape)


def layout_of(extents: Sequence[int], dtype: torch.dtype, strides: Sequence[int] | None) -> bytes:
    """Returns what follows the address in a C tensor, which is a strided one if it has `strides`.

    If the rank is too high, the library refuses the tensor.
    """
    shape = Shape(len(extents), extents[:MAX_RANK])
    dense = CTensor(None, _DTYPE_CODES.get(str(dtype), 0), shape)
    whole = dense if strides is None else StridedTensor(dense, strides[:MAX_RANK])
    return bytes(whole)[_ADDRESS.size :]


def describe(addresses: Sequence[int], layouts: Sequence[bytes]) -> list[bytes]:
    """Returns the bytes of each C tensor. ctypes passes bytes as a pointer to them."""
    return [*map(operator.add, map(_ADDRESS.pack, addresses), layouts)]


def tensor_list(members: Sequence[bytes]) -> object:
    """Returns a pointer to the C structure for a list of these tensors."""
    return ctypes.byref(TensorList(b"".join(members), len(members)))


def converter(attribute: AttributeSpec) -> Callable[[Any], object]:
    """Returns the function that converts the attribute's value to its C type."""
    if attribute.c_type not in _C_TYPES:
        # A NUL is escaped, because C would read the text only up to it.
        return lambda text: text.replace("\0", "\\0").encode()
    c_type = _C_TYPES[attribute.c_type]

    def checked(value: int) -> object:
        if (converted := c_type(value)).value != value:
            cause = f"'{attribute.name}' is {value}, which does not fit in {attribute.c_type}"
            raise OperatorError(cause, "BCAST_BAD_ATTRIBUTE")
        return converted

    return checked if "int" in attribute.c_type else c_type


class Library:
    """Wraps one build of the operators' shared library."""

    def __init__(self, path: str):
        self._functions = ctypes.CDLL(path)
        self._functions.bcast_status_name.restype = ctypes.c_char_p
        self._functions.bcast_last_error.restype = ctypes.c_char_p

    def __getitem__(self, function: str) -> Callable[..., int]:
        return self._functions[function]

    def call(self, function: str, *arguments: object) -> None:
        """Calls a C function of an operator, and raises `OperatorError` if it fails."""
        if status := getattr(self._functions, function)(*arguments):
            raise self.error(status)

    def error(self, status: int) -> OperatorError:
        """Returns the error for this thread's latest call, which has failed with `status`."""
        details = self._functions.bcast_last_error().decode(errors="replace")
        return OperatorError(details, self._functions.bcast_status_name(status).decode())

    def call_acl(self, function: str, *arguments: object) -> None:
        """Calls a function of ACL, which is CANN's runtime API, and raises on failure."""
        if code := getattr(self._functions, function)(*arguments):
            raise acl_error(function, code)


def acl_error(function: str, code: int) -> OperatorError:
    """Returns the error for a call of ACL that has failed."""
    return OperatorError(f"{function} failed with code {code}", "BCAST_ACL_FAILED")
