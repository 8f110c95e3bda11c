"""From a source to a compiled kernel."""

import operator
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from bcast.compiler.kernel import Kernel
from bcast.compiler.loading import fix_shapes, isolate_operator, load_module
from bcast.compiler.pipeline import Pipeline
from bcast.compiler.presets import DEFAULT_PRESET
from bcast.dialects.attribute_values import attribute_values
from bcast.dialects.registry import full_context
from bcast.dialects.shapes import Shape, is_static
from bcast.dialects.signature import Signature
from bcast.dialects.verification import verify
from bcast.frontend.specialize import bind_shapes
from bcast.passes.import_linalg import import_linalg
from bcast.support.errors import UsageError
from bcast.support.source import Source


def compile(
    source: str | PathLike[str] | ModuleOp,
    *,
    op: str | None = None,
    target: str | PathLike[str] | None = None,
    preset: str = DEFAULT_PRESET,
    dtype: str | Mapping[str, str] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    attrs: Mapping[str, float | str] | None = None,
    absent: Collection[str] = (),
    dynamic: bool = False,
    ub_bytes: int | None = None,
    cores: int | None = None,
    max_buffers: int | None = None,
    early_stores: bool | None = None,
) -> Kernel:
    """Compile one operator from `.bcast` or MLIR text, from a file, or from a module.

    The options are those of the `bcast` command. A module is left as it is. Every failure is a
    `BcastError`.
    """
    text = None
    if isinstance(source, str):
        text = Source.from_text("<source>", source)
    elif not isinstance(source, ModuleOp):
        text = Source.from_file(Path(source))
    dtypes = {"": dtype} if isinstance(dtype, str) else dtype or {}
    if isinstance(target, PathLike):
        # A path is a file, even one with the name of a built-in target.
        target = os.path.join(os.curdir, target)  # noqa: PTH118
    ctx = full_context()
    with nullcontext() if text is None else text.quoted_in_errors():
        if text is None:
            assert isinstance(source, ModuleOp)
            module = source.clone()
            verify(module)
        else:
            module = load_module(ctx, text, op, dtypes)
        entry = isolate_operator(module, op)
        if import_linalg(entry):
            # What it called is now part of it.
            isolate_operator(module, entry.sym_name.data)
        given = {name: _shape(name, shape) for name, shape in (shapes or {}).items()}
        values = attribute_values(Signature.of(entry), attrs or {})
        example = {p.name: p.shape for p in bind_shapes(entry, given, values).given_inputs}
        if not dynamic:
            fix_shapes(entry, given)
        formula = entry.clone() if entry.function_type.outputs.data else None
        Pipeline(target, preset, ub_bytes, cores, max_buffers, early_stores).apply(ctx, module)
        verify(module)
        known = {name: shape for name, shape in example.items() if is_static(shape)}
        return Kernel(module, formula, known, attrs or {}, absent)


def _shape(name: str, extents: Sequence[int]) -> Shape:
    try:
        return tuple(map(operator.index, extents))
    except TypeError:
        raise UsageError(f"the shape of '{name}' must be integers, not {extents!r}") from None
