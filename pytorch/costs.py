"""Prices a formula with the target's timing model, quickly enough to compare every grouping."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from bcast.compiler import BcastError, compile
from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.pytorch.operators import attribute_kind
from bcast.pytorch.sizes import GraphSizes, LeftToPyTorch
from bcast.pytorch.tensors import GraphTensor, MapDefinition, ReduceDefinition, TensorRead
from bcast.pytorch.terms import FormulaTerm, FusedFormula, JoinTerm, MapTerm, ReduceTerm
from bcast.shapes.extents import product
from bcast.targets.costs import CostModel, Traffic
from bcast.targets.load import load_target


class FormulaCost(NamedTuple):
    """This is what a formula is expected to cost, before it is compiled."""

    launches: int
    bytes: int
    microseconds: float


class FormulaPrices:
    """Prices formulas for one target."""

    def __init__(self, target: str):
        self._name, self._target = target, load_target(target)

    def instructions(self, tensor: GraphTensor) -> int:
        """Returns the instructions for one element, or says why the target cannot compute it."""
        match tensor.definition:
            case MapDefinition(template, operands):
                pass
            case ReduceDefinition(template, first):
                template, operands = template.replace("{1}", "0"), (first,)
            case _:
                template, operands = f"cast(0, {tensor.element.name})", ()
        declared = (
            f"in x{n} : {each.tensor.element.name}[64]"
            if isinstance(each, TensorRead)
            else f"attr x{n} : {str(attribute_kind(each).name).lower()}"
            for n, each in enumerate(operands)
        )
        formula = template.format(*(f"x{n}" for n in range(len(operands))))
        lines = "; ".join([*declared, f"out y : {tensor.element.name}", f"y = {formula}"])
        found = _count_instructions(f"op f {{ {lines} }}", self._name)
        if isinstance(found, str):
            raise LeftToPyTorch(found)
        return found

    def cost(self, formula: FusedFormula, sizes: GraphSizes) -> FormulaCost:
        """Returns the launches, and their time if memory or the vector units set the pace."""
        target, timing = self._target, self._target.timing
        loaded, gaps = Counter[GraphTensor](), 0
        for load in formula.loads:
            count, width = sizes.hint(product(load.shape)), load.tensor.element.bytes
            loaded[load.tensor] += count
            # If the frame's last axis has gaps, each element costs up to a whole block.
            step = next((sizes.hint(each) for each in reversed(load.index.strides) if each), 1)
            gaps += count * (min(step * width, target.block_bytes) - width)
        read = sum(min(n, sizes.hint(t.count)) * t.element.bytes for t, n in loaded.items())
        written = sum(sizes.hint(each.count) * each.element.bytes for each in formula.results)
        model = CostModel(target, Traffic(read, written, reread=gaps))
        registers = self._work(formula, sizes) / target.lanes / target.cores
        busy = max(model.memory_us, model.microseconds(registers / timing.issue_width))
        launches = _launches(formula)
        return FormulaCost(launches, read + written, launches * timing.launch_us + busy)

    def _work(self, formula: FusedFormula, sizes: GraphSizes) -> int:
        """Counts instructions times elements. A value that is broadcast may be computed anew."""
        points = sizes.hint(product(formula.frame))
        counts = dict.fromkeys(formula.results.values(), points)
        reduced, work = _from_reductions(formula), 0
        for term in reversed(formula.terms):
            count = counts[term]
            if term in reduced or set(term.shape) <= {1}:
                count = sizes.hint(product(term.shape))
            shares = [points if isinstance(term, ReduceTerm) else count] * len(term.operands)
            if isinstance(term, JoinTerm):
                whole = sizes.hint(term.shape[term.axis])
                shares = [count * sizes.hint(each) // whole for each in term.lengths]
            for operand, share in zip(term.operands, shares, strict=True):
                counts[operand] = max(counts.get(operand, 0), share)
            if isinstance(term, MapTerm) and term.tensor is not None:
                work += count * self.instructions(term.tensor)
            work += points * isinstance(term, ReduceTerm)
        return work


def _from_reductions(formula: FusedFormula) -> set[FormulaTerm]:
    found: set[FormulaTerm] = set()
    for term in formula.terms:
        if isinstance(term, ReduceTerm) or not found.isdisjoint(term.operands):
            found.add(term)
    return found


def _launches(formula: FusedFormula) -> int:
    """Counts the shapes of the results' pieces, since `bcast-form-kernels` gives each a kernel."""
    pieces: dict[FormulaTerm, set[object]] = {}
    for term in formula.terms:
        pieces[term] = set().union(*(pieces[each] for each in term.operands))
        if isinstance(term, JoinTerm):
            own = zip(term.lengths, term.operands, strict=True)
            pieces[term] = {(term.axis, n, p) for n, part in own for p in pieces[part] or [None]}
    reduced, shapes = _from_reductions(formula), set[object]()
    for tensor, term in formula.results.items():
        shape = formula.frame if term in reduced else formula.shapes[tensor]
        shapes |= {(shape, each) for each in pieces[term] or [None]}
    return len(shapes)


class _Counted(Exception):
    """This ends a compilation once its instructions are counted."""


@dataclass(frozen=True)
class _CountInstructions(ModulePass):
    name = "count-instructions"
    counts: list[int] = field(default_factory=list)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        primitives = (each for each in op.walk() if isinstance(each, PrimitiveOp))
        self.counts.append(sum(not is_scalar(each.result.type) for each in primitives))
        raise _Counted


@cache
def _count_instructions(source: str, target: str) -> int | str:
    """Returns the number of ops in the expansion of a formula, or why the compiler refuses it."""
    counter = _CountInstructions()
    try:
        compile(source, target=target, after={"bcast-expand": [counter]})
    except BcastError as error:
        return error.cause
    except _Counted:
        pass
    return counter.counts[0]
