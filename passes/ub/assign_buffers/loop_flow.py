"""Converts the work of a loop to a dataflow graph, and applies an order of that graph to the IR."""

from itertools import dropwhile
from typing import cast

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from bcast.analysis.images import SCRATCH_BITS
from bcast.analysis.liveness.buffers import assign_buffers, buffer_count
from bcast.analysis.liveness.flow import Action, ActionKind, flow
from bcast.analysis.liveness.graph import Graph, Node
from bcast.analysis.loops.work import work_units
from bcast.dialects import pipe, ub
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.interfaces import work_in
from bcast.dialects.ub.storage import capacity_of
from bcast.dialects.utils.locations import error_at
from bcast.dialects.utils.names import describe

_BY_HAND = "give the loop's tiles their buffers by hand"


class LoopFlow:
    """This is a loop's work, classified as loads, compute steps and stores of its local tiles."""

    def __init__(self, loop: pipe.ForOp, tiles: list[ub.TileOp], plan: Plan):
        self.loop, self.plan = loop, plan
        self.tiles = list(tiles)
        """A tile that is updated in place is listed again, for its new value."""
        self.number: dict[SSAValue, int] = {tile.tile: index for index, tile in enumerate(tiles)}
        self._widths = [_width_of(tile.tile) for tile in tiles]
        self.units: dict[tuple[ActionKind, int], list[Operation]] = {}
        self._nodes: list[Node] = []
        self._outputs: dict[int, list[int]] = {}
        self._loaded_from: dict[SSAValue, list[int]] = {}
        self._written: set[SSAValue] = set()
        self._overwritten: set[SSAValue] = set()
        self._carried: set[SSAValue] = {tile.tile for tile in tiles if tile.carried is not None}
        self.carries = bool(self._carried)
        """If this is true, the work must stay in its order."""
        self._actions: list[Action] = []
        for unit in dropwhile(self._touches_no_ub_tile, work_units(loop)):
            if isinstance(unit, pipe.TaskOp):
                raise error_at(unit, "buffers must be assigned before tasks are formed", _BY_HAND)
            self._add(unit)
        tiles = self.tiles
        invariant = frozenset(n for n, tile in enumerate(tiles) if tile.kept or tile.carried)
        self.graph = Graph(
            self._nodes, self._outputs, plan.early_stores, self._widths, invariant, plan.early_loads
        )
        for (kind, value), (unit, *_) in self.units.items():
            if (
                kind is ActionKind.LOAD
                and value not in self.graph.readers
                and value not in self._outputs
                and tiles[value].carried is None
            ):
                raise error_at(unit, f"nothing reads '{describe(tiles[value].tile)}'", "remove it")

    @staticmethod
    def _touches_no_ub_tile(unit: Operation) -> bool:
        """Tells whether the work accesses no tile in UB.

        At the top of a loop, it stays in place.
        """
        touched = (value for op in work_in(unit) for value in (*op.reads(), *op.writes()))
        return not any(isinstance(value.type, ub.TileType) for value in touched)

    def _add(self, unit: Operation) -> None:
        """Classifies one op of the loop's body, and adds it to the graph."""
        reads = dict.fromkeys(value for op in work_in(unit) for value in op.reads())
        writes = dict.fromkeys(value for op in work_in(unit) for value in op.writes())
        if not self._written.isdisjoint(self._carried.intersection(writes)):
            return self._check_update(unit, [*reads, *writes])
        op, *others = work_in(unit)
        if isinstance(op, ub.SpreadOp) and op.back is not None and not others:
            return self._add_in_place(unit, op.source, op.tiles[1:])
        self._check(unit, list(reads), list(writes))
        local_reads = tuple(self.number[value] for value in reads if value in self.number)
        local_writes = tuple(self.number[value] for value in writes if value in self.number)
        from_gm = [ub.memory_of(value) for value in reads if ub.tile_of(value) is None]
        to_gm = [ub.memory_of(value) for value in writes if ub.tile_of(value) is None]

        if from_gm and not local_reads and len(writes) == len(local_writes) == 1:
            key = ActionKind.LOAD, local_writes[0]
            for memory in from_gm:
                self._loaded_from.setdefault(memory, []).append(local_writes[0])
        elif len(to_gm) == len(writes) and len(reads) == len(local_reads) == 1:
            key = ActionKind.STORE, local_reads[0]
            first = (value for memory in to_gm for value in self._loaded_from.get(memory, ()))
            self._outputs.setdefault(local_reads[0], []).extend(first)
        elif not from_gm and len(local_writes) == len(writes) > 0:
            key = ActionKind.COMPUTE, len(self._nodes)
            self._nodes.append(self._node(unit, local_reads, local_writes))
        else:
            raise error_at(unit, "this is not a load, a step or a store of local tiles", _BY_HAND)
        if key not in self.units:
            self._actions.append(Action(*key, local_reads, local_writes))
        self.units.setdefault(key, []).append(unit)

    def _add_in_place(self, unit: Operation, tile: SSAValue, scratch: list[SSAValue]) -> None:
        """Adds a step that broadcasts a tile into scratch, and then copies that back."""
        self._check(unit, [tile], scratch)
        if not all(each in self.number for each in (tile, *scratch)):
            raise error_at(unit, "this is not a load, a step or a store of local tiles", _BY_HAND)
        old, self.number[tile] = self.number[tile], len(self.tiles)
        self.tiles.append(self.tiles[old])
        self._widths.append(self._widths[old])
        key, writes = (
            (ActionKind.COMPUTE, len(self._nodes)),
            (self.number[v] for v in (tile, *scratch)),
        )
        self._nodes.append(node := Node((old,), tuple(writes), tied=old))
        self._actions.append(Action(*key, node.reads, node.writes))
        self.units[key] = [unit]

    def _check_update(self, unit: Operation, used: list[SSAValue]) -> None:
        """Checks a step that updates a carried tile, just after the step that has defined it.

        It counts as a part of that step, so it may use only carried tiles and that step's results.
        """
        own = {self.tiles[value].tile for value in self._actions[-1].writes}
        if stray := [each for each in used if each not in own and each not in self._carried]:
            cause = f"this updates a carried tile, and cannot use '{describe(stray[0])}' for that"
            raise error_at(unit, cause, _BY_HAND)

    def _check(self, unit: Operation, reads: list[SSAValue], writes: list[SSAValue]) -> None:
        """Refuses work that breaks the single-assignment form on which liveness relies."""
        for value in reads:
            name = describe(value)
            if value in self.number and value not in self._written:
                raise error_at(unit, f"'{name}' is read before it is written", _BY_HAND)
            if value in self._overwritten:
                raise error_at(unit, f"'{name}' is read after an instruction has overwritten it")
            if ub.tile_of(value) is None and ub.memory_of(value) in self._written:
                raise error_at(unit, f"'{name}' is read back after a store", _BY_HAND)
        for value in writes:
            memory = value if value in self.number else ub.memory_of(value)
            if memory in self._written:
                raise error_at(
                    unit, f"'{describe(value)}' is written twice per iteration", _BY_HAND
                )
            self._written.add(memory)

    def _node(self, unit: Operation, reads: tuple[int, ...], writes: tuple[int, ...]) -> Node:
        """Returns the graph's node for a compute step, with the inputs that it may overwrite."""
        op, *others = work_in(unit)
        if others or not (op is unit or isinstance(unit, scf.IfOp)):
            return Node(reads, writes)
        if (tied := op.must_overwrite(op.writes()[0])) is not None:
            number = self.number.get(tied)
            if number is None or number in self._outputs or self.tiles[number].kept is not None:
                raise error_at(unit, f"this overwrites '{describe(tied)}', which outlives the step")
            self._overwritten.add(tied)
            return Node(reads, writes, tied=number)
        if not self.plan.in_place:
            return Node(reads, writes)
        refused = {
            read
            for written in op.writes()
            for read in set(op.reads()).difference(op.may_overwrite(written))
            if read in self.number and self._width(read) == self._width(written)
        }
        overwritable = tuple(n for n in reads if self.tiles[n].tile not in refused)
        sources = {
            self.number[written]: frozenset(
                self.number[tile] for tile in op.sources_of(written) if tile in self.number
            )
            for written in op.writes()
        }
        return Node(reads, writes, overwritable, sources=sources)

    def _width(self, tile: SSAValue) -> int:
        return self._widths[self.number[tile]]

    def reorder(self, order: list[int]) -> None:
        """Puts the compute steps in `order`, in the graph and in the IR, with loads and stores."""
        self.graph = self.graph.reordered(order)
        for kind, subject, _, _ in flow(self.graph):
            for unit in self.units[kind, order[subject] if kind is ActionKind.COMPUTE else subject]:
                unit.detach()
                self.loop.body.block.add_op(unit)

    def sharing(self, share: bool) -> list[list[ub.TileOp]]:
        """Returns the tiles of each buffer, for the current order."""
        actions = self._actions if self.carries else flow(self.graph)
        capacities = [capacity_of(tile.tile) for tile in self.tiles if self.carries]
        buffer_of = assign_buffers(self.graph, actions, share, self.plan.level_order, capacities)
        groups: list[list[ub.TileOp]] = [[] for _ in range(buffer_count(buffer_of))]
        for value, buffer in buffer_of.items():
            groups[buffer].append(self.tiles[value])
        return [list(dict.fromkeys(group)) for group in groups]


def _width_of(tile: SSAValue) -> int:
    users = (use.operation for use in tile.uses)
    is_scratch = any(isinstance(op, ub.PartsOp) and op.scratch is tile for op in users)
    return SCRATCH_BITS if is_scratch else cast(ub.TileType, tile.type).element_bits
