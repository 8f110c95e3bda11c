"""Finds what each `bcast.spread` of a formula can leave undone, on a chip without registers.

Many instructions broadcast a source as they read it, by strides of 0. A spread whose readers all do
that need not fill a tile. Its result stays *compact*: it is one row, or a block for each row, or
one block. A row needs no work, so the readers take the spread's source, and the step is skipped.
If only the launch tells whether there is work, the spread is done in place, in the launches that
need it.
"""

from collections.abc import Mapping
from typing import NamedTuple

from xdsl.ir import SSAValue

from bcast.analysis.steps import StepOp, tensor_operands
from bcast.analysis.vector.selection import on_tensors
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.bcast.target import target_of
from bcast.dialects.ub import takes_strides


class Shortcuts(NamedTuple):
    """Says what one kernel leaves out of the broadcasts in UB, and of the moves of images."""

    unused_scratch: frozenset[int] = frozenset()
    compact: frozenset[int] = frozenset()
    """These results of spreads may not fill a tile, so no instruction can overwrite them."""
    skipped: frozenset[int] = frozenset()
    """These results of spreads have no tile. Their readers take the spread's source instead."""
    in_place: frozenset[int] = frozenset()
    """These results of spreads take the tile of the spread's source."""


class SpreadUse(NamedTuple):
    """Says which shortcuts the readers of one spread allow."""

    step: StepOp
    source: int
    may_be_compact: bool
    is_only_read: bool
    """No instruction overwrites the result, and no copy stores it."""
    has_lasting_source: bool
    """The source need not share a buffer with any other value."""
    is_only_reader: bool

    @property
    def may_be_skipped(self) -> bool:
        """Tells whether the source's tile can stand for the result."""
        return self.is_only_read and self.has_lasting_source

    @staticmethod
    def of_all(
        spreads: list[StepOp],
        steps: list[StepOp],
        number: Mapping[SSAValue, int],
        stored: set[int],
    ) -> "dict[int, SpreadUse]":
        """Returns the use of each of the `spreads` among the `steps`, by its result's number."""
        readers: dict[int, list[StepOp]] = {}
        overwritten, overwriting = set[int](), set[int]()
        for step in steps if spreads else ():
            for value in tensor_operands(step):
                readers.setdefault(number[value], []).append(step)
            if isinstance(step, PrimitiveOp) and step.overwritten is not None:
                overwritten.add(number[step.inputs[step.overwritten]])
                overwriting.add(number[step.result])
        found = {}
        for step in spreads:
            source, result = number[step.operands[0]], number[step.results[0]]
            is_only_read = result not in stored and result not in overwritten
            by_strides = is_only_read and all(map(_takes_strides, readers.get(result, ())))
            is_lasting = source not in overwritten and source not in overwriting
            is_alone = len(readers[source]) == 1
            found[result] = SpreadUse(step, source, by_strides, is_only_read, is_lasting, is_alone)
        return found


def _takes_strides(step: StepOp) -> bool:
    selection = on_tensors(step, target := target_of(step))
    return selection is not None and takes_strides(selection.instruction, target)
