"""Says how a project becomes a shared library for PyTorch. `setup.py` runs this file alone."""

import os
import sys

CPU_LINKER_FLAGS = ["-Wl,-Bsymbolic,--version-script=exports.map"] * (sys.platform == "linux")
"""With these, a library calls its own CPU model, even if CANN or another model is loaded too."""


def cmake_commands(project: str, build: str, name: str, device: str) -> list[list[str]]:
    """Returns the commands that make `lib<name>` for `device`, in the folder `build`.

    For the CPU, that folder must hold the project's `exports.map`.
    """
    options = [
        f"-DBCAST_CPU={'ON' if device == 'cpu' else 'OFF'}",
        f"-DCMAKE_BUILD_TYPE={os.environ.get('CMAKE_BUILD_TYPE', 'Release')}",
        "-DBUILD_SHARED_LIBS=ON",
    ]
    if device == "cpu":
        options += [f"-DCMAKE_SHARED_LINKER_FLAGS={flags}" for flags in CPU_LINKER_FLAGS]
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 1)
    return [
        ["cmake", "-S", project, "-B", build, *options],
        ["cmake", "--build", build, "--target", name, "-j", jobs],
    ]
