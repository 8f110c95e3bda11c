"""Gives typed access to the values of a document, with errors that name and locate them."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from bcast.support.documents.positions import DocumentFormat, Route, position_of
from bcast.support.errors import InputError, Location, suggest
from bcast.support.source import UNDECODED, Source, undecoded

REPEATED = object()
"""This stands for the value of a key that a JSON object has more than once."""

_T = TypeVar("_T")
_Number = TypeVar("_Number", int, float)
_LONGEST_QUOTE = 40
_TYPE_NAMES: dict[type, str] = {
    bool: "true or false",
    int: "an integer",
    float: "a number",
    str: "text in quotes",
    list: "a list",
    dict: "a table",
}


@dataclass(frozen=True)
class Entry:
    """An entry is one value of a document, together with the route by which it was reached.

    An entry with no source wraps values from elsewhere, such as an attribute in the IR. It is
    checked in the same way, but its errors have no location.
    """

    value: Any
    route: Route = ()
    source: Source | None = None
    format: DocumentFormat = DocumentFormat.TOML

    @property
    def key(self) -> str:
        """Returns the innermost key on the route. The root has none."""
        return next(step for step in reversed(self.route) if isinstance(step, str))

    @property
    def path(self) -> str:
        """Returns the name of this entry in messages, such as `tasks[2].latency`."""
        steps = (
            f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{spelled(step)}]"
            for step in self.route
        )
        return "".join(steps).removeprefix(".") or "the document"

    def error(self, cause: str, fix: str | None = None, at_key: bool = False) -> InputError:
        """Returns an error that points at this entry's value, or at its key."""
        return InputError(cause, self._location(at_key), fix)

    def invalid(self, predicate: str, fix: str | None = None) -> InputError:
        """Returns an error whose cause is this entry's path followed by `predicate`."""
        return self.error(f"{self.path} {predicate}", fix)

    def expected(self, what: str, fix: str | None = None) -> InputError:
        """Returns an error that says what this entry must be, and what it is."""
        found = self._type_name(dict) if isinstance(self.value, dict) else spelled(self.value)
        return self.invalid(f"must be {what}, not {found}", fix)

    def as_a(self, kind: type[_T]) -> _T:
        """Returns the value if it has the type `kind`. Both 2 and 2.0 are integers and numbers."""
        value: Any = self.value
        if isinstance(value, float) and kind is int and value.is_integer():
            value = int(value)
        if type(value) is kind or (kind is float and type(value) is int):
            return cast(_T, value)
        is_quoted = isinstance(value, str) and kind in (bool, int, float)
        needs_no_quotes = is_quoted and (value in ("true", "false") or _is_number(value))
        raise self.expected(self._type_name(kind), "remove the quotes" if needs_no_quotes else None)

    def within(self, kind: type[_Number], least: float, most: float, where: str = "") -> _Number:
        """Returns the value if it is a number in this range. Errors add `where` to the range."""
        if not least <= (value := self.as_a(kind)) <= most:
            raise self.expected((f"{least} to {most}" if least < most else f"{least}") + where)
        return kind(value)

    def one_of(self, known: Collection[str], what: str) -> str:
        """Returns the value if it is in `known`. An error calls any other an unknown `what`."""
        if (text := self.as_a(str)) not in known:
            self.require_decoded(text)
            raise self.invalid(f"is the unknown {what} {spelled(text)}", suggest(text, known))
        return text

    def require_decoded(self, text: str) -> None:
        """Raises an error if `text`, which is this entry's key or value, has undecoded bytes."""
        if UNDECODED in text and (where := self._location()) is not None:
            raise undecoded(where)

    def items(self, most: int | None = None) -> list["Entry"]:
        """Returns the entries of a list, of which there may be at most `most`."""
        items = self.as_a(list)
        if most is not None and len(items) > most:
            raise self.invalid(f"has {len(items)} entries, and the limit is {most}")
        return [self._child(index, item) for index, item in enumerate(items)]

    def members(self) -> dict[str, "Entry"]:
        """Returns the entries of a TOML table or a JSON object by their keys."""
        members = {key: self._child(key, value) for key, value in self.as_a(dict).items()}
        for member in members.values():
            if member.value is REPEATED:
                raise member.invalid("is given twice")
        return members

    def record(
        self, required: Collection[str], optional: Collection[str] = ()
    ) -> dict[str, "Entry"]:
        """Returns the members, after checking that no key is unknown or missing."""
        members, known = self.members(), [*required, *optional]
        for key, member in members.items():
            if key not in known:
                raise member.invalid("is not a known field", suggest(key, known))
        for key in required:
            if key not in members:
                raise self.invalid(f"lacks the field '{key}'")
        return members

    def _child(self, step: str | int, value: object) -> "Entry":
        return Entry(value, (*self.route, step), self.source, self.format)

    def _location(self, at_key: bool = False) -> Location | None:
        if self.source is None:
            return None
        position = position_of(self.route, self.source.text, self.format)
        return self.source.location(position.key if at_key else position.value)

    def _type_name(self, kind: type) -> str:
        is_object = kind is dict and self.format is DocumentFormat.JSON
        return "an object" if is_object else _TYPE_NAMES[kind]


def spelled(value: object) -> str:
    """Returns `value` as a document would spell it, shortened to fit into a message."""
    if isinstance(value, list | dict):
        return _TYPE_NAMES[type(value)]
    if isinstance(value, int) and value.bit_length() > 64:
        return "so large a number"
    is_spelled_as_json = value is None or isinstance(value, bool | str)
    text = json.dumps(value, ensure_ascii=False) if is_spelled_as_json else str(value)
    shown = "".join(
        char if char.isprintable() else ascii(char)[1:-1] for char in text[:_LONGEST_QUOTE]
    )
    return shown if len(text) <= _LONGEST_QUOTE else f"{shown}..."


def _is_number(text: str) -> bool:
    return text.replace(".", "", 1).isdecimal()
