"""Provides a backend that evaluates each kernel's source with NumPy, and so compiles nothing.

It shows cheaply whether the source means what PyTorch's operators do.
"""

from functools import cache, partial

import numpy as np
import torch

from bcast.dialects.bcast.signature import read_signature
from bcast.pytorch.options import BackendOptions
from bcast.pytorch.planning import GraphPlan
from bcast.pytorch.rewriting import rewritten
from bcast.pytorch.tracing import traced
from bcast.sim.cuts import output_groups
from bcast.sim.graph import FormulaGraph
from bcast.sim.inputs import bind_arguments
from bcast.sim.reference import Reference
from helpers.judging import formula_of


class FormulaBackend:
    def __init__(self, **options):
        self.options, self.plans = BackendOptions.read(options), []

    def __call__(self, module, inputs):
        return traced(module, inputs, self._compile)

    def _compile(self, graph, inputs):
        self.plans.append(plan := GraphPlan(graph, self.options))
        launches = {step: partial(_evaluate, each.text()) for step, each in plan.sources.items()}
        return rewritten(plan, launches)

    @property
    def sources(self):
        return [source.text() for plan in self.plans for source in plan.sources.values()]


_formula = cache(formula_of)


def _array(tensor):
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy().copy()


def _evaluate(text, inputs, attributes, outputs):
    signature = read_signature(func := _formula(text))
    arrays = {
        declared.name: _array(each.detach())
        for declared, each in zip(signature.given_inputs, inputs, strict=True)
    }
    attrs = dict(zip((each.name for each in signature.given_attrs), attributes, strict=True))
    results = dict(zip((each.name for each in signature.outputs), outputs, strict=True))
    for group in output_groups(FormulaGraph(func, bind_arguments(signature, arrays, attrs))):
        (slab,) = group.slabs
        for name, value in Reference(group.outputs.values(), np.float32).evaluate(slab).items():
            assert value.shape == results[name].shape
            wide = value.astype(np.float32 if results[name].is_floating_point() else value.dtype)
            results[name].copy_(torch.from_numpy(wide))
