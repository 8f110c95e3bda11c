"""Lists the goals of coverage in an operator's final IR."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from bcast.analysis.host_calls import callees
from bcast.dialects import comm, ub
from bcast.dialects.bcast.signature import read_signature
from bcast.dialects.ub.launch import function_of
from bcast.dialects.utils.indices import constant_index
from bcast.shapes import is_static
from bcast.shapes.elements import BOOL
from bcast.shapes.signature import Attr, Signature
from bcast.sim.coverage.loops import Length, Loop, LoopOp

_LARGEST_WORLD = 8


class GoalKind(StrEnum):
    """A verdict counts the goals of each kind. The values are its JSON keys."""

    MODE = "modes"
    WORLD_SIZE = "world_sizes"
    KERNEL = "kernels"
    BRANCH = "branches"
    LOOP = "loop_lengths"
    LIST = "list_boundaries"


class Boundary(StrEnum):
    """Names what only a list of several members can reach."""

    MEMBER = "a core that goes on to another member"
    EMPTY = "an empty member among others"
    LAUNCH = "more members than one launch takes"


class ListGoal(NamedTuple):
    """This is a boundary in the kernel for a batch, or between the launches of any such kernel."""

    boundary: Boundary
    kernel: FuncOp | None = None


class Mode(NamedTuple):
    """A mode is one value of an attribute that has a fixed set of them."""

    attribute: str
    value: str | bool


class Goal(NamedTuple):
    """A goal is something that a run should reach, such as one arm of a branch."""

    kind: GoalKind
    op: Operation
    """This is the kernel, branch or loop. For any other kind, it is the host function."""
    outcome: Mode | int | bool | Length | ListGoal | None = None

    @property
    def function(self) -> FuncOp:
        """Returns the function that holds the goal."""
        func = function_of(self.op)
        assert func is not None
        return func

    @property
    def prerequisite(self) -> "Goal | None":
        """Returns the goal for the innermost arm or kernel around this one."""
        op, holder = self.op, self.op.parent_op()
        while holder is not None and not isinstance(op, FuncOp):
            if isinstance(holder, scf.IfOp) and holder.parent is not None:
                first = _branches_in(holder.parent).get(holder, holder)
                return Goal(GoalKind.BRANCH, first, op.parent_region() is holder.true_region)
            if ub.is_kernel(holder):
                return Goal(GoalKind.KERNEL, holder)
            op, holder = holder, holder.parent_op()
        return None


class Goals:
    """Holds all the goals of one operator, in program order."""

    def __init__(self, host: FuncOp):
        self.host, self.signature = host, read_signature(host)
        self.kernels = {op: op.kernel for op in host.walk() if isinstance(op, ub.LaunchOp)}
        kernels = [*dict.fromkeys(self.kernels.values())]
        self.functions = [host, *callees(host), *kernels]
        self.loops: dict[Operation, Loop] = {
            op: Loop(op) for kernel in kernels for op in kernel.walk() if isinstance(op, LoopOp)
        }
        self.world_sizes = (
            [] if comm.RingRequirements.of(host) is None else _world_sizes(self.signature)
        )
        blocks = (block for func in self.functions for block in func.walk_blocks())
        self.branches = {op: first for block in blocks for op, first in _branches_in(block).items()}
        """Each branch has the op that holds the goals for its condition."""
        goals = [
            *(Goal(GoalKind.MODE, host, mode) for mode in _modes(self.signature)),
            *(Goal(GoalKind.WORLD_SIZE, host, size) for size in self.world_sizes),
            *(Goal(GoalKind.KERNEL, kernel) for kernel in kernels),
            *(
                Goal(GoalKind.BRANCH, op, holds)
                for op in dict.fromkeys(self.branches.values())
                for holds in (True, False)
            ),
            *(
                Goal(GoalKind.LOOP, op, n)
                for op, loop in self.loops.items()
                for n in loop.lengths()
            ),
            *(Goal(GoalKind.LIST, host, each) for each in _boundaries(self.signature, kernels)),
        ]
        self._positions = {goal: position for position, goal in enumerate(goals)}
        self.all = self._positions.keys()
        self._by_function: dict[FuncOp, list[Goal]] = {}
        for goal in goals:
            self._by_function.setdefault(goal.function, []).append(goal)

    def within(self, function: FuncOp) -> list[Goal]:
        """Returns the goals that `function` holds."""
        return self._by_function[function]

    def in_order(self, goals: Iterable[Goal]) -> list[Goal]:
        """Sorts `goals` into program order."""
        return sorted(goals, key=self._positions.__getitem__)


def choices_of(attr: Attr) -> tuple[str | bool, ...]:
    """Returns every value of a mode or a bool attribute, and none for a number."""
    return attr.choices or ((False, True) if attr.element is BOOL else ())


def _modes(signature: Signature) -> list[Mode]:
    return [Mode(attr.name, value) for attr in signature.given_attrs for value in choices_of(attr)]


def _world_sizes(signature: Signature) -> list[int]:
    """Returns sizes at which a rank is its own peer, has just one peer, or has distinct peers."""
    furthest = max(map(abs, signature.links), default=0)
    return sorted({1, 2, 3, min(2 * furthest + 1, _LARGEST_WORLD)})


def _boundaries(signature: Signature, kernels: Iterable[FuncOp]) -> Iterator[ListGoal]:
    batched = list(filter(ub.is_batched, kernels))
    may_be_empty = any(p.is_list and not is_static(p.shape) for p in signature.given_inputs)
    for boundary in [Boundary.MEMBER, *[Boundary.EMPTY] * may_be_empty]:
        yield from (ListGoal(boundary, kernel) for kernel in batched)
    yield from [ListGoal(Boundary.LAUNCH)] * bool(batched)


def _branches_in(block: Block) -> dict[Operation, Operation]:
    """Maps each branch to the block's first one on its condition, since they go the same way."""
    firsts: dict[SSAValue, Operation] = {}
    return {op: firsts.setdefault(op.operands[0], op) for op in filter(_is_branch, block.ops)}


def _is_branch(op: Operation) -> bool:
    chooses = isinstance(op, scf.IfOp) or (isinstance(op, arith.SelectOp) and is_control(op.result))
    return chooses and constant_index(op.operands[0]) is None


def is_control(value: SSAValue) -> bool:
    """Tells whether `value` is an index, a condition or a list of indices, as opposed to data."""
    of = ub.entry_type(value.type)
    return isinstance(of, IndexType | ub.AxesType) or of == i1
