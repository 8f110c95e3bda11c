"""The `sim` engine: runs the final IR, host function and all, on byte-addressed memories."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from bcast.dialects.records import target_of
from bcast.dialects.signature import Signature
from bcast.dialects.ub import CoreKind, core_kind
from bcast.sim.call import Call
from bcast.sim.engine.core import Core
from bcast.sim.engine.groups import run_groups
from bcast.sim.engine.host import Launch, bad_launch, host_launch
from bcast.sim.engine.tensors import Tensors
from bcast.sim.execution import Execution
from bcast.sim.trace import CoreId, Event, Finding, Trace, buffer_regions
from bcast.support.progress import Progress, silent


def run_sim(
    host: FuncOp,
    arguments: Mapping[str, Any],
    cores: int,
    progress: Progress = silent,
    needs_outputs: bool = True,
) -> Execution:
    """Call `host` with so many vector cores, in place wherever the operator allows it.

    It is quicker if the trace is all that is needed.
    """
    call = Call.of(Signature.of(host), arguments)
    tensors = Tensors(call)
    outputs, sizes, written = tensors.outputs, tensors.sizes, tensors.written
    launch = host_launch(host, call.signature, {**call.values, **tensors.by_name}, cores)
    if faults := bad_launch(launch, cores):
        return Execution(outputs, Trace(target_of(host), [], [], sizes, written), faults)
    assert launch is not None
    with np.errstate(all="ignore"):
        records, findings = _run_kernel(launch, progress, needs_outputs)
    regions = buffer_regions(launch.op.kernel)
    trace = Trace(target_of(host), [*records.values()], regions, sizes, written, [*records])
    return Execution(outputs, trace, findings)


def _run_kernel(
    launch: Launch, progress: Progress, needs_outputs: bool
) -> tuple[dict[CoreId, list[Event]], list[Finding]]:
    kernel, blocks = launch.op.kernel, range(launch.cores)
    if core_kind(kernel) is not CoreKind.VECTOR:
        return run_groups(kernel, launch.arguments, launch.cores, progress)
    core = Core(kernel, launch.arguments)
    core.device.moves_data = needs_outputs
    records = dict(zip(map(CoreId, blocks), core.run(blocks, progress), strict=True))
    return records, core.device.findings
