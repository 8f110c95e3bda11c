"""Registers bcast with stock `xdsl-opt`, through the `xdsl.universe` entry point.

Every run of `xdsl-opt` in the environment imports this module, so it lists only names, and imports
the rest on demand.
"""

from dataclasses import dataclass
from functools import partial
from typing import IO, TYPE_CHECKING

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.universe import Universe
from xdsl.utils.frontend import Frontend
from xdsl.utils.target import Target

from bcast.dialects.registry import DIALECTS, register

if TYPE_CHECKING:
    from bcast.frontend.mlir.verbatim import Verbatim
    from bcast.support.source import Source

_PASS_NAMES = (
    "bcast-canonicalize-shapes",
    "bcast-contract",
    "bcast-expand",
    "bcast-fuse",
    "bcast-import-linalg",
    "bcast-pipeline",
    "bcast-plan",
    "bcast-set-target",
    "bcast-share",
    "bcast-simplify",
    "bcast-pair-reductions",
    "bcast-split-variants",
    "bcast-form-kernels",
    "bcast-spread",
    "convert-bcast-to-ub",
    "pipe-expand-schedule",
    "pipe-insert-sync",
    "pipe-lower-events",
    "pipe-modulo-schedule",
    "pipe-prune-events",
    "ub-assign-addresses",
    "ub-assign-buffers",
    "ub-specialize",
    "ub-legalize-transfers",
    "comm-stage-transfers",
    "comm-merge-drains",
)


@dataclass(frozen=True)
class BcastFrontend(Frontend):
    """This frontend reads the same input as `bcast-opt`: the language, or MLIR with our `ub` ops.

    `dtype` is a list such as `f16` or `"T=f16","U=i8"`.
    """

    name = "bcast"

    op: str | None = None
    dtype: tuple[str, ...] = ()

    def parse(self, ctx: Context, input: IO[bytes], input_name: str) -> ModuleOp:
        from bcast.compiler.loading import isolate_operator, load_module
        from bcast.frontend.mlir.verbatim import Verbatim
        from bcast.support.source import Source

        register(ctx)
        source = Source.from_stream(input_name, input)
        with source.quoted_in_errors():
            dtypes = self._types_by_variable()
            module = load_module(ctx, source, self.op, dtypes, verbatim := Verbatim())
            _share_resources(verbatim, source)
            if self.op is not None:
                isolate_operator(module, self.op)
        return module

    def _types_by_variable(self) -> dict[str, str]:
        from bcast.support.errors import given_twice

        given: dict[str, str] = {}
        for each in self.dtype:
            if (first := given.setdefault(each.rpartition("=")[0], each)) != each:
                raise given_twice("dtype", first, each)
        return {variable: each.rpartition("=")[2] for variable, each in given.items()}


def _share_resources(verbatim: "Verbatim", source: "Source") -> None:
    """Copies the file's resources into xDSL's table, from which `xdsl-opt` prints them."""
    from bcast.dialects.foreign.constants import shared_resources
    from bcast.frontend.mlir.verbatim import BUILTIN_RESOURCES

    for (section, group), entries in verbatim.resources.items():
        if (section, group) != BUILTIN_RESOURCES:
            cause = f"xdsl-opt would drop the {section} of '{group}'"
            raise source.error(source.text.index(verbatim.metadata[0]), cause, "use bcast-opt")
        for key, blob in entries.items():
            shared_resources().declare_resource(key)
            shared_resources().parse_resource(key, blob)


@dataclass(frozen=True)
class AscendC(Target):
    """This output format prints the compiled kernels as AscendC, for `xdsl-opt -t ascendc`."""

    name = "ascendc"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        from bcast.compiler.hosting import print_compiled
        from bcast.frontend.mlir.upgrade import upgrade

        upgrade(module)
        output.write(print_compiled(module))


def _pass(name: str) -> type[ModulePass]:
    from bcast.compiler.pipeline import PASSES

    return PASSES[name]


UNIVERSE = Universe(
    all_dialects=DIALECTS,
    all_passes={name: partial(_pass, name) for name in _PASS_NAMES},
    all_frontends={BcastFrontend.name: lambda: BcastFrontend},
    all_targets={AscendC.name: lambda: AscendC},
)
