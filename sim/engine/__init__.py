"""The `sim` engine: runs the final IR, host function and all, on byte-addressed memories."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from bcast.dialects.records import target_of
from bcast.dialects.signature import Signature
from bcast.dialects.ub import CoreKind, core_kind
from bcast.sim.arrays import Array, Execution
from bcast.sim.call import Call
from bcast.sim.conversions import dtype_of, memory_bytes
from bcast.sim.engine.core import Core
from bcast.sim.engine.groups import run_groups
from bcast.sim.engine.host import Launch, cores_of, host_launch
from bcast.sim.engine.memory import Tensor
from bcast.sim.trace import CoreId, Event, Finding, Trace, buffer_regions
from bcast.support.progress import Progress, silent

_NEVER_WRITTEN = 0xFF


def run_sim(
    host: FuncOp, arguments: Mapping[str, Any], cores: int, progress: Progress = silent
) -> Execution:
    """Call `host` with so many vector cores, in place wherever the operator allows it."""
    resolved = Call.of(Signature.of(host), arguments)
    call, shape = resolved.signature, resolved.output_shape
    memory: dict[str, Tensor] = {}
    for tensor in call.inputs:
        if tensor.is_absent:
            data = np.empty(0, np.uint8)
        elif tensor.view is None:
            data = memory_bytes(arguments[tensor.name], tensor.element)
        else:
            placed = call.placed(tensor)
            assert placed is not None
            data = memory[call.lineage(tensor)[-1].name].data[
                placed.offset * tensor.element.bytes :
            ]
        memory[tensor.name] = Tensor(tensor.name, data)
    outputs: dict[str, Array] = {}
    for output in call.outputs:
        if (aliased := call.aliased_input(output)) is not None:
            memory[output.name] = memory[aliased.name]
        else:
            size = math.prod(shape) * output.element.bytes
            memory[output.name] = Tensor(output.name, np.full(size, _NEVER_WRITTEN, np.uint8))
        outputs[output.name] = (
            memory[output.name].data.view(dtype_of(output.element)).reshape(shape)
        )

    sizes = {tensor.name: tensor.data.size for tensor in memory.values()}
    written = [memory[output.name].name for output in call.outputs]
    launch = host_launch(host, call, {**resolved.values, **memory}, cores)
    kind = CoreKind.VECTOR if launch is None else core_kind(launch.op.kernel)
    most = cores_of(kind, cores)
    if launch is None or not 1 <= launch.cores <= most:
        used = 0 if launch is None else launch.cores
        problem = f"the kernel is launched on {used} cores, and the device has {most}"
        idle = Trace(target_of(host), [], [], sizes, written)
        return Execution(outputs, idle, [Finding("bad launch", problem)])
    with np.errstate(all="ignore"):
        records, findings = _run_kernel(launch, progress)
    regions = buffer_regions(launch.op.kernel)
    trace = Trace(target_of(host), [*records.values()], regions, sizes, written, [*records])
    return Execution(outputs, trace, findings)


def _run_kernel(
    launch: Launch, progress: Progress
) -> tuple[dict[CoreId, list[Event]], list[Finding]]:
    kernel, blocks = launch.op.kernel, range(launch.cores)
    if core_kind(kernel) is not CoreKind.VECTOR:
        return run_groups(kernel, launch.arguments, launch.cores, progress)
    core = Core(kernel, launch.arguments)
    records = dict(zip(map(CoreId, blocks), core.run(blocks, progress), strict=True))
    return records, core.device.findings
