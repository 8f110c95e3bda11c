"""Typed access to a JSON document, with errors that name the field and point at it."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from bcast.support.errors import InputError, suggest
from bcast.support.lookalikes import ascii_fix, quote_fix
from bcast.support.source import UNDECODED, Source, undecoded

_PUNCTUATION = re.compile(r"[\s,:]*")
_LONGEST_QUOTE = 40
_LONGEST_LINE = 200


class _Members(tuple[tuple[str, object], ...]):
    """An object as it is written, so that a repeated key is not lost."""


@dataclass(frozen=True)
class Field:
    source: Source
    value: object
    path: str = ""
    route: tuple[int, ...] = ()
    """At each level, how many keys and values to skip to reach it in the text."""

    @staticmethod
    def parse(source: Source) -> "Field":
        source.require_shallow("//")
        try:
            return Field(source, json.loads(source.text, object_pairs_hook=_Members))
        except json.JSONDecodeError as error:
            if (column := source.text.split("\n")[error.lineno - 1].find(UNDECODED)) >= 0:
                raise undecoded(source.location(error.pos - error.colno + 1 + column)) from None
            is_cut = error.pos >= len(source.text.rstrip()) or error.msg.startswith("Unterminated")
            cause = "the JSON ends too early" if is_cut else "this is not valid JSON"
            detail = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
            where = source.location(min(error.pos, len(source.text.rstrip())))
            fix = _syntax_fix(source.text[: error.pos], source.text[error.pos :])
            raise InputError(f"{cause}: {detail.removesuffix(' starting')}", where, fix) from None
        except ValueError:
            raise source.error(0, "a number has too many digits") from None

    def error(self, cause: str, fix: str | None = None) -> InputError:
        where = self.source.location(self._offset())
        return InputError(f"{self.path or 'the document'} {cause}", where, fix)

    def integer(self, least: int, most: int) -> int:
        value = self.value
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if isinstance(value, bool) or not isinstance(value, int):
            raise self._expected("an integer")
        if not least <= value <= most:
            raise self._expected(f"from {least} to {most}")
        return value

    def boolean(self) -> bool:
        if not isinstance(self.value, bool):
            raise self._expected("true or false")
        return self.value

    def name(self) -> str:
        if not isinstance(self.value, str) or not self.value or not self.value.isprintable():
            raise self._expected("a string of printable characters")
        self.require_decoded(self.value)
        return self.value

    def require_decoded(self, text: str) -> None:
        """Only of what is read, so that a comment may be in any encoding."""
        if UNDECODED in text:
            raise undecoded(self.source.location(self._offset()))

    def one_of(self, known: Collection[str], kind: str) -> str:
        if (name := self.name()) not in known:
            raise self.error(f"is the unknown {kind} {_quote(name)}", suggest(name, known))
        return name

    def items(self, most: int) -> list["Field"]:
        if not isinstance(self.value, list):
            raise self._expected("a list")
        if len(self.value) > most:
            raise self.error(f"has {len(self.value)} entries, and the limit is {most}")
        return [
            Field(self.source, item, f"{self.path}[{index}]", (*self.route, index))
            for index, item in enumerate(self.value)
        ]

    def members(self) -> dict[str, "Field"]:
        """A member that is null counts as absent."""
        members: dict[str, Field] = {}
        for key, member in self._members():
            if members.setdefault(key, member) is not member:
                raise member.error("is given twice")
        return {key: member for key, member in members.items() if member.value is not None}

    def record(
        self, required: Collection[str], optional: Collection[str] = ()
    ) -> dict[str, "Field"]:
        members, known = self.members(), [*required, *optional]
        for key, member in members.items():
            if key not in known:
                raise member.error("is not a known field", suggest(key, known))
        for key in required:
            if key not in members:
                raise self.error(f"lacks the field '{key}'")
        return members

    def _members(self) -> Iterator[tuple[str, "Field"]]:
        if not isinstance(self.value, _Members):
            raise self._expected("an object")
        for index, (key, value) in enumerate(self.value):
            step = f".{key}" if key.isidentifier() else f"[{_quote(key)}]"
            path = (self.path + step).removeprefix(".")
            yield key, Field(self.source, value, path, (*self.route, 2 * index + 1))

    def _expected(self, what: str) -> InputError:
        return self.error(f"must be {what}, not {_quote(self.value)}")

    def _offset(self) -> int:
        text, decoder = self.source.text, json.JSONDecoder()

        def next_token(offset: int) -> int:
            between = _PUNCTUATION.match(text, offset)
            assert between is not None
            return between.end()

        offset = next_token(0)
        for skipped in self.route:
            offset = next_token(offset + 1)
            for _ in range(skipped):
                offset = next_token(decoder.raw_decode(text, offset)[1])
        return offset


def _syntax_fix(before: str, rest: str) -> str | None:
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


def _quote(value: object) -> str:
    if isinstance(value, _Members | list):
        return "a list" if isinstance(value, list) else "an object"
    text = json.dumps(value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."
