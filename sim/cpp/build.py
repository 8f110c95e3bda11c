"""Builds a project's sample program with the system's compiler, and caches it by content.

A product is made in a scratch folder and renamed into the cache, so no run sees half of one.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from bcast.backend.project.cmake import CPU_FLAGS, is_for_rings
from bcast.support.cache import cache_folder
from bcast.support.errors import InputError

_UNIT_SUFFIXES = (".asc", ".cpp")
SOURCE_SUFFIXES = (*_UNIT_SUFFIXES, ".h", ".hpp", ".inc")
_MOST_LINES_SHOWN = 30
_MOST_PRODUCTS_KEPT = 1000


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
        objects.append(_cached(compiler, ["-O1"], ["-c", "-xc++", unit], seen))
    return _cached(compiler, [], list(map(str, objects)), {})


def _compile_together(
    compiler: Sequence[str], level: str, names: Iterable[str], sources: Mapping[str, str]
) -> Path:
    """As one unit, which reads the standard headers once."""
    unit = "".join(f'#include "{name}"\n' for name in sorted(names) if name.endswith(".cpp"))
    return _cached(compiler, [level], ["-c", "all.cpp"], {**sources, "all.cpp": unit})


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


def _cache_folder() -> Path:
    folder = cache_folder("cpp")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder)
    except OSError as error:
        cause = f"cannot keep builds in {folder}: {error.strerror}"
        raise InputError(cause, fix="set BCAST_CACHE_DIR to a folder that you can write") from None
    return folder


def _cached(
    compiler: Sequence[str], defaults: list[str], inputs: list[str], sources: Mapping[str, str]
) -> Path:
    """The product of one command. CXXFLAGS comes after `defaults`, and so overrides them."""
    command = [
        *compiler,
        "-std=c++17",
        *defaults,
        *_words("CXXFLAGS"),
        *CPU_FLAGS,
        "-Icpu",
        *inputs,
    ]
    installed = Path(compiler[0]).stat()
    key = hashlib.sha256(ascii((installed.st_size, installed.st_mtime_ns, command)).encode())
    files = {name: text.encode(errors="surrogateescape") for name, text in sorted(sources.items())}
    for name, content in files.items():
        key.update(ascii((name, len(content))).encode() + content)
    product = _cache_folder() / f"{key.hexdigest()}.out"
    with suppress(FileNotFoundError):
        os.utime(product)
        return product
    try:
        _compile(command, files, product)
    except OSError as error:
        raise InputError(f"cannot build in {product.parent}: {error.strerror}") from None
    _forget_oldest(product.parent)
    return product


def _compile(command: list[str], files: Mapping[str, bytes], product: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="building-", dir=product.parent) as scratch:
        for name, content in files.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(content)
        ended = subprocess.run(
            [*command, "-o", "product"], cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True
        )
        if ended.returncode != 0 or not Path(scratch, "product").is_file():
            heading = f"{command[0]} could not build the project:"
            raise InputError("\n  ".join([heading, *excerpt(ended.stderr)]))
        Path(scratch, "product").replace(product)


def _forget_oldest(cache: Path) -> None:
    """Using a product touches it, so those that other runs are about to use are the newest."""
    if len(products := list(cache.glob("*.out"))) > _MOST_PRODUCTS_KEPT:
        # Another run may be removing the same ones.
        with suppress(FileNotFoundError):
            products.sort(key=lambda product: product.stat().st_mtime_ns)
            for product in products[: len(products) // 2]:
                product.unlink()
