"""Where each entry stands in a valid TOML text, which `tomllib` does not tell."""

import re
import tomllib
from collections import Counter
from typing import TypeAlias

Route: TypeAlias = tuple[str | int, ...]
"""The keys and list indices that lead to an entry."""

_ONE_LINE_STRING = r""" "(?:\\.|[^"\\])*" | '[^']*' """
_SIMPLE_KEY = re.compile(rf"[\w-]+ | {_ONE_LINE_STRING}", re.VERBOSE)
_KEY = re.compile(rf"(?:(?:{_SIMPLE_KEY.pattern}) [ \t]* \.? [ \t]*)+", re.VERBOSE)
_SCALAR = re.compile(
    rf""""{{3}}(?:\\.|[^\\])*?"{{3,5}} | '{{3}}.*?'{{3,5}} | {_ONE_LINE_STRING} | [^,\]}}\n\#]+""",
    re.VERBOSE | re.DOTALL,
)
_BETWEEN = re.compile(r"(?:[\s,=]|#.*)*")
_BRACKETS = re.compile(r"\[+|\]+")


def positions(text: str) -> dict[Route, tuple[int, int]]:
    """The offsets of each entry's key and of its value."""
    scanner = _Scanner(text)
    scanner.document()
    return scanner.found


class _Scanner:
    def __init__(self, text: str):
        self.text, self.offset = text, 0
        self.found: dict[Route, tuple[int, int]] = {}
        self._tables_in_list = Counter[Route]()

    def document(self) -> None:
        table: Route = ()
        while ahead := self._ahead():
            if ahead == "[":
                is_listed = self._take(_BRACKETS) == "[["
                table = self._key(())
                if is_listed:
                    self._tables_in_list[table] += 1
                    table = self._latest(table)
                    self.found[table] = (self.offset, self.offset)
                self._take(_BRACKETS)
            else:
                self._value(self._key(table))

    def _key(self, route: Route) -> Route:
        self._ahead()
        start = self.offset
        for part in _SIMPLE_KEY.finditer(self._take(_KEY)):
            (name,) = tomllib.loads(f"{part[0]} = 0")
            route = (*self._latest(route), name)
            self.found.setdefault(route, (start + part.start(),) * 2)
        return route

    def _latest(self, route: Route) -> Route:
        """A `[[list]]` stands for its last table."""
        count = self._tables_in_list[route]
        return (*route, count - 1) if count else route

    def _value(self, route: Route) -> None:
        opening = self._ahead()
        self.found[route] = self.found.get(route, (self.offset,))[0], self.offset
        if opening not in "[{":
            self._take(_SCALAR)
            return
        self.offset, index = self.offset + 1, 0
        while self._ahead() not in "]}":
            self._value((*route, index) if opening == "[" else self._key(route))
            index += 1
        self.offset += 1

    def _ahead(self) -> str:
        self._take(_BETWEEN)
        return self.text[self.offset : self.offset + 1]

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.offset)
        assert found is not None
        self.offset = found.end()
        return found[0]
