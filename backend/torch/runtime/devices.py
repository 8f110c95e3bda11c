"""Runs an operator on a device: an NPU, or the model of one that the CPU build contains."""

import atexit
import importlib
import struct
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from ctypes import c_void_p
from typing import NamedTuple

import torch

from .abi import Library, acl_error

_ND = 2
_ROW_MAJOR_FORMATS = (0, _ND, 30)  # These are torch_npu's NCHW, ND and NCDHW.


class Extents(NamedTuple):
    """Says how far the tensors of a launch reach in memory, as the CPU model must know."""

    addresses: struct.Struct
    """This packs their addresses."""
    sizes: bytes
    total: int
    given: int
    """So many come first and hold data. The others are new."""

    @staticmethod
    def of(given: Sequence[torch.Tensor], new: Sequence[torch.Tensor]) -> "Extents":
        total = len(given) + len(new)
        sizes = struct.pack(f"{total}q", *map(_span, (*given, *new)))
        return Extents(struct.Struct(f"{total}P"), sizes, total, len(given))


class TorchDevice(ABC):
    """A device holds one build of the library, and knows how to pass tensors to it."""

    def __init__(self, path: str):
        self.library = Library(path)

    def are_plain(self, tensors: Sequence[torch.Tensor]) -> bool:
        """Tells whether `plain` would copy none of these."""
        return not any(map(torch.Tensor.is_neg, tensors))

    def plain(self, tensor: torch.Tensor) -> torch.Tensor:
        """Returns `tensor` if its strides say where its values lie, and else a copy."""
        return tensor.resolve_neg()

    @abstractmethod
    def launch(
        self,
        function: Callable[..., int],
        arguments: Sequence[object],
        where: torch.device,
        addresses: Sequence[int],
        extents: Extents,
    ) -> None:
        """Calls an operator's launch function with these arguments, and then a stream."""


class Npu(TorchDevice):
    """Runs kernels on an NPU, on torch_npu's current stream."""

    def __init__(self, path: str):
        self._torch_npu = importlib.import_module("torch_npu")
        super().__init__(path)

    def are_plain(self, tensors: Sequence[torch.Tensor]) -> bool:
        formats = map(self._torch_npu.get_npu_format, tensors)
        return all(map(_ROW_MAJOR_FORMATS.__contains__, formats)) and super().are_plain(tensors)

    def plain(self, tensor: torch.Tensor) -> torch.Tensor:
        if self._torch_npu.get_npu_format(tensor) not in _ROW_MAJOR_FORMATS:
            tensor = self._torch_npu.npu_format_cast(tensor, _ND)
        return super().plain(tensor)

    def launch(
        self,
        function: Callable[..., int],
        arguments: Sequence[object],
        where: torch.device,
        addresses: Sequence[int],
        extents: Extents,
    ) -> None:
        with self._torch_npu.npu.device(where):
            # The device guard may defer setting this thread's device, and the launch queries it.
            self._torch_npu.npu.set_device(where)
            # Reading `npu_stream` makes torch_npu submit the work that it still holds in its own
            # queue. It is therefore read last, and never cached.
            stream = c_void_p(self._torch_npu.npu.current_stream(where).npu_stream)
            if status := function(*arguments, stream):
                raise self.library.error(status)


class Cpu(TorchDevice):
    """Runs kernels on the CPU model.

    The model checks every access against its allocations, so the tensors are lent to it as such.
    """

    def __init__(self, path: str):
        super().__init__(path)
        acl, self._in_use = self.library.call_acl, threading.Lock()
        self._lend, self._reclaim = (
            self.library["bcast_cpu_lend"],
            self.library["bcast_cpu_reclaim"],
        )
        acl("aclInit", None)
        atexit.register(acl, "aclFinalize")
        acl("aclrtSetDevice", 0)
        atexit.register(acl, "aclrtResetDevice", 0)

    def launch(
        self,
        function: Callable[..., int],
        arguments: Sequence[object],
        where: torch.device,
        addresses: Sequence[int],
        extents: Extents,
    ) -> None:
        packing, sizes, total, given = extents
        with self._in_use:
            try:
                if code := self._lend(packing.pack(*addresses), sizes, total, given):
                    raise acl_error("aclrtMalloc", code)
                if status := function(*arguments, None):
                    raise self.library.error(status)
            finally:
                if code := self._reclaim():
                    raise acl_error("aclrtSynchronizeStream", code)


def _span(tensor: torch.Tensor) -> int:
    """Returns the bytes from the first element to the last, with the gaps."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    elements: int = 1 + sum((n - 1) * stride for n, stride in steps)
    return elements * tensor.element_size() if tensor.numel() else 0


Locator = Callable[[str], str]
"""Such a function takes a device type, and returns the path of the library's build for it."""

_loading = threading.Lock()
_loaded: dict[str, TorchDevice] = {}


def load_device(kind: str, path: str) -> TorchDevice:
    """Returns the device for a build. A process has one copy of a library, and so of its model."""
    with _loading:
        if path not in _loaded:
            _loaded[path] = (Npu if kind == "npu" else Cpu)(path)
        return _loaded[path]
