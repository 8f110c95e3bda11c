"""Runs an operator's host function, up to the launches of its kernels."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import scf
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation, SSAValue

from bcast.analysis.host_calls import called_by
from bcast.dialects import comm, ub
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.bcast.interface import INTERFACE_OPS
from bcast.dialects.bcast.signature import parameter_values
from bcast.dialects.bcast.target import target_of
from bcast.dialects.utils.locations import error_at
from bcast.shapes import ShapePattern, is_static
from bcast.shapes.signature import Attr, Input, Parameter, Signature
from bcast.sim.conversions import dtype_of
from bcast.sim.engine.batches import prefix_sum
from bcast.sim.engine.frame import LaunchFrame, kernel_shape
from bcast.sim.engine.interpreter import Action, Interpreter
from bcast.sim.trace import Finding
from bcast.targets.model import VECTOR_CORES_PER_CUBE

RingSetup = Callable[[Operation], Any]
"""This returns the value of one of the host function's `comm` ops."""


class Launch(NamedTuple):
    """A launch holds the number of cores and the arguments with which the host starts a kernel."""

    op: ub.LaunchOp
    cores: int
    arguments: list[Any]
    members: Sequence[int] = (0,)
    """It serves the members of the lists that have these numbers."""
    shape: ShapePattern = ()
    """This is the shape of what it stores, for the last of those members."""


def host_launch(
    host: FuncOp,
    call: Signature,
    arguments: Mapping[str, Any],
    cores: int,
    ring: RingSetup = lambda _: None,
) -> Launch | None:
    """Runs `host`, which may make only one launch. Tensors are only passed on, and never read.

    `call` is the signature of `host` at the call's shapes.
    """
    launches = Host(cores, ring=ring).launches_of(host, [(call, arguments)], cores)
    if len(launches) > 1:
        raise error_at(launches[1].op, "this call may launch one kernel, and this is a second")
    return next(iter(launches), None)


def _typed(attr: Attr, value: Any) -> Any:
    return dtype_of(attr.element).type(value)


def bad_launch(launch: Launch | None, cores: int) -> list[Finding]:
    """Returns a finding if there is no launch, or if it uses more cores than exist."""
    used = 0 if launch is None else launch.cores
    most = cores if launch is None else cores_of(ub.core_kind(launch.op.kernel), cores)
    problem = f"the kernel is launched on {used} cores, and the device has {most}"
    return [] if 1 <= used <= most else [Finding("bad launch", problem)]


def cores_of(kind: ub.CoreKind, vector_cores: int) -> int:
    """Returns the number of cores of this kind. There is one Cube for every two vector cores."""
    if kind is ub.CoreKind.VECTOR:
        return vector_cores
    return max(1, vector_cores // VECTOR_CORES_PER_CUBE)


def chosen_branch(host: FuncOp, call: Signature, attrs: Mapping[str, Any]) -> Block:
    """Returns the block of `host` that these attributes and optional inputs select."""
    interpreter, block = Host(1, parameter_values(host, call)), host.body.block
    for argument, p in interpreter.parameters.items():
        interpreter.values[argument] = (
            _typed(p, attrs.get(p.name, 0)) if isinstance(p, Attr) else None
        )
    pending = list(block.ops)
    with np.errstate(all="ignore"):
        while pending:
            op = pending.pop(0)
            if not all(operand in interpreter.values for operand in op.operands):
                continue
            if isinstance(op, scf.IfOp) and op.false_region.blocks:
                block = (op.true_region if interpreter.values[op.cond] else op.false_region).block
                pending = list(block.ops)
            elif isinstance(op, ub.IsPresentOp | PrimitiveOp) or op.dialect_name() == "arith":
                interpreter.run_once(op)
    return block


def require_frames(host: FuncOp, call: Signature, attrs: Mapping[str, Any]) -> None:
    """Raises a `ShapeError` if the views of a call leave some kernel without a frame."""
    if len(call.inputs) > len(call.given_inputs):
        parameters, ops = parameter_values(host, call), chosen_branch(host, call, attrs).walk()
        kernels = [
            [parameters[v].name for v in op.tensors] for op in ops if isinstance(op, ub.InFrameOp)
        ]
        for operands in kernels or [[]]:
            LaunchFrame.of(call, operands)


class Host(Interpreter):
    """Interprets a host function, and records its launches."""

    def __init__(
        self,
        cores: int,
        parameters: Mapping[SSAValue, Parameter] = {},
        ring: RingSetup = lambda _: None,
    ):
        super().__init__()
        self.cores, self.parameters = cores, parameters
        self._call: Signature | None = None
        self._operands: Sequence[str] = ()
        """Within a `ub.in_frame`, these tensors make the frame."""
        self._frame: LaunchFrame | None = None
        self._launches: list[Launch] = []
        self._members: Sequence[int] = ()
        """A launch at this point serves these members."""
        self._batches: dict[ub.BatchOp, dict[int, list[Any]]] = {}
        """Each open batch has the values that its members have added, by their numbers."""
        self._ring = ring
        self._prepared: dict[Block, Action] = {}
        self._values_of: dict[FuncOp, list[SSAValue]] = {}
        """Finding the value of each parameter walks the function, so that is done once."""

    def launches_of(
        self, host: FuncOp, members: Iterable[tuple[Signature, Mapping[str, Any]]], cores: int
    ) -> list[Launch]:
        """Runs `host` for each member's signature and arguments, and returns all its launches.

        It raises a `ShapeError` if some kernel has no frame at the shapes of the call.
        """
        self.cores, self._launches, self._batches = cores, [], {}
        with np.errstate(all="ignore"):
            for number, (call, arguments) in enumerate(members):
                self._call, self._members, self._operands, self._frame = call, [number], (), None
                if host not in self._values_of:
                    self._values_of[host] = [*parameter_values(host, call)]
                self.parameters = dict(zip(self._values_of[host], call.parameters, strict=False))
                for value, p in self.parameters.items():
                    given = arguments[p.name]
                    self.values[value] = _typed(p, given) if isinstance(p, Attr) else given
                self.prepare_block(host.body.block)()
            for batch in list(self._batches):
                self._launch_batch(batch)
        return self._launches

    def call(self, func: FuncOp, arguments: Sequence[Any]) -> list[Any]:
        self.values.update(zip(func.args, arguments, strict=True))
        self.prepare_block(func.body.block)()
        returned = func.get_return_op()
        return [] if returned is None else [self.values[value] for value in returned.operands]

    def prepare_block(self, block: Block) -> Action:
        """Prepares the block only when it first runs, since a call takes one of many branches."""

        def run() -> None:
            if block not in self._prepared:
                self._prepared[block] = Interpreter.prepare_block(self, block)
            self._prepared[block]()

        return run

    def prepare(self, op: Operation) -> Action | None:
        match op:
            case _ if isinstance(op, INTERFACE_OPS):
                return None  # The call brings the values of its views and sizes.
            case ub.CoreCountOp():
                return self.computing(op, lambda: cores_of(op.kind, self.cores))
            case ub.FrameQuery():
                return self.computing(op, lambda *_: self._ask_frame(op))
            case comm.ChannelCountOp():
                return self.computing(op, lambda: target_of(op).peer_channels)
            case comm.RingOp() | comm.WordsOp() | comm.FailureOp() | comm.RemoteOp():
                return self.computing(op, lambda *_: self._ring(op))
            case CallOp():
                return partial(self._run_call, op, called_by(op))
            case ub.LaunchOp():
                return lambda: self._launch(op)
            case ub.InFrameOp():
                return partial(self._run_in_frame, op, self.prepare_block(op.body.block))
            case ub.BatchOp():
                return lambda: self._add_to_batch(op)
            case ub.PrefixSumOp():
                return self._prefix_sum(op)
        return super().prepare(op)

    @property
    def frame(self) -> LaunchFrame:
        """Returns the frame at this point. An operator with several kernels has none of its own."""
        if self._frame is None:
            assert self._call is not None
            self._frame = LaunchFrame.of(self._call, self._operands)
        return self._frame

    def _run_in_frame(self, op: ub.InFrameOp, body: Action) -> None:
        outer = self._operands, self._frame
        self._operands, self._frame = [self.parameters[each].name for each in op.tensors], None
        body()
        self._operands, self._frame = outer

    def _add_to_batch(self, op: ub.BatchOp) -> None:
        rows = self._batches.setdefault(op, {})
        rows[self._members[0]] = [self.values[value] for value in op.values]
        if len(rows) == op.capacity:
            self._launch_batch(op)

    def _launch_batch(self, op: ub.BatchOp) -> None:
        rows, current = self._batches.pop(op), self._members
        self.values[op.count], self._members = len(rows), list(rows)
        self.values.update(zip(op.columns, zip(*rows.values(), strict=True), strict=True))
        self.prepare_block(op.body.block)()
        self._members = current

    def _prefix_sum(self, op: ub.PrefixSumOp) -> Action:
        both = self.computing(op, prefix_sum)

        def run() -> None:
            both()
            self.values[op.starts], self.values[op.total] = self.values[op.starts]

        return run

    def _ask_frame(self, op: ub.FrameQuery) -> Any:
        result = op.results[0].type
        asked = [self.parameters[value] for value in op.operands]
        if isinstance(op, ub.IsPresentOp):
            return not any(isinstance(each, Input) and each.is_absent for each in asked)
        frame = self.frame
        if isinstance(op, ub.ExtentOfOp):
            assert self._call is not None and not isinstance(asked[0], Attr)
            shape, axis = self._call.shape_of(asked[0]), op.axis.value.data
            assert is_static(shape)
            taken = [n for at, n in enumerate(shape, -len(shape)) if at <= axis]
            return 0 if frame.is_idle else math.prod(taken if op.leading else taken[-1:])
        if isinstance(op, ub.FrameDistanceOp):
            first, second = (frame.offsets[each.name] for each in asked)
            return second - first
        if not isinstance(result, ub.AxesType):
            return _scalar_query(op, frame, *(each.name for each in asked))
        if (missing := result.rank.data - len(frame.extents)) < 0:
            cause = f"the frame has {len(frame.extents)} axes, not at most {result.rank.data}"
            raise error_at(op, cause)
        if isinstance(op, ub.FrameExtentsOp):
            return (1,) * missing + tuple(frame.extents)
        if isinstance(op, ub.FactorStridesOp):
            return (0,) * missing + frame.factor_strides[op.side is ub.Side.RHS]
        return (0,) * missing + tuple(frame.strides[asked[0].name])

    def _run_call(self, op: CallOp, callee: FuncOp) -> None:
        results = self.call(callee, [self.values[value] for value in op.arguments])
        self.values.update(zip(op.results, results, strict=True))

    def _launch(self, op: ub.LaunchOp) -> None:
        arguments = [self.values[value] for value in op.arguments]
        assert self._call is not None
        shape = kernel_shape(self._call, self._operands)
        self._launches.append(Launch(op, self.values[op.cores], arguments, self._members, shape))


def _scalar_query(op: ub.FrameQuery, frame: LaunchFrame, tensor: str = "") -> int | bool:
    if isinstance(op, ub.IsBroadcastOp):
        axes = zip(frame.extents, frame.strides[tensor], strict=True)
        return any(extent > 1 and not step for extent, step in axes)
    return frame.depth if isinstance(op, ub.FrameDepthOp) else frame.rank
