"""Prints the function through which plain C++ launches a kernel, which only CANN can compile."""

from xdsl.dialects.func import FuncOp

from bcast.backend.identifiers import Namer, identifier_stem
from bcast.backend.scalars import ScalarPrinter, cpp_type
from bcast.backend.writer import Writer
from bcast.dialects import ub
from bcast.dialects.elements import element_of
from bcast.dialects.names import name_of

LAUNCH_MACRO = """\
// The CPU build brings its own spelling of a launch.
#ifndef BCAST_LAUNCH
#define BCAST_LAUNCH(kernel, blocks, stream) kernel<<<blocks, 0, stream>>>
#endif"""


def launched_kernels(host: FuncOp) -> list[FuncOp]:
    return list(dict.fromkeys(op.kernel for op in host.walk() if isinstance(op, ub.LaunchOp)))


def kernel_name(kernel: FuncOp) -> str:
    return f"{identifier_stem(kernel.sym_name.data.removesuffix('.kernel'))}_kernel"


def launcher_name(kernel: FuncOp) -> str:
    return f"{identifier_stem(kernel.sym_name.data)}_enqueue"


def declare_launcher(out: Writer, kernel: FuncOp, tail: str) -> list[str]:
    """Print the head and then `tail`, and return the kernel's arguments.

    Tensors are `void*`, because plain C++ lacks some of their element types.
    """
    namer = Namer("blocks", "stream")
    scalars = ScalarPrinter(out, namer)
    parameters, arguments = ["uint32_t blocks", "void* stream"], []
    for argument in kernel.args:
        if isinstance(argument.type, ub.GmType):
            name = namer.name(name_of(argument) or f"arg{argument.index}", "ptr")
            parameters.append(f"void* {name}")
            arguments.append(f"static_cast<{element_of(argument.type).cpp}*>({name})")
        else:
            arguments.append(scalars.bind(argument))
            parameters.append(f"{cpp_type(argument.type)} {arguments[-1]}")
    out.listing(f"void {launcher_name(kernel)}(", parameters, f"){tail}")
    return arguments


def print_launcher(out: Writer, kernel: FuncOp) -> None:
    arguments = declare_launcher(out, kernel, "")
    with out.block():
        out.listing(f"BCAST_LAUNCH({kernel_name(kernel)}, blocks, stream)(", arguments, ");")
