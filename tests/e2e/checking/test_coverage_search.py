"""The cases that a search chooses, and that its dry runs claim only what an engine then does."""

from collections import defaultdict

import pytest
from helpers.samples import EXAMPLES
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr

from bcast.compiler import CheckError, compile
from bcast.compiler.kernel import check_kernel
from bcast.dialects import comm, pipe, ub
from bcast.sim.coverage import dry_run
from bcast.sim.coverage.drawing import Scope
from bcast.sim.coverage.goals import Goal, GoalKind, Goals
from bcast.sim.coverage.report import Reason
from bcast.sim.coverage.search import CaseSearch
from bcast.sim.coverage.settings import Setting
from bcast.sim.engine import interpreter

BROADCAST = "op f { in a, b : f32[*]; out y : f32; y = a - b }"


def checked(source, **options):
    check = check_kernel(compile(source, **options), None, {}, None)
    assert check.outcome.failure is None
    return check


@pytest.mark.parametrize("target", ["ascend950", "ascend910b"])
def test_each_tier_of_rank_runs_at_each_length(target, monkeypatch):
    """The engine's own loops are counted here, apart from the dry runs."""
    lengths, iterations_of = defaultdict(set), dry_run.iterations_of

    def counting(loop, values):
        iterations = iterations_of(loop, values)
        lengths[loop].add(len(iterations))
        return iterations

    monkeypatch.setattr(interpreter, "iterations_of", counting)
    coverage = checked(BROADCAST, target=target, ub_bytes=32768).coverage()
    assert coverage.tallies[GoalKind.KERNEL] == (3, 3)
    # The kernels of a higher rank have a loop over tile groups around that over tiles.
    outer = {loop.parent_op() for loop in lengths} & lengths.keys()
    assert len(outer) == 2 and all(1 in lengths[loop] and max(lengths[loop]) > 2 for loop in outer)
    inner = lengths.keys() - outer
    assert len(inner) == 3
    for loop in inner:
        found, kernel = lengths[loop], loop.parent_op()
        kernel = kernel.parent_op() if kernel in outer else kernel
        versions = max(op.version_count for op in kernel.walk() if isinstance(op, ub.BufferOp))
        assert isinstance(loop, pipe.ForOp) and 1 in found and max(found) > 2 * versions
        assert {n % versions for n in found if n} == set(range(versions))
        # An empty tensor has one axis, so it reaches no other kernel.
        assert (0 in found) == ("rank1" in kernel.sym_name.data)
    assert {gap.reason for gap in coverage.gaps} == {Reason.TOO_LARGE}


def test_a_matmul_runs_with_no_depth_and_with_tails_on_each_axis():
    source = "op f { in a : f16[M, K]; in b : f16[K, 24]; out y : f32; y = a @ b }"
    check = checked(source)
    rows, depths = zip(*(case.shapes["a"] for case in check.outcome.cases), strict=True)
    assert 0 in rows and 0 in depths
    # The loop over the rows of a tile is the only one that may lack a length.
    assert {gap.what for gap in check.coverage().gaps} <= {"loop 3 with 1 iteration"}


def test_a_ring_runs_alone_and_with_peers():
    check = checked(EXAMPLES / "ring" / "neighbour_average.bcast", ub_bytes=16384)
    sizes = {case.world_size or 1 for case in check.outcome.cases}
    assert 1 in sizes and max(sizes) > 2
    assert Reason.DATA_DEPENDENT in {gap.reason for gap in check.coverage().gaps}


def test_the_members_of_a_list_get_every_length():
    coverage = checked(EXAMPLES / "torch" / "foreach_addcdiv.bcast", ub_bytes=16384).coverage()
    covered, total = coverage.tallies[GoalKind.LOOP]
    assert covered == total >= 5


def test_given_shapes_keep_a_run_to_their_kernel_but_not_to_their_length():
    coverage = checked(BROADCAST, shapes={"a": (3, 5), "b": (5,)}, dynamic=True).coverage()
    assert coverage.tallies[GoalKind.KERNEL] == (1, 3)
    assert not [gap for gap in coverage.gaps if gap.kind is GoalKind.LOOP]


def test_static_shapes_leave_a_gap_only_where_some_core_count_reaches_it():
    kernel = compile("op f { in x : f32[1024, 64]; out y : f32; y = -x }")
    assert check_kernel(kernel, None, {}, None).coverage().gaps == []
    gaps = check_kernel(kernel, None, {}, None, case={"cores": 64}).coverage().gaps
    assert "loop 1 with 3 iterations or more" in {gap.what for gap in gaps}
    assert {gap.reason for gap in gaps} == {Reason.NARROWED}


def test_buffers_that_overlap_only_under_full_tiles_fail():
    kernel = compile("op f { in a, b : f32[?]; out y : f32; y = a - b }")
    second = [op for op in kernel.module.walk() if isinstance(op, ub.BufferOp)][1]
    second.address = IntegerAttr(second.address.value.data - 32, second.address.type)
    with pytest.raises(CheckError, match=r"race|wrong"):
        kernel.run()


def test_a_tile_that_ignores_the_room_left_for_its_first_axis_fails():
    kernel = compile("op f { in a, b : f32[?, ?, ?, ?]; out y : f32; y = a - b }", ub_bytes=32768)
    (limit,) = (
        op
        for op in kernel.module.walk()
        if isinstance(op, arith.MinSIOp) and op.rhs.name_hint == "room0"
    )
    limit.operands[1] = limit.lhs
    with pytest.raises(CheckError, match="out of bounds"):
        kernel.run()


def test_each_input_is_dense_and_broadcast_in_some_long_loop():
    names = [f"x{n}" for n in range(8)]
    source = f"op f {{ in {', '.join(names)} : f32[?]; out y : f32; y = {' + '.join(names)} }}"
    cases = checked(source, cores=1).outcome.cases
    long = [case.shapes for case in cases if max(case.shapes.values()) > (6 * 1024,)]
    for name in names:
        assert {shapes[name] == (1,) for shapes in long} == {False, True}


def test_the_cores_that_take_one_tile_fewer_get_a_tile():
    """On an empty tensor they take that arm too, but any number up to 0 serves there."""
    kernel = compile("op f { in x : f16[*]; out y : f16; y = -x }")
    (tiles,) = (
        op
        for op in kernel.module.walk()
        if isinstance(op, arith.SelectOp) and op.result.name_hint == "tiles"
    )
    one_fewer = tiles.rhs.owner
    assert isinstance(one_fewer, arith.SubiOp)
    one_fewer.operands = one_fewer.rhs, one_fewer.lhs
    with pytest.raises(CheckError, match="no writer"):
        kernel.run()


def test_a_team_meets_on_a_row_that_is_too_long_for_merged_sweeps():
    kernel = compile("op f { in x : f32[1, N]; out y : f32; y = var(x, axis=1, correction=0) }")
    goals = Goals(kernel._host)
    search = CaseSearch(goals, Scope({}, Setting((), {}), 64, None), [])
    search.cover_paths()
    meetings = [op for op in kernel.module.walk() if isinstance(op, comm.SyncAllOp)]
    arms = {Goal(GoalKind.BRANCH, op).prerequisite for op in meetings}
    assert len(arms) == 3 and arms <= {goal for _, reach in search.chosen for goal in reach.goals}
