"""Runs the system's C++ compiler, and caches what it makes by the content of its inputs."""

import atexit
import hashlib
import logging
import os
import shlex
import shutil
import subprocess
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import wait
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from bcast.backend.project.cmake import CPU_FLAGS
from bcast.sim.cpp.cache import Cache, user_cache
from bcast.support.background import in_background, processors
from bcast.support.errors import InputError
from bcast.support.workspace import workspace

UNIT_SUFFIXES = (".asc", ".cpp")
_MOST_LINES_SHOWN = 30
_PROCESSORS = threading.BoundedSemaphore(processors())


class BuildError(InputError):
    """The compiler has refused its input. `output` is all that it said."""

    def __init__(self, compiler: str, output: bytes):
        heading = f"{compiler} could not build the project:"
        super().__init__("\n  ".join([heading, *excerpt(output)]))
        self.output = output.decode(errors="replace")


class CachedStep:
    """Commands make the file `made`, from `sources` and from the products of earlier steps.

    The result is made again if the first command's program changes, or anything else `installed`.
    """

    def __init__(
        self,
        commands: Sequence[Sequence[str]],
        made: str,
        sources: Mapping[str, str],
        products: Mapping[str, "CachedStep"] | None = None,
        installed: Sequence[Path] = (),
    ):
        self._commands, self._made = commands, made
        self._files = {n: text.encode(errors="surrogateescape") for n, text in sources.items()}
        self._products = products or {}
        self._product: Path | None = None
        tools = [(str(path), _version(path)) for path in (Path(commands[0][0]), *installed)]
        keys = [(name, step.key) for name, step in self._products.items()]
        digest = hashlib.sha256(ascii((tools, commands, keys)).encode())
        for name, content in sorted(self._files.items()):
            digest.update(ascii((name, len(content))).encode() + content)
        self.key: str = digest.hexdigest()

    def product(self) -> Path:
        """Returns the file in the cache, after making it if it is not there."""
        if self._product is None:
            try:
                builds = _builds()
                self._product = builds.find(self.key) or self._make_once(builds)
            except OSError as error:
                raise InputError(f"cannot build the project: {error}") from None
        return self._product

    def _make_once(self, builds: Cache) -> Path:
        with builds.reserving(self.key):
            return builds.find(self.key) or builds.keep(self.key, self.run())

    def run(self) -> bytes:
        """Returns the content of the file, made afresh. The earlier steps run side by side."""
        started = {name: in_background(step.product) for name, step in self._products.items()}
        wait(started.values())
        products = {name: each.result() for name, each in started.items()}
        with _PROCESSORS, workspace() as scratch:
            for folder in {Path(name).parent for name in (*self._files, *products)}:
                (scratch.folder / folder).mkdir(parents=True, exist_ok=True)
            for name, content in self._files.items():
                (scratch.folder / name).write_bytes(content)
            for name, path in products.items():
                (scratch.folder / name).symlink_to(path)
            # Messages are read, so they must be in English and in ASCII.
            environment = {**os.environ, "LC_ALL": "C"}
            for command in self._commands:
                with scratch.running(command, environment, stderr=subprocess.PIPE) as program:
                    _, errors = program.communicate()
                if program.returncode != 0:
                    break
            if program.returncode != 0 or not (product := scratch.folder / self._made).is_file():
                raise BuildError(command[0], errors)
            return product.read_bytes()


class BuildStep(CachedStep):
    """One call of the C++ compiler makes one file.

    CXXFLAGS comes after `defaults`, and so overrides them. `inputs` come last.
    """

    def __init__(
        self,
        defaults: Sequence[str],
        inputs: Sequence[str],
        sources: Mapping[str, str],
        products: Mapping[str, CachedStep] | None = None,
    ):
        flags = ["-std=c++17", *defaults, *words_of("CXXFLAGS"), *CPU_FLAGS, "-Icpu"]
        command = [*_compiler(), *flags, *inputs, "-o", "product"]
        super().__init__([command], "product", sources, products)

    @staticmethod
    def of_units(
        flags: Sequence[str], names: Iterable[str], sources: Mapping[str, str]
    ) -> "BuildStep":
        """Returns a step that compiles these files as one, and so reads their headers once."""
        units = sorted(name for name in names if name.endswith(UNIT_SUFFIXES))
        text = "".join(f'#include "{name}"\n' for name in units)
        return BuildStep(flags, ["-c", "all.cpp"], {**sources, "all.cpp": text})

    @staticmethod
    def linking(
        objects: Iterable["BuildStep"], options: Sequence[str] = (), files: Mapping[str, str] = {}
    ) -> "BuildStep":
        """Returns a step that links the products of these steps. `options` may name `files`."""
        products = {f"{number}.o": step for number, step in enumerate(objects)}
        return BuildStep([], [*products, *options], files, products)


def _version(installed: Path) -> tuple[int, int] | None:
    status = installed.stat() if installed.exists() else None
    return status and (status.st_size, status.st_mtime_ns)


def excerpt(output: bytes) -> list[str]:
    """Returns the start of what a compiler or a program said."""
    lines = output.decode(errors="replace").strip().splitlines()
    return lines if len(lines) <= _MOST_LINES_SHOWN else [*lines[:_MOST_LINES_SHOWN], "..."]


def words_of(variable: str) -> list[str]:
    """Returns the words of an environment variable, split as a shell would split them."""
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise InputError(f"cannot read ${variable}: {error}") from None


def _compiler() -> list[str]:
    name, *options = words_of("CXX") or ["c++"]
    if (path := shutil.which(name)) is None:
        raise InputError(
            f"the CPU model needs a C++17 compiler, and '{name}' was not found",
            fix="install g++ or clang++ (on Debian or Ubuntu: apt install g++), or name one in "
            "CXX; 'bcast run --engine sim' needs none",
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
