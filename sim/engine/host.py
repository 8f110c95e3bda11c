"""Runs an operator's host function, up to the launch of its kernel."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import scf
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, BlockArgument, Operation
from xdsl.traits import SymbolTable

from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.locations import error_at
from bcast.dialects.shapes import is_static
from bcast.dialects.signature import Attr, Input, Parameter, Signature
from bcast.sim.conversions import dtype_of
from bcast.sim.engine.frame import Frame
from bcast.sim.engine.interpreter import Action, Interpreter


class Launch(NamedTuple):
    op: ub.LaunchOp
    cores: int
    arguments: list[Any]


def host_launch(
    host: FuncOp, call: Signature, arguments: Mapping[str, Any], cores: int
) -> Launch | None:
    """`call` is `host`'s signature at the call's shapes. Tensors are only passed on."""
    placed = {p.name: each for p in call.inputs if not p.is_viewed and (each := call.placed(p))}
    assert is_static(call.output_shape)
    device = Host(cores, Frame(call.output_shape, placed), call.parameters)
    values = [
        dtype_of(p.element).type(arguments[p.name]) if isinstance(p, Attr) else arguments[p.name]
        for p in call.parameters
    ]
    with np.errstate(all="ignore"):
        device.call(host, values)
    return device.launch


def chosen_branch(host: FuncOp, call: Signature, attrs: Mapping[str, Any]) -> Block:
    """The part of `host` that serves these attributes and these optional inputs, at any shape."""
    device, block = Host(1, None, call.parameters), host.body.block
    for argument, p in zip(host.args, call.parameters, strict=True):
        is_attr = isinstance(p, Attr)
        device.values[argument] = (
            dtype_of(p.element).type(attrs.get(p.name, 0)) if is_attr else None
        )
    pending = list(block.ops)
    with np.errstate(all="ignore"):
        while pending:
            op = pending.pop(0)
            if not all(operand in device.values for operand in op.operands):
                continue
            if isinstance(op, scf.IfOp) and op.false_region.blocks:
                block = (op.true_region if device.values[op.cond] else op.false_region).block
                pending = list(block.ops)
            elif isinstance(op, ub.IsPresentOp | PrimitiveOp) or op.dialect_name() == "arith":
                (device.prepare(op) or (lambda: None))()
    return block


class Host(Interpreter):
    def __init__(
        self, cores: int, frame: Frame | None = None, parameters: Sequence[Parameter] = ()
    ):
        super().__init__()
        self.cores, self.frame, self.parameters = cores, frame, parameters
        self.launch: Launch | None = None

    def call(self, func: FuncOp, arguments: Sequence[Any]) -> list[Any]:
        self.values.update(zip(func.args, arguments, strict=True))
        self.prepare_block(func.body.block)()
        returned = func.get_return_op()
        return [] if returned is None else [self.values[value] for value in returned.operands]

    def prepare(self, op: Operation) -> Action | None:
        match op:
            case ub.CoreCountOp():
                return self.computing(op, lambda: self.cores)
            case ub.FrameQuery():
                return self.computing(op, lambda *_: self._ask_frame(op))
            case CallOp():
                return lambda: self._call(op)
            case ub.LaunchOp():
                return lambda: self._launch(op)
        return super().prepare(op)

    def _ask_frame(self, op: ub.FrameQuery) -> Any:
        result = op.results[0].type
        asked = [self.parameters[v.index] for v in op.operands if isinstance(v, BlockArgument)]
        if isinstance(op, ub.IsPresentOp):
            return not any(isinstance(each, Input) and each.is_absent for each in asked)
        assert self.frame is not None
        names = [each.name for each in asked]
        if not isinstance(result, ub.AxesType):
            return self.frame.is_broadcast(*names) if names else self.frame.rank
        if (rank := result.rank.data) < len(self.frame.extents):
            raise error_at(op, f"the frame has {len(self.frame.extents)} axes, not at most {rank}")
        return (
            self.frame.padded_strides(names[0], rank) if names else self.frame.padded_extents(rank)
        )

    def _call(self, op: CallOp) -> None:
        callee = SymbolTable.lookup_symbol(op, op.callee)
        if not isinstance(callee, FuncOp) or not callee.body.blocks:
            raise error_at(op, f"{op.callee} has no body to run")
        results = self.call(callee, [self.values[value] for value in op.arguments])
        self.values.update(zip(op.results, results, strict=True))

    def _launch(self, op: ub.LaunchOp) -> None:
        if self.launch is not None:
            raise error_at(op, "an operator launches one kernel, and this is a second")
        self.launch = Launch(op, self.values[op.cores], [self.values[v] for v in op.arguments])
