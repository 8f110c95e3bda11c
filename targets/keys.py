"""Lists the keys of a target file, which are the fields of `Target`, and checks their values.

A field that is not named here gets the most cautious rule: a size must stay as its architecture has
it, a capability may only be switched off, and a timing figure may be any valid cost.
"""

import dataclasses
from typing import Any

from bcast.support.documents.entry import Entry, spelled
from bcast.support.errors import InputError, suggest
from bcast.targets.model import Instruction, Level, Target, Timing

FORMAT_VERSION = 1

HEADING = ("format_version", "name", "extends")
"""These keys describe the file, and not the chip."""
BASES = ("documented", "measured", "fitted", "estimated", "guessed")
"""Each timing figure has one of these as its basis, which says how it was obtained."""


def _fields(of: type, *left_out: str) -> dict[str, Any]:
    return {
        field.name: field.type for field in dataclasses.fields(of) if field.name not in left_out
    }


SETTINGS = _fields(Target, "name", "architecture")
OPTIONAL = ("constants", "kernel_argument_bytes")
"""A target that extends no other may leave these out, and then has those of its architecture."""
FIGURES = _fields(Timing, "basis")
OPTIONAL_FIGURES = (
    "copy_waste_bytes",
    "copy_line_bytes",
    "shared_read_slowdown",
    "bank_span_bytes",
    "chain_free_instructions",
    "chain_stall_cycles",
    "call_cycles",
    "flag_cycles",
)
"""The same holds for these figures, which the targets of bcast 0.1 do not have."""
ROW_FIELDS = _fields(Instruction, "level", "type", "issue")
"""These fields and `types` identify the instruction that a row describes."""
ROW_KEYS = (*ROW_FIELDS, "types", "issue", "integer_issue", "remove")

MOST_BYTES = 1 << 40
MOST_CYCLES = 1_000_000
_LEAST_RATE = 0.001
_MOST_UB_BYTES = 1 << 20
_MOST_BLOCKS_IN_A_LAUNCH = 65535
_LONGEST_CHAIN = 1000

_ALLOWED_RANGES = {
    "cores": (1, _MOST_BLOCKS_IN_A_LAUNCH),
    "ub_bytes": (1, MOST_BYTES),
    "physical_ub_bytes": (1, _MOST_UB_BYTES),
    "peer_channels": (1, _MOST_BLOCKS_IN_A_LAUNCH),
    "l2_bytes": (0, MOST_BYTES),
    "max_chain_ops": (1, _LONGEST_CHAIN),
    "max_fusion_growth": (0, _LONGEST_CHAIN),
    "cast_breaks_chain": (False, True),
}
_MAY_SHRINK_TO = {
    "event_ids": 1,
    "kernel_argument_bytes": 256,
    "transfer_max_dims": 1,
    "vector_registers": 4,
    "mask_registers": 4,
}
_RATES = ("_ghz", "_per_s", "_per_cycle")
_COUNTS = ("issue_width", "ub_ports", "wide_instructions", "copy_line_bytes")


def setting(entry: Entry, architecture: Target) -> Any:
    """Returns the checked value of a size, a list of sizes or a predicate."""
    key, own = entry.key, getattr(architecture, entry.key)
    if isinstance(own, list):
        if [item.as_a(int) for item in entry.items()] != own:
            raise entry.error(f"{key} must be {own} on {architecture.npu_arch}", "leave it out")
        return own
    if SETTINGS[key] is bool:
        if entry.as_a(bool) and not own and key not in _ALLOWED_RANGES:
            cause = f"{key} cannot be true on {architecture.npu_arch}, which has no such feature"
            raise entry.error(cause, "set it to false, or start from a chip that has it")
        return entry.as_a(bool)
    if key in _ALLOWED_RANGES:
        return entry.within(int, *_ALLOWED_RANGES[key])
    least = min(own, _MAY_SHRINK_TO.get(key, own))
    return entry.within(int, least, own, f" on {architecture.npu_arch}")


def figure(entry: Entry, architecture: Target) -> Any:
    """Returns the checked value of a timing figure."""
    key = entry.key
    if key not in architecture.timing.basis:
        cause = f"{key} prices something that {architecture.npu_arch} does not have"
        raise entry.error(cause, "leave it out", at_key=True)
    least = 1 if key in _COUNTS else _LEAST_RATE if key.endswith(_RATES) else 0
    if FIGURES[key] in (int, float):
        return entry.within(FIGURES[key], least, MOST_CYCLES)
    count = len(getattr(architecture.timing, key))
    if len(items := entry.items()) != count:
        raise entry.error(f"{key} must have {count} entries, not {len(items)}")
    return [item.within(float, least, MOST_CYCLES) for item in items]


def unknown_key(entry: Entry, known: tuple[str, ...]) -> InputError:
    """Returns the error for a key that is not in `known`, which is often under the wrong header."""
    right_places: dict[str, str] = {
        **dict.fromkeys(ROW_KEYS, "put it in a row of [instructions]"),
        **dict.fromkeys(map(str, Level), "put it under [instructions]"),
        **dict.fromkeys(FIGURES, "put it under [timing]"),
        **dict.fromkeys((*HEADING, *SETTINGS), "move it above the first [header]"),
    }
    key, table = entry.key, ".".join(step for step in entry.route[:-1] if isinstance(step, str))
    cause = f"unknown key {spelled(key)}" + (f" in [{table}]" if table else "")
    if key in right_places and key not in known:
        return entry.error(cause, right_places[key], at_key=True)
    fix = suggest(key, known, 0) or suggest(key, right_places, 0) or suggest(key, known)
    return entry.error(cause, fix or "docs/targets.md lists the keys", at_key=True)
