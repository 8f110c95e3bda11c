"""Defines the default pipeline, which the commands and host compilers share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import DiagnosticException

from bcast.compiler.arguments import callback_of, count_of, passes_of, target_name
from bcast.compiler.hosting import lower_each
from bcast.compiler.presets import DEFAULT_PRESET, PRESETS
from bcast.dialects import ub
from bcast.dialects.bcast.target import TARGET, target_holder
from bcast.dialects.utils.locations import error_at
from bcast.frontend.mlir.upgrade import respell, upgrade
from bcast.passes.base import BcastPass, run_pass, with_prerequisites
from bcast.passes.comm.merge_drains import MergeDrains
from bcast.passes.comm.stage_transfers import StageTransfers
from bcast.passes.convert import ConvertBcastToUb
from bcast.passes.formula.canonicalize_shapes import CanonicalizeShapes
from bcast.passes.formula.contract import Contract
from bcast.passes.formula.expand import Expand
from bcast.passes.formula.form_kernels import FormKernels
from bcast.passes.formula.fuse import Fuse
from bcast.passes.formula.pair_reductions import PairReductions
from bcast.passes.formula.set_target import SetTarget, modules_with_targets
from bcast.passes.formula.share import Share
from bcast.passes.formula.simplify import Simplify
from bcast.passes.formula.split_variants import SplitVariants
from bcast.passes.formula.spread import Spread
from bcast.passes.import_linalg import ImportLinalg
from bcast.passes.pipe.schedule.expand import ExpandSchedule
from bcast.passes.pipe.schedule.modulo import ModuloSchedule
from bcast.passes.pipe.sync.insert import InsertSync
from bcast.passes.pipe.sync.lower import LowerEvents
from bcast.passes.pipe.sync.prune import PruneEvents
from bcast.passes.plan import PlanKernel
from bcast.passes.ub.assign_addresses import AssignAddresses
from bcast.passes.ub.assign_buffers import AssignBuffers
from bcast.passes.ub.legalize_transfers import LegalizeTransfers
from bcast.passes.ub.specialize import Specialize
from bcast.support.errors import BcastError, UsageError, require_instance, suggest
from bcast.support.progress import Progress, silent

Instrumentation: TypeAlias = Callable[[ModulePass, ModuleOp], AbstractContextManager[object]]
"""This takes a pass and the module that it will run on, and returns a context to run it in."""

_ALL = slice(None)


def _uninstrumented(module_pass: ModulePass, module: ModuleOp) -> AbstractContextManager[object]:
    return nullcontext()


@dataclass(frozen=True)
class Pipeline(ModulePass):
    """Lowers the operators of a module to kernels. The options are those of `compile`.

    Each pass skips what is already done, so this also resumes IR that was saved midway.
    """

    name = "bcast-pipeline"

    target: str | None = None
    preset: str = DEFAULT_PRESET
    ub_bytes: int | None = None
    cores: int | None = None
    max_buffers: int | None = None
    early_stores: bool | None = None
    flush_subnormals: bool = False
    candidates: bool = False
    """Record the closest alternatives to each plan, which `bcast explain` lists."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.run(ctx, op)

    def run(
        self,
        ctx: Context,
        module: ModuleOp,
        *,
        after: Mapping[str, Sequence[ModulePass]] | None = None,
        progress: Progress = silent,
        instrumentation: Instrumentation = _uninstrumented,
    ) -> dict[str, BcastError]:
        """Lowers each operator in place, and returns by name the errors of those that it skipped.

        `after` maps the name of one of our passes to extra passes that run after it. A bad option
        raises its error, and so does an operator that is all the module holds. `module` is then
        unchanged.
        """
        require_instance(ctx, Context, "ctx")
        require_instance(module, ModuleOp, "module")
        steps, progress = steps_of(self, after), callback_of(progress, "progress")
        settings = {each: self._settings(each) for each in modules_with_targets(module)}

        def lower(alone: ModuleOp, number: int, count: int) -> None:
            def overall(name: str, done: float) -> None:
                progress(name, (number + done) / count)

            run_steps(steps, ctx, alone, overall, instrumentation)

        return lower_each(module, settings, lower)

    def passes(self) -> Iterator[BcastPass]:
        """Yields the passes in order. Each runs on a whole module, and raises its first error."""
        if str(self.preset) not in PRESETS:
            raise UsageError(f"unknown preset '{self.preset}'", fix=suggest(self.preset, PRESETS))
        preset = PRESETS[self.preset]
        max_buffers = count_of(self.max_buffers, "max_buffers")
        early_stores = preset.early_stores if self.early_stores is None else self.early_stores

        yield ImportLinalg()
        yield self._set_target()
        # This precedes canonicalization, because an absent input must not affect the frame.
        yield SplitVariants()
        yield FormKernels()
        yield CanonicalizeShapes()
        # This precedes fusion, which counts buffers, because a scalar needs none.
        if preset.simplify:
            yield Simplify()
        # This follows simplification, which merges equal values, and needs the functions whole.
        yield PairReductions()
        # This follows simplification, which leaves less to expand, and precedes fusion, which sizes
        # the chains.
        yield Expand(preset.simplify, self.flush_subnormals)
        # This follows expansion, so that a widening cast or a whole function can precede a
        # broadcast.
        yield Spread(hoist=preset.simplify)
        # A multiply-add needs three operands at once, which a limit on buffers may not allow.
        if preset.simplify and max_buffers is None:
            yield Contract()
        yield Fuse(preset.minimize, max_buffers, preset.short_chains, preset.in_place, early_stores)
        # This follows fusion, which puts several expansions into one chain.
        if preset.simplify:
            yield Share()
        # The tile size follows from the steps, and everything below follows from the tile size.
        yield PlanKernel(
            preset.equal_slots,
            max_buffers,
            preset.in_place,
            early_stores,
            candidates=self.candidates,
        )
        yield ConvertBcastToUb()
        yield AssignBuffers()
        # This follows buffer assignment, and precedes synchronization, which orders the transfers
        # like any other work.
        yield StageTransfers()
        yield MergeDrains()
        # This follows staging, which moves whole tiles, and precedes synchronization, which orders
        # copies.
        yield LegalizeTransfers()
        yield InsertSync()
        yield ModuloSchedule(preset.max_versions, preset.reorder)
        yield ExpandSchedule()
        # This follows scheduling, since an event that is redundant with one version of a buffer may
        # be needed with double buffering.
        yield PruneEvents()
        yield LowerEvents()
        # This is last, because the number of versions changes the sizes.
        yield AssignAddresses()

    def _settings(self, module: ModuleOp) -> ModuleOp:
        """Returns a scratch module that has the attributes of `module`, with the target set."""
        holder = target_holder(module)
        inherited = {} if holder is None else {TARGET: holder.attributes[TARGET]}
        settings = ModuleOp([], module.attributes | inherited)
        settings.location = module.location
        upgrade(settings)
        # All operators of a module share its target, so the existing kernels are checked against
        # it.
        kernels = [each.clone() for each in ub.kernels(module) if target_holder(each) is holder]
        settings.body.block.add_ops(kernels)
        self._set_target().run_on_module(settings)
        return settings

    def _set_target(self) -> SetTarget:
        counts = count_of(self.ub_bytes, "ub_bytes"), count_of(self.cores, "cores")
        return SetTarget(target_name(self.target), *counts)


def steps_of(pipeline: Pipeline, after: object) -> list[ModulePass]:
    """Returns the pipeline's passes, with those that a caller adds and any prerequisites."""
    ours = list(pipeline.passes())
    added = passes_of(after, [each.name for each in ours])
    return with_prerequisites(step for each in ours for step in (each, *added.get(each.name, ())))


def run_steps(
    steps: Sequence[ModulePass],
    ctx: Context,
    module: ModuleOp,
    progress: Progress = silent,
    instrumentation: Instrumentation = _uninstrumented,
    part: slice = _ALL,
) -> None:
    """Runs `steps[part]`. It adds no pass, so `steps` must include their prerequisites."""
    for done, step in list(enumerate(steps))[part]:
        progress(step.name, done / len(steps))
        try:
            with instrumentation(step, module):
                run_pass(step, ctx, module)
                if step.name not in PASSES:
                    # A host compiler's pass may write our attributes in any version's spelling.
                    respell(module)
        except DiagnosticException as error:
            raise error_at(module, f"{step.name} failed: {error}") from None


PASSES: dict[str, type[ModulePass]] = {
    each.name: type(each) for each in [*Pipeline().passes(), Specialize(), Pipeline()]
}
