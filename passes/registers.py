"""How a chain uses the registers of a vector function.

What depends on scalars alone is computed before the sweep, and stays. In the sweep, an input is
loaded at its first use and results are stored at the end. A scalar that an instruction needs as a
vector is filled in before the sweep too, while registers last, and otherwise at each use.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from xdsl.ir import SSAValue

from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.elements import BOOL, element_of
from bcast.passes.selection import Selection
from bcast.targets.model import Target

_MASKS_OF_THE_SWEEP = 2
"""One for the tail, and one for all lanes."""


class Registers(NamedTuple):
    vectors: int
    masks: int

    @staticmethod
    def total(parts: Iterable["Registers"]) -> "Registers":
        return Registers(*map(sum, zip(Registers(0, 0), *parts, strict=True)))

    def fit(self, target: Target) -> bool:
        spare_masks = target.mask_registers - _MASKS_OF_THE_SWEEP
        return self.vectors <= target.vector_registers and self.masks <= spare_masks


class RegisterUse:
    """`inner` maps a value to the one in the chain that it is another name for.

    The `resident` inputs are the same in all lanes, and are loaded before the sweep.
    """

    def __init__(
        self,
        chain: Mapping[PrimitiveOp, Selection],
        results: Iterable[SSAValue],
        inner: Mapping[SSAValue, SSAValue] = {},
        resident: Iterable[SSAValue] = (),
    ):
        self.chain = chain
        self._vectors = {
            op: [inner.get(value, value) for value in op.inputs if not is_scalar(value.type)]
            for op in chain
        }
        invariant = set(resident)
        for op, vectors in self._vectors.items():
            if invariant.issuperset(vectors):
                invariant.add(op.result)
        self.before = [op for op in chain if op.result in invariant]
        self.sweep = [op for op in chain if op.result not in invariant]
        stored = {inner.get(value, value) for value in results}
        kept = invariant & stored.union(*(self._vectors[op] for op in self.sweep))

        in_sweep = Registers.total([*map(_size, kept), self._peak(self.sweep, stored, kept)])
        # A mask reaches its bytes in UB through a vector register.
        in_sweep = in_sweep._replace(vectors=in_sweep.vectors + bool(in_sweep.masks))
        self.peak = Registers(*map(max, in_sweep, self._peak(self.before, kept, ())))

    @staticmethod
    def at_most(chain: Mapping[PrimitiveOp, Selection]) -> Registers:
        """A bound that holds whatever the chain is joined to: no register is ever reused."""
        values = {value for op in chain for value in (*op.inputs, op.result)}
        return Registers.total([*map(_size, values), Registers(1, 0)])

    def hoisted_splats(self, target: Target) -> set[SSAValue]:
        """The most used of those that the sweep needs, as many as fit beside the rest."""
        uses = Counter(value for op in self.sweep for value in self.chain[op].splatted)
        values = [value for value, _ in uses.most_common()]
        taken = accumulate(_size(value).vectors for value in values)
        spare = target.vector_registers - self.peak.vectors
        return {value for value, count in zip(values, taken, strict=True) if count <= spare}

    def _peak(
        self,
        ops: Sequence[PrimitiveOp],
        outliving: Collection[SSAValue],
        ignored: Collection[SSAValue],
    ) -> Registers:
        spans: dict[SSAValue, tuple[int, int]] = {}
        splats = []
        for position, op in enumerate(ops):
            splats += [(value, (position, position)) for value in self.chain[op].splatted]
            for value in (*self._vectors[op], op.result):
                if value not in ignored:
                    last = len(ops) if value in outliving else position
                    spans[value] = spans.get(value, (position,))[0], last
        changes = [[0] * (len(ops) + 2) for _ in Registers._fields]
        for value, (first, last) in (*spans.items(), *splats):
            for change, count in zip(changes, _size(value), strict=True):
                change[first] += count
                change[last + 1] -= count
        return Registers(*(max(accumulate(change)) for change in changes))


def _size(value: SSAValue) -> Registers:
    element = element_of(value.type)
    return Registers(0, 1) if element is BOOL else Registers(max(1, element.bytes // 4), 0)
