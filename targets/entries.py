"""Typed access to a target's tables, with errors that name the entry and point at it."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from bcast.support.errors import InputError, suggest
from bcast.support.source import Source
from bcast.targets.positions import Route, positions

_T = TypeVar("_T")
_LONGEST_QUOTE = 40
_KINDS: dict[type, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    list: "a list",
    dict: "a table",
}


@dataclass(frozen=True)
class Entry:
    value: Any
    route: Route = ()
    source: Source | None = None
    """The TOML text that it is from, if any."""

    @property
    def key(self) -> str:
        return next((step for step in reversed(self.route) if isinstance(step, str)), "a target")

    def error(self, cause: str, fix: str | None = None, at_key: bool = False) -> InputError:
        if self.source is None:
            return InputError(cause, fix=fix)
        key, value = positions(self.source.text).get(self.route, (0, 0))
        return self.source.error(key if at_key else value, cause, fix)

    def expected(self, what: str, fix: str | None = None) -> InputError:
        subject = f"an entry of {self.key}" if self._is_item else self.key
        return self.error(f"{subject} must be {what}, not {spelled(self.value)}", fix)

    def as_a(self, kind: type[_T]) -> _T:
        value: Any = self.value
        if isinstance(value, float) and kind is int and value.is_integer():
            value = int(value)
        if type(value) is kind or (kind is float and type(value) is int):
            return cast(_T, value)
        is_quoted = isinstance(value, str) and kind in (bool, int, float)
        needs_no_quotes = is_quoted and (value in ("true", "false") or _is_number(value))
        raise self.expected(_KINDS[kind], "remove the quotes" if needs_no_quotes else None)

    def within(self, kind: type[float], least: float, most: float, where: str = "") -> Any:
        if not least <= (value := self.as_a(kind)) <= most:
            raise self.expected((f"{least} to {most}" if least < most else f"{least}") + where)
        return kind(value)

    def one_of(self, known: Collection[str], what: str) -> str:
        if (text := self.as_a(str)) not in known:
            raise self.error(f"unknown {what} {spelled(text)}", suggest(text, known))
        return text

    def items(self) -> list["Entry"]:
        return [self._child(index, item) for index, item in enumerate(self.as_a(list))]

    def members(self) -> dict[str, "Entry"]:
        return {key: self._child(key, value) for key, value in self.as_a(dict).items()}

    @property
    def _is_item(self) -> bool:
        return bool(self.route) and isinstance(self.route[-1], int)

    def _child(self, step: str | int, value: object) -> "Entry":
        return Entry(value, (*self.route, step), self.source)


def spelled(value: object) -> str:
    """As TOML has it, on one short line."""
    if isinstance(value, list | dict):
        return _KINDS[type(value)]
    if isinstance(value, int) and value.bit_length() > 64:
        return "so large a number"
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, bool | str) else str(value)
    text = "".join(char if char.isprintable() else "?" for char in text)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def _is_number(text: str) -> bool:
    return text.replace(".", "", 1).isdecimal()
