"""The `sim` engine: runs the final IR, host function and all, on byte-addressed memories."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation
from xdsl.traits import SymbolTable

from bcast.dialects import ub
from bcast.dialects.locations import error_at
from bcast.dialects.records import target_of
from bcast.dialects.signature import Attr, Signature
from bcast.sim.arrays import Array, Execution
from bcast.sim.conversions import dtype_of
from bcast.sim.engine.core import Core
from bcast.sim.engine.interpreter import Action, Interpreter
from bcast.sim.engine.memory import Tensor
from bcast.sim.trace import Event, Finding, Region, Trace, buffer_regions
from bcast.support.progress import Progress, silent, tracked

_NEVER_WRITTEN = 0xFF


def run_sim(
    host: FuncOp, arguments: Mapping[str, Any], cores: int, progress: Progress = silent
) -> Execution:
    """Call `host` on a device with `cores` cores, in place wherever the operator allows it."""
    signature = Signature.of(host)
    shape = signature.output_shape_for({p.name: arguments[p.name].shape for p in signature.inputs})
    memory = {p.name: Tensor(p.name, _as_bytes(arguments[p.name])) for p in signature.inputs}
    outputs: dict[str, Array] = {}
    for output in signature.outputs:
        if (aliased := signature.aliased_input(output)) is not None:
            memory[output.name] = memory[aliased.name]
        else:
            size = int(np.prod(shape)) * output.element.bytes
            memory[output.name] = Tensor(output.name, np.full(size, _NEVER_WRITTEN, np.uint8))
        outputs[output.name] = (
            memory[output.name].data.view(dtype_of(output.element)).reshape(shape)
        )

    device = Host(cores, progress)
    with np.errstate(all="ignore"):
        device.call(
            host,
            [
                dtype_of(p.element).type(arguments[p.name])
                if isinstance(p, Attr)
                else memory[p.name]
                for p in signature.parameters
            ],
        )
    sizes = {tensor.name: tensor.data.size for tensor in memory.values()}
    written = [memory[output.name].name for output in signature.outputs]
    trace = Trace(target_of(host), device.events, device.regions, sizes, written)
    return Execution(outputs, trace, device.findings)


def _as_bytes(array: Array) -> Array:
    return array.flatten().view(np.uint8)


class Host(Interpreter):
    def __init__(self, cores: int, progress: Progress = silent):
        super().__init__()
        self.cores, self.progress = cores, progress
        self.events: list[list[Event]] = []
        self.regions: list[Region] = []
        self.findings: list[Finding] = []

    def call(self, func: FuncOp, arguments: Sequence[Any]) -> list[Any]:
        self.values.update(zip(func.args, arguments, strict=True))
        self.prepare_block(func.body.block)()
        returned = func.get_return_op()
        return [] if returned is None else [self.values[value] for value in returned.operands]

    def prepare(self, op: Operation) -> Action | None:
        if isinstance(op, ub.CoreCountOp):
            return self.computing(op, lambda: self.cores)
        if isinstance(op, CallOp):
            return lambda: self._call(op)
        if isinstance(op, ub.LaunchOp):
            return lambda: self._launch(op)
        return super().prepare(op)

    def _call(self, op: CallOp) -> None:
        callee = SymbolTable.lookup_symbol(op, op.callee)
        if not isinstance(callee, FuncOp) or not callee.body.blocks:
            raise error_at(op, f"{op.callee} has no body to run")
        results = self.call(callee, [self.values[value] for value in op.arguments])
        self.values.update(zip(op.results, results, strict=True))

    def _launch(self, op: ub.LaunchOp) -> None:
        if self.events:
            raise error_at(op, "an operator launches one kernel, and this is a second")
        if not 1 <= (used := self.values[op.cores]) <= self.cores:
            problem = f"the kernel is launched on {used} cores, and the device has {self.cores}"
            self.findings.append(Finding("bad launch", problem))
            return
        core = Core(op.kernel, [self.values[value] for value in op.arguments])
        self.events = [
            core.run(index) for index in tracked(range(used), "simulating", self.progress)
        ]
        self.regions = buffer_regions(op.kernel)
        self.findings += core.findings
