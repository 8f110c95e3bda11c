"""Reads scheduling problems from JSON. docs/scheduling.md describes the format."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from bcast.scheduling.json_fields import Field
from bcast.scheduling.model import (
    MOST_CYCLES,
    PIPES,
    PORTS,
    Buffer,
    Dependence,
    Exclusion,
    Problem,
    Task,
)
from bcast.support.errors import InputError
from bcast.support.limits import (
    MOST_BUFFER_BYTES,
    MOST_BUFFERS,
    MOST_DEPENDENCES,
    MOST_DISTANCE,
    MOST_EXCLUSIONS,
    MOST_PROBLEMS,
    MOST_TASKS,
)
from bcast.support.source import Source

FORMAT_VERSION = 1

_NOTES = ("family", "comment", "best", "peer")
"""Room for what a user or another solver has to say. These are never read."""


def load_problems(path: Path) -> dict[str, Problem]:
    if path.suffix == ".mlir":
        fix = "schedule a loop in IR with bcast-opt -p pipe-modulo-schedule"
        raise InputError(f"{path} is IR, not a scheduling problem in JSON", fix=fix)
    return read_problems(Source.from_file(path))


def read_problems(source: Source) -> dict[str, Problem]:
    """By name, from one problem, a list of them, or an object with `instances`."""
    with source.quoted_in_errors():
        listing = document = Field.parse(source)
        if not isinstance(document.value, list):
            if "instances" not in document.members():
                return _problems([document])
            top = document.record(["instances"], ["format", *_NOTES])
            _check_version(top)
            listing = top["instances"]
        return _problems(listing.items(MOST_PROBLEMS))


def _check_version(fields: Mapping[str, Field]) -> None:
    if "format" in fields:
        stated = re.search(r"version (\d+)", fields["format"].name())
        if stated and stated[1] != str(FORMAT_VERSION):
            cause = f"is version {stated[1]}, but this bcast reads version {FORMAT_VERSION}"
            raise fields["format"].error(cause, "upgrade bcast")


def _problems(entries: list[Field]) -> dict[str, Problem]:
    problems: dict[str, Problem] = {}
    for number, entry in enumerate(entries):
        _check_version(entry.members())
        optional = ["name", "enable_offset", "buffers", "memory_groups", "owner_exclusions"]
        fields = entry.record(["tasks", "deps"], [*optional, "format", *_NOTES])
        name = _new_name(fields["name"], problems) if "name" in fields else f"problem_{number}"
        if name in problems:
            raise entry.error(f"has no name, and '{name}' is taken", "give it a name")
        problems[name] = _problem(fields)
    return problems


def _problem(fields: Mapping[str, Field]) -> Problem:
    tasks: dict[str, Task] = {}
    for entry in fields["tasks"].items(MOST_TASKS):
        task = _task(entry, tasks)
        tasks[task.name] = task
    if not tasks:
        raise fields["tasks"].error("is empty")

    groups = fields["memory_groups"].members() if "memory_groups" in fields else {}
    for name, group in groups.items():
        if not name.isprintable():
            raise group.error("must have a name of printable characters")
        group.require_decoded(name)
    capacities = {name: group.integer(0, MOST_BUFFER_BYTES) for name, group in groups.items()}
    buffers: dict[str, Buffer] = {}
    for entry in _listed(fields, "buffers", MOST_BUFFERS):
        buffer = _buffer(entry, buffers, capacities)
        buffers[buffer.name] = buffer

    dependences = fields["deps"].items(MOST_DEPENDENCES)
    exclusions = _listed(fields, "owner_exclusions", MOST_EXCLUSIONS)
    return Problem(
        tuple(tasks.values()),
        tuple(_dependence(entry, len(tasks), len(buffers)) for entry in dependences),
        tuple(buffers.values()),
        capacities,
        tuple(_exclusion(entry, len(tasks)) for entry in exclusions),
        enable_offset="enable_offset" in fields and fields["enable_offset"].boolean(),
    )


def _task(entry: Field, earlier: Collection[str]) -> Task:
    fields = entry.record(["name", "latency", "ii", "pipes"], ["ports", "comment"])

    def claims(key: str, known: Collection[str], kind: str) -> tuple[str, ...]:
        names: list[str] = []
        for each in _listed(fields, key, len(known)):
            each.one_of(known, kind)
            names.append(_new_name(each, names))
        return tuple(names)

    return Task(
        _new_name(fields["name"], earlier),
        _cycles(fields["latency"]),
        _cycles(fields["ii"]),
        claims("pipes", PIPES, "pipe"),
        claims("ports", PORTS, "port"),
    )


def _buffer(entry: Field, earlier: Collection[str], groups: Collection[str]) -> Buffer:
    fields = entry.record(["name", "size", "group", "max_versions"], ["comment"])
    return Buffer(
        _new_name(fields["name"], earlier),
        fields["size"].integer(0, MOST_BUFFER_BYTES),
        fields["group"].one_of(groups, "memory group"),
        fields["max_versions"].integer(1, MOST_DISTANCE),
    )


def _dependence(entry: Field, tasks: int, buffers: int) -> Dependence:
    fields = entry.record(["src", "dst", "latency"], ["distance", "buffer", "comment"])
    if "distance" in fields and "buffer" in fields:
        raise entry.error("has both a 'distance' and a 'buffer'", "keep one of them")
    return Dependence(
        _index(fields["src"], tasks, "tasks"),
        _index(fields["dst"], tasks, "tasks"),
        _cycles(fields["latency"]),
        fields["distance"].integer(0, MOST_DISTANCE) if "distance" in fields else 0,
        _index(fields["buffer"], buffers, "buffers") if "buffer" in fields else None,
    )


def _exclusion(entry: Field, tasks: int) -> Exclusion:
    fields = entry.record(["a", "b", "a_to_b", "b_to_a"], ["comment"])
    a, b = _index(fields["a"], tasks, "tasks"), _index(fields["b"], tasks, "tasks")
    if a == b:
        raise fields["b"].error("is the same task as 'a'")
    return Exclusion(a, b, _cycles(fields["a_to_b"]), _cycles(fields["b_to_a"]))


def _listed(fields: Mapping[str, Field], key: str, most: int) -> list[Field]:
    return fields[key].items(most) if key in fields else []


def _new_name(field: Field, earlier: Collection[str]) -> str:
    if (name := field.name()) in earlier:
        raise field.error(f"repeats the name '{name}'")
    return name


def _cycles(field: Field) -> int:
    return field.integer(0, MOST_CYCLES)


def _index(field: Field, count: int, into: str) -> int:
    if not count:
        raise field.error(f"is an index into '{into}', which is empty")
    return field.integer(0, count - 1)
