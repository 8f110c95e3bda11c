"""The `sim` engine: runs the final IR, host function and all, on byte-addressed memories."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from bcast.dialects.binding import with_shapes
from bcast.dialects.records import target_of
from bcast.dialects.signature import Signature
from bcast.sim.arrays import Array, Execution
from bcast.sim.conversions import dtype_of
from bcast.sim.engine.core import Core
from bcast.sim.engine.host import host_launch
from bcast.sim.engine.memory import Tensor
from bcast.sim.trace import Finding, Trace, buffer_regions
from bcast.support.progress import Progress, silent

_NEVER_WRITTEN = 0xFF


def run_sim(
    host: FuncOp, arguments: Mapping[str, Any], cores: int, progress: Progress = silent
) -> Execution:
    """Call `host` on a device with `cores` cores, in place wherever the operator allows it."""
    declared = Signature.of(host)
    given = {p.name: arguments[p.name].shape for p in declared.inputs}
    call, shape = with_shapes(declared, given), declared.output_shape_for(given)
    memory = {
        p.name: Tensor(p.name, arguments[p.name].flatten().view(np.uint8)) for p in call.inputs
    }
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
    launch = host_launch(host, call, {**arguments, **memory}, cores)
    if launch is None or not 1 <= launch.cores <= cores:
        used = 0 if launch is None else launch.cores
        problem = f"the kernel is launched on {used} cores, and the device has {cores}"
        idle = Trace(target_of(host), [], [], sizes, written)
        return Execution(outputs, idle, [Finding("bad launch", problem)])
    kernel = launch.op.kernel
    with np.errstate(all="ignore"):
        core = Core(kernel, launch.arguments)
        events = core.run(range(launch.cores), progress)
    trace = Trace(target_of(host), events, buffer_regions(kernel), sizes, written)
    return Execution(outputs, trace, core.device.findings)
