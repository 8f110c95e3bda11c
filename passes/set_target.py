"""Records the target on the module, where every later pass finds it."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from bcast.dialects.records import set_target, target_of, target_settings
from bcast.targets.load import load_target


@dataclass(frozen=True)
class SetTarget(ModulePass):
    """An option that is left out keeps the module's setting."""

    name = "bcast-set-target"

    target: str | None = None
    ub_bytes: int | None = None
    cores: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        name = target_of(op).name if self.target is None else self.target
        given = {"ub_bytes": self.ub_bytes, "cores": self.cores}
        overrides = target_settings(op) | {k: v for k, v in given.items() if v is not None}
        overrides.pop("name", None)
        load_target(name, **overrides)
        set_target(op, {"name": name, **overrides})
