"""Reads the files of `backend/runtime/`, and chooses those that a project's operators need."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import Enum
from functools import cache
from pathlib import Path

from xdsl.dialects.func import FuncOp

from bcast.dialects import ub
from bcast.dialects.bcast.target import target_of

RUNTIME_FOLDER = Path(__file__).parent.parent / "runtime"
_SUFFIXES = ".h", ".inc", ".cpp", ".asc", ".cmake"


class RuntimePart(Enum):
    """Only some operators need each part. Its value has the starts of its files' paths."""

    RING = "bcast/ring/", "cpu/adv_api/", "cpu/hccl/", "cpu/model/ring/"
    # Host code needs these if it includes one of their headers.
    PRODUCT = ("bcast/product.",)
    LISTS = "bcast/lists.", "bcast/batches.", "bcast/members."
    REDUCED_SHAPES = ("bcast/reductions.",)
    CONCAT = "bcast/parts.", "bcast/overlap."
    STRIDED_OVERLAP = ("bcast/overlap.",)
    WORKSPACE = ("bcast/workspace.",)
    SCALARS = ("bcast/scalars.",)
    # The CPU model needs these for the calls that a kernel makes.
    CUBE = "cpu/model/cube_", "cpu/model/fractals."
    REDUCING = ("cpu/model/tensor_reductions.", "cpu/model/reduction_tree.")
    REDUCING_REGISTERS = ("cpu/model/register_reductions.",)
    TRANSPOSING = ("cpu/model/transposition.",)
    GATHERING_REGISTERS = ("cpu/model/register_gathers.",)
    REGISTERS = tuple(
        f"cpu/model/{stem}."
        for stem in ("access_order", "masks", "register_ops", "registers", "vector_function")
    )

    def holds(self, path: str) -> bool:
        return path.startswith(self.value)


@cache
def runtime_files(*folders: str) -> Mapping[str, str]:
    """Returns the text of each file in these folders, by its path from `backend/runtime/`."""
    found = (path for folder in folders for path in (RUNTIME_FOLDER / folder).rglob("*"))
    paths = sorted(path for path in found if path.suffix in _SUFFIXES)
    return {p.relative_to(RUNTIME_FOLDER).as_posix(): p.read_text(encoding="utf-8") for p in paths}


@cache
def runtime_version() -> str:
    """Returns the version in `bcast/version.h`, which is that of bcast, as in `0.1.0`."""
    header = (RUNTIME_FOLDER / "bcast" / "version.h").read_text(encoding="utf-8")
    return ".".join(re.findall(r"#define \w+ (\d+)", header))


def runtime_with(parts: Collection[RuntimePart]) -> dict[str, str]:
    """Returns the files of these parts, and those that every project needs."""
    wanted = tuple(start for part in parts for start in part.value)
    optional = tuple(start for part in RuntimePart for start in part.value)
    return {
        path: text
        for path, text in runtime_files("bcast", "cpu").items()
        if path.startswith(wanted) or not path.startswith(optional)
    }


def parts_for_headers(headers: Iterable[str]) -> Iterator[RuntimePart]:
    """Yields the parts that host code needs if it includes these headers."""
    for header in headers:
        # Of two parts that hold a header, the smaller is its own, and the other only uses it.
        holders = [part for part in RuntimePart if part.holds(header)]
        yield from sorted(holders, key=lambda part: len(part.value))[:1]


def parts_for_kernel(kernel: FuncOp) -> Iterator[RuntimePart]:
    """Yields the parts of the CPU model that the printed kernel needs."""
    kinds, has_registers = {type(op) for op in kernel.walk()}, target_of(kernel).register_chains
    if has_registers:
        yield RuntimePart.REGISTERS
    if ub.core_kind(kernel) is not ub.CoreKind.VECTOR:
        yield RuntimePart.CUBE
    if any(issubclass(kind, ub.ReduceTileOp) for kind in kinds):
        yield from [RuntimePart.REDUCING, *[RuntimePart.REDUCING_REGISTERS] * has_registers]
    if any(issubclass(kind, ub.PartsOp | ub.OffsetsOp) for kind in kinds):
        yield from [RuntimePart.TRANSPOSING, *[RuntimePart.GATHERING_REGISTERS] * has_registers]
