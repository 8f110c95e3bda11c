"""Defines the backend, which has AOTAutograd trace the graphs and then compiles each."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._subclasses.fake_tensor import unset_fake_temporarily

from bcast.pytorch.decompositions import decompositions
from bcast.pytorch.kernels import launches_of, warn_once
from bcast.pytorch.options import BackendOptions
from bcast.pytorch.planning import GraphPlan
from bcast.pytorch.rewriting import rewritten
from bcast.pytorch.simplify import simplify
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
        except UsageError:
            raise
        except Exception as error:
            # Not even a fault of ours may stop a model that PyTorch can run.
            warn_once(f"the backend has a fault: {error!r}")
            return unchanged(graph, given)
        with unset_fake_temporarily():
            return rewritten(plan, launches_of(plan, chosen.check))

    return traced(module, inputs, compile_graph)


def traced(
    module: fx.GraphModule,
    inputs: Sequence[Any],
    compile_graph: GraphCompiler,
    partition: Callable[..., Any] = min_cut_rematerialization_partition,
) -> Callable[..., Any]:
    """Decomposes a graph, divides it into forward and backward, and has each compiled."""
    compiled: Callable[..., Any] = aot_autograd(
        fw_compiler=compile_graph,
        inference_compiler=lambda graph, given: compile_graph(simplify(graph), given),
        partition_fn=lambda joint, given, **how: partition(simplify(joint), given, **how),
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )(module, inputs)
    return compiled


def unchanged(graph: fx.GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
    """Returns a graph for PyTorch to run as it is."""
    boxed: Callable[..., Any] = make_boxed_func(graph.forward)
    return boxed
