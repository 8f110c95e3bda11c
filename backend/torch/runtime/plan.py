"""Works out, once for all calls whose tensors are laid out alike, how to launch the kernel."""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import torch

from . import abi
from .call import TorchCall
from .devices import Extents, TorchDevice
from .updates import Updates

_Place = int | slice
"""A place is the position of a C argument among a launch's values, or that of a list's members.

The values are the described tensors, the attributes, and a null pointer for any absent tensor.
"""


def has_rows_with_gaps(tensor: torch.Tensor) -> bool:
    """Tells whether a tensor is not contiguous, although its last axis is dense or expanded."""
    return not tensor.is_contiguous() and (tensor.stride(-1) <= 1 or tensor.size(-1) == 1)


class LaunchPlan:
    """A plan has all of a call but its addresses and its attributes. It keeps no tensor alive.

    The tensors of a launch are the given ones in the order of `TorchCall.members`, then the new
    outputs, and then the workspace.
    """

    def __init__(self, call: TorchCall, device: TorchDevice, attributes: Sequence[object]):
        operator, given = call.operator, call.flat_tensors()
        self.device, self.where = device, call.device
        self.updates = Updates(call) if call.updated else None
        self.is_strided = operator.takes_strides and any(map(has_rows_with_gaps, given))
        self.needs_copies = not all(self.takes(each, self.is_strided) for each in given)
        self._function = device.library[f"{operator.symbol}_launch{'_strided' * self.is_strided}"]

        self._layouts = [
            abi.layout_of(abi.extents_of(t), t.dtype, None if p.is_list else t.stride())
            for p, _, t in call.members()
        ]
        places = _places(call)
        before = [places.get(each.name, -1) for each in operator.inputs]
        before += range(-1 - len(attributes), -1)
        values = [*abi.describe([0] * len(given), self._layouts), *attributes, None]
        operands = _arguments(before, values)

        self._new: list[tuple[tuple[int, ...], torch.dtype]] = []
        for output, shapes in zip(operator.outputs, self._shapes(call, operands), strict=True):
            if output not in call.updated:
                places[output.name] = _place(len(self._layouts), len(shapes), operator.has_lists)
                for shape in shapes:
                    self._add_output(shape, call.dtype(output), operator.has_lists)
        every = [*before, *(places[call.updated.get(p, p.name)] for p in operator.outputs)]
        # `itemgetter` is quicker, but takes no lists, and gives a single item bare.
        is_general = operator.has_lists or len(every) == 1
        self._select = partial(_arguments, every) if is_general else itemgetter(*every)
        self._returned = [places[output.name] for output in call.returned]

        self._workspace = self._workspace_bytes(call, operands) if operator.has_workspace else None
        if self._workspace is not None:
            self._new.append(((self._workspace.value,), torch.uint8))
        new = [torch.empty(shape, dtype=dtype, device="meta") for shape, dtype in self._new]
        self._extents = Extents.of(given, new)
        self._allocators = [_allocator(shape, dtype, call.device) for shape, dtype in self._new]

    def takes(self, tensor: torch.Tensor, keeps_strides: bool) -> bool:
        """Tells whether the device and the strides of `tensor` suit the kernels."""
        lies_well = tensor.is_contiguous() or (keeps_strides and has_rows_with_gaps(tensor))
        return bool(lies_well and tensor.device == self.where)

    def launch(self, given: Sequence[torch.Tensor], attributes: Sequence[object]) -> list[Any]:
        """Queues the kernel on tensors that need no copies, and returns the new outputs."""
        # PyTorch's allocator reuses the workspace only in the order of the stream.
        tensors = [*given]
        for allocate in self._allocators:
            tensors.append(allocate())
        addresses = [*map(torch.Tensor.data_ptr, tensors)]
        arguments = self._select([*abi.describe(addresses, self._layouts), *attributes, None])
        if self._workspace is not None:
            arguments += ctypes.c_void_p(addresses[-1]), self._workspace
        self.device.launch(self._function, arguments, self.where, addresses, self._extents)
        return [*map(tensors.__getitem__, self._returned)]

    def _shapes(self, call: TorchCall, operands: Sequence[object]) -> list[list[tuple[int, ...]]]:
        """Returns the shape of each member of each output."""
        outputs = [(abi.Shape * call.length)() for _ in call.operator.outputs]
        function = f"{call.operator.symbol}_infer_shape{'s' * (len(outputs) > 1)}"
        self.device.library.call(function, *operands, *outputs)
        return [[tuple(shape.extents[: shape.rank]) for shape in members] for members in outputs]

    def _workspace_bytes(self, call: TorchCall, operands: Sequence[object]) -> ctypes.c_size_t:
        size, function = ctypes.c_size_t(), f"{call.operator.symbol}_workspace_size"
        self.device.library.call(function, *operands, ctypes.byref(size))
        return size

    def _add_output(self, shape: tuple[int, ...], dtype: torch.dtype, is_member: bool) -> None:
        strides = None if is_member else torch.empty(shape, device="meta").stride()
        self._layouts.append(abi.layout_of(shape, dtype, strides))
        self._new.append((shape, dtype))


def _allocator(shape: tuple[int, ...], dtype: torch.dtype, on: torch.device) -> Callable[[], Any]:
    """Returns a function that makes such a tensor, in half the time that `torch.empty` takes."""
    return partial(torch.empty(0, dtype=dtype, device=on).new_empty, *(shape or [()]))


def _places(call: TorchCall) -> dict[str, _Place]:
    """Returns the place of each argument that is present, by its name."""
    places, first = {}, 0
    for each in call.declared:
        if (members := call.tensors.get(each.name)) is not None:
            places[each.name] = _place(first, len(members), each.is_list)
            first += len(members)
    return places


def _place(first: int, count: int, is_list: bool) -> _Place:
    return slice(first, first + count) if is_list else first


def _arguments(places: Sequence[_Place], values: list[Any]) -> tuple[object, ...]:
    """Returns the C argument for each place."""
    return tuple(
        values[at] if isinstance(at, int) else abi.tensor_list(values[at]) for at in places
    )
