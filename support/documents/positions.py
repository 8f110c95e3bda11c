"""Finds where an entry stands in the text of a valid TOML or JSON document.

One scanner serves both formats, because a JSON document has the structure of a TOML inline value,
with colons in place of equals signs.
"""

import json
import re
import tomllib
from collections import Counter
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

Route: TypeAlias = tuple[str | int, ...]
"""A route is the sequence of keys and list indices that leads from the root to an entry."""

_ONE_LINE_STRING = r""" "(?:\\.|[^"\\])*+" | '[^']*+' """
_STRING = rf""" "{{3}}(?:\\.|[^\\])*?"{{3,5}} | '{{3}}.*?'{{3,5}} | {_ONE_LINE_STRING} """
_SIMPLE_KEY = re.compile(rf"[\w-]+ | {_ONE_LINE_STRING}", re.VERBOSE)
_DOTTED_KEY = re.compile(rf"(?:(?:{_SIMPLE_KEY.pattern}) [ \t]* \.? [ \t]*)+", re.VERBOSE)
_SCALAR = re.compile(rf"{_STRING} | [^,\]}}\n\#]+", re.VERBOSE | re.DOTALL)
_SEPARATORS = re.compile(r"(?:[\s,=:]|#.*)*+")
_HEADER_BRACKETS = re.compile(r"\[+|\]+")
_STRING_COMMENT_OR_BRACKET = re.compile(
    rf"{_STRING} | \#[^\n]* | (?P<opening>[\[{{]) | (?P<closing>[\]}}])", re.VERBOSE | re.DOTALL
)


class DocumentFormat(Enum):
    """A document is written in one of these formats."""

    TOML = auto()
    JSON = auto()


class Position(NamedTuple):
    """A position holds the offsets of an entry's key and value. In a list, they are equal."""

    key: int
    value: int


def position_of(route: Route, text: str, format: DocumentFormat) -> Position:
    """Returns the position of the entry at `route`, or the start of the text if there is none."""
    scanner = _Scanner(text, format, route)
    if format is DocumentFormat.JSON:
        scanner.scan_value(())
    else:
        scanner.scan_tables()
    return scanner.found or Position(0, 0)


class _Scanner:
    def __init__(self, text: str, format: DocumentFormat, wanted: Route):
        self.found: Position | None = None
        self._text, self._format, self._wanted = text, format, wanted
        self._offset = 0
        self._tables_in_array = Counter[Route]()

    def scan_tables(self) -> None:
        """Scans the top level of a TOML document, which is made of headers and key-value pairs."""
        table: Route = ()
        while ahead := self._peek():
            if ahead == "[":
                is_in_array = self._take(_HEADER_BRACKETS) == "[["
                table = self._scan_key(())
                if is_in_array:
                    self._tables_in_array[table] += 1
                    table = self._last_table(table)
                    self._note_key(table, self._offset)
                self._take(_HEADER_BRACKETS)
            else:
                self.scan_value(self._scan_key(table))

    def scan_value(self, route: Route) -> None:
        opening = self._peek()
        if route == self._wanted:
            self.found = Position(self.found.key if self.found else self._offset, self._offset)
        if opening not in "[{":
            self._take(_SCALAR)
        elif route == self._wanted or route != self._wanted[: len(route)]:
            self._skip_brackets()
        else:
            self._offset, index = self._offset + 1, 0
            while self._peek() not in "]}":
                self.scan_value((*route, index) if opening == "[" else self._scan_key(route))
                index += 1
            self._offset += 1

    def _scan_key(self, route: Route) -> Route:
        """Scans a key, which in TOML may be dotted, and returns `route` extended by its parts."""
        self._peek()
        start = self._offset
        for part in _SIMPLE_KEY.finditer(self._take(_DOTTED_KEY)):
            if self._format is DocumentFormat.JSON:
                name = json.loads(part[0])
            else:
                (name,) = tomllib.loads(f"{part[0]} = 0")
            route = (*self._last_table(route), name)
            self._note_key(route, start + part.start())
        return route

    def _note_key(self, route: Route, offset: int) -> None:
        """Records the first mention of the wanted entry. A table may have no other position."""
        if route == self._wanted and self.found is None:
            self.found = Position(offset, offset)

    def _last_table(self, route: Route) -> Route:
        """Resolves the name of a TOML array of tables to its most recent table."""
        count = self._tables_in_array[route]
        return (*route, count - 1) if count else route

    def _skip_brackets(self) -> None:
        """Moves past a list or a table without decoding it, since it may be megabytes long."""
        depth = 0
        for token in _STRING_COMMENT_OR_BRACKET.finditer(self._text, self._offset):
            depth += bool(token["opening"]) - bool(token["closing"])
            if depth == 0:
                self._offset = token.end()
                return

    def _peek(self) -> str:
        """Skips separators and comments, and returns the next character, or "" at the end."""
        self._take(_SEPARATORS)
        return self._text[self._offset : self._offset + 1]

    def _take(self, pattern: re.Pattern[str]) -> str:
        token = pattern.match(self._text, self._offset)
        assert token is not None
        self._offset = token.end()
        return token[0]
