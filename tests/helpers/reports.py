"""Compares the figures of a kernel's report with what the kernel does when it runs."""

from bcast.analysis.loops.work import is_first_iteration_only
from bcast.compiler.kernel import run_and_judge
from bcast.sim.trace import UB, Wait, Work


def assert_traffic_matches_a_run(kernel):
    """Checks one launch, and that it has the report's traffic and cores. Returns their events."""
    verdict = run_and_judge(kernel, None, {})
    verdict.require_pass()
    report, cores = kernel.report, verdict.execution.trace.cores
    work = [event for events in cores for event in events if isinstance(event, Work)]
    # Every core reads the scalars, and the report counts each once.
    moves = [each for each in work if each.pipe != "S"]
    scalars = {access for each in work if each.pipe == "S" for access in each.accesses}
    spans = [a for each in moves for a in each.accesses if a.memory != UB]
    assert report["gm_bytes"] == sum(access.end - access.start for access in [*spans, *scalars])
    assert report["cores"] == len(cores)
    return cores


def assert_report_matches_a_run(kernel):
    """Checks one launch, and that its trace shows the traffic, cores and steps of the report."""
    report, cores = kernel.report, assert_traffic_matches_a_run(kernel)
    work = [event for events in cores for event in events if isinstance(event, Work)]
    analysis = kernel._analysis
    hoisted = sum(op.pipe() == "V" and is_first_iteration_only(op) for op in analysis.work)
    steps = report["compute_steps"] * report["tiles"]
    steps += hoisted * analysis.launch_summary.first_tiles(analysis.target.cores)
    assert steps == sum(each.pipe == "V" for each in work)
    waits = sum(isinstance(event, Wait) for events in cores for event in events)
    assert waits >= report["flag_pairs"] * report["tiles"]
    reach = max(a.end for each in work for a in each.accesses if a.memory == UB)
    assert reach <= report["ub_bytes"]
    assert report["bound_us"] <= report["estimate_us"]
