"""Plans one graph: its steps in order, the source of each kernel, and the updates in place."""

from collections import Counter
from collections.abc import Iterator

import torch
from torch import fx
from torch.multiprocessing.reductions import StorageWeakRef

from bcast.pytorch.costs import FormulaPrices
from bcast.pytorch.grouping import GraphStep, KernelStep, PyTorchStep, group
from bcast.pytorch.options import BackendOptions
from bcast.pytorch.simplify import have_same_layout
from bcast.pytorch.source import FormulaSource
from bcast.pytorch.tensors import GraphTensor, GraphTensors, base_of, is_mutation
from bcast.pytorch.terms import JoinTerm


class GraphPlan:
    """Holds all that is decided about a graph before anything is compiled."""

    def __init__(self, module: fx.GraphModule, options: BackendOptions):
        self.module, graph = module, module.graph
        values = (each.meta.get("val") for each in graph.nodes)
        devices = {each.device.type for each in values if torch.is_tensor(each)}
        # Beside other devices, work on the CPU is the host's own, and is no test of a kernel.
        self.device = "cpu" if devices <= {"cpu", "meta"} else "npu"
        self.target = options.target_for(self.device if self.device in devices else "cpu")
        prices = FormulaPrices(self.target)
        self.tensors = GraphTensors(graph, self.device, options.round_each_op, prices.instructions)
        self.steps: list[GraphStep] = group(self.tensors, prices)
        self.in_place: dict[fx.Node, GraphTensor] = dict(self._updates_in_place())
        """This maps each `copy_` that is not needed to the result that is stored straight there."""
        self.sources: dict[KernelStep, FormulaSource] = {}
        self.given_back: dict[KernelStep, str] = {}
        """PyTorch runs the operators of these steps after all, for these reasons."""
        places = {tensor: node.args[0] for node, tensor in self.in_place.items()}
        for step in (each for each in self.steps if isinstance(each, KernelStep)):
            if not step.formula.loads:
                self.given_back[step] = "it only fills a tensor"
            elif step.cost.launches > len(step.formula.computed):
                self.given_back[step] = "PyTorch needs fewer launches for it"
            else:
                own = {each: places[each] for each in step.formula.results if each in places}
                self.sources[step] = FormulaSource(step.formula, self.tensors.sizes, own)

    def _updates_in_place(self) -> Iterator[tuple[fx.Node, GraphTensor]]:
        """Finds the inputs that a kernel can overwrite, since no later step needs their values."""
        graph, defined = self.module.graph, self.tensors.defined
        writers, last_reads = dict[fx.Node, int](), dict[fx.Node, int]()
        for position, step in enumerate(self.steps[:-1]):
            writers |= dict.fromkeys(step.writes, position)
            reads = step.reads
            if isinstance(step, PyTorchStep):
                is_update = step.node.target is torch.ops.aten.copy_.default
                reads = [step.node.args[1]] if is_update else step.node.all_input_nodes
            last_reads |= dict.fromkeys(map(base_of, reads), position)
        (output,) = graph.find_nodes(op="output")
        returned = set(map(base_of, output.all_input_nodes))
        storages = Counter(map(_storage_of, graph.find_nodes(op="placeholder")))
        updates = [each for each in graph.nodes if is_mutation(each)]
        touched = Counter(base_of(each) for node in updates for each in node.all_input_nodes)
        for node in (each for each in updates if each.target is torch.ops.aten.copy_.default):
            target, given = node.args[:2]
            value = self.tensors.viewed.get(given, given)
            writer = self.steps[writers[value]] if value in writers else None
            if (
                isinstance(writer, KernelStep)
                and target.op == "placeholder"
                and have_same_layout(target, given)
                and self.tensors.sizes.extent(given.meta["val"].numel()) == defined[value].count
                and storages[_storage_of(target)] == touched[target] == touched[value] == 1
                and value not in returned
                and last_reads.get(target, 0) <= writers[value]
                and _reads_only_what_it_writes(writer, target, defined[value])
            ):
                yield node, defined[value]


def _storage_of(node: fx.Node) -> object:
    value = node.meta.get("val")
    is_plain = torch.is_tensor(value) and value.layout == torch.strided
    return StorageWeakRef(value.untyped_storage()) if is_plain else node


def _reads_only_what_it_writes(step: KernelStep, target: fx.Node, result: GraphTensor) -> bool:
    formula = step.formula
    loads = [each for each in formula.loads if base_of(each.tensor.node) is target]
    is_cut = any(isinstance(each, JoinTerm) for each in formula.terms)
    index = formula.index_of(result)
    return all(each.tensor.node is target and each.index == index and not is_cut for each in loads)
