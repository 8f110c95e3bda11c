"""Every op that can be imported is a nest of parallel loops around some arithmetic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from xdsl.ir import Operation, SSAValue

from bcast.dialects.elements import element_type
from bcast.passes.import_linalg.terms import Emitter, Term

Loops: TypeAlias = tuple[int | None, ...]
"""The loop that indexes each axis of a tensor. None is the constant index 0."""


@dataclass(frozen=True)
class Access:
    value: SSAValue
    loops: Loops
    is_read: bool = True
    """Otherwise it only gives the loops their extents, as most `outs` do."""


@dataclass(frozen=True)
class Nest:
    op: Operation
    accesses: Sequence[Access]
    results: Sequence[Loops]
    compute: Callable[[Emitter, Sequence[Term]], Sequence[Term]]
    """The results, from the values that are read."""

    @property
    def reads(self) -> list[SSAValue]:
        return [access.value for access in self.accesses if access.is_read]

    def emit(self, outer: Emitter, values: Mapping[SSAValue, SSAValue]) -> dict[SSAValue, SSAValue]:
        """Build the results, given what stands for each value that is read."""
        emitter = replace(outer, origin=self.op)
        terms = self.compute(emitter, [Term(emitter, values[value]) for value in self.reads])
        for result, term in zip(self.op.results, terms, strict=True):
            if term.element is not emitter.element(result.type):
                declared = element_type(result.type)
                raise emitter.error(f"gives {term.element.type}, but its result holds {declared}")
            term.value.name_hint = term.value.name_hint or result.name_hint
        return {result: term.value for result, term in zip(self.op.results, terms, strict=True)}
