"""The files around a kernel that make it a project, for CANN or for a CPU."""

from functools import cache
from pathlib import Path

from xdsl.dialects.func import FuncOp

from bcast.backend.project.cmake import print_chip_header, print_cmake
from bcast.backend.project.host import print_host
from bcast.backend.project.interface import Interface, print_header
from bcast.backend.project.sample import print_sample
from bcast.dialects.records import target_of

_RUNTIME = Path(__file__).parent.parent / "runtime"


def project_sources(host: FuncOp, ascendc: str) -> dict[str, str]:
    """The text of each file by its relative path. Those in folders serve any operator."""
    interface, target = Interface.of(host), target_of(host)
    runtime = _runtime_files() | {"cpu/model/chip.h": print_chip_header(target)}
    return {
        interface.kernel_file: ascendc,
        interface.header_file: print_header(interface),
        interface.host_file: print_host(interface, host),
        "main.cpp": print_sample(interface),
        "CMakeLists.txt": print_cmake(interface, target, runtime),
        **runtime,
    }


@cache
def _runtime_files() -> dict[str, str]:
    paths = sorted(path for path in _RUNTIME.rglob("*") if path.suffix in (".h", ".cpp"))
    return {p.relative_to(_RUNTIME).as_posix(): p.read_text(encoding="utf-8") for p in paths}
