"""Removes work from a traced graph before it is partitioned or grouped."""

import operator

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from bcast.pytorch.tensors import base_of, operator_name
from bcast.pytorch.updates import updated_tensors

aten = torch.ops.aten


def simplify(module: fx.GraphModule) -> fx.GraphModule:
    """Changes the module's graph, and returns the module."""
    graph = module.graph
    graph.eliminate_dead_code()
    (output,) = graph.find_nodes(op="output")
    returned = set(map(base_of, output.all_input_nodes))
    updated = updated_tensors(graph)
    for node in [*graph.nodes]:
        if _is_plain_copy(node) and node not in returned and base_of(node.args[0]) not in updated:
            node.replace_all_uses_with(node.args[0])
            graph.erase_node(node)
        elif node.target in (aten.max.dim, aten.min.dim):
            _drop_indices(node)
    module.recompile()
    return module


def have_same_layout(a: fx.Node, b: fx.Node) -> bool:
    """Tells whether two tensors are certain to have the same type, device, shape and strides."""
    x, y = a.meta.get("val"), b.meta.get("val")
    if not all(torch.is_tensor(each) and each.layout == torch.strided for each in (x, y)):
        return False
    if (x.dtype, x.device, x.dim(), x.is_neg(), x.is_conj()) != (y.dtype, y.device, y.dim(), 0, 0):
        return False
    return bool(statically_known_true(sym_eq((*x.shape, *x.stride()), (*y.shape, *y.stride()))))


def _is_plain_copy(node: fx.Node) -> bool:
    """Tells whether a node copies a tensor as it is, as dropout does when it is off."""
    is_copy = operator_name(node) in ("clone", "_to_copy") or _is_neutral(node)
    if not is_copy or not have_same_layout(node, source := node.args[0]):
        return False
    # `as_strided` counts from the start of the storage, which may differ between the two.
    is_addressed = any(str(operator_name(each)).startswith("as_strided") for each in node.users)
    offset = source.meta["val"].storage_offset()
    return isinstance(offset, int) and offset == 0 and not is_addressed


def _is_neutral(node: fx.Node) -> bool:
    """Tells whether a node multiplies by 1, or adds 0 to integers, which have no -0."""
    neutral = {aten.add.Tensor: 0, aten.mul.Tensor: 1, aten.pow.Tensor_Scalar: 1}
    if node.target not in neutral or node.args[1] != neutral[node.target]:
        return False
    if not isinstance(node.args[0], fx.Node):
        return False
    dtype = node.meta["val"].dtype
    return not (dtype.is_complex or (dtype.is_floating_point and node.target is aten.add.Tensor))


def _drop_indices(node: fx.Node) -> None:
    """Makes `max` or `min` along an axis a plain reduction, if nothing reads its indices."""
    users = [*node.users]
    if all(each.target is operator.getitem and each.args[1] == 0 for each in users):
        node.target = aten.amax.default if node.target is aten.max.dim else aten.amin.default
        node.update_arg(1, [node.args[1]])
        node.meta["val"] = node.meta["val"][0]
        for each in users:
            each.replace_all_uses_with(node)
            node.graph.erase_node(each)
