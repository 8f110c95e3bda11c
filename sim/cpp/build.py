"""Builds a project for this CPU. Its runtime is compiled once for all operators."""

import re
from collections.abc import Mapping
from pathlib import Path

from bcast.backend.project.cmake import is_for_rings, is_for_samples
from bcast.backend.project.origin import without_origin
from bcast.backend.project.runtime import RuntimePart, runtime_with
from bcast.sim.cpp.toolchain import UNIT_SUFFIXES, BuildStep

SOURCE_SUFFIXES = (*UNIT_SUFFIXES, ".h", ".hpp", ".inc")

_VERSION = "bcast/version.h"

_PRECOMPILED = {
    "kernel_operator.h": "cpu/kernel_operator.h",
    "bcast/host.h": "bcast/host.h",
    "bcast/sample.h": "bcast/sample.h",
    "bcast/ring/ring.h": "bcast/ring/ring.h",
    "bcast/ring/rank.h": "bcast/ring/rank.h",
}
"""This has the path of each header that a printed file may start with."""
_FIRST_INCLUDE = re.compile(r'(?://.*\n|\n)*#include "(.*)"')

_RELOCATABLE = "-fPIC", "-fno-semantic-interposition"
"""With these, one object serves a program and a shared library, and is as fast in either."""
_PRINTED = "-Og", *_RELOCATABLE
"""Compared with `-O1`, a typical kernel compiles in 0.6 of the time, and runs 1.3 times as long."""
_OPTIMIZATION = {"cpu/": "-O2", "bcast/": "-O1", "bcast/sample.cpp": "-O1", "bcast/ring/": "-O0"}
"""The runtime is compiled in these parts."""


def build(sources: Mapping[str, str]) -> Path:
    """Returns the project's sample program."""
    return BuildStep.linking(objects_of(sources).values()).product()


def objects_of(sources: Mapping[str, str]) -> dict[str, BuildStep]:
    """Returns the step that compiles each part of the runtime and each printed file, by name."""
    sources = {
        name: without_origin(text)
        for name, text in _with_whole_runtime(sources).items()
        if name.endswith(SOURCE_SUFFIXES)
    }
    runtime = {name: text for name, text in sources.items() if "/" in name}
    objects = {}
    for part, level in _OPTIMIZATION.items():
        units = {
            n: runtime[n] for n in runtime if n.endswith(UNIT_SUFFIXES) and _part_of(n) == part
        }
        if units:
            files = _headers_for(part, runtime) | units
            objects[part] = BuildStep.of_units([level, *_RELOCATABLE], units, files)
    # Each unit has an object of its own, so an edited kernel leaves its host code compiled.
    headers = {name: text for name, text in sources.items() if not name.endswith(UNIT_SUFFIXES)}
    for unit in sorted(name for name in sources.keys() - headers if "/" not in name):
        files, precompiled = headers | {unit: sources[unit]}, _precompiled(sources[unit], runtime)
        objects[unit] = BuildStep(_PRINTED, ["-c", "-xc++", unit], files, precompiled)
    return objects


def _with_whole_runtime(sources: Mapping[str, str]) -> Mapping[str, str]:
    """Adds the parts of the runtime that a project of this version was written without.

    All projects then share one build of it, and an edited kernel may make any call of the model.
    A ring's part is built apart, so it is not added.
    """
    whole = runtime_with([part for part in RuntimePart if part is not RuntimePart.RING])
    return {**whole, **sources} if sources.get(_VERSION) == whole[_VERSION] else sources


def _part_of(unit: str) -> str:
    if is_for_rings(unit):
        return "bcast/ring/"
    if is_for_samples(unit):
        return "bcast/sample.cpp"
    return "bcast/" if unit.startswith("bcast/") else "cpu/"


def _headers_for(path: str, runtime: Mapping[str, str]) -> dict[str, str]:
    """Returns the headers that a part of the runtime may include.

    Host code does not depend on the model, so one build of it serves every chip.
    """
    return {
        name: text
        for name, text in runtime.items()
        if not name.endswith(UNIT_SUFFIXES)
        and (is_for_rings(path) or not is_for_rings(name))
        and (is_for_rings(path) or path.startswith("cpu/") or not name.startswith("cpu/model/"))
    }


def _precompiled(unit: str, runtime: Mapping[str, str]) -> dict[str, BuildStep]:
    """Returns the step that precompiles the header with which `unit` starts, if it is one of ours.

    Reading that header takes longer than compiling most units. GCC takes the `.gch` file beside a
    header only where the result is the same, and other compilers ignore it.
    """
    first = _FIRST_INCLUDE.match(unit)
    if first is None or (path := _PRECOMPILED.get(first[1], "")) not in runtime:
        return {}
    headers = _headers_for(path, runtime)
    # GCC warns of `#pragma once` in the file that it is given, so another includes the header.
    headers["first.h"] = f'#include "{path}"\n'
    return {f"{path}.gch": BuildStep(_PRINTED, ["-xc++-header", "first.h"], headers)}
