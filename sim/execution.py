"""Defines the result of a call, which both engines return."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from bcast.sim.arrays import Array
from bcast.sim.trace import Finding, Trace
from bcast.targets.model import Target


@dataclass(frozen=True)
class Execution:
    """An execution holds the outputs and the trace of one call of an operator."""

    outputs: dict[str, Array]
    trace: Trace
    findings: list[Finding]
    """These are faults that only the engine can see, such as undefined data reaching GM."""
    failures: Sequence[int] = ()
    """On a ring, this has each host's `comm.Failure`, or 0 if it did not fail. Each of `outputs`
    then has a leading axis of ranks.
    """
    calls: Sequence[int] = ()
    """This counts the calls of Hcomm that each rank has made."""
    launches: Sequence[Trace] | None = None
    """If the call may make several launches, this has the trace of each, for the checker."""

    @staticmethod
    def of_launches(
        target: Target,
        outputs: dict[str, Array],
        launches: Sequence[Trace],
        findings: list[Finding],
        sizes: Mapping[str, int] = {},
        written: Collection[str] = (),
        workspace: Collection[str] = (),
        gaps: Mapping[str, Sequence[tuple[int, int]]] = {},
    ) -> "Execution":
        """Returns an execution in whose `trace` each core's launches follow one another.

        The launches share tensors of these `sizes`, and must fill those that are `written`, but
        for their `gaps`.
        """
        launches = [replace(each, tensor_bytes={**sizes, **each.tensor_bytes}) for each in launches]
        by_core = zip_longest(*(each.cores for each in launches), fillvalue=())
        cores = [[event for events in core for event in events] for core in by_core]
        return Execution(
            outputs,
            Trace(target, cores, [], sizes, written, workspace=workspace, gaps=gaps),
            findings,
            launches=launches,
        )

    def has_outputs_of(self, other: "Execution") -> bool:
        """Tells whether the two have the same outputs, bit for bit."""

        def are_same(ours: Array, theirs: Array) -> bool:
            bits = f"u{ours.itemsize}"
            return ours.dtype == theirs.dtype and np.array_equal(ours.view(bits), theirs.view(bits))

        return self.outputs.keys() == other.outputs.keys() and all(
            are_same(array, other.outputs[name]) for name, array in self.outputs.items()
        )

    def alone(self) -> "Execution":
        """Returns it with the trace of its launch as `trace`, if that is all there is to judge."""
        if self.launches is None or len(self.launches) != 1 or self.trace.workspace:
            return self
        return replace(
            self,
            trace=replace(*self.launches, outputs=self.trace.outputs, gaps=self.trace.gaps),
            launches=None,
        )


def stack_ranks(outputs: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """Stacks the ranks' outputs on a leading axis, as an object array if their shapes differ."""

    def stack(arrays: Sequence[Array]) -> Array:
        is_ragged = len({each.shape for each in arrays}) > 1
        return np.fromiter(arrays, object) if is_ragged else np.stack(arrays)

    return {name: stack([each[name] for each in outputs]) for name in outputs[0]}
