"""Reads a user's target file, and those that it extends. docs/targets.md gives the format."""

import os
import re
from dataclasses import replace
from pathlib import Path

from bcast.support.documents.entry import Entry, spelled
from bcast.support.documents.parsing import parse_toml
from bcast.support.errors import InputError, suggest
from bcast.support.limits import MOST_HANDWRITTEN_BYTES, MOST_TARGET_FILES
from bcast.support.source import Source
from bcast.targets import keys
from bcast.targets.built_in import built_in, built_in_names
from bcast.targets.changes import changed
from bcast.targets.migrations import migrated_members
from bcast.targets.model import Target

_BREAKS_A_LINE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def is_path(text: str, folder: Path) -> bool:
    """Tells whether `text`, which is not the name of a built-in target, is meant as a path."""
    is_spelled_so = text.lower().endswith(".toml") or "/" in text or os.sep in text
    return "\0" not in text and (is_spelled_so or os.path.isfile(folder / text))  # noqa: PTH113


def read_target(path: Path) -> Target:
    """Returns the target that a user's TOML file describes."""
    return _read(path, Source.from_file(path), ())


def defined_target(name: str, definition: object) -> Target:
    """Builds a target from the table that the IR stores, which can extend only a built-in one."""
    return _target(Entry(definition, ("definition",)), name, ())


def _read(path: Path, source: Source, extended_by: tuple[Path, ...]) -> Target:
    with source.quoted_in_errors():
        name = _BREAKS_A_LINE.sub("?", path.stem)
        source.require_size(MOST_HANDWRITTEN_BYTES, "a target")
        return _target(parse_toml(source), name, (*extended_by, path))


def _target(table: Entry, name: str, files: tuple[Path, ...]) -> Target:
    """Builds a target from `table`. `files` lists those that extend it, and then its own file."""
    members = migrated_members(table)
    version, own_name, extends = (members.pop(key, None) for key in keys.HEADING)
    # The version is checked first, since a newer file may be wrong in every other way.
    if version is not None:
        if version.as_a(int) > keys.FORMAT_VERSION:
            cause = f"this bcast reads targets up to format_version {keys.FORMAT_VERSION}"
            raise version.error(f"{cause}, not {spelled(version.value)}", "upgrade bcast")
        version.within(int, 1, keys.FORMAT_VERSION)
    for key, member in members.items():
        if key not in keys.SETTINGS:
            raise keys.unknown_key(member, (*keys.HEADING, *keys.SETTINGS))
    if own_name is not None:
        name = own_name.as_a(str)
        if not name.strip() or _BREAKS_A_LINE.search(name):
            raise own_name.expected("one line of text")
    if extends is not None:
        return changed(replace(_base(extends, files), name=name), members)
    return _standalone(table, members, name)


def _base(extends: Entry, files: tuple[Path, ...]) -> Target:
    if (text := extends.as_a(str)) in built_in_names():
        return built_in(text)
    if not files or not is_path(text, files[-1].parent):
        raise extends.error(f"unknown target {spelled(text)}", suggest(text, built_in_names()))
    path = files[-1].parent / text
    try:
        source = Source.from_file(path)
    except InputError as error:
        if error.location is not None:
            raise
        raise extends.error(error.cause, "a path starts from this file's folder") from None
    if path.resolve() in map(Path.resolve, files):
        cause = f"a target extends itself: {' extends '.join(map(str, (*files, path)))}"
        raise extends.error(cause, f"end the chain at {' or '.join(built_in_names())}")
    if len(files) == MOST_TARGET_FILES:
        raise extends.error(f"more than {MOST_TARGET_FILES} files extend each other")
    return _read(path, source, files)


def _standalone(table: Entry, members: dict[str, Entry], name: str) -> Target:
    """Builds a target that extends no other, and so inherits no figure and no instruction."""
    by_arch = {built_in(each).npu_arch: built_in(each) for each in built_in_names()}
    if "npu_arch" not in members:
        choices = " or ".join(f'extends = "{each}"' for each in built_in_names())
        raise table.error("this target has neither extends nor npu_arch", f"start with {choices}")
    architecture = by_arch[members["npu_arch"].one_of(by_arch, "architecture")]
    bases = {k: v for k, v in architecture.timing.basis.items() if k in keys.OPTIONAL_FIGURES}
    blank = replace(
        architecture,
        name=name,
        other_memories={},
        timing=replace(architecture.timing, basis=bases),
        instructions=(),
    )
    target, inherit = changed(blank, members), f'or add extends = "{architecture.name}"'
    for key in keys.SETTINGS:
        if key not in members and key not in keys.OPTIONAL:
            raise table.error(f"this target lacks the key {key}", f"give it, {inherit}")
    for key in architecture.timing.basis:
        if key not in target.timing.basis:
            cause = f"[timing] lacks the figure {key}"
            raise members["timing"].error(cause, f"give it, {inherit}")
    return target
