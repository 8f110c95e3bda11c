"""Parts a kernel into the program of each kind of core. It decides nothing.

A mixed kernel is one nest of loops, so that one analysis orders its Cube and its vector cores. All
three run those loops, each with the work and the flags of its own pipes.
"""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter
from xdsl.traits import is_side_effect_free

from bcast.dialects import pipe, ub
from bcast.dialects.cube.results import HalfOp
from bcast.dialects.interfaces import PipeWork, work_in
from bcast.dialects.locations import error_at
from bcast.dialects.ub.launch import CORES, CoreKind, core_kind
from bcast.targets.model import Pipe


def programs(kernel: FuncOp) -> dict[CoreKind, FuncOp]:
    """Each has all the kernel's arguments and buffers. A vector kernel is its own program."""
    kind = core_kind(kernel)
    for op in work_in(kernel):
        needed = CoreKind.CUBE if op.pipe().is_on_cube else CoreKind.VECTOR
        if kind not in (needed, CoreKind.MIXED) and not isinstance(op, pipe.WorkOp):
            cause = f"'{op.name}' needs a {needed} core, which a {kind} kernel does not have"
            raise error_at(op, cause, f'mark the kernel {{{CORES} = "{CoreKind.MIXED}"}}')
    if kind is not CoreKind.MIXED:
        return {kind: kernel}
    return {
        each: _program(kernel, each is CoreKind.CUBE) for each in (CoreKind.CUBE, CoreKind.VECTOR)
    }


def _program(kernel: FuncOp, on_cube: bool) -> FuncOp:
    module, program = kernel.parent_op(), kernel.clone()
    assert module is not None
    ModuleOp([program], dict(module.attributes))
    for op in list(program.walk(reverse=True, region_first=True)):
        runs_on = _pipe_of(op)
        is_foreign = runs_on is not None and runs_on.is_on_cube != on_cube
        if is_foreign or _is_idle(op):
            Rewriter.erase_op(op, safe_erase=False)
        elif on_cube and isinstance(op, HalfOp):
            raise error_at(op, "the Cube's work cannot depend on which half a vector core has")
    return program


def _pipe_of(op: Operation) -> Pipe | None:
    match op:
        case PipeWork():
            return op.pipe()
        case pipe.SetOp():
            return op.declaration.src.data
        case pipe.WaitOp():
            return op.declaration.dst.data
        case pipe.BarrierOp(pipe=pipe.PipeAttr(data=held)):
            return held
    return None


def _is_idle(op: Operation) -> bool:
    """All that follows it has been parted already."""
    if any(result.first_use for result in op.results) or (op.next_op is None and not op.regions):
        return False
    if isinstance(op, FuncOp | ub.BufferOp | ub.TileOp) or _pipe_of(op) is not None:
        return False
    if op.regions and not isinstance(op.parent_op(), PipeWork):
        return not any(_pipe_of(each) or isinstance(each, pipe.BarrierOp) for each in op.walk())
    return isinstance(op, pipe.CountOp | pipe.CounterOp) or is_side_effect_free(op)
