"""The built-in targets, and the figures of theirs that a compilation may override."""

import dataclasses
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from bcast.support.errors import UsageError, suggest
from bcast.targets.model import Instruction, Level, Pipe, Target, Timing

DEFAULT_TARGET = "ascend950"

_FOLDER = Path(__file__).parent
_MOST_BLOCKS_IN_A_LAUNCH = 65535
_PREDICATES = ("broadcast_in_transfer", "register_chains")


def target_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


@cache
def load_target(name: str, /, **overrides: int) -> Target:
    target = _built_in(name)
    limits = {
        "cores": range(1, _MOST_BLOCKS_IN_A_LAUNCH + 1),
        "ub_bytes": range(1, target.physical_ub_bytes + 1),
        "event_ids": range(1, target.event_ids + 1),
        "transfer_max_dims": range(1, target.transfer_max_dims + 1),
        "vector_registers": range(4, target.vector_registers + 1),
        "max_chain_ops": range(1, 65),
        **dict.fromkeys(_PREDICATES, range(2)),
    }
    for key, value in overrides.items():
        if key not in limits:
            raise UsageError(f"a target has no setting '{key}'", fix=suggest(key, limits))
        if value not in (allowed := limits[key]):
            raise UsageError(f"{key} must be {allowed[0]} to {allowed[-1]} on {name}, not {value}")
    return dataclasses.replace(target, **overrides)  # type: ignore[arg-type]


@cache
def _built_in(name: str) -> Target:
    if name not in target_names():
        raise UsageError(f"unknown target '{name}'", fix=f"choose from {', '.join(target_names())}")
    table = tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    groups = table["timing"].items()
    figures = {key: value for _, group in groups for key, value in group.items()}
    basis = {key: kind for kind, group in groups for key in group}
    table["timing"] = Timing(**figures, basis=basis)
    table["in_order_pipes"] = frozenset(map(Pipe, table["in_order_pipes"]))
    table["instructions"] = tuple(
        _instruction(Level(level), of, **row)
        for level, rows in table["instructions"].items()
        for row in rows
        for of in row.pop("types").split()
    )
    return Target(name=name, **table)


def _instruction(level: Level, of: str, integer_issue: int = 0, **row: Any) -> Instruction:
    if integer_issue and of.startswith(("i", "u")):
        row["issue"] = integer_issue
    return Instruction(level, type=of, **row)
