"""Builds the dataflow graph of one tile. The primitives of a vector function form a group."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from bcast.analysis.loops.work import is_first_iteration_only
from bcast.compiler.report.analysis import Analysis
from bcast.compiler.report.names import ValueNames
from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.bcast.constants import literal
from bcast.dialects.interfaces import PipeWork
from bcast.dialects.utils.names import describe, name_of
from bcast.support.tables import counted
from bcast.targets.model import Pipe


class DataflowNode(NamedTuple):
    """A node stands for one op of a tile, or for one primitive of a vector function."""

    label: str
    pipe: Pipe
    sources: tuple[int, ...]
    """These are the numbers of the earlier nodes whose results it reads."""
    group: int | None = None
    """If it is in a vector function, this is the number of that step."""


def dataflow(analysis: Analysis, most_nodes: int) -> list[DataflowNode]:
    """Returns the nodes in program order.

    While there are more than `most_nodes`, the longest vector function collapses into one node.
    """
    chains = {op: _chain(op) for op in analysis.work if isinstance(op, ub.VectorFunctionOp)}
    count = len(analysis.work) + sum(map(len, chains.values())) - len(chains)
    for longest in sorted(chains, key=lambda op: -len(chains[op])):
        if count > most_nodes:
            count -= len(chains.pop(longest)) - 1
    graph = _Graph(analysis)
    for step, work in enumerate(analysis.work):
        if isinstance(work, ub.VectorFunctionOp) and chains.get(work):
            graph.add_chain(work, step)
        elif work.pipe() is not Pipe.S:
            graph.add_work(work)
    return graph.nodes


class _Graph:
    def __init__(self, analysis: Analysis):
        self.nodes: list[DataflowNode] = []
        self._target, self._names = analysis.target, analysis.names
        self._writers: dict[SSAValue, list[int]] = {}
        """This gives the nodes that have written each tile and register."""

    def add_work(self, work: PipeWork) -> None:
        label = self._label(work) + ", hoisted" * is_first_iteration_only(work)
        node = DataflowNode(label, work.pipe(), self._sources(work.reads()))
        tiles = [_tile(value) for value in work.writes() if ub.tile_of(value)]
        # The arms of a branch may do the same thing.
        if not any(self.nodes[number] == node for number in self._sources(tiles)):
            for tile in tiles:
                self._writers.setdefault(tile, []).append(len(self.nodes))
            self.nodes.append(node)

    def add_chain(self, function: ub.VectorFunctionOp, group: int) -> None:
        chain = set(_chain(function))
        for op in function.walk():
            if isinstance(op, PrimitiveOp) and op in chain:
                label = _call(op.primitive.name, op.inputs, self._register_name(op), self._names)
                self._writers[op.result] = [len(self.nodes)]
                self.nodes.append(DataflowNode(label, Pipe.V, self._sources(op.inputs), group))
            elif isinstance(op, ub.StoreOp):
                self._writers.setdefault(_tile(op.tile), []).extend(self._sources([op.register]))
            else:
                self._writers |= {each: list(self._sources(op.operands)) for each in op.results}

    def _sources(self, values: Iterable[SSAValue]) -> tuple[int, ...]:
        return tuple(dict.fromkeys(n for v in values for n in self._writers.get(_tile(v), ())))

    def _register_name(self, op: PrimitiveOp) -> str:
        """Returns the name of the tile that it is stored to, or else the formula's name for it."""
        users = (use.operation for use in op.result.uses)
        stored = self._names.listed(each.tile for each in users if isinstance(each, ub.StoreOp))
        return stored or (describe(op.result) if name_of(op.result) else "")

    def _label(self, work: PipeWork) -> str:
        written = self._names.listed(work.writes())
        tiles = list(filter(None, map(ub.tile_of, work.writes())))
        if isinstance(work, ub.InstructionOp):
            return _call(work.instruction(self._target).name, work.inputs, written, self._names)
        if isinstance(work, ub.VectorFunctionOp):
            return f"{written} = vector function of {counted(len(_chain(work)), 'op')}"
        if work.pipe() in (Pipe.V, Pipe.M):
            return f"{written} = {work.name.partition('.')[2]}"
        if work.writes() and not tiles:
            return f"store {written}"
        if not work.reads() or not tiles:
            return f"{work.name.partition('.')[2]} {written or self._names.listed(work.reads())}"
        if work.pipe() is Pipe.MTE2:
            return written + ", broadcast" * isinstance(work, ub.NdDmaOp)
        return f"{written} to {tiles[0].buffer_op.memory.data}"


def _chain(function: ub.VectorFunctionOp) -> list[PrimitiveOp]:
    """Returns the primitives that get a node. A splat is drawn as its scalar, unless stored."""
    primitives = (op for op in function.walk() if isinstance(op, PrimitiveOp))
    return [op for op in primitives if not is_scalar(op.result.type) and not _scalar_in(op.result)]


def _scalar_in(value: SSAValue) -> SSAValue | None:
    """Returns the scalar that `value` is, or is a splat of."""
    op = value.owner
    if isinstance(op, PrimitiveOp) and op.primitive.name == "splat":
        is_stored = any(isinstance(use.operation, ub.StoreOp) for use in value.uses)
        return None if is_stored else op.inputs[0]
    return value if is_scalar(value.type) else None


def _tile(value: SSAValue) -> SSAValue:
    return value if (tile := ub.tile_of(value)) is None else tile.tile


def _call(function: str, operands: Sequence[SSAValue], result: str, names: ValueNames) -> str:
    """Writes a call with its scalar operands. A dot stands for an operand that has an edge."""

    def shown(scalar: SSAValue | None) -> str:
        if scalar is None:
            return "·"
        if (constant := literal(scalar)) is not None:
            return f"{constant:.4g}" if isinstance(constant, float) else str(constant)
        return names.get(scalar) or (describe(scalar) if name_of(scalar) else "scalar")

    scalars = list(map(_scalar_in, operands))
    call = f"{function}({', '.join(map(shown, scalars))})" if any(scalars) else function
    return f"{result} = {call}" if result else call
