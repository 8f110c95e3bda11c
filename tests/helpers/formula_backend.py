"""Provides backends that keep their plans, of which two need no C++ build.

`FormulaBackend` evaluates each kernel's source with NumPy, and so shows cheaply whether the source
means what PyTorch's operators do.
"""

from functools import cache, partial

import numpy as np
import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily

from bcast.dialects.bcast.signature import read_signature
from bcast.pytorch.counts import work_of
from bcast.pytorch.grouping import PyTorchStep
from bcast.pytorch.kernels import compiled, launches_of
from bcast.pytorch.options import BackendOptions
from bcast.pytorch.planning import GraphPlan
from bcast.pytorch.rewriting import rewritten
from bcast.pytorch.tracing import traced
from bcast.sim.cuts import output_groups
from bcast.sim.graph import FormulaGraph
from bcast.sim.inputs import bind_arguments
from bcast.sim.reference import Reference
from helpers.judging import formula_of
from helpers.samples import run_once


class FormulaBackend:
    def __init__(self, **options):
        self.options, self.plans = BackendOptions.read(options), []

    def __call__(self, module, inputs):
        return traced(module, inputs, self._compile)

    def _compile(self, graph, inputs):
        self.plans.append(plan := GraphPlan(graph, self.options))
        with unset_fake_temporarily():
            return rewritten(plan, self._launches(plan))

    def _launches(self, plan):
        return {step: partial(_evaluate, each.text()) for step, each in plan.sources.items()}

    @property
    def sources(self):
        return [source.text() for plan in self.plans for source in plan.sources.values()]


class SimBackend(FormulaBackend):
    def _launches(self, plan):
        return {step: partial(_simulate, each, plan.target) for step, each in plan.sources.items()}


class CppBackend(FormulaBackend):
    def _launches(self, plan):
        return launches_of(plan, self.options.check)


BACKENDS = {"numpy": FormulaBackend, "sim": SimBackend, "cpp": CppBackend}


def kept_by_pytorch(backend):
    """Returns the names of the operators for which PyTorch launches something."""
    return {
        step.node.target.overloadpacket.__name__
        for plan in backend.plans
        for step in plan.steps
        if isinstance(step, PyTorchStep) and work_of(step.node).launches
        if step.node not in plan.in_place
    }


def _simulate(source, target, inputs, attributes, outputs):
    kernel = compiled(source.text(), target)
    assert not isinstance(kernel, str), kernel
    arrays = {each.name: _array(given) for each, given in zip(source.inputs, inputs, strict=True)}
    attrs = dict(zip(source.attributes.values(), attributes, strict=True))
    for output, value in zip(outputs, run_once(kernel, arrays, attrs).values(), strict=True):
        _store(output, value)


_formula = cache(formula_of)


def _array(tensor):
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().numpy().copy()


def _store(output, value):
    assert value.shape == output.shape
    wide = value.astype(np.float32 if output.is_floating_point() else value.dtype)
    output.copy_(torch.from_numpy(wide))


def _evaluate(text, inputs, attributes, outputs):
    signature = read_signature(func := _formula(text))
    arrays = {
        declared.name: _array(each)
        for declared, each in zip(signature.given_inputs, inputs, strict=True)
    }
    attrs = dict(zip((each.name for each in signature.given_attrs), attributes, strict=True))
    results = dict(zip((each.name for each in signature.outputs), outputs, strict=True))
    for group in output_groups(FormulaGraph(func, bind_arguments(signature, arrays, attrs))):
        reference, arrays = Reference(group.outputs.values(), np.float32), {}
        for slab in group.slabs:
            for name, value in reference.evaluate(slab).items():
                whole = arrays.setdefault(name, np.empty(results[name].shape, value.dtype))
                slab.of_output(whole)[...] = value
        for name, array in arrays.items():
            _store(results[name], array)
