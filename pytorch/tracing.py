"""Defines the backend, which has AOTAutograd trace the graphs and then compiles each."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._subclasses.fake_tensor import unset_fake_temporarily

from bcast.pytorch.decompositions import decompositions
from bcast.pytorch.kernels import FallbackWarning, launches_of, warn_once
from bcast.pytorch.options import BackendOptions
from bcast.pytorch.planning import GraphPlan
from bcast.pytorch.rewriting import rewritten
from bcast.pytorch.simplify import simplify
from bcast.pytorch.updates import (
    guarded_by_overlaps,
    save_old_values,
    updated_positions,
    updated_tensors,
)
from bcast.support.errors import UsageError

GraphCompiler = Callable[[fx.GraphModule, Sequence[Any]], Callable[..., Any]]


def backend(
    module: fx.GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, object] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Compiles one of Dynamo's graphs. `torch.compile` finds this under the name "bcast"."""
    if mode is not None:
        raise UsageError(f"bcast has no mode '{mode}'", fix="leave 'mode' out")
    chosen = BackendOptions.read(options)

    def compile_graph(graph: fx.GraphModule, given: Sequence[Any]) -> Callable[..., Any]:
        try:
            plan = GraphPlan(graph, chosen)
            with unset_fake_temporarily():
                return rewritten(plan, launches_of(plan, chosen.check))
        except (UsageError, FallbackWarning):
            raise
        except Exception as error:
            # Not even a fault of ours may stop a model that PyTorch can run.
            warn_once(f"the backend has a fault: {error!r}")
            return unchanged(graph, given)

    return traced(module, inputs, compile_graph)


def traced(
    module: fx.GraphModule,
    inputs: Sequence[Any],
    compile_graph: GraphCompiler,
    partition: Callable[..., Any] = min_cut_rematerialization_partition,
) -> Callable[..., Any]:
    """Decomposes a graph, divides it into forward and backward, and has each compiled."""
    updated: set[int] = set()

    def prepared(graph: fx.GraphModule) -> fx.GraphModule:
        updated.update(updated_positions(graph.graph))
        return simplify(graph)

    def divide(joint: fx.GraphModule, given: Sequence[Any], **how: Any) -> Any:
        names = {each.name for each in updated_tensors(joint.graph)}
        forward, backward = partition(prepared(joint), given, **how)
        # An input that the backward pass updates must be the caller's own tensor there.
        names -= {each.name for each in updated_tensors(backward.graph)}
        save_old_values(forward, names, how["num_fwd_outputs"])
        return forward, backward

    def run_eagerly(*given: Any) -> Any:
        warn_once("an updated input shares memory with another, and not as it did in the trace")
        return module(*given)

    compiled = aot_autograd(
        fw_compiler=compile_graph,
        inference_compiler=lambda graph, given: compile_graph(prepared(graph), given),
        partition_fn=divide,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )(module, inputs)
    return guarded_by_overlaps(compiled, run_eagerly, inputs, updated)


def unchanged(graph: fx.GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
    """Returns a graph for PyTorch to run as it is."""
    boxed: Callable[..., Any] = make_boxed_func(graph.forward)
    return boxed
