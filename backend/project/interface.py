"""An operator's C interface: its names, its functions, and the header that declares them."""

from collections.abc import Container, Sequence

from bcast.backend.identifiers import Namer, identifier_stem, string_literal
from bcast.backend.project.connection import Connection
from bcast.backend.scalars import cpp_type
from bcast.backend.variants import Variant
from bcast.backend.writer import Writer
from bcast.dialects.elements import BF16, F16, Element
from bcast.dialects.locations import error_at
from bcast.dialects.shapes import Shape, is_static, show
from bcast.dialects.signature import Attr, Input, Output, Parameter, Signature

_ROLES = {Input: "in", Attr: "attr", Output: "out"}


class Interface:
    """Every name has a suffix, so none can be a keyword, a macro or a system header."""

    def __init__(
        self,
        signature: Signature,
        others: Sequence[Signature] = (),
        file_stem: str = "",
        connection: Connection | None = None,
    ):
        """`signature` has the default types, and `others` are the operator in its other types."""
        self.signature, self.signatures = signature, [signature, *others]
        self.stem = stem = identifier_stem(signature.name)
        self.file_stem = file_stem = file_stem or stem
        self.kernel_file = f"{file_stem}.asc"
        self.header_file = f"{file_stem}_api.h"
        self.host_file = f"{file_stem}_host.cpp"
        self.infer_shape, self.launch = f"{stem}_infer_shape", f"{stem}_launch"
        self.connection = connection
        self.workspace_size, self.connect = f"{stem}_workspace_size", f"{stem}_connect"
        """An operator has these two only if it has a connection."""
        namer = Namer()
        self.names = {p.name: namer.name(p.name, _ROLES[type(p)]) for p in signature.parameters}
        """The C name of each parameter."""
        self.operands: list[Parameter] = [*signature.given_inputs, *signature.given_attrs]
        """What both functions take first."""
        self._positions = {p.name: position for position, p in enumerate(signature.parameters)}

    @staticmethod
    def of(variants: Sequence[Variant], file_stem: str = "") -> "Interface":
        signature, *others = (variant.signature for variant in variants)
        for attr in signature.attrs:
            if attr.element in (F16, BF16):
                cause = f"C has no type for '{attr.name}', which is {attr.element.name}"
                raise error_at(variants[0].host, cause, "make it f32, or a tensor of rank 0")
        return Interface(signature, others, file_stem, Connection.of(variants))

    def elements(self, parameter: Parameter) -> list[Element]:
        """Its type in each variant."""
        position = self._positions[parameter.name]
        return [each.parameters[position].element for each in self.signatures]

    def varies(self, parameter: Parameter) -> bool:
        return len(set(self.elements(parameter))) > 1

    def aliased_input(self, output: Output) -> Input | None:
        """The input whose memory the caller may pass for `output`, in some variant."""
        position = self.signature.outputs.index(output)
        if any(each.aliased_input(each.outputs[position]) for each in self.signatures):
            return next(p for p in self.signature.inputs if p.name == output.inplace)
        return None

    def declare_infer_shape(self, out: Writer, tail: str, unused: Container[str] = ()) -> None:
        parameters = [*(self.declaration(p, unused) for p in self.operands), "bcast_shape* shape"]
        out.listing(f"bcast_status {self.infer_shape}(", parameters, f"){tail}")

    def declare_launch(self, out: Writer, tail: str, unused: Container[str] = ()) -> None:
        parameters = [
            self.declaration(p, unused) for p in (*self.operands, *self.signature.outputs)
        ]
        parameters += ["bcast_ring* ring"] * (self.connection is not None)
        out.listing(f"bcast_status {self.launch}(", [*parameters, "void* stream"], f"){tail}")

    def declare_workspace_size(self, out: Writer, tail: str) -> None:
        out.line(f"bcast_status {self.workspace_size}(size_t* bytes){tail}")

    def declare_connect(self, out: Writer, tail: str) -> None:
        assert self.connection is not None
        shared = (f"const bcast_tensor* {self.names[name]}" for name in self.connection.shared)
        rest = "void* workspace", "size_t workspace_bytes", "bcast_ring** ring"
        out.listing(f"bcast_status {self.connect}(", ["void* comm", *shared, *rest], f"){tail}")

    def declaration(
        self, parameter: Parameter, unused: Container[str], as_member: bool = False
    ) -> str:
        if isinstance(parameter, Attr):
            of = "const char*" if parameter.choices else cpp_type(parameter.element.type)
        else:
            of = f"const bcast_tensor{'_list' * (parameter.is_list and not as_member)}*"
        name = self.names[parameter.name]
        return f"{of} /* {name} */" if parameter.name in unused else f"{of} {name}"


def dtype_constant(element: Element) -> str:
    return f"BCAST_{element.name.upper()}"


def shape_literal(shape: Shape) -> str:
    return f"{{{len(shape)}, {{{', '.join(map(str, shape))}}}}}"


def print_header(interface: Interface) -> str:
    out, signature = Writer(), interface.signature
    guard = f"BCAST_OP_{interface.stem}_H"
    out.comment(f"Generated by bcast: the C interface of {signature.name}.")
    out.line("//")
    width = max(map(len, interface.names.values()))
    for parameter in (*interface.operands, *signature.outputs):
        out.comment(f"{interface.names[parameter.name]:{width}}  {_summary(interface, parameter)}")
    if len(interface.signatures) > 1:
        out.line("//")
        variables = _type_variables(interface)
        sets = (", ".join(element.name for element in row) for row in zip(*variables, strict=True))
        out.comment(f"{', '.join(variables.values())} = {' | '.join(sets)}")
    common = "abi.h" if interface.connection is None else "ring/api.h"
    out.lines(f'#ifndef {guard}\n#define {guard}\n\n#include "bcast/{common}"\n\n')
    out.lines('#ifdef __cplusplus\nextern "C" {\n#endif\n\n')
    each = ", for each member in turn" * signature.has_lists
    out.comment(f"Gives the shape of every output{each}. Of the inputs, it reads only the shapes.")
    interface.declare_infer_shape(out, ";")
    out.gap()
    if interface.connection is not None:
        _declare_set_up(out, interface)
    out.comment(
        "Checks its arguments, and queues the kernel on `stream`, an aclrtStream. The caller sets "
        "the device beforehand, and synchronises the stream before it reads the outputs."
    )
    if interface.connection is not None:
        out.comment(
            "All ranks launch alike. The connected tensors must start where they did, and may be "
            "smaller. After synchronising, bcast_ring_status says whether the outputs are sound."
        )
    interface.declare_launch(out, ";")
    out.lines("\n#ifdef __cplusplus\n}\n#endif\n\n#endif")
    return out.text()


def _declare_set_up(out: Writer, interface: Interface) -> None:
    out.comment("Gives the device memory that a ring needs, at any shapes. Set the device first.")
    interface.declare_workspace_size(out, ";")
    out.gap()
    out.comment(
        "All ranks of `comm`, an HcclComm, call this together. It is null for one rank. The "
        "tensors are those that peers touch. They and the workspace must outlive `comm`."
    )
    interface.declare_connect(out, ";")
    out.gap()


def _type_variables(interface: Interface) -> dict[tuple[Element, ...], str]:
    """A name for each way in which a tensor's type runs through the variants."""
    varying = filter(interface.varies, interface.signature.parameters)
    runs = dict.fromkeys(tuple(interface.elements(p)) for p in varying)
    return {run: f"T{number}" if len(runs) > 1 else "T" for number, run in enumerate(runs, 1)}


def _summary(interface: Interface, parameter: Parameter) -> str:
    element, signature = parameter.element, interface.signature
    if isinstance(parameter, Attr) and parameter.choices:
        listed = [string_literal(each) for each in parameter.choices]
        return " | ".join(listed) + (
            "" if parameter.default is None else f", by default {listed[int(parameter.default)]}"
        )
    if isinstance(parameter, Attr):
        default = "" if parameter.default is None else f", by default {parameter.default!r}"
        return cpp_type(element.type) + default
    of = _type_variables(interface).get(tuple(interface.elements(parameter)), element.name)
    of = "a list of " * parameter.is_list + of
    if isinstance(parameter, Input):
        placed = "" if parameter.axes is None else f", broadcast as {show(parameter.aligned_shape)}"
        absent = "" if parameter.default is None else f", or null for {parameter.default!r}"
        return (
            of + (", one element" if parameter.scalar else show(parameter.shape) + placed) + absent
        )
    shared = interface.aliased_input(parameter)
    in_place = "" if shared is None else f", which may be {interface.names[shared.name]}"
    if offset := signature.offset_of(parameter):
        in_place = f", written by rank {'-' if offset > 0 else '+'} {abs(offset)}"
    if is_static(signature.output_shape):
        return of + show(signature.output_shape) + in_place
    return f"{of} in the shape from {interface.infer_shape}{in_place}"
