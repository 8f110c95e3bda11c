"""Implements the `sim` engine, which interprets the final IR, including the host function.

Its memories are byte-addressed, so a wrong address has the effect that it would have on the chip.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from bcast.dialects.bcast.signature import read_signature
from bcast.dialects.bcast.target import target_of
from bcast.sim.call import Call
from bcast.sim.engine.host import Host, Launch, bad_launch
from bcast.sim.engine.kernels import PreparedKernel
from bcast.sim.engine.tensors import Tensors
from bcast.sim.execution import Execution
from bcast.sim.strides import DENSE, Strides
from bcast.sim.trace import Finding, Trace
from bcast.support.progress import Progress, silent


def run_sim(
    host: FuncOp,
    arguments: Mapping[str, Any],
    cores: int,
    progress: Progress = silent,
    needs_outputs: bool = True,
    prepare: Callable[[FuncOp], PreparedKernel] = PreparedKernel,
    in_place: bool = True,
    strides: Strides = DENSE,
) -> Execution:
    """Calls `host` on a device with `cores` vector cores.

    Without `needs_outputs`, it records the trace and moves no data. A caller that makes many calls
    passes a cached `prepare`. With `in_place`, each output that may overwrite an input does so.
    """
    call = Call.of(read_signature(host), arguments, strides)
    tensors = Tensors(call, in_place, needs_outputs)
    members = [(call.signature, call.values | tensors.by_name)]
    launches = Host(cores).launches_of(host, members, cores)
    traces, findings = run_launches(launches, cores, progress, needs_outputs, prepare)
    if not traces:
        trace = Trace(target_of(host), [], [], tensors.sizes, tensors.written)
        return Execution(tensors.outputs, trace, findings or bad_launch(None, cores))
    memory = tensors.sizes, tensors.written, tensors.workspace, call.gaps(tensors.written)
    return Execution.of_launches(
        target_of(host), tensors.outputs, traces, findings, *memory
    ).alone()


def run_launches(
    launches: Iterable[Launch],
    cores: int,
    progress: Progress,
    needs_outputs: bool,
    prepare: Callable[[FuncOp], PreparedKernel],
) -> tuple[list[Trace], list[Finding]]:
    """Runs the launches in turn. Their traces do not yet say what lies in GM."""
    traces, findings = list[Trace](), list[Finding]()
    for launch in launches:
        if faults := bad_launch(launch, cores):
            findings += faults
            continue
        with np.errstate(all="ignore"):
            kernel = prepare(launch.op.kernel)
            events, found = kernel.launch(launch.arguments, launch.cores, progress, needs_outputs)
        target = target_of(launch.op)
        traces.append(Trace(target, [*events.values()], kernel.regions, {}, None, [*events]))
        findings += found
    return traces, findings
