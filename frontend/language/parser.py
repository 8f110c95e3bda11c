"""Parses `.bcast` text into a syntax tree."""

import re
from functools import cache
from typing import Any

from lark import UnexpectedInput, UnexpectedToken

from bcast.frontend.language import syntax
from bcast.frontend.language.hints.syntax_hints import fix_for
from bcast.frontend.language.size import check_size, too_deep
from bcast.frontend.language.tables import load_parser
from bcast.support.errors import InputError
from bcast.support.limits import DEEPEST_FORMULA, MOST_HANDWRITTEN_BYTES
from bcast.support.source import Source

_CLOSER = {"(": ")", "[": "]"}
_LAYOUT = re.compile(r""""[^"\\\n]*"|'[^'\\\n]*'|#[^\n]*|\\\n|[][()\n\x1b\uff09\uff3d\u3011]""")


def parse(source: Source) -> list[syntax.Op]:
    """Returns the syntax tree of each operator in `source`, or raises a located error."""
    source.require_size(MOST_HANDWRITTEN_BYTES, "the op language")
    source.require_decoded("#")
    try:
        ops: Any = _grammar().parse(_join_bracketed_lines(source))
    except UnexpectedInput as error:
        raise _syntax_error(source, error) from None
    for op in ops:
        check_size(op, source)
    return list(ops)


_grammar = cache(load_parser)


def _join_bracketed_lines(source: Source) -> str:
    """Blanks out comments, and line breaks inside brackets, without changing any offset."""
    opened: list[int] = []

    def blank(match: re.Match[str]) -> str:
        text = match[0]
        if text[0] in "'\"":
            return text
        if text == "\x1b":
            cause, fix = "the file holds a terminal's escape codes", "save it without colours"
            raise source.error(match.start(), cause, fix)
        if not text.isascii() and text[0] != "#":
            # This is a full-width bracket. If it were skipped, the bracket that it seems to close
            # would be reported as unclosed.
            raise _unexpected_character(source, match.start())
        if text in _CLOSER:
            opened.append(match.start())
            if len(opened) > DEEPEST_FORMULA:
                raise too_deep(source, match.start())
        elif text in _CLOSER.values():
            if opened and _CLOSER[source.text[opened[-1]]] == text:
                opened.pop()
        elif text != "\n" or opened:
            return " " * len(text)
        return text

    joined = _LAYOUT.sub(blank, source.text)
    if opened:
        bracket = source.text[opened[-1]]
        where = source.location(opened[-1])
        raise InputError(f"this '{bracket}' is never closed", where, f"add '{_CLOSER[bracket]}'")
    return joined


def _syntax_error(source: Source, error: UnexpectedInput) -> InputError:
    at = error.pos_in_stream or 0
    if not isinstance(error, UnexpectedToken):
        return _unexpected_character(source, at)
    if error.token.type == "$END":
        found, at = "the end of the file", len(source.text.rstrip())
    else:
        found = (
            "the end of the line" if error.token[0] == "\n" else f"'{error.token[0:40].strip()}'"
        )
    cause = f"expected {_expectation(error.expected)}, found {found}"
    return source.error(at, cause, fix_for(source.text, at))


def _unexpected_character(source: Source, at: int) -> InputError:
    cause = f"unexpected character {source.text[at]!r}"
    return source.error(at, cause, fix_for(source.text, at))


def _expectation(terminals: set[str]) -> str:
    """Describes in words the terminals that the parser expected."""
    if {"NUMBER", "LPAR"} <= terminals:
        return "an expression"
    if "IN" in terminals or terminals == {"NAME", "RBRACE"}:
        return "a declaration, an assignment or '}'"
    if "_ELSE" in terminals and "SLASH" not in terminals:
        return "'else'"
    if {"SLASH", "IF", "OR", "AND"} & terminals:
        return "an operator or the end of the expression"
    if {"LSQB", "RANGE"} <= terminals:
        return "a shape"
    words = {"NAME": "a name", "NUMBER": "a number", "_END": "the end of the line"}
    words |= {"STRING": "a string", "_TO": "'to'"}
    terminals = terminals - {"LIST", "QUALIFIED"}
    spelled = {t.name: words.get(t.name, f"'{t.pattern.value}'") for t in _grammar().terminals}
    return " or ".join(sorted(spelled[name] for name in terminals if name in spelled))
