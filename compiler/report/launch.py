"""Picks the kernels that a report describes, and specializes dynamic ones to the given call."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from bcast.analysis.host_calls import kernel_signature, parameters_of
from bcast.analysis.loops.nests import pipelined_loops
from bcast.analysis.matmul.footprint import summarize_matmul
from bcast.analysis.matmul.problem import MatmulProblem
from bcast.analysis.traffic import count_traffic
from bcast.dialects import pipe, ub
from bcast.dialects.bcast.target import TARGET, target_holder
from bcast.dialects.cube.attributes import CubePlan
from bcast.dialects.ub.attributes import LaunchSummary
from bcast.dialects.utils.indices import constant_index
from bcast.dialects.utils.locations import error_at
from bcast.passes.ub.specialize import Constant, HostCall, fold_constants
from bcast.shapes.signature import Parameter, Signature


class ReportedLaunch(NamedTuple):
    """This is one launch that a report describes."""

    op: ub.LaunchOp
    kernel: FuncOp
    """If the launch's own kernel is dynamic, this is a specialized copy of it."""
    parameters: Mapping[SSAValue, Parameter]
    """This maps the arguments of `kernel` to the operator's parameters."""
    call: Signature
    """This is the kernel's signature, at the shapes that are known."""
    whole: Signature
    """This is the operator's, which differs if `bcast-form-kernels` has made the kernel."""
    alternatives: list[FuncOp]
    """These do its work for the call's attributes and optional inputs, at any shapes."""
    is_variant: bool
    """Other attributes or optional inputs would launch other kernels."""

    def with_kernel(self, kernel: FuncOp) -> "ReportedLaunch":
        """Returns the same launch of a copy of its kernel."""
        return self._replace(kernel=kernel, parameters=parameters_of(kernel, self.op, self.call))


def general_launches(
    host: FuncOp, call: Signature, attrs: Mapping[str, float]
) -> list[ReportedLaunch]:
    """Returns the launches of a call whose shapes are unknown, as they are for dense inputs."""
    evaluated, found = HostCall(host, call, attrs, use_shapes=False), []
    if not evaluated.launches:
        raise error_at(host, "with these attributes, it launches no kernel to report on")
    for first, *_ in evaluated.alternatives:
        launch = as_compiled(evaluated, first)
        found.append(launch.with_kernel(_for_dense_inputs(first)) if _is_dynamic(first) else launch)
    return found


def at_shapes(host: HostCall, op: ub.LaunchOp) -> ReportedLaunch:
    """Returns one of the launches of a call whose shapes are all known."""
    launch = as_compiled(host, op)
    return _specialized(host, launch) if _is_dynamic(op) else launch


def as_compiled(host: HostCall, op: ub.LaunchOp) -> ReportedLaunch:
    """Returns one of the call's launches, with its kernel as it is."""
    general = HostCall(host.host, host.call, host.attrs, use_shapes=False)
    kernels = [each.kernel for each in next(own for own in general.alternatives if op in own)]
    is_variant = len(general.launches) < sum(isinstance(e, ub.LaunchOp) for e in host.host.walk())
    call = kernel_signature(op, host.call)
    parameters = parameters_of(op.kernel, op, call)
    return ReportedLaunch(op, op.kernel, parameters, call, host.call, kernels, is_variant)


def _is_dynamic(op: ub.LaunchOp) -> bool:
    return (summary := LaunchSummary.of(op.kernel)) is not None and summary.is_dynamic


def _for_dense_inputs(launch: ub.LaunchOp) -> FuncOp:
    kernel, given = copy_of(launch.kernel), enumerate(map(ub.collected_value, launch.arguments))
    no = (False,) if ub.is_batched(kernel) else False
    fold_constants(kernel, {n: no for n, v in given if isinstance(v.owner, ub.IsBroadcastOp)})
    return kernel


def _specialized(host: HostCall, general: ReportedLaunch) -> ReportedLaunch:
    """Returns the launch of a copy of the kernel as it runs on its first tile, with its summary."""
    specialized = general.with_kernel(copy_of(general.kernel))
    launch, kernel, parameters, call, *_ = specialized
    tiling, arguments = host.tiling_data(launch), host.kernel_arguments(launch)

    def positive(name: str, default: int = 0) -> Constant:
        value = tiling.get(name, default)
        if min(value if isinstance(value, tuple) else [value]) < 1:
            cause = f"a report at given shapes needs a positive '{name}' from the tiling function"
            raise error_at(launch, cause, "keep the 'ub.result_name' of each of its results")
        return value

    if (plan := CubePlan.of(kernel)) is not None:
        sizes = {"rows": positive("tile_rows"), "columns": positive("tile_columns")}
        plan = replace(plan, **sizes, heads=positive("tile_heads", plan.heads))
        summary = summarize_matmul(MatmulProblem.of_kernel(kernel, parameters, call), plan)
        if summary.tiles:
            fold_constants(kernel, arguments, first_tile=True)
    else:
        fold_arguments(kernel, arguments)
        fold_constants(kernel, {}, first_tile=True)
        planned = LaunchSummary.of(kernel)
        assert planned is not None
        shape, cores = positive("tile_shape"), host.values.get(launch.cores, 0)
        tile, space = shape if isinstance(shape, tuple) else (shape,), host.frame_at(launch)
        assert space is not None
        # A kernel for declared shapes keeps axes apart that this call could merge.
        extents = host.tiled_extents(launch) or ()
        kept = [axis for axis, n in enumerate(extents[: len(tile)]) if n != 1]
        if kept and (own := space.split(tuple(extents[axis] for axis in kept))):
            space, tile = own, tuple(min(tile[axis], extents[axis]) for axis in kept)
        groups = (
            planned.groups
            if planned.groups > 1
            else positive("tile_groups", positive("core_groups", 1))
        )
        spans_groups = positive("tile_groups", 1) > 1
        summary = count_traffic(
            kernel, parameters, space, tile[-len(space.shape) :], groups, cores, spans_groups
        )
    summary.attach(kernel)
    return specialized


def fold_arguments(kernel: FuncOp, arguments: Mapping[int, Constant]) -> None:
    """Folds the arguments of a launch, and marks the work that only a first iteration does."""
    fold_constants(kernel, arguments)
    for loop in pipelined_loops(kernel):
        for op in loop.walk():
            if isinstance(op, scf.IfOp) and _is_first_iteration(op.cond, loop):
                op.attributes[pipe.FIRST_ITERATION] = UnitAttr()


def _is_first_iteration(condition: SSAValue, loop: pipe.ForOp) -> bool:
    """Tells whether the condition is that the loop's iteration, less any stage, is 0."""
    if not isinstance(test := condition.owner, arith.CmpiOp) or constant_index(test.rhs) != 0:
        return False
    lagging = test.lhs.owner
    number = lagging.lhs if isinstance(lagging, arith.SubiOp) else test.lhs
    return number is loop.iteration and test.predicate.value.data == 0


def copy_of(original: FuncOp) -> FuncOp:
    """Returns a copy in a module of its own, which has the original's target."""
    kernel, holder = original.clone(), target_holder(original)
    ModuleOp([kernel], {} if holder is None else {TARGET: holder.attributes[TARGET]})
    return kernel
