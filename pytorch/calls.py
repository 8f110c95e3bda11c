"""Holds the functions that a rewritten graph calls on real tensors."""

from collections.abc import Sequence

import torch


def with_strides(tensor: torch.Tensor, strides: tuple[int, ...]) -> torch.Tensor:
    """Returns a tensor with the strides that it had in the trace, for which kernels are compiled.

    It is a copy if the tensor's operator does not lay out its result as its fake kernel does.
    """
    if tensor.stride() == strides:
        return tensor
    axes = zip(tensor.shape, tensor.stride(), strides, strict=True)
    if all(extent == 1 or ours == theirs for extent, ours, theirs in axes):
        return tensor
    copy = tensor.new_empty_strided(tensor.shape, strides)
    distinct = tuple(slice(None if stride else 1) for stride in strides)
    copy[distinct] = tensor[distinct]
    return copy


def window(
    tensor: torch.Tensor, start: int, count: int, shape: Sequence[int], strides: Sequence[int]
) -> torch.Tensor:
    """Returns `count` elements of a tensor's memory, which begin `start` after its own first."""
    first = tensor.storage_offset() + start
    if first < 0 or (first + count) * tensor.itemsize > tensor.untyped_storage().nbytes():
        # The storage lacks the gap before the first row, or after the last.
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        span = 1 + sum((n - 1) * stride for n, stride in steps) if tensor.numel() else 0
        first, before = max(start, 0), max(-start, 0)
        memory = tensor.new_zeros(max(before + span, first + count))
        memory[before : before + span] = tensor.as_strided((span,), (1,))
        tensor = memory
    return tensor.as_strided(shape, strides, first)
