"""Builds a hand-written program against the CPU model.

The model's headers are precompiled and its library is compiled once for each chip. Each of the
user's files is then preprocessed, translated to plain C++ and compiled. The preprocessed text holds
every header that the file includes, so it also tells whether a cached object is still right.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bcast.backend.project.cmake import is_for_rings, print_chip_header
from bcast.backend.project.runtime import runtime_files
from bcast.sim.cpp.toolchain import BuildError, BuildStep, words_of
from bcast.sim.handwritten.diagnostics import as_error, explain, missing_header, problems_of
from bcast.sim.handwritten.translation import Translation
from bcast.support.errors import InputError
from bcast.targets.model import Target

_PRELUDE = "handwritten/prelude.h"
_SUFFIXES = (".asc", ".cpp", ".cc", ".cxx")

_MOST_ATTEMPTS = 4
"""One error in a template can hide another, so a file may need compiling again."""

_LENIENT = ("-w", "-fpermissive", "-Wno-narrowing")
"""The vendor's compiler accepts code that g++ refuses by default."""

_VENDOR_HEADER = re.compile(
    r"(?:kernel_\w+|tikicpulib|securec|cpu_debug_launch|graph/c_types|acl/acl_(?:base|rt)"
    r"|(?:adv_api|ascendc|basic_api|impl|kernel_tiling|lib|simt_api|utils)(?:/\w+)+)\.h"
)
"""The prelude has all that the model knows of these, so an empty file stands in for each."""

_USUAL_HEADERS = (
    "kernel_operator.h",
    "kernel_tiling/kernel_tiling.h",
    "ascendc/host_api/tiling/template_argument.h",
    "tikicpulib.h",
)
"""These stand in from the start, and the others once the preprocessor has missed them."""


@dataclass(frozen=True)
class ProgramSources:
    """The user's files make one program, with these macros and folders of headers."""

    files: Sequence[Path]
    defines: Sequence[str] = ()
    include_folders: Sequence[Path] = ()


def build_program(sources: ProgramSources, target: Target) -> Path:
    """Returns the cached program, or raises an `InputError` that says why it does not build."""
    for file in sources.files:
        _require_source(file)
    model = _model_files(target)
    number = re.sub(r"\D", "", target.npu_arch)
    flags = ["-DBCAST_CPU_HANDWRITTEN", f"-D__NPU_ARCH__={number}"]
    flags += "-Ihandwritten", "-Istand-ins"
    library = BuildStep.of_units(["-O2", *flags], model, model)
    # With optimization, a function that lacks its return statement would crash.
    flags += "-O0", *_LENIENT
    prelude = {f"{_PRELUDE}.gch": BuildStep(flags, ["-xc++-header", _PRELUDE], model)}
    options = [f"-D{each}" for each in sources.defines]
    options += (f"-I{folder.absolute()}" for folder in sources.include_folders)
    # Given a plain -include, Clang would take the precompiled header, which it cannot relocate.
    options += "-E", "-fpch-preprocess", f"-Wp,-include,{_PRELUDE}", "-xc++"
    try:
        objects = []
        for file in sources.files:
            text = _preprocess(flags, [*options, str(file.absolute())], model, prelude)
            objects.append(_compile(Translation(text), flags, prelude))
        return BuildStep.linking([*objects, library], words_of("LDFLAGS")).product()
    except BuildError as error:
        raise explain(error) from None


def _preprocess(
    flags: Sequence[str],
    inputs: Sequence[str],
    model: Mapping[str, str],
    prelude: Mapping[str, BuildStep],
) -> str:
    """Returns a file's preprocessed text, with an empty stand-in for each vendor header."""
    headers = set(_USUAL_HEADERS)
    while True:
        files = {**model, **{f"stand-ins/{name}": "" for name in headers}}
        try:
            return BuildStep(flags, inputs, files, prelude).run().decode(errors="surrogateescape")
        except BuildError as error:
            name = missing_header(error)
            if name is None or name in headers or not _VENDOR_HEADER.fullmatch(name):
                raise
            headers.add(name)


def _compile(
    translation: Translation, flags: Sequence[str], prelude: Mapping[str, BuildStep]
) -> BuildStep:
    """Returns a step that has compiled the file, once its unbuildable device functions refuse."""
    first_error = None
    for _ in range(_MOST_ATTEMPTS):
        step = BuildStep(flags, ["-c", "unit.ii"], {"unit.ii": translation.text()}, prelude)
        try:
            step.product()
            return step
        except BuildError as error:
            first_error, problems = first_error or error, problems_of(error)
            if outside := [each for each in problems if not translation.refuse(each)]:
                raise as_error(outside) from None
    assert first_error is not None
    raise first_error


def _require_source(file: Path) -> None:
    if file.suffix.lower() not in _SUFFIXES:
        fix = "give .asc and .cpp files; for a .bcast or .mlir file, use 'bcast run'"
        raise InputError(f"{file} is not a C++ source file", fix=fix)
    if not file.is_file():
        raise InputError(f"cannot read {file}: there is no such file")


def _model_files(target: Target) -> dict[str, str]:
    """Returns the model without the Cube and the ring, which hand-written kernels may not use."""
    files = {
        name: text
        for name, text in runtime_files("cpu", "handwritten").items()
        if not is_for_rings(name) and not name.startswith(("cpu/model/cube_", "cpu/kernel_"))
    }
    files["bcast/narrow_floats.h"] = runtime_files("bcast")["bcast/narrow_floats.h"]
    files["cpu/model/chip.h"] = print_chip_header(target, target)
    return files
