"""Defines `compile`, which takes a source through the pipeline to a `Kernel`."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from os import PathLike

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.passes import ModulePass

from bcast.analysis.capabilities import MissingTypeError
from bcast.compiler.arguments import (
    by_name,
    callback_of,
    shapes_of,
    source_of,
    target_name,
    types_of,
)
from bcast.compiler.examples import known_shapes, split_by_member
from bcast.compiler.kernel import Kernel
from bcast.compiler.loading import (
    copy_of_formula,
    fix_shapes,
    internalize_callees,
    is_mlir,
    isolate_operator,
    load_module,
)
from bcast.compiler.pipeline import Pipeline, run_steps, steps_of
from bcast.compiler.presets import DEFAULT_PRESET
from bcast.compiler.strided import declare_strided
from bcast.dialects.bcast.attributes import FLUSH_SUBNORMALS
from bcast.dialects.bcast.signature import read_signature
from bcast.dialects.bcast.version import set_current_version
from bcast.dialects.registry import full_context
from bcast.dialects.verification import verify
from bcast.frontend.mlir.upgrade import upgrade
from bcast.shapes.attribute_values import attribute_values
from bcast.support.progress import Progress, silent
from bcast.support.source import Source


def compile(
    source: str | PathLike[str] | ModuleOp | Source,
    *,
    op: str | None = None,
    target: str | PathLike[str] | None = None,
    preset: str = DEFAULT_PRESET,
    dtype: object = None,
    shapes: Mapping[str, Sequence[int | str | None]] | None = None,
    attrs: Mapping[str, float | str] | None = None,
    absent: Collection[str] = (),
    dynamic: bool = False,
    ub_bytes: int | None = None,
    cores: int | None = None,
    max_buffers: int | None = None,
    early_stores: bool | None = None,
    flush_subnormals: bool = False,
    strided: bool = False,
    after: Mapping[str, Sequence[ModulePass]] | None = None,
    progress: Progress = silent,
) -> Kernel:
    """Compiles one operator from `.bcast` or MLIR text, from a file, or from a module.

    The options are those of the `bcast` command. `dtype` is a type, or a dict of types by type
    variable. `after` maps the name of one of our passes to extra passes that run after it, and
    `progress` is called before each pass. With `strided`, the result has the kernels that
    `<op>_launch_strided` uses for tensors that are not dense. A module that is passed in is not
    modified. Every failure is a `BcastError`.
    """
    text = None if isinstance(source, ModuleOp) else source_of(source)
    dtypes, given, attrs = types_of(dtype), shapes_of(shapes), by_name(attrs, "attrs")
    pipeline = Pipeline(
        target_name(target), preset, ub_bytes, cores, max_buffers, early_stores, candidates=True
    )
    steps, ctx = steps_of(pipeline, after), full_context()
    progress = callback_of(progress, "progress")
    with nullcontext() if text is None else text.quoted_in_errors():
        if text is None:
            assert isinstance(source, ModuleOp)
            module = source.clone()
            upgrade(module)
            verify(module)
        else:
            module = load_module(ctx, text, op, dtypes)
        entry = isolate_operator(module, op)
        internalize_callees(entry)
        # The import pass runs alone first, because the options refer to the signature that it
        # finds.
        run_steps(steps, ctx, module, progress, part=slice(1))
        # The import has inlined the functions that the operator called, so they can go.
        isolate_operator(module, entry.sym_name.data)
        set_current_version(module)
        signature = read_signature(entry)
        values = attribute_values(signature, attrs)
        first, *further = known_shapes(entry, given, values)
        if not dynamic:
            fix_shapes(entry, split_by_member(signature, given)[0])
        if flush_subnormals:
            # This is set on the function, and not on the pipeline, so that the reference sees it
            # too.
            entry.attributes[FLUSH_SUBNORMALS] = UnitAttr()
        formula = copy_of_formula(entry)
        if strided:
            declare_strided(entry)
        try:
            run_steps(steps, ctx, module, progress, part=slice(1, None))
        except MissingTypeError as error:
            if text is not None and not is_mlir(text):
                error.fix = f"{error.fix}{_other_types(text, signature.name, dtypes)}"
            raise
        verify(module)
        return Kernel(module, formula, first, attrs, absent, further)


def _other_types(text: Source, name: str, dtypes: Mapping[str, str]) -> str:
    """Returns the end of a fix, which says how to set the type variables that are fp8 otherwise."""
    from bcast.frontend.language.parser import parse
    from bcast.frontend.language.type_names import TypeResolver

    op = next(each for each in parse(text) if each.name.text == name)
    others = TypeResolver(text, op, dtypes).choices_without_fp8(op)
    options = (" or ".join(f"--dtype {v}={of}" for of in types) for v, types in others.items())
    return f", or pick another type with {', and '.join(options)}" if others else ""
