"""Makes our dialects known to an xDSL context."""

from xdsl.context import Context
from xdsl.dialects import get_all_dialects

from bcast.dialects.bcast import bcast_dialect
from bcast.dialects.comm import COMM
from bcast.dialects.cube import CUBE
from bcast.dialects.pipe import PipeDialect
from bcast.dialects.ub import UB

_BUILT_ON = ("builtin", "func", "arith", "scf")


def register(ctx: Context) -> None:
    """Add our dialects to `ctx`, with the upstream dialects that their IR uses.

    Upstream's `ub` dialect keeps working, whether it is registered before or after.
    """
    upstream = get_all_dialects()
    ours = {
        "bcast": bcast_dialect,
        "pipe": lambda: PipeDialect,
        "cube": lambda: CUBE,
        "comm": lambda: COMM,
    }
    for name, factory in ({name: upstream[name] for name in _BUILT_ON} | ours).items():
        if name not in ctx.registered_dialect_names:
            ctx.register_dialect(name, factory)
    # Loading the ops one by one leaves the name `ub` to upstream.
    if not set(UB.operations) & set(ctx.loaded_ops):
        for op in UB.operations:
            ctx.load_op(op)
        for attribute in UB.attributes:
            ctx.load_attr_or_type(attribute)


def full_context(allow_unregistered: bool = False) -> Context:
    """A context with our dialects and, loaded on demand, all of xDSL's."""
    ctx = Context(allow_unregistered=allow_unregistered)
    for name, factory in get_all_dialects().items():
        ctx.register_dialect(name, factory)
    register(ctx)
    return ctx
