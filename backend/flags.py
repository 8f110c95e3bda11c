"""Prints a set or a wait, with the reason for it."""

from bcast.backend.scalars import ScalarPrinter
from bcast.dialects import pipe
from bcast.dialects.indices import constant_index


def print_flag(op: pipe.FlagUse, scalars: ScalarPrinter) -> None:
    flag, number = op.declaration, constant_index(op.id)
    call = "SetFlag" if isinstance(op, pipe.SetOp) else "WaitFlag"
    id_text = scalars.text(op.id) if number is None else f"EVENT_ID{number}"
    statement = f"{call}<HardEvent::{flag.hard_event}>({id_text});"
    if flag.across:
        own = flag.src if isinstance(op, pipe.SetOp) else flag.dst
        statement = f"CrossCore{call}<2, PIPE_{own.data.unit}>({scalars.text(op.id)});"
    why = ""
    if not _is_around_loop(op):
        why = f"{flag.hazard.data} {flag.reason.data}" if isinstance(op, pipe.WaitOp) else ""
    elif _is_first_of_run(op):
        scalars.out.gap()
        scalars.out.comment(
            "The first trips have no earlier trip to wait for."
            if isinstance(op, pipe.SetOp)
            else "No flag may stay set."
        )
    scalars.out.line(statement, why)


def _is_around_loop(op: pipe.FlagUse) -> bool:
    """Whether it primes or drains a flag that a loop beside it carries from trip to trip."""
    holders = [use.operation.parent_op() for use in op.flag.uses]
    in_loop = any(isinstance(each, pipe.ForOp) and each is not op.parent_op() for each in holders)
    return op.parent is op.declaration.parent and (in_loop or op.declaration.across is not None)


def _is_first_of_run(op: pipe.FlagUse) -> bool:
    earlier = op.prev_op
    while earlier is not None and (
        earlier.dialect_name() == "arith"
        or isinstance(earlier, pipe.CountOp | pipe.FlagOp | pipe.CounterOp)
    ):
        earlier = earlier.prev_op
    return type(earlier) is not type(op)
