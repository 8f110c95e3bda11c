"""Parses TOML and JSON with Python's parsers, and gives their syntax errors a place and a fix."""

import json
import re
import tomllib

from bcast.support.documents.entry import REPEATED, Entry
from bcast.support.documents.positions import DocumentFormat
from bcast.support.errors import InputError, Location
from bcast.support.limits import DEEPEST_BRACKET
from bcast.support.lookalikes import ascii_fix, quote_fix
from bcast.support.source import UNDECODED, Source, undecoded

_LONGEST_LINE = 200

# tomllib takes time and memory in the square of the number of parts in a dotted key.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+\."""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}){{{DEEPEST_BRACKET}}}", re.MULTILINE)
_TOML_PLACE = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)$")
_TOML_FIXES = {
    r'^[^"#]*[^\S \t]': "replace the no-break space with a plain one",
    r"^```": "remove the Markdown fence",
    r"=\s*(?:True|False|TRUE|FALSE|yes|no|on|off)\b": "write true or false",
    r"=\s*\d[\d_.]*\s*[A-Za-z*,]": "write a plain number, with no unit, comma or arithmetic",
    r"=\s*(?!true|false)[A-Za-z./“”]": 'put text in plain quotes, as in key = "text"',
    r'=\s*"[^"]*\\': "write a path with forward slashes, or in 'single quotes'",
    r"^\s*[\w-]+\s*:": "write key = value",
    r"^\s*(?://|;)": "start a comment with #",
}


def parse_toml(source: Source) -> Entry:
    """Returns the root table of a TOML document."""
    source.require_decoded("#")
    source.require_shallow("#")
    if long_key := _LONG_KEY.search(source.text):
        cause = f"this key is nested more than {DEEPEST_BRACKET} deep"
        raise source.error(long_key.start(), cause)
    try:
        return Entry(tomllib.loads(source.text), (), source, DocumentFormat.TOML)
    except tomllib.TOMLDecodeError as error:
        raise _toml_error(source, error) from None
    except (RecursionError, ValueError):
        raise source.error(0, "a value is nested too deeply, or has too many digits") from None


def parse_json(source: Source) -> Entry:
    """Returns the root value of a JSON document. A member whose value is null counts as absent.

    JSON has no comments, so users keep their notes in members that are never read. Repeated keys
    and undecoded bytes are therefore reported only by the `Entry` that reads them.
    """
    source.require_shallow("//")
    try:
        root = json.loads(source.text, object_pairs_hook=_json_object)
    except json.JSONDecodeError as error:
        raise _json_error(source, error) from None
    except ValueError:
        raise source.error(0, "a number has too many digits") from None
    return Entry(root, (), source, DocumentFormat.JSON)


def _json_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members: dict[str, object] = {}
    for key, value in pairs:
        members[key] = REPEATED if key in members else value
    return {key: value for key, value in members.items() if value is not None}


def _toml_error(source: Source, error: tomllib.TOMLDecodeError) -> InputError:
    place = _TOML_PLACE.search(str(error))
    where = source.location(len(source.text.rstrip()))
    if place and place[1]:
        where = Location(source.name, int(place[1]), int(place[2]))
    detail, line = _TOML_PLACE.sub("", str(error)), source.text.split("\n")[where.line - 1]
    if detail.startswith("Cannot overwrite"):
        return InputError("this key is already given", where, "keep one of the two")
    start = line[:_LONGEST_LINE]
    fix = next((fix for sign, fix in _TOML_FIXES.items() if re.search(sign, start)), None)
    fix = ascii_fix(line[where.column - 1 : where.column]) or fix or quote_fix(start)
    return InputError(f"this is not valid TOML: {detail[0].lower()}{detail[1:]}", where, fix)


def _json_error(source: Source, error: json.JSONDecodeError) -> InputError:
    before, rest = source.text[: error.pos], source.text[error.pos :]
    line_start = before.rfind("\n") + 1
    # Some bytes of a character in another encoding may have been read as JSON's own syntax.
    if (offset := source.text.find(UNDECODED, line_start, error.pos + 1)) >= 0:
        return undecoded(source.location(offset))
    end = len(source.text.rstrip())
    is_cut_off = error.pos >= end or error.msg.startswith("Unterminated")
    cause = "the JSON ends too early" if is_cut_off else "this is not valid JSON"
    detail = error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")
    return source.error(min(error.pos, end), f"{cause}: {detail}", _json_fix(before, rest))


def _json_fix(before: str, rest: str) -> str | None:
    if rest.startswith(("//", "/*", "#")):
        return 'JSON has no comments: use a "comment" field'
    if before.rstrip().endswith(",") and rest.startswith(("]", "}")):
        return "remove the comma after the last entry"
    if rest.startswith("'"):
        return "put text in double quotes"
    if rest.startswith(("True", "False", "None")):
        return "write true, false or null"
    if rest.startswith("```"):
        return "remove the Markdown fence"
    return ascii_fix(rest[:1]) or quote_fix(before.rpartition("\n")[2][-_LONGEST_LINE:])
