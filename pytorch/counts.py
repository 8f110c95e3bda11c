"""Counts the launches and the bytes of PyTorch's own operators, to compare ours with."""

import math
from typing import Any, NamedTuple

import torch
from torch import fx
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry

from bcast.pytorch.sizes import hint_of
from bcast.pytorch.tensors import is_view, operator_name

_GATHERS = "embedding", "gather", "index", "index_select", "nll_loss_forward", "nll_loss_backward"


class WorkCount(NamedTuple):
    """Each launch counts each byte of its operands once. Neither figure is a time."""

    launches: int = 0
    bytes: int = 0

    @staticmethod
    def of(parts: "list[WorkCount]") -> "WorkCount":
        """Returns the sum of some counts."""
        return WorkCount(*map(sum, zip(*parts, strict=True)))


def is_matrix_work(node: fx.Node) -> bool:
    """Tells whether a node is a matmul, a convolution or attention, which no count includes."""
    is_listed = getattr(node.target, "overloadpacket", None) in flop_registry
    return is_listed or "scaled_dot_product" in str(operator_name(node))


def work_of(node: fx.Node) -> WorkCount:
    """Returns what PyTorch does for a node. It does nothing for a view, a size or an allocation."""
    results, name = _tensors(node.meta.get("val")), operator_name(node) or ""
    is_operator = isinstance(node.target, torch._ops.OperatorBase)
    if not (is_operator and results) or is_view(node) or "empty" in name:
        return WorkCount()
    operands = [_tensors(each.meta.get("val")) for each in node.all_input_nodes]
    written = sum(map(_bytes, results))
    read = [sum(map(_bytes, each)) for each in operands]
    if name in _GATHERS:
        read = [min(each, written) for each in read]
    elif name.startswith("new_") or name.endswith("_like") or name in ("copy", "copy_", "fill"):
        read = read[1:]
    return WorkCount(int(written > 0), written + sum(read))


def _tensors(value: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(value) if torch.is_tensor(each)]


def _bytes(tensor: torch.Tensor) -> int:
    strides = tensor.stride() if tensor.layout == torch.strided else [1] * tensor.dim()
    extents = (hint_of(n) for n, s in zip(tensor.shape, strides, strict=True) if hint_of(s))
    return math.prod(extents) * int(tensor.element_size())
