"""Finds the launches that serve a call: one of each of its kernels, for each member of any list."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from xdsl.dialects.func import FuncOp

from bcast.compiler.report.analysis import Analysis
from bcast.compiler.report.launch import at_shapes, general_launches
from bcast.compiler.report.least_traffic import least_traffic
from bcast.compiler.report.lists import BatchAnalysis, ReducedBatchAnalysis
from bcast.compiler.report.sweeps import SweptAnalysis, reduces
from bcast.dialects import ub
from bcast.passes.ub.specialize import HostCall
from bcast.shapes import is_static
from bcast.shapes.signature import Signature


def analyze_call(
    host: FuncOp, members: Sequence[Signature], formula: FuncOp | None, attrs: Mapping[str, float]
) -> Analysis:
    """Returns the analysis of the call's longest launch, which lists all of its `launches`.

    `members` has the host's signature at the known shapes, once for each member of any lists. If
    some shape is unknown, the result describes the first kernel.
    """
    if not all(is_static(tensor.shape) for each in members for tensor in each.inputs):
        unsized = [Analysis(each, formula) for each in general_launches(host, members[0], attrs)]
        unsized[0].launches = unsized
        return unsized[0]
    calls = {each: HostCall(host, each, attrs) for each in dict.fromkeys(members)}
    serving: dict[Signature, dict[ub.LaunchOp, Analysis]] = {each: {} for each in calls}
    launches, batched = list[Analysis](), dict[ub.LaunchOp, list[HostCall]]()
    for member in members:
        for op in calls[member].decided_launches():
            if ub.batch_around(op) is not None:
                batched.setdefault(op, []).append(calls[member])
                continue
            if op not in serving[member] and reduces(op):
                serving[member][op] = SweptAnalysis(calls[member], op, formula)
            elif op not in serving[member]:
                serving[member][op] = Analysis(at_shapes(calls[member], op), formula)
            launches.append(serving[member][op])
    for op, collected in batched.items():
        batch = ub.batch_around(op)
        assert batch is not None
        for first in range(0, len(collected), batch.capacity):
            own = collected[first : first + batch.capacity]
            launches.append(
                (ReducedBatchAnalysis if reduces(op) else BatchAnalysis)(batch, op, own, formula)
            )
            for each in own:
                serving[each.call][op] = launches[-1]
    if len(launches) > 1:
        _share_cache(launches)
    longest = max(launches, key=lambda each: each.estimate_us) if launches[1:] else launches[0]
    longest.launches, longest.members = launches, members
    longest.least_traffic = least_traffic(
        members,
        {member: [each.with_all_loads for each in own.values()] for member, own in serving.items()},
    )
    return longest


def _share_cache(launches: Sequence[Analysis]) -> None:
    """Gives each launch only its part of the L2 cache, through which they all pass in turn."""

    def cached_bytes(launch: Analysis) -> int:
        read, written, _, bypassed = launch.launch_summary.traffic
        return read - bypassed + written

    cached = sum(map(cached_bytes, launches))
    for each in set(launches) if cached else ():
        l2_bytes = each.target.l2_bytes * cached_bytes(each) // cached
        each.model = replace(each.model, target=replace(each.target, l2_bytes=l2_bytes))
