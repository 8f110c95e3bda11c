"""Prints a project's CMakeLists.txt, and the header that describes the chip to the CPU model."""

import textwrap
from collections.abc import Collection, Mapping

from bcast.backend.ascendc.helpers import gap_type
from bcast.backend.identifiers import comment_text
from bcast.backend.project.interface import Interface
from bcast.backend.project.runtime import RuntimePart, runtime_version
from bcast.backend.templates import fill_template
from bcast.backend.writer import INDENT, LINE_WIDTH
from bcast.shapes.elements import F32
from bcast.targets.built_in import built_in
from bcast.targets.model import Level, Target

CPU_FLAGS = ("-ffp-contract=off", "-fno-strict-aliasing", "-pthread")
"""Every CPU build needs these flags: to round as the chip does, to read a register as another type,
and to suspend a core that waits for another. `bcast/library.cmake` passes them too."""

_FOR_SAMPLES = ("bcast/sample.cpp", "bcast/ring/rank.cpp")

_FREE_RESERVED_UB = ("--cce-disable-vf-stack-reserved-ubuf", "--cce-disable-asc-reserved-ubuf")


def is_for_rings(path: str) -> bool:
    """Returns whether this runtime file is needed only to communicate with other cards."""
    return RuntimePart.RING.holds(path)


def is_for_samples(path: str) -> bool:
    """Returns whether this runtime file is needed only by the sample programs."""
    return path in _FOR_SAMPLES


def print_cmake(
    name: str,
    operators: Collection[Interface],
    chip: Target,
    target: Target,
    samples: Mapping[Interface, str] | None,
) -> str:
    """Returns CMakeLists.txt. `samples` has the main file of each operator's sample program.

    It is None for a folder that holds no runtime, and builds against the installed one.
    """
    interfaces = [one for each in operators for one in (each, each.strided) if one is not None]
    arguments = [
        ["KERNELS", *(each.kernel_file for each in interfaces)],
        ["HOST_CODE", *(each.host_file for each in interfaces)],
    ]
    if any(each.connection is not None for each in operators):
        arguments.append(["RING"])
    # With these flags, a call that keeps scratch in UB does not compile.
    if _takes_reserved_ub(target) and not any(each.reserves for each in target.instructions):
        arguments.append(["ASC_OPTIONS", *_FREE_RESERVED_UB])
    if samples is None:
        figures = (f"{figure}={value}" for figure, value in _chip_figures(chip, target).items())
        arguments += ["VERSION", runtime_version()], ["CHIP", *figures]
    return fill_template(
        "project/templates/CMakeLists.txt.template",
        name=name,
        options=' -Dbcast_DIR="$(bcast --runtime-dir)"' * (samples is None),
        arch=target.npu_arch,
        runtime="find_package(bcast REQUIRED)"
        if samples is None
        else "include(bcast/library.cmake)",
        arguments="\n".join(map(_wrapped, arguments)),
        samples="\n".join(
            f"bcast_add_sample({each.file_stem}_sample {main} {name})"
            for each, main in (samples or {}).items()
        ),
    )


def _wrapped(words: list[str]) -> str:
    return textwrap.fill(
        " ".join(words),
        LINE_WIDTH - len(INDENT),
        subsequent_indent=INDENT,
        break_long_words=False,
        break_on_hyphens=False,
    )


def print_chip_header(chip: Target, target: Target) -> str:
    """Returns the text of `cpu/model/chip.h`."""
    heading = comment_text(f"the figures of {chip.name}, which the CPU build models.")
    return fill_template(
        "runtime/cpu/model/chip.h.in", heading=heading, **_chip_figures(chip, target)
    )


def _chip_figures(chip: Target, target: Target) -> dict[str, int | str]:
    """Returns the values for the placeholders of `chip.h.in`.

    `target` has the settings of one compilation, and `chip` has none. The figures come from `chip`
    where they can, so that compilations share this text and hence their builds of the model.
    """
    takes_all = _takes_reserved_ub(target)
    usable = target.physical_ub_bytes if takes_all else max(chip.ub_bytes, target.ub_bytes)
    rows = [row for row in target.instructions if row.level is Level.TENSOR]
    comparing = (row.granule * F32.bytes for row in target.rows(Level.TENSOR, "eq", F32.name))
    return {
        "has_registers": int(target.register_chains),
        "has_nddma": int(target.broadcast_in_transfer),
        "has_cube": int(target.has_cube),
        "cores": chip.cores,
        "physical_ub_bytes": target.physical_ub_bytes,
        "usable_ub_bytes": usable,
        "block_bytes": target.block_bytes,
        "register_bytes": target.register_bytes,
        "copy_gap_bits": target.copy_gap_bits,
        "gap_type": gap_type(target),
        "flushes_subnormals": int(any(row.flushes_subnormals for row in chip.instructions)),
        "l1_bytes": target.memories.get("L1", 0),
        "l0a_bytes": target.memories.get("L0A", 0),
        "l0b_bytes": target.memories.get("L0B", 0),
        "l0c_bytes": target.memories.get("L0C", 0),
        "roundings": max((row.roundings for row in rows), default=1),
        "compare_granule_bytes": max(comparing, default=1),
        "select_scratch_bytes": max((row.reserves for row in rows), default=0),
    }


def _takes_reserved_ub(target: Target) -> bool:
    """Returns whether kernels may use the part of UB that CANN's compiler reserves by default."""
    architecture = built_in(target.architecture)
    reserved = architecture.physical_ub_bytes - architecture.ub_bytes
    return target.ub_bytes > target.physical_ub_bytes - reserved
