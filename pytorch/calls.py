"""Holds the functions that a rewritten graph calls on real tensors."""

import math
from collections.abc import Sequence

import torch


def window(
    tensor: torch.Tensor, traced: tuple[int, ...], start: int, shape: tuple[int, ...]
) -> torch.Tensor:
    """Returns the dense tensor that begins `start` elements after the first of `tensor`.

    `traced` has the strides for which the kernel was compiled.
    """
    if tensor.stride() != traced:
        tensor = _with_strides(tensor, traced)
    strides, count = [], 1
    for extent in reversed(shape):
        strides.append(count)
        count *= extent
    first = tensor.storage_offset() + start
    if first < 0 or (first + count) * tensor.itemsize > tensor.untyped_storage().nbytes():
        # The storage lacks the gap before the first row, or after the last.
        first, before, span = max(start, 0), max(-start, 0), _span(tensor.shape, traced)
        memory = tensor.new_zeros(max(before + span, first + count))
        memory[before : before + span] = tensor.as_strided((span,), (1,))
        tensor = memory
    return tensor.as_strided(shape, strides[::-1], first)


def _with_strides(tensor: torch.Tensor, strides: Sequence[int]) -> torch.Tensor:
    """Serves an operator whose result does not lie in memory as its fake result did."""
    axes = zip(tensor.shape, tensor.stride(), strides, strict=True)
    if all(extent == 1 or ours == theirs for extent, ours, theirs in axes):
        return tensor
    copy = tensor.new_empty_strided(tensor.shape, strides)
    distinct = tuple(slice(None if stride else 1) for stride in strides)
    copy[distinct] = tensor[distinct]
    return copy


def _span(shape: Sequence[int], strides: Sequence[int]) -> int:
    steps = zip(shape, strides, strict=True)
    return 1 + sum((extent - 1) * stride for extent, stride in steps) if math.prod(shape) else 0
