"""Prints a project's CMakeLists.txt, and the header that describes the chip to the CPU model."""

from collections.abc import Collection, Mapping

from bcast.backend.ascendc.helpers import gap_type
from bcast.backend.identifiers import comment_text
from bcast.backend.project.interface import Interface
from bcast.backend.templates import fill_template
from bcast.shapes.elements import F32
from bcast.targets.built_in import built_in
from bcast.targets.model import Level, Target

CPU_FLAGS = ("-ffp-contract=off", "-fno-strict-aliasing", "-pthread")
"""Every CPU build needs these flags: to round as the chip does, to read a register as another type,
and to suspend a core that waits for another."""

_FOR_RINGS = ("bcast/ring/", "cpu/adv_api/", "cpu/hccl/", "cpu/model/ring/")
_FOR_SAMPLES = ("bcast/sample.cpp", "bcast/ring/rank.cpp")

_FREE_RESERVED_UB = ("--cce-disable-vf-stack-reserved-ubuf", "--cce-disable-asc-reserved-ubuf")


def is_for_rings(path: str) -> bool:
    """Returns whether this runtime file is needed only to communicate with other cards."""
    return path.startswith(_FOR_RINGS)


def is_for_samples(path: str) -> bool:
    """Returns whether this runtime file is needed only by the sample programs."""
    return path in _FOR_SAMPLES


def print_cmake(
    name: str, samples: Mapping[Interface, str], target: Target, runtime: Collection[str]
) -> str:
    """Returns CMakeLists.txt. `samples` has the main file of each operator's sample program."""
    programs = {f"{each.file_stem}_sample": main for each, main in samples.items()}
    flags = ["--npu-arch=${CMAKE_ASC_ARCHITECTURES}"]
    # With these flags, a call that keeps scratch in UB does not compile.
    if _takes_reserved_ub(target) and not any(each.reserves for each in target.instructions):
        flags += _FREE_RESERVED_UB
    units = [path for path in runtime if path.endswith(".cpp") and path not in _FOR_SAMPLES]
    interfaces = [one for each in samples for one in (each, each.strided) if one is not None]
    kernels = [each.kernel_file for each in interfaces]
    kernels += (path for path in runtime if path.endswith(".asc"))
    hccl = (
        f'target_link_directories({name} PUBLIC "$ENV{{ASCEND_HOME_PATH}}/lib64")\n'
        f"target_link_libraries({name} PUBLIC hcomm hccl c_sec)"
    )
    return fill_template(
        "project/templates/CMakeLists.txt.template",
        name=name,
        kernels=" ".join(kernels),
        hosts=" ".join(each.host_file for each in interfaces),
        programs=" ".join(programs),
        samples="\n".join(
            f"add_executable({program} {main})\n"
            f"target_link_libraries({program} PRIVATE sample-support)"
            for program, main in programs.items()
        ),
        sample_support=" ".join(path for path in _FOR_SAMPLES if path in runtime),
        hccl=hccl if any(map(is_for_rings, runtime)) else "",
        arch=target.npu_arch,
        cpu_flags="$<SEMICOLON>".join(CPU_FLAGS),
        asc_flags="\n".join(f"$<$<COMPILE_LANGUAGE:ASC>:{flag}>" for flag in flags),
        support=" ".join(path for path in units if path.startswith("bcast/")),
        model="\n".join(path for path in units if path.startswith("cpu/")),
    )


def print_chip_header(chip: Target, target: Target) -> str:
    """Returns the text of `cpu/model/chip.h`.

    `target` has the settings of one compilation, and `chip` has none. The figures come from `chip`
    where they can, so that compilations share this text and hence their builds of the model.
    """
    takes_all = _takes_reserved_ub(target)
    usable = target.physical_ub_bytes if takes_all else max(chip.ub_bytes, target.ub_bytes)
    heading = comment_text(f"the figures of {chip.name}, which the CPU build models.")
    rows = [row for row in target.instructions if row.level is Level.TENSOR]
    comparing = (row.granule * F32.bytes for row in target.rows(Level.TENSOR, "eq", F32.name))
    return fill_template(
        "project/templates/chip.h.template",
        heading=heading,
        has_registers=int(target.register_chains),
        has_nddma=int(target.broadcast_in_transfer),
        has_cube=int(target.has_cube),
        cores=chip.cores,
        physical_ub_bytes=target.physical_ub_bytes,
        usable_ub_bytes=usable,
        block_bytes=target.block_bytes,
        register_bytes=target.register_bytes,
        copy_gap_bits=target.copy_gap_bits,
        gap_type=gap_type(target),
        flushes_subnormals=int(any(row.flushes_subnormals for row in chip.instructions)),
        l1_bytes=target.memories.get("L1", 0),
        l0a_bytes=target.memories.get("L0A", 0),
        l0b_bytes=target.memories.get("L0B", 0),
        l0c_bytes=target.memories.get("L0C", 0),
        roundings=max((row.roundings for row in rows), default=1),
        compare_granule_bytes=max(comparing, default=1),
        select_scratch_bytes=max((row.reserves for row in rows), default=0),
    )


def _takes_reserved_ub(target: Target) -> bool:
    """Returns whether kernels may use the part of UB that CANN's compiler reserves by default."""
    architecture = built_in(target.architecture)
    reserved = architecture.physical_ub_bytes - architecture.ub_bytes
    return target.ub_bytes > target.physical_ub_bytes - reserved
