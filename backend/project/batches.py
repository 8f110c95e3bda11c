"""Prints a `ub.batch` as a lambda that launches a batch, and a call that adds a member to it."""

from collections.abc import Callable

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, SSAValue

from bcast.backend.ascendc.scalars import Expression, ScalarPrinter, cpp_type
from bcast.dialects import ub
from bcast.dialects.utils.names import name_of


def print_batch(
    op: ub.BatchOp, scalars: ScalarPrinter, print_block: Callable[[Block], None], is_generic: bool
) -> None:
    """Prints the op. If it `is_generic`, its kernel is a template that `is_bf16` chooses from."""
    out, outside = scalars.out, dict(scalars.expressions)
    # The lambda outlives this member's tables, so it must hold values, and no way to find them.
    for value in _captured(op):
        if not (text := scalars.text(value)).isidentifier():
            is_tensor = isinstance(value.type, ub.GmType)
            name = scalars.bind_as(value, "ptr") if is_tensor else scalars.bind(value)
            out.line(f"const auto {name} = {text};")
    parameters = [
        f"const {cpp_type(each.type)}{'&' * (each is not op.count)}"
        + (f" {scalars.bind(each)}" if each.first_use else "")
        for each in op.body.block.args
    ]
    launch = scalars.namer.name("launch_batch")
    out.listing(f"const auto {launch} = [=](", parameters, ") -> bcast_status")
    with out.block(tail=";"):
        print_block(op.body.block)
        out.line("return BCAST_OK;")
    scalars.expressions.update(outside)
    entries = [_entry(value, scalars) for value in op.values]
    head = f"BCAST_TRY(batches->Add<{op.capacity}>("
    out.listing(head, [launch, "is_bf16" if is_generic else "false", *entries], "));")


def print_prefix_sum(op: ub.PrefixSumOp, scalars: ScalarPrinter) -> None:
    """Prints a call of the host library, and binds the results to the fields that it returns."""
    name = scalars.namer.name(f"{name_of(op.results[-1]) or 'prefix'}_sums")
    scalars.out.call(f"const auto {name} = bcast::PrefixSum", *map(scalars.text, op.operands))
    for result, field in zip(op.results, op.FIELDS, strict=True):
        scalars.expressions[result] = Expression(f"{name}.{field}")


def _captured(op: ub.BatchOp) -> list[SSAValue]:
    used = dict.fromkeys(value for each in op.body.walk() for value in each.operands)
    return [
        v for v in used if not (op.is_ancestor(v.owner) or isinstance(v.owner, arith.ConstantOp))
    ]


def _entry(value: SSAValue, scalars: ScalarPrinter) -> str:
    """Returns the value in exactly the type of its entry, which C++ deduces from it."""
    if isinstance(value.type, ub.GmType):
        return f"bcast::AddressOf({scalars.text(value)})"
    if isinstance(value.type, IndexType) and value.name_hint:
        return scalars.text(value)
    return f"static_cast<{cpp_type(value.type)}>({scalars.text(value)})"
