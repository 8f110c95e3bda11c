"""Defines `Target`, which holds everything that the compiler may ask about a chip."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from xdsl.utils.str_enum import StrEnum

from bcast.support.numbers import round_up


class Pipe(StrEnum):
    """A pipe is an execution unit of a core. The names are those of AscendC's `PIPE_*`.

    S is the scalar unit and V the vector unit. MTE2 loads from GM, and MTE3 stores to it. On the
    Cube, MTE1 fills L0A and L0B, M multiplies, and FIX empties L0C.
    """

    S = "S"
    V = "V"
    M = "M"
    MTE1 = "MTE1"
    MTE2 = "MTE2"
    MTE3 = "MTE3"
    FIX = "FIX"
    CUBE_MTE2 = "CUBE_MTE2"
    """This is a Cube core's MTE2. A mixed kernel must tell it apart from the vector cores' MTE2."""
    LINK = "LINK"
    """This stands for transfers between cards, which the scalar unit posts and waits for."""

    @property
    def unit(self) -> "Pipe":
        """Returns the hardware pipe that does this pipe's work, as AscendC names it."""
        return {Pipe.CUBE_MTE2: Pipe.MTE2, Pipe.LINK: Pipe.S}.get(self, self)

    @property
    def is_on_cube(self) -> bool:
        return self in (Pipe.CUBE_MTE2, Pipe.MTE1, Pipe.M, Pipe.FIX)


VECTOR_CORES_PER_CUBE = 2
"""Each Cube core works with this many vector cores."""
CROSS_CORE_IDS = 11
"""A kernel may use this many cross-core flag ids. The higher ones are reserved for `SyncAll`."""


class Level(StrEnum):
    """The level of an instruction says whether it works on registers, UB tensors or scalars."""

    REGISTER = "register"
    TENSOR = "tensor"
    SCALAR = "scalar"


@dataclass(frozen=True)
class Instruction:
    """An instruction is one row of a target's table, for one operand type.

    The comments in the built-in target files explain the fields.
    """

    level: Level
    computes: str
    operands: str
    type: str
    name: str = ""
    to: str | None = None
    template: str | None = None
    writes: str | None = None
    scalar: str | None = None
    overwrites: int | None = None
    issue: int = 1
    ulp: int = 0
    subnormals: str = "kept"
    mode: str | None = None
    view: str | None = None
    granule: int = 1
    reserves: int = 0
    roundings: int = 1

    @property
    def flushes_subnormals(self) -> bool:
        return self.subnormals == "flushed"

    @cached_property
    def widest_bits(self) -> int:
        """Returns the bits of its widest element. A bool counts as one bit of a mask."""
        digits = (re.search(r"\d+", name) for name in (self.type, self.to or self.type))
        return max(int(each[0]) if each else 1 for each in digits)

    def after_copy(self) -> "Instruction":
        """Returns this instruction with one more cycle, to copy the operand it overwrites."""
        return self._after_copy

    @cached_property
    def _after_copy(self) -> "Instruction":
        return replace(self, issue=self.issue + 1)


@dataclass(frozen=True, kw_only=True)
class Timing:
    """Holds a chip's timing figures, which docs/targets.md explains.

    A figure has a default if it prices a feature that some chips lack.
    """

    clock_ghz: float
    launch_us: float
    gm_tb_per_s: float
    l2_tb_per_s: float
    write_back_tb_per_s: float
    copy_issue_cycles: int
    copy_waste_bytes: int
    copy_row_cycles: float
    copy_row_waste_bytes: int
    copy_line_bytes: int
    copy_unaligned_waste_bytes: int
    shared_read_slowdown: float
    load_latency: int
    load_bytes_per_cycle: float
    store_latency: int
    store_bytes_per_cycle: float
    nddma_latency: int = 0
    nddma_bytes_per_cycle: Sequence[float] = ()
    nddma_row_cycles: float = 0
    nddma_jump_cycles: float = 0
    nddma_gap_cycles_per_byte: float = 0
    vector_start_cycles: int
    vector_barrier_cycles: int
    gather_cycles: float
    issue_width: int
    ub_ports: int
    bank_span_bytes: int = 0
    chain_free_instructions: int = 0
    chain_stall_cycles: float = 0
    wide_instructions: int
    call_cycles: int
    flag_cycles: int
    l1_bytes_per_cycle: float = 0
    l0_bytes_per_cycle: float = 0
    scale_bytes_per_cycle: float = 0
    fixpipe_bytes_per_cycle: float = 0
    mmad_start_cycles: int = 0
    link_tb_per_s: float = 0
    link_latency: int = 0
    basis: Mapping[str, str]
    """This says for each figure whether it is documented, measured, fitted, estimated or guessed.
    """


@dataclass(frozen=True)
class Target:
    """A target describes one chip. docs/targets.md explains each field."""

    name: str
    architecture: str
    """This names the built-in target with this `npu_arch`, which bounds what this one may have."""
    npu_arch: str
    cores: int
    ub_bytes: int
    physical_ub_bytes: int
    l2_bytes: int
    block_bytes: int
    register_bytes: int
    vector_registers: int
    mask_registers: int
    event_ids: int
    copy_gap_bits: int
    kernel_argument_bytes: int
    in_order_pipes: frozenset[Pipe]
    broadcast_in_transfer: bool
    transfer_max_dims: int
    spread_bytes: Sequence[int]
    register_chains: bool
    max_chain_ops: int
    max_fusion_growth: int
    cast_breaks_chain: bool
    compute_bytes: int
    has_cube: bool
    has_hcomm: bool
    peer_channels: int
    other_memories: Mapping[str, int]
    timing: Timing
    instructions: tuple[Instruction, ...]
    constants: Mapping[str, str]

    @property
    def lanes(self) -> int:
        """Returns the number of elements that one register holds during arithmetic."""
        return self.register_bytes // self.compute_bytes

    @property
    def aligned_elements(self) -> int:
        """Returns a count that fills whole registers, and whole lines of GM at 16 bits or more."""
        return round_up(max(1, self.timing.copy_line_bytes // 2), self.lanes)

    @property
    def cube_cores(self) -> int:
        """Returns the number of Cube cores, each of which works with its own vector cores."""
        return max(1, self.cores // VECTOR_CORES_PER_CUBE)

    @property
    def memories(self) -> dict[str, int]:
        """Returns the capacity of each memory in bytes."""
        return {"UB": self.ub_bytes, **self.other_memories}

    def runs_kernels_of(self, other: "Target") -> bool:
        """Returns whether this chip can run a kernel that was compiled for `other`.

        The verifiers catch any other feature that this chip lacks. They cannot see a barrier that
        was left out because a pipe of `other` runs in order.
        """
        return self.npu_arch == other.npu_arch and self.in_order_pipes >= other.in_order_pipes

    def rows(
        self, level: Level, computes: str, of: str, to: str | None = None
    ) -> list[Instruction]:
        """Returns the instructions for a primitive on the type `of`. A cast also needs `to`."""
        return self._by_meaning.get((level, computes, of, to), [])

    @cached_property
    def _by_meaning(self) -> dict[tuple[Level, str, str, str | None], list[Instruction]]:
        rows: dict[tuple[Level, str, str, str | None], list[Instruction]] = {}
        for row in self.instructions:
            rows.setdefault((row.level, row.computes, row.type, row.to), []).append(row)
        return rows
