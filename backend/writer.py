"""Lays out C++ text, and records what that text needs from the top of its file."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from bcast.backend.identifiers import comment_text

LINE_WIDTH = 110
INDENT = "    "
_BREAKS = ",", " :", " ||", " &&", " +", " -", " *"
"""A line of arithmetic may end in these, which come loosest first."""


@dataclass
class Uses:
    """Records what printed code refers to, so that the top of its file can provide just that."""

    includes: set[str] = field(default_factory=set)
    """The code needs the headers at these paths."""
    helpers: set[str] = field(default_factory=set)
    """It uses these members of `helpers.Helper`."""
    on_rows: set[str] = field(default_factory=set)
    """It runs these instructions on rows, with a source that may be broadcast."""
    constants: set[str] = field(default_factory=set)
    """It passes these constants of the target as template arguments."""


class Writer:
    """Collects lines of C++, indents them, and wraps lists and comments at `width` columns."""

    def __init__(self, width: int = LINE_WIDTH):
        self.uses = Uses()
        self._width = width
        self._lines: list[str] = []
        self._indent = ""

    def text(self) -> str:
        return "\n".join(self._lines).rstrip() + "\n"

    def line(self, code: str, comment: str = "") -> None:
        """Prints a line. Its `comment` follows it, or stands above it if it does not fit."""
        if comment and len(self._indent + code + comment) + len("  // ") > self._width:
            self.comment(comment)
        elif comment:
            code += f"  // {comment_text(comment)}"
        self._lines.append(self._indent + code)

    def lines(self, text: str) -> None:
        for line in text.splitlines():
            self._lines.append(self._indent + line if line else "")

    def includes(self, paths: Iterable[str]) -> None:
        for path in paths:
            self.line(f'#include "{path}"')

    def gap(self) -> None:
        """Prints a blank line, unless there is one already or a block has just opened."""
        if self._lines and self._lines[-1] and not self._lines[-1].endswith("{"):
            self._lines.append("")

    def comment(self, text: str) -> None:
        width = self._width - len(self._indent + "// ")
        for line in textwrap.wrap(comment_text(text), width):
            self._lines.append(f"{self._indent}// {comment_text(line)}")

    def listing(self, head: str, items: Sequence[str], tail: str) -> None:
        """Prints `head`, the items with commas between them, and `tail`, wrapped as needed."""
        line = self._indent + head
        for position, item in enumerate(items):
            item += "," if position < len(items) - 1 else tail
            if position and len(line) + len(item) >= self._width:
                self._lines.append(line)
                line = self._indent + INDENT + item
            else:
                line += f" {item}" if position else item
        self._lines.append(line if items else line + tail)

    def statement(self, code: str) -> None:
        """Prints arithmetic. If it is too long, it is broken after its outermost operators."""
        indent = self._indent
        while len(indent + code) > self._width and (
            end := _break(code[: self._width - len(indent)])
        ):
            self._lines.append(indent + code[:end])
            indent, code = self._indent + INDENT, code[end + 1 :]
        self._lines.append(indent + code)

    def call(self, function: str, *arguments: str) -> None:
        """Prints a call as a statement. `function` may start with a declaration of its result."""
        self.listing(f"{function}(", arguments, ");")

    @contextmanager
    def block(self, head: str = "", tail: str = "") -> Iterator[None]:
        """Prints `head` and braces around the code printed within. An `else` joins the last `}`."""
        if head.partition(" ")[0] == "else":
            self._lines[-1] += f" {head} {{"
        else:
            self.line(f"{head} {{".lstrip())
        self._indent += INDENT
        yield
        self._indent = self._indent.removesuffix(INDENT)
        if not self._lines[-1]:
            self._lines.pop()
        self.line("}" + tail)


def _break(code: str) -> int:
    """Returns the end of the last of the loosest, outermost operators, or 0 if there is none."""

    def rank(found: re.Match[str]) -> tuple[int, int, int]:
        before = code[: found.end()]
        return before.count(")") - before.count("("), -_BREAKS.index(found[0]), found.end()

    found = re.finditer("|".join(f"{re.escape(each)}(?= )" for each in _BREAKS), code)
    return max(map(rank, found), default=(0,))[-1]
