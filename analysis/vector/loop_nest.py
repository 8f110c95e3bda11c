"""Places each op of a chain in the outermost loop that its operands allow.

An op on scalars runs once in each call of the vector function. An op on values that are constant
along a row runs once for each row. An op on loop-invariant tiles runs only in the first iteration
of the loop over tiles.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import Flag, auto
from functools import cached_property
from typing import NamedTuple

from xdsl.ir import SSAValue

from bcast.analysis.vector.registers import RegisterUse
from bcast.analysis.vector.selection import Selection, on_registers
from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.bcast.primitives import Typing
from bcast.dialects.elements import element_of
from bcast.dialects.ub.registers import chain_depth
from bcast.targets.costs import Section
from bcast.targets.model import Level, Target

_CYCLES_WORTH_HOISTING = 12
"""Work that takes so many issue cycles is worth a vector function and tiles of its own."""


_ONCE, _PER_ROW, _PER_LANES = range(3)


class Varies(Flag):
    """Names the loops in which a value changes: those over tiles, over rows and over lanes."""

    BY_TILE = auto()
    BY_ROW = auto()
    BY_LANE = auto()


class Chain(NamedTuple):
    """Holds the ops of one vector function in order, each with its selected instruction."""

    ops: Mapping[PrimitiveOp, Selection]
    results: Sequence[SSAValue]
    varies: Mapping[SSAValue, Varies]
    """This tells how each tensor that the chain reads varies."""

    def variation(self) -> dict[SSAValue, Varies]:
        """Returns how each input of the chain varies, and each value that it computes."""
        varies = dict(self.varies)
        for op in self.ops:
            varies[op.result] = Varies(0)
            for value in op.inputs:
                varies[op.result] |= varies.get(value, Varies(0))
        return varies

    def split_off_invariant(self) -> tuple["Chain | None", "Chain"]:
        """Splits the chain into its work on loop-invariant tiles and the rest.

        The first part is None if it would hold only conversions, which are not worth a tile of
        their own.
        """
        varies = self.variation()
        worthwhile: set[SSAValue] = set()
        for op in self.ops:
            is_work = op.primitive.typing is not Typing.CONVERSION
            if varies[op.result] == Varies.BY_LANE and (is_work or op.inputs[0] in worthwhile):
                worthwhile.add(op.result)
        if not worthwhile:
            return None, self
        rest = self._needed_for(
            self.results, {**self.varies, **dict.fromkeys(worthwhile, Varies.BY_LANE)}
        )
        passed = [value for value in rest.varies if value in worthwhile]
        return self._needed_for(passed, self.varies), rest

    def split_off_costly(self, inputs: Collection[SSAValue]) -> tuple["Chain | None", "Chain"]:
        """Splits the chain into costly work on only some of `inputs`, and the rest.

        An example is `beta ** step`. If the launch finds that those inputs are broadcast, that
        work is small, or loop-invariant. The first part is None if there is no such work.
        """
        lanes = {value for value, varies in self.varies.items() if Varies.BY_LANE in varies}
        sources = {value: frozenset([value]) for value in lanes}
        issue = Counter[frozenset[SSAValue]]()
        for op, selection in self.ops.items():
            sources[op.result] = frozenset().union(*(sources.get(v, ()) for v in op.inputs))
            issue[sources[op.result]] += selection.instruction.issue
        # The parts share one vector function, which is small only if all its inputs are. So work
        # on more inputs, which are less likely to be broadcast, must save more.
        costly = (
            each
            for each, cycles in issue.items()
            if each < lanes and cycles >= _CYCLES_WORTH_HOISTING * max(1, len(each) - 1)
        )
        costly_inputs = frozenset().union(*(each for each in costly if each.issubset(inputs)))
        if not costly_inputs or costly_inputs == lanes:
            return None, self
        as_invariant = {
            v: Varies.BY_LANE if v in costly_inputs else each | Varies.BY_TILE
            for v, each in self.varies.items()
        }
        hoisted, rest = self._replace(varies=as_invariant).split_off_invariant()
        if hoisted is None:
            return None, self
        full = self.varies[next(iter(costly_inputs))]
        hoisted, rest = (
            c._replace(varies={v: self.varies.get(v, full) for v in c.varies})
            for c in (hoisted, rest)
        )
        return hoisted, rest

    def _needed_for(self, results: Sequence[SSAValue], given: Mapping[SSAValue, Varies]) -> "Chain":
        """Returns the part of the chain that computes `results` from the `given` values."""
        needed, ops = dict.fromkeys(results), []
        for op in reversed(list(self.ops)):
            if op.result in needed and op.result not in given:
                ops.append(op)
                needed.update(dict.fromkeys(op.inputs))
        taken = {value: given[value] for value in needed if value in given}
        return Chain({op: self.ops[op] for op in reversed(ops)}, results, taken)


class VectorLoopNest:
    """Distributes a chain over the three levels of a vector function.

    The ops in `once` run before any loop, those in `per_row` in the loop over rows, and those in
    `per_lanes` in the innermost loop, which handles one register of elements at a time. The
    `resident` inputs are the same in all lanes, and are loaded outside the innermost loop. The
    scalars in `hoisted_splats` are broadcast into registers before any loop.
    """

    def __init__(self, chain: Chain, target: Target):
        self.chain, self.target, self._varies = chain, target, chain.variation()
        self.resident = {v for v, varies in chain.varies.items() if Varies.BY_LANE not in varies}
        use = self._register_use()
        if self.resident and not use.peak.fit(target):
            self.resident = set()
            use = self._register_use()
        self.once = [op for op in use.before if not self.is_by_row(op.result)]
        self.per_row = [op for op in use.before if self.is_by_row(op.result)]
        self.per_lanes = use.in_loop
        if dead := self._dead_operands():
            # A multiply-add can overwrite a dead operand, and so needs no copy, if its scalars are
            # held in registers. Assume first that all are, and then select again for those that
            # fit.
            self._select(dead, {value for op in use.in_loop for value in op.inputs})
            use = self._register_use()
        self.hoisted_splats = use.hoisted_splats(target)
        self._select(dead, self.hoisted_splats)

    def is_by_row(self, value: SSAValue) -> bool:
        """Tells whether the value changes from one row to the next."""
        return Varies.BY_ROW in self._varies.get(value, Varies(0))

    def sections(self, rows: int, trip_count: int) -> Iterator[Section]:
        """Yields the work of each level for the cost model, as the IR will once it is built.

        `trip_count` is that of the innermost loop.
        """
        for section, times in zip(self._sections, (1, rows, rows * trip_count), strict=True):
            yield section._replace(times=times)

    @cached_property
    def _sections(self) -> list[Section]:
        by_row, sections = sum(map(self.is_by_row, self.resident)), []
        in_lane_loop = len(self.chain.varies) - len(self.resident) + len(self.chain.results)
        for ops, splats, accesses in (
            (self.once, self.hoisted_splats, len(self.resident) - by_row),
            (self.per_row, (), by_row),
            (self.per_lanes, (), in_lane_loop),
        ):
            selections = [self.chain.ops[op] for op in ops]
            filled = (
                v for each in selections for v in each.splatted if v not in self.hoisted_splats
            )
            instructions = [each.instruction for each in selections]
            for scalar in (*splats, *filled):
                instructions += self.target.rows(
                    Level.REGISTER, "splat", element_of(scalar.type).name
                )
            depth = chain_depth({op: self.chain.ops[op].instruction for op in ops})
            sections.append(Section(instructions, accesses, depth=depth))
        return sections

    def _dead_operands(self) -> dict[PrimitiveOp, list[SSAValue]]:
        """Maps each op that overwrites an operand to the operands that it may overwrite.

        Those are the ones that no later op and no later iteration reads.
        """
        ops = self.chain.ops
        overwriting = [op for op, each in ops.items() if each.instruction.overwrites is not None]
        if not overwriting:
            return {}
        levels = self.once, self.per_row, self.per_lanes
        level_of: dict[SSAValue, int] = {
            op.result: level for level, members in enumerate(levels) for op in members
        }
        for value in self.chain.varies:
            loaded_for = _PER_ROW if self.is_by_row(value) else _ONCE
            level_of[value] = loaded_for if value in self.resident else _PER_LANES
        last_reader = {value: op for members in levels for op in members for value in op.inputs}
        # A bitcast gives one register a second name, so neither name may be overwritten.
        bitcasts = (op for op in ops if op.primitive.name == "bitcast")
        held = {*self.chain.results, *(v for op in bitcasts for v in (*op.inputs, op.result))}
        return {
            op: [
                v
                for v in op.inputs
                if last_reader[v] is op and level_of.get(v) == level_of[op.result] and v not in held
            ]
            for op in overwriting
        }

    def _select(
        self, dead: Mapping[PrimitiveOp, Collection[SSAValue]], filled: Collection[SSAValue]
    ) -> None:
        """Selects the instructions of the ops in `dead` again, with `filled` in registers."""
        in_lane_loop = set(self.per_lanes)
        chosen = {
            op: on_registers(op, self.target, operands, filled if op in in_lane_loop else ())
            for op, operands in dead.items()
        }
        self.chain = self.chain._replace(ops={**self.chain.ops, **chosen})

    def _register_use(self) -> RegisterUse:
        held = [*self.chain.results, *self._held_for_rows()]
        return RegisterUse(self.chain.ops, held, resident=self.resident)

    def _held_for_rows(self) -> Iterable[SSAValue]:
        """Returns the values that are computed once and then used in every row."""
        by_row = (op for op in self.chain.ops if self.is_by_row(op.result))
        operands = (value for op in by_row for value in op.inputs if not is_scalar(value.type))
        varies = self._varies
        return [v for v in operands if self.resident and not varies[v] & ~Varies.BY_TILE]
