"""Builds a project's sample program with the system's compiler, and caches it by content."""

import atexit
import hashlib
import logging
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from bcast.backend.project.cmake import CPU_FLAGS, is_for_rings
from bcast.sim.cpp.cache import Cache, user_cache
from bcast.support.errors import InputError
from bcast.support.workspace import workspace

_UNIT_SUFFIXES = (".asc", ".cpp")
SOURCE_SUFFIXES = (*_UNIT_SUFFIXES, ".h", ".hpp", ".inc")
_MOST_LINES_SHOWN = 30


class _Step:
    """One call of the compiler, on `sources` or on the products of earlier steps."""

    def __init__(
        self,
        compiler: Sequence[str],
        defaults: list[str],
        inputs: list[str],
        sources: Mapping[str, str],
        objects: Sequence["_Step"] = (),
    ):
        # CXXFLAGS comes after `defaults`, and so overrides them.
        flags = ["-std=c++17", *defaults, *_words("CXXFLAGS"), *CPU_FLAGS, "-Icpu"]
        self._objects = {f"{each.key}.o": each for each in objects}
        self._command = [*compiler, *flags, *inputs, *self._objects]
        self._files = {n: text.encode(errors="surrogateescape") for n, text in sources.items()}
        installed = Path(compiler[0]).stat()
        digest = hashlib.sha256(
            ascii((installed.st_size, installed.st_mtime_ns, self._command)).encode()
        )
        for name, content in sorted(self._files.items()):
            digest.update(ascii((name, len(content))).encode() + content)
        self.key: str = digest.hexdigest()

    def product(self, builds: Cache) -> Path:
        return builds.find(self.key) or builds.keep(self.key, self._run(builds))

    def _run(self, builds: Cache) -> bytes:
        objects = {name: each.product(builds).read_bytes() for name, each in self._objects.items()}
        with workspace() as scratch:
            for name, content in (self._files | objects).items():
                (scratch.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch.folder / name).write_bytes(content)
            command, product = [*self._command, "-o", "product"], scratch.folder / "product"
            with scratch.running(command, dict(os.environ), stderr=subprocess.PIPE) as compiler:
                _, errors = compiler.communicate()
            if compiler.returncode != 0 or not product.is_file():
                heading = f"{command[0]} could not build the project:"
                raise InputError("\n  ".join([heading, *excerpt(errors)]))
            return product.read_bytes()


def build(sources: Mapping[str, str]) -> Path:
    """The program. What lies in the project's folders is compiled once for all operators."""
    compiler = _compiler()
    sources = {name: text for name, text in sources.items() if name.endswith(SOURCE_SUFFIXES)}
    runtime = {name: text for name, text in sources.items() if "/" in name}
    common = {name: text for name, text in runtime.items() if not is_for_rings(name)}
    objects = [_compile_together(compiler, "-O2", common.keys(), common)]
    if for_rings := runtime.keys() - common:
        objects.append(_compile_together(compiler, "-O0", for_rings, runtime))
    # Each unit has an object of its own, so an edited kernel leaves its host code compiled.
    headers = {name: text for name, text in sources.items() if not name.endswith(_UNIT_SUFFIXES)}
    for unit in sorted(name for name in sources.keys() - headers if "/" not in name):
        seen = headers | {unit: sources[unit]}
        objects.append(_Step(compiler, ["-O1"], ["-c", "-xc++", unit], seen))
    try:
        return _Step(compiler, [], [], {}, objects).product(_builds())
    except OSError as error:
        raise InputError(f"cannot build the project: {error}") from None


def _compile_together(
    compiler: Sequence[str], level: str, names: Iterable[str], sources: Mapping[str, str]
) -> _Step:
    """As one unit, which reads the standard headers once."""
    unit = "".join(
        f'#include "{name}"\n' for name in sorted(names) if name.endswith(_UNIT_SUFFIXES)
    )
    return _Step(compiler, [level], ["-c", "all.cpp"], {**sources, "all.cpp": unit})


def excerpt(output: bytes) -> list[str]:
    """The start of what a compiler or a program said."""
    lines = output.decode(errors="replace").strip().splitlines()
    return lines if len(lines) <= _MOST_LINES_SHOWN else [*lines[:_MOST_LINES_SHOWN], "..."]


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise InputError(f"cannot read ${variable}: {error}") from None


def _compiler() -> list[str]:
    name, *options = _words("CXX") or ["c++"]
    if (path := shutil.which(name)) is None:
        raise InputError(
            f"the cpp engine needs a C++17 compiler, and '{name}' was not found",
            fix="install g++ or clang++ (on Debian or Ubuntu: apt install g++), or name one in "
            "CXX; --engine sim needs none",
        )
    return [str(Path(path).absolute()), *options]


def _builds() -> Cache:
    try:
        return user_cache()
    except InputError as error:
        return _cache_of_this_process(error.cause)


@cache
def _cache_of_this_process(reason: str) -> Cache:
    fix = "fix: set BCAST_CACHE_DIR to a folder that only you can write"
    logging.getLogger("bcast").warning("warning: builds are not kept: %s\n%s", reason, fix)
    atexit.register((until_exit := ExitStack()).close)
    return Cache(until_exit.enter_context(workspace()).folder)
