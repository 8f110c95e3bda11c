"""Runs a compiled operator on an engine, for one rank or for several, and judges the run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from bcast.compiler.examples import has_dynamic_shapes, static_examples
from bcast.dialects import comm
from bcast.dialects.bcast.signature import parameter_values, read_signature
from bcast.dialects.utils.locations import location_of
from bcast.shapes import show
from bcast.shapes.attribute_values import attribute_values
from bcast.shapes.binding import ShapeError
from bcast.shapes.signature import Signature
from bcast.sim.call import Call
from bcast.sim.conversions import dtype_of
from bcast.sim.coverage.cases import Case
from bcast.sim.coverage.strides import padded_rows
from bcast.sim.cpp import run_cpp
from bcast.sim.cpp.lists import run_cpp_list
from bcast.sim.cpp.ring import run_cpp_ring
from bcast.sim.data import edge_case_inputs, ordinary_inputs
from bcast.sim.engine import run_sim
from bcast.sim.engine.host import require_frames
from bcast.sim.engine.kernels import PreparedKernel
from bcast.sim.engine.lists import run_sim_list
from bcast.sim.engine.ring import run_sim_ring
from bcast.sim.execution import Execution
from bcast.sim.inputs import bind_arguments
from bcast.sim.lists import members_of
from bcast.sim.ranks import inputs_by_rank, judge_ring, stacked
from bcast.sim.strides import Strides, strides_of_arrays, with_strides
from bcast.sim.verdict import Verdict, judge, judge_list
from bcast.sim.world import Injected, World
from bcast.support.errors import InputError, UsageError
from bcast.support.limits import MOST_BYTES_OF_RANKS, MOST_SIMULATED_RANKS
from bcast.support.progress import Progress

_MOST_BYTES_TWICE = 1 << 23
"""If its tensors take no more than this, a ring's kernel is launched a second time."""
_SEEDS_OF_A_RANK = 1 << 16

_Calls = list[dict[str, Any]]
"""These are one rank's arguments, for each member of its lists or for its one call."""
Ranks = list[_Calls]
Sources = Callable[[], Mapping[str, str]]
"""Such a function returns the C++ of a project, by file name."""


class Data(Enum):
    """Names the data that a run draws, which also decides how it is judged."""

    ORDINARY = auto()
    EDGE_CASES = auto()
    """The data has thresholds, extremes and special values, so the vendor's rule is left out."""
    NONE = auto()
    """Hazards do not depend on data, so a run for those alone takes zeros and gives no outputs."""


@dataclass(frozen=True)
class Run:
    """A run binds data to an operator, launches it on an engine, and judges the launch."""

    host: FuncOp
    formula: FuncOp | None
    examples: Sequence[Signature]
    attrs: Mapping[str, float | str]
    cores: int
    sources: Sources | None
    """It is None if the engine is sim."""
    progress: Progress
    data: Data = Data.ORDINARY
    is_reported: bool = True
    """If false, the warnings and the vendor's rule are left out, which saves time."""
    in_place: bool = True
    """If false, no output overwrites an input. A ring always runs in place."""
    strides: Strides = field(default_factory=dict)
    passed: Verdict | None = None
    """This launch has passed on the same data, so outputs with its bits need no bounds."""
    prepare: Callable[[FuncOp], PreparedKernel] = field(
        default_factory=lambda: cache(PreparedKernel)
    )
    """The runs that `at` derives from this one share its prepared kernels."""

    @cached_property
    def signature(self) -> Signature:
        """Returns the operator's signature, as it is declared."""
        return read_signature(self.host)

    def bind(self, inputs: Mapping[str, Any] | None, seed: int, world_size: int | None) -> Ranks:
        """Checks `inputs`, or draws them if they are None, and returns each rank's arguments.

        Arrays have a leading axis of ranks if, and only if, there is a `world_size`.
        """
        if world_size is None:
            return [self._bind(inputs, seed)]
        if not 1 <= world_size <= MOST_SIMULATED_RANKS:
            raise UsageError(f"a run has 1 to {MOST_SIMULATED_RANKS} ranks, not {world_size}")
        if inputs is not None:
            given: Sequence[Any] = inputs_by_rank(self.signature, inputs, world_size)
        else:
            given = [None] * world_size
        ranks = [self._bind(given[0], seed)]
        if world_size > 1 and (size := self._bytes(ranks[0]) * world_size) > MOST_BYTES_OF_RANKS:
            cause = f"the tensors of {world_size} ranks take {size / 2**30:.1f} GiB"
            cause += f", and a run of several holds at most {MOST_BYTES_OF_RANKS >> 30}"
            raise UsageError(cause, fix="take fewer ranks, or smaller shapes")
        for rank in range(1, world_size):
            with _about(f"rank {rank}"):
                ranks.append(self._bind(given[rank], seed + rank * _SEEDS_OF_A_RANK))
                _require_same_shapes(ranks[0], ranks[rank])
        return ranks

    def judge(
        self, ranks: Ranks, world_size: int | None, injected: Injected | None = None
    ) -> Verdict:
        """Launches the operator with the arguments from `bind`, and judges it."""
        if comm.RingRequirements.of(self.host) is None:
            verdicts = [self._judge_alone(calls) for calls in ranks]
            return verdicts[0] if world_size is None else stacked(verdicts)
        verdict = self._judge_ring(ranks, injected)
        if world_size is not None:
            return verdict
        outputs = {name: each[0, ...] for name, each in verdict.execution.outputs.items()}
        return replace(verdict, execution=replace(verdict.execution, outputs=outputs))

    def cases_of(self, ranks: Ranks, world_size: int | None) -> list[Case]:
        """Returns the case of these arguments, or none if they are lists with no member."""
        if not (calls := ranks[0]):
            return []
        tensors = self.signature.given_inputs
        shaped = [p.name for p in tensors if p.name in calls[0] and not p.scalar]
        first, *further = ({name: np.shape(call[name]) for name in shaped} for call in calls)
        absent = tuple(p.name for p in tensors if p.name not in calls[0])
        return [
            Case(
                first,
                absent,
                self.attrs,
                self.cores,
                world_size,
                tuple(further),
                strides=self.strides,
            )
        ]

    def at(self, case: Case, data: Data) -> "Run":
        """Returns a run of the same operator for `case`, on that kind of data."""
        return replace(
            self,
            formula=None if data is Data.NONE else self.formula,
            examples=case.bind_members(self.signature),
            attrs=case.attrs,
            cores=case.cores,
            data=data,
            strides=case.strides,
        )

    def with_strides_of(self, inputs: Mapping[str, Any] | None, world_size: int | None) -> "Run":
        """Returns a run that keeps the strides of the caller's arrays, if the kernels take any."""
        if inputs is None or world_size is not None or not self.signature.is_strided:
            return self
        call = Call.of(self.signature, self._bind_member(inputs))
        return replace(self, strides=strides_of_arrays(call.signature, inputs))

    def with_padded_rows(self) -> "Run":
        """Returns a run whose seeded tensors have gaps, if the kernels take those."""
        with suppress(ShapeError):
            if self.signature.is_strided:
                call, attrs = self._static_examples[0], attribute_values(self.signature, self.attrs)
                require_frames(self.host, with_strides(call, strides := padded_rows(call)), attrs)
                return replace(self, strides=strides)
        return self

    def draws(self, seed: int, world_size: int | None) -> Iterator[Ranks]:
        """Yields the arguments of each launch of a case. Only edge cases may need several."""
        # A list of several members is a case about their places, which any distinct data shows.
        if self.data is not Data.EDGE_CASES or len(self.examples) > 1:
            yield self.bind(None, seed, world_size)
            return
        (call,), attrs = self.examples, attribute_values(self.signature, self.attrs)
        seeds = (seed + rank * _SEEDS_OF_A_RANK for rank in range(world_size or 1))
        sets = (edge_case_inputs(call, self.formula, attrs, each) for each in seeds)
        for ranks in zip(*sets, strict=False):
            yield [[bind_arguments(self.signature, arrays, self.attrs)] for arrays in ranks]

    def notes_on_outputs(self, is_seeded: bool, world_size: int | None) -> list[str]:
        """Returns warnings for a caller who keeps the outputs."""
        notes = []
        if is_seeded and any(map(has_dynamic_shapes, self.examples)):
            shown = ", ".join(show(e.shape_of(e.outputs[0])) for e in self._static_examples)
            note = f"some shapes are dynamic, so the data is drawn for {shown}"
            notes.append(f"{note}; --shape or --inputs gives others")
        if world_size is None and comm.RingRequirements.of(self.host) is not None:
            notes.append("on one rank, nothing is transferred; --world-size N gives more")
        return notes

    @property
    def _bounds_only(self) -> bool:
        return self.data is Data.EDGE_CASES or not self.is_reported

    def _judge_alone(self, calls: _Calls) -> Verdict:
        if self.signature.has_lists:
            return self._judge_with(run_sim_list, run_cpp_list, judge_list, calls)
        on_sim, on_cpp = (partial(each, strides=self.strides) for each in (run_sim, run_cpp))
        return self._judge_with(on_sim, on_cpp, judge, self._as_stored(calls[0]))

    def _as_stored(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Returns the arguments with one value wherever several elements share a place."""
        if not self.strides:
            return arguments
        call = Call.of(self.signature, arguments, self.strides)
        strided = (p for p in call.signature.given_inputs if p.name in self.strides)
        return arguments | {p.name: call.elements_in(call.memory_of(p), p).copy() for p in strided}

    def _judge_with(
        self,
        on_sim: Callable[..., Execution],
        on_cpp: Callable[..., Execution],
        judged: Callable[..., Verdict],
        arguments: object,
    ) -> Verdict:
        if self.sources is None:
            options = self.progress, self.data is not Data.NONE, self.prepare, self.in_place
            execution = on_sim(self.host, arguments, self.cores, *options)
        else:
            execution = on_cpp(self.host, self.sources(), arguments, self.cores, self.in_place)
        judged = partial(judged, bounds_only=self._bounds_only)
        if self.passed is not None and execution.has_outputs_of(self.passed.execution):
            verdict = judged(execution, None, arguments, self.progress)
            return replace(verdict, comparisons=self.passed.comparisons)
        return judged(execution, self.formula, arguments, self.progress)

    def _judge_ring(self, ranks: Sequence[_Calls], injected: Injected | None) -> Verdict:
        if self.signature.has_lists:
            raise InputError("an op with lists cannot run on a ring")
        is_small = self._bytes(ranks[0]) * len(ranks) <= _MOST_BYTES_TWICE
        arguments = [calls[0] for calls in ranks]
        execution = self._run_ring(arguments, World(len(ranks), 2 if is_small else 1, injected))
        return judge_ring(
            execution,
            self.signature,
            self.formula,
            arguments,
            self.progress,
            bounds_only=self._bounds_only,
        )

    def _run_ring(self, ranks: Sequence[Mapping[str, Any]], world: World) -> Execution:
        if self.sources is None:
            return run_sim_ring(self.host, ranks, self.cores, world, self.progress)
        return run_cpp_ring(self.host, self.sources(), ranks, self.cores, world)

    def _bind(self, inputs: Mapping[str, Any] | None, seed: int) -> _Calls:
        signature, calls = self.signature, []
        if inputs is None:
            with self._located():
                members = self._seeded_members(seed)
        else:
            members = members_of(signature, inputs) if signature.has_lists else [dict(inputs)]
        for number, member in enumerate(members):
            with _about(f"member {number}") if signature.has_lists else nullcontext():
                calls.append(self._bind_member(member))
        return calls

    def _bind_member(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Refuses whatever the host would, so that a call fails alike on both engines."""
        with self._located():
            arguments = bind_arguments(self.signature, inputs, self.attrs)
            require_frames(self.host, *Call.of(self.signature, arguments, self.strides))
        return arguments

    @contextmanager
    def _located(self) -> Iterator[None]:
        """Points an error about shapes at the tensor to blame, or else at its source."""
        try:
            yield
        except ShapeError as error:
            func, culprit = self.formula or self.host, self.signature.input_named.get(error.culprit)
            values = {p.name: v for v, p in parameter_values(func, read_signature(func)).items()}
            lineage = self.signature.lineage(culprit) if culprit else ()
            places = (location_of(values[p.name]) for p in lineage if p.name in values)
            error.location = next(filter(None, places), location_of(func))
            raise

    def _bytes(self, calls: _Calls) -> int:
        signature = self.signature
        given = sum(np.asarray(each).nbytes for call in calls for each in call.values())
        bound = [Call.of(signature, call) for call in calls]
        return given + sum(call.bytes_of(p) for call in bound for p in signature.outputs)

    @cached_property
    def _static_examples(self) -> list[Signature]:
        return static_examples(
            self.host, [*self.examples], attribute_values(self.signature, self.attrs)
        )

    def _seeded_members(self, seed: int) -> list[dict[str, Any]]:
        closed, attrs = self._static_examples, attribute_values(self.signature, self.attrs)
        if self.data is Data.NONE:
            return [_zeros(each) for each in closed]
        drawn = [ordinary_inputs(c, self.formula, attrs, seed + n) for n, c in enumerate(closed)]
        lists = {tensor.name for tensor in closed[0].inputs if tensor.is_list}
        shared = {name: array for name, array in drawn[0].items() if name not in lists}
        return [each | shared for each in drawn]


def _zeros(call: Signature) -> dict[str, Any]:
    present = (p for p in call.given_inputs if not p.is_absent)
    return {p.name: np.zeros([*map(int, p.shape)], dtype_of(p.element)) for p in present}


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"in {subject}, {error.cause}", error.location, error.fix) from None


def _require_same_shapes(first: _Calls, other: _Calls) -> None:
    for ours, theirs in zip(other, first, strict=True):
        shapes = [{(name, np.shape(v)) for name, v in each.items()} for each in (ours, theirs)]
        if differing := shapes[0] ^ shapes[1]:
            raise InputError(f"'{min(differing)[0]}' does not have the shape that it has in rank 0")
