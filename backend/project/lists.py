"""Prints the C functions of an operator on lists, which call a function for each member."""

from collections.abc import Container, Sequence
from typing import TypeGuard

from bcast.backend.project.interface import DENSE, Interface
from bcast.backend.project.tables import print_modes, table
from bcast.backend.writer import Writer
from bcast.shapes.signature import Attr, Input, Output, Parameter

LOCALS = ("lists", "length", "member", "batches")
"""The printed functions use these names, so no parameter may take one."""


def declare_member_query(
    out: Writer, interface: Interface, name: str, unused: Container[str]
) -> None:
    """Declares what the query `name` calls for each member."""
    parameters = interface.query_parameters(name, unused, DENSE)
    out.listing(f"static bcast_status {name}_member(", parameters, ")")


def declare_member_launch(out: Writer, interface: Interface, unused: Container[str]) -> None:
    """Declares the launch of one member. Without `batches`, it only checks its arguments."""
    parameters = [*interface.launch_parameters(unused, DENSE), "bcast::Batches* batches"]
    out.uses.includes.add("bcast/batches.h")
    out.listing(f"static bcast_status {interface.launch}_member(", parameters, ")")


def print_list_query(out: Writer, interface: Interface, name: str) -> None:
    """Prints the query `name`. Each member has shapes of its own, and all share one workspace."""
    interface.declare_query(out, name, "")
    with out.block():
        _print_list_checks(out, interface, interface.operands)
        if shapes := interface.shape_functions.get(name):
            results = [f"{each} == nullptr ? nullptr : {each} + member" for each in shapes]
        else:
            out.line("BCAST_TRY(bcast::ClearSize(bytes));")
            results = ["bytes"]
        _print_each_member(out, interface, name, interface.operands, *results)
        out.line("return BCAST_OK;")


def print_list_launch(out: Writer, interface: Interface) -> None:
    """Prints `<op>_launch`, which checks all members and only then queues them."""
    given = [*interface.operands, *interface.signature.outputs]
    interface.declare_launch(out, "")
    with out.block():
        _print_list_checks(out, interface, given)
        print_modes(out, interface)
        out.comment("Nothing is queued until every member has passed its checks.")
        _print_each_member(out, interface, interface.launch, given, *interface.resources, "nullptr")
        out.line("BCAST_TRY(bcast::CheckMembersApart(lists, length));")
        out.line("bcast::Batches batches;")
        more = *interface.resources, "&batches"
        _print_each_member(out, interface, interface.launch, given, *more, check="batches.Next(")
        out.line("return batches.Finish();")


def print_end_of_checks(out: Writer) -> None:
    """Prints the statement at which the launch of a member ends if it is only to check."""
    with out.block("if (batches == nullptr)"):
        out.line("return BCAST_OK;")


def _print_list_checks(out: Writer, interface: Interface, given: Sequence[Parameter]) -> None:
    out.uses.includes.add("bcast/lists.h")
    lists = filter(_is_list, given)
    rows = [(p.name, interface.names[p.name], f"bcast::List::{_role(p)}") for p in lists]
    table(out, "bcast::List", "lists", rows)
    out.line("int64_t length = 0;")
    out.line("BCAST_TRY(bcast::CheckLists(lists, &length));")


def _role(tensor: Input | Output) -> str:
    if isinstance(tensor, Output):
        return "kOutput"
    return "kInput" if tensor.default is None else "kOptional"


def _print_each_member(
    out: Writer,
    interface: Interface,
    function: str,
    given: Sequence[Parameter],
    *more: str,
    check: str = "bcast::InMember(member, ",
) -> None:
    """Prints a loop that calls `function` for each member. Its status goes to `check`."""
    arguments = []
    for parameter in given:
        name = interface.names[parameter.name]
        arguments.append(f"bcast::Member({name}, member)" if _is_list(parameter) else name)
    call = f"BCAST_TRY({check}{function}_member("
    with out.block("for (int64_t member = 0; member < length; ++member)"):
        out.listing(call, [*arguments, *more], ")));")


def _is_list(parameter: Parameter) -> TypeGuard[Input | Output]:
    return not isinstance(parameter, Attr) and parameter.is_list
