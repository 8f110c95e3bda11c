"""Runs an operator on lists, whose host may launch many members at once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xdsl.dialects.func import FuncOp

from bcast.dialects.bcast.signature import read_signature
from bcast.dialects.bcast.target import target_of
from bcast.sim.call import Call
from bcast.sim.engine import run_launches
from bcast.sim.engine.host import Host
from bcast.sim.engine.kernels import PreparedKernel
from bcast.sim.engine.tensors import Tensors
from bcast.sim.execution import Execution
from bcast.sim.lists import ListMemory, member_name
from bcast.support.progress import Progress, silent


def run_sim_list(
    host: FuncOp,
    members: Sequence[Mapping[str, Any]],
    cores: int,
    progress: Progress = silent,
    needs_outputs: bool = True,
    prepare: Callable[[FuncOp], PreparedKernel] = PreparedKernel,
    in_place: bool = True,
) -> Execution:
    """Does what `run_sim` does, for a call with these arguments for each member."""
    signature, target = read_signature(host), target_of(host)
    memory, calls = ListMemory(signature), []
    for number, arguments in enumerate(members):
        tensors = Tensors(call := Call.of(signature, arguments), in_place, needs_outputs)
        memory.add(number, tensors.outputs, tensors.sizes, tensors.written)
        memory.workspace += (member_name(signature, name, number) for name in tensors.workspace)
        named = {
            name: tensor._replace(name=member_name(signature, tensor.name, number))
            for name, tensor in tensors.by_name.items()
        }
        calls.append((call.signature, call.values | named))
    launches = Host(cores).launches_of(host, calls, cores)
    return memory.execution(
        target, *run_launches(launches, cores, progress, needs_outputs, prepare)
    )
