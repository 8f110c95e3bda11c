"""Checks that the tensors of a call can be updated in place.

The library may be given dense copies of them, and so cannot tell whether they overlap.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import torch

from .abi import OperatorError
from .call import TorchCall


class _Layout(NamedTuple):
    """A layout says where the elements of a tensor lie in memory, in bytes."""

    start: int
    element_size: int
    axes: tuple[tuple[int, int], ...]
    """These are the stride and extent of each axis that is longer than 1, by increasing stride."""
    name: str

    @classmethod
    def of(cls, name: str, tensor: torch.Tensor) -> "_Layout":
        size = tensor.element_size()
        axes = zip(tensor.stride(), tensor.shape, strict=True)
        in_bytes = sorted((stride * size, extent) for stride, extent in axes if extent > 1)
        return cls(tensor.data_ptr(), size, tuple(in_bytes), name)

    @property
    def end(self) -> int:
        return self.start + self.element_size + sum(stride * (n - 1) for stride, n in self.axes)

    @property
    def is_nested(self) -> bool:
        """Returns whether each axis steps past all inner axes, so that no two elements overlap."""
        return all(
            self.start + stride >= self._replace(axes=self.axes[:position]).end
            for position, (stride, _) in enumerate(self.axes)
        )

    def addresses(self) -> torch.Tensor:
        found = torch.tensor([self.start], device="cpu")
        for stride, extent in self.axes:
            found = (found[:, None] + stride * torch.arange(extent, device="cpu")).flatten()
        return found


class Updates:
    """Checks the updated tensors of calls whose tensors are laid out as those of `call`.

    Each check takes a call's `flat_tensors`.
    """

    def __init__(self, call: TorchCall):
        members, written = list(enumerate(call.members())), call.updated.values()
        self.names = {at: name for at, (p, name, _) in members if p.name in written}
        """This has the name of each updated tensor, by its position."""
        self._certain_bytes = [
            (at, t.nbytes if t.is_contiguous() else t.element_size(), name, at in self.names)
            for at, (_, name, t) in members
            if t.numel() and t.device == call.device
        ]

    def check_writable(self, tensors: Sequence[torch.Tensor]) -> None:
        """Refuses an updated tensor that is read-only, or certainly overlaps another argument.

        PyTorch refuses the same. Any other overlap with an input is harmless, since the library
        refuses it, and the tensors with gaps are then copied.
        """
        for at, name in self.names.items():
            if tensors[at].is_inference() and not torch.is_inference_mode_enabled():
                raise RuntimeError(
                    f"'{name}' is an inference tensor, and can be updated only in inference mode"
                )
        spans = [
            (tensors[at].data_ptr(), size, name, is_written)
            for at, size, name, is_written in self._certain_bytes
        ]
        # These are of the span that ends last so far, among all and among the written.
        end, last, written_end, last_written = 0, "", 0, ""
        for start, size, name, is_written in sorted(spans):
            if start < (end if is_written else written_end):
                raise _overlap(last if is_written else last_written, name)
            if start + size >= end:
                end, last = start + size, name
            if is_written:
                written_end, last_written = start + size, name

    def check_apart(self, tensors: Sequence[torch.Tensor]) -> None:
        """Raises an error if any two elements that are updated share memory."""
        updated = ((name, tensors[at]) for at, name in self.names.items())
        for group in _interleaved([_Layout.of(name, t) for name, t in updated if t.numel()]):
            if len(group) > 1 or not group[0].is_nested:
                _check_disjoint(tuple(p._replace(start=p.start - group[0].start) for p in group))


def _interleaved(layouts: list[_Layout]) -> Iterator[list[_Layout]]:
    """Yields groups of layouts whose address ranges overlap."""
    group: list[_Layout] = []
    end = 0
    for layout in sorted(layouts):
        if group and layout.start >= end:
            yield group
            group = []
        group.append(layout)
        end = max(end, layout.end)
    if group:
        yield group


# This is cached because it sorts the address of every element, and an optimizer passes the same
# layouts at each step.
@lru_cache(maxsize=1024)
def _check_disjoint(layouts: tuple[_Layout, ...]) -> None:
    for layout in layouts:
        # An expanded tensor may have far more elements than memory could list.
        if any(stride == 0 for stride, _ in layout.axes):
            raise _overlap(layout.name, layout.name)
    addresses = [layout.addresses() for layout in layouts]
    starts, order = torch.cat(addresses).sort(stable=True)
    owners = torch.cat([torch.full_like(each, n) for n, each in enumerate(addresses)])[order]
    sizes = starts.new_tensor([layout.element_size for layout in layouts])[owners]
    if len(clashes := (starts.diff() < sizes[:-1]).nonzero()):
        first = int(clashes[0])
        raise _overlap(*(layouts[n].name for n in owners[first : first + 2].tolist()))


def _overlap(first: str, second: str) -> OperatorError:
    cause = f"'{first}' and '{second}' overlap, and one is updated in place"
    if first == second:
        cause = f"'{first}' is updated in place, but its elements share memory"
    return OperatorError(cause, "BCAST_OVERLAP")
