"""Keeps eager mode's meaning for a graph that updates its inputs, where AOTAutograd does not.

Its partitioner may have the backward pass read an input that has since been overwritten. And it
builds into a graph how the inputs overlapped in the trace, which Dynamo does not guard.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import fx
from torch._functorch._aot_autograd.descriptors import InputMutationAOTOutput, PlainAOTInput

from bcast.pytorch.tensors import base_of, is_mutation


def updated_tensors(graph: fx.Graph) -> set[fx.Node]:
    """Returns the nodes whose memory the graph overwrites, or AOTAutograd does after it."""
    (output,) = graph.find_nodes(op="output")
    results = output.meta.get("desc") or ()
    later = [each.mutated_input for each in results if isinstance(each, InputMutationAOTOutput)]
    inputs = {each for each in graph.find_nodes(op="placeholder") if each.meta.get("desc") in later}
    return inputs | {base_of(each.args[0]) for each in graph.nodes if is_mutation(each)}


def save_old_values(forward: fx.GraphModule, updated: Collection[str], results: int) -> None:
    """Saves a copy wherever the backward pass would read an input that has an `updated` name.

    The saved values follow the first `results` outputs.
    """
    graph = forward.graph
    (output,) = graph.find_nodes(op="output")
    values = [*output.args[0]]
    with graph.inserting_before(next(filter(is_mutation, graph.nodes), output)):
        for position, node in enumerate(values[results:], results):
            if base_of(node).name in updated:
                values[position] = graph.call_function(torch.ops.aten.clone.default, (node,))
                values[position].meta = node.meta | {"val": node.meta["val"].clone()}
    output.args = (type(output.args[0])(values),)
    forward.recompile()


def updated_positions(graph: fx.Graph) -> Iterator[int]:
    """Yields the position of each updated input among the arguments of Dynamo's graph."""
    for node in (each for each in updated_tensors(graph) if each.op == "placeholder"):
        origin = node.meta.get("desc")
        # The input may be the base of several arguments, or a part of a tensor subclass.
        while origin is not None and not isinstance(origin, PlainAOTInput):
            origin = getattr(origin, "base_of", None) or getattr(origin, "base", None)
        if origin is not None:
            yield origin.idx


def guarded_by_overlaps(
    compiled: Callable[..., Any],
    otherwise: Callable[..., Any],
    traced: Sequence[Any],
    updated: Collection[int],
) -> Callable[..., Any]:
    """Returns a function that calls `compiled` if the updated arguments overlap as `traced` do."""
    dense = [n for n, e in enumerate(traced) if torch.is_tensor(e) and e.layout == torch.strided]
    if len(dense) < 2 or not any(each in updated for each in dense):
        return compiled

    def overlaps(arguments: Sequence[Any]) -> list[object]:
        storages = [torch._C._storage_address(arguments[n]) for n in dense]
        if len(set(storages)) == len(storages):
            return []
        groups = defaultdict[int, dict[int, torch.Tensor]](dict)
        for position, storage in zip(dense, storages, strict=True):
            groups[storage][position] = arguments[position]
        return [
            {n: (each.storage_offset(), each.shape, each.stride()) for n, each in group.items()}
            for group in groups.values()
            if any(each in updated for each in group) and not _lie_apart(group.values())
        ]

    expected = overlaps(traced)
    return lambda *given: (compiled if overlaps(given) == expected else otherwise)(*given)


def _lie_apart(tensors: Collection[torch.Tensor]) -> bool:
    """Tells whether tensors in one storage are certain to share no element."""
    if len(tensors) > 1 and not all(each.is_contiguous() for each in tensors):
        return False
    spans = sorted((each.storage_offset() * each.itemsize, each.nbytes) for each in tensors)
    return all(start + size <= following for (start, size), (following, _) in pairwise(spans))
