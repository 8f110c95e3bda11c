"""Prints the tables by which host code checks a call: its modes, its tensors and their types."""

from collections.abc import Mapping, Sequence

from bcast.backend.identifiers import string_literal
from bcast.backend.project.call import CALL, CallStruct
from bcast.backend.project.interface import Interface, dtype_constant
from bcast.backend.writer import Writer
from bcast.shapes.signature import Input, Output


def print_modes(out: Writer, interface: Interface) -> None:
    """Prints code that turns each mode's string into the index of its choice."""
    for mode in (attr for attr in interface.signature.attrs if attr.choices):
        name, choices = interface.names[mode.name], ", ".join(map(string_literal, mode.choices))
        out.line(f"int64_t {name}_index = 0;")
        arguments = [string_literal(mode.name), name, f"{{{choices}}}", f"&{name}_index"]
        out.listing("BCAST_TRY(bcast::ChooseMode(", arguments, "));")


def print_type_choice(out: Writer, interface: Interface) -> dict[str, str]:
    """Prints code that chooses the instantiation from the tensors' types.

    Return, by name, the C++ for the type that each tensor whose type varies must then have.
    """
    signature = interface.signature
    tensors: list[Input | Output] = [*signature.given_inputs, *signature.outputs]
    if not (varying := list(filter(interface.varies, tensors))):
        return {}
    with out.block("static const bcast_dtype kTypes[] =", ";"):
        for number, row in enumerate(zip(*map(interface.elements, varying), strict=True)):
            out.listing("", list(map(dtype_constant, row)), f",  // instantiation {number}")
    typed = [f"{{{string_literal(p.name)}, {interface.names[p.name]}}}" for p in varying]
    out.listing("const bcast::Typed typed[] = {", typed, "};")
    out.line("int instantiation = 0;")
    out.line("BCAST_TRY(bcast::ChooseInstantiation(typed, kTypes, &instantiation));")
    out.line(f"const bcast_dtype* types = &kTypes[{len(varying)} * instantiation];")
    out.gap()
    return {p.name: f"types[{column}]" for column, p in enumerate(varying)}


def print_tensor_checks(
    out: Writer, interface: Interface, call: CallStruct, chosen: Mapping[str, str]
) -> None:
    """Prints and checks the tables of tensors. `chosen` is the result of `print_type_choice`."""

    def dtype(tensor: Input | Output) -> str:
        return chosen.get(tensor.name, dtype_constant(tensor.element))

    signature, outputs = interface.signature, []
    if inputs := [f"{{&{call.tensor(p)}, {dtype(p)}}}" for p in signature.given_inputs]:
        out.listing("const bcast::Input inputs[] = {", inputs, "};")
    for output in signature.outputs:
        shared = interface.aliased_input(output)
        tensors = (f"&{call.tensor(each)}" for each in (output, shared) if each)
        outputs.append((output.name, interface.names[output.name], dtype(output), *tensors))
    table(out, "bcast::Output", "outputs", outputs)
    tables = f"{'inputs' if inputs else '{}'}, outputs"
    if signature.is_strided:
        out.uses.includes.add("bcast/overlap.h")
        tables += ", bcast::kStridedOverlap"
    out.line(f"BCAST_TRY(bcast::CheckTensors({tables}));")
    if interface.has_workspace:
        out.line(f"BCAST_TRY({CALL}.workspace.Bind(workspace, workspace_bytes, {tables}));")


def table(out: Writer, of: str, name: str, rows: Sequence[tuple[str, ...]]) -> str:
    """Declares an array and returns its name, or returns `{}` if it is empty, which C++ forbids."""
    if not rows:
        return "{}"
    with out.block(f"const {of} {name}[] =", ";"):
        for title, *fields in rows:
            out.listing("{", [string_literal(title), *fields], "},")
    return name
