"""Reads a user's target file, and those that it extends. docs/targets.md gives the format."""

import os
import re
import tomllib
from dataclasses import replace
from pathlib import Path

from bcast.support.errors import InputError, Location, suggest
from bcast.support.limits import DEEPEST_BRACKET, MOST_HANDWRITTEN_BYTES, MOST_TARGET_FILES
from bcast.support.lookalikes import ascii_fix, quote_fix
from bcast.support.source import Source
from bcast.targets import keys
from bcast.targets.built_in import built_in, built_in_names
from bcast.targets.changes import changed
from bcast.targets.entries import Entry, spelled
from bcast.targets.model import Target

# Reading one takes time and memory in the square of its length.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+\."""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}){{{DEEPEST_BRACKET}}}", re.MULTILINE)
_LONGEST_LINE = 200
_PLACE = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)$")
_BREAKS_A_LINE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_SYNTAX_FIXES = {
    r'^[^"#]*[^\S \t]': "replace the no-break space with a plain one",
    r"^```": "remove the Markdown fence",
    r"=\s*(?:True|False|TRUE|FALSE|yes|no|on|off)\b": "write true or false",
    r"=\s*\d[\d_.]*\s*[A-Za-z*,]": "write a plain number, with no unit, comma or arithmetic",
    r"=\s*(?!true|false)[A-Za-z./“”]": 'put text in plain quotes, as in "ascend950"',
    r'=\s*"[^"]*\\': "write a path with forward slashes, or in 'single quotes'",
    r"^\s*[\w-]+\s*:": "write key = value",
    r"^\s*(?://|;)": "start a comment with #",
}


def is_path(text: str, folder: Path) -> bool:
    """Of a text that is no built-in target's name."""
    is_spelled_so = text.lower().endswith(".toml") or "/" in text or os.sep in text
    return "\0" not in text and (is_spelled_so or os.path.isfile(folder / text))  # noqa: PTH113


def read_target(path: Path) -> Target:
    return _read(path, Source.from_file(path), ())


def defined_target(name: str, definition: object) -> Target:
    """From a table with no file around it, which can extend only a built-in target."""
    return _target(Entry(definition, ("definition",)), name, ())


def _read(path: Path, source: Source, extended_by: tuple[Path, ...]) -> Target:
    with source.quoted_in_errors():
        name = _BREAKS_A_LINE.sub("?", path.stem)
        return _target(Entry(_parse(source), (), source), name, (*extended_by, path))


def _parse(source: Source) -> dict[str, object]:
    source.require_size(MOST_HANDWRITTEN_BYTES, "a target")
    source.require_decoded("#")
    source.require_shallow("#")
    if long_key := _LONG_KEY.search(source.text):
        cause = f"this key is nested more than {DEEPEST_BRACKET} deep"
        raise source.error(long_key.start(), cause)
    try:
        return tomllib.loads(source.text)
    except tomllib.TOMLDecodeError as error:
        place = _PLACE.search(str(error))
        where = source.location(len(source.text.rstrip()))
        if place and place[1]:
            where = Location(source.name, int(place[1]), int(place[2]))
        detail, line = _PLACE.sub("", str(error)), source.text.split("\n")[where.line - 1]
        if detail.startswith("Cannot overwrite"):
            raise InputError("this key is already given", where, "keep one of the two") from None
        start = line[:_LONGEST_LINE]
        fix = next((fix for sign, fix in _SYNTAX_FIXES.items() if re.search(sign, start)), None)
        fix = ascii_fix(line[where.column - 1 : where.column]) or fix or quote_fix(start)
        cause = f"this is not valid TOML: {detail[0].lower()}{detail[1:]}"
        raise InputError(cause, where, fix) from None
    except (RecursionError, ValueError):
        cause = "a value is nested too deeply, or has too many digits"
        raise source.error(0, cause) from None


def _target(table: Entry, name: str, files: tuple[Path, ...]) -> Target:
    """`files` ends with the one that holds the table, after those that extend it."""
    members = table.members()
    version, own_name, extends = (members.pop(key, None) for key in keys.HEADING)
    # First, since a newer file may be wrong in every other way.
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
    return _whole(table, members, name)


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


def _whole(table: Entry, members: dict[str, Entry], name: str) -> Target:
    """A file that extends none inherits no figure and no instruction."""
    by_arch = {built_in(each).npu_arch: built_in(each) for each in built_in_names()}
    if "npu_arch" not in members:
        choices = " or ".join(f'extends = "{each}"' for each in built_in_names())
        raise table.error("this target has neither extends nor npu_arch", f"start with {choices}")
    architecture = by_arch[members["npu_arch"].one_of(by_arch, "npu_arch")]
    blank = replace(
        architecture,
        name=name,
        other_memories={},
        timing=replace(architecture.timing, basis={}),
        instructions=(),
    )
    target, inherit = changed(blank, members), f'or add extends = "{architecture.name}"'
    for key in keys.SETTINGS:
        if key not in members and key != "constants":
            raise table.error(f"this target lacks the key {key}", f"give it, {inherit}")
    for key in architecture.timing.basis:
        if key not in target.timing.basis:
            cause = f"[timing] lacks the figure {key}"
            raise members["timing"].error(cause, f"give it, {inherit}")
    return target
