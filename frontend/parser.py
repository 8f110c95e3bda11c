"""Parses `.bcast` text into a syntax tree."""

import dataclasses
import math
import re
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from bcast.frontend import syntax
from bcast.frontend.habits import fix_for
from bcast.frontend.parse_tables import cached_parser
from bcast.frontend.size import check_size, too_deep
from bcast.support.errors import InputError
from bcast.support.limits import DEEPEST_FORMULA, MOST_HANDWRITTEN_BYTES
from bcast.support.source import Source

_CLOSER = {"(": ")", "[": "]"}
_LAYOUT = re.compile(r""""[^"\\\n]*"|'[^'\\\n]*'|#[^\n]*|\\\n|[][()\n\x1b\uff09\uff3d\u3011]""")
_MOST_INTEGER_DIGITS = 30


def parse(source: Source) -> list[syntax.Op]:
    source.require_size(MOST_HANDWRITTEN_BYTES, "the op language")
    source.require_decoded("#")
    try:
        ops: Any = _grammar().parse(_join_bracketed_lines(source))
    except UnexpectedInput as error:
        raise _syntax_error(source, error) from None
    for op in ops:
        check_size(op, source)
    return list(ops)


@cache
def _grammar() -> Lark:
    text = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return cached_parser(text, _TreeBuilder())


def _join_bracketed_lines(source: Source) -> str:
    """Blank out comments, and line breaks inside brackets. Every offset stays as it was."""
    opened: list[int] = []

    def blank(match: re.Match[str]) -> str:
        text = match[0]
        if text[0] in "'\"":
            return text
        if text == "\x1b":
            cause, fix = "the file holds a terminal's escape codes", "save it without colours"
            raise InputError(cause, source.location(match.start()), fix)
        if not text.isascii() and text[0] != "#":
            # A full-width bracket. The one that it seems to close would get the blame.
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

    joined = re.sub(
        r""""[^"\\\n]*"|'[^'\\\n]*'|#[^\n]*|\\\n|[][()\n\x1b\uff09\uff3d\u3011]""",
        blank,
        source.text,
    )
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
    return InputError(cause, source.location(at), fix_for(source.text, at))


def _unexpected_character(source: Source, at: int) -> InputError:
    cause = f"unexpected character {source.text[at]!r}"
    return InputError(cause, source.location(at), fix_for(source.text, at))


def _expectation(terminals: set[str]) -> str:
    if {"NUMBER", "LPAR"} <= terminals:
        return "an expression"
    if "IN" in terminals or terminals == {"NAME", "RBRACE"}:
        return "a declaration, an assignment or '}'"
    if "_ELSE" in terminals and "SLASH" not in terminals:
        return "'else'"
    if {"SLASH", "IF", "OR", "AND"} & terminals:
        return "an operator or the end of the expression"
    words = {"NAME": "a name", "NUMBER": "a number", "_END": "the end of the line"}
    words |= {"STRING": "a string", "_TO": "'to'"}
    terminals = terminals - {"LIST", "QUALIFIED"}
    spelled = {t.name: words.get(t.name, f"'{t.pattern.value}'") for t in _grammar().terminals}
    return " or ".join(sorted(spelled[name] for name in terminals if name in spelled))


def _name(token: Token) -> syntax.Name:
    return syntax.Name(str(token), token.start_pos or 0)


def _number(token: Token) -> syntax.Number:
    if token[:2].lower() in ("0x", "0o", "0b"):
        whole = int(token, 0)
        return syntax.Number(whole if whole < 2**1023 else math.inf, token.start_pos or 0)
    is_integer = token.replace("_", "").isdigit() and len(token) <= _MOST_INTEGER_DIGITS
    return syntax.Number(int(token) if is_integer else float(token), token.start_pos or 0)


@v_args(inline=True)
class _TreeBuilder(Transformer[Token, Any]):
    def start(self, *ops: syntax.Op) -> tuple[syntax.Op, ...]:
        return ops

    def op(self, name: Token, variables: Any, *statements: syntax.Statement) -> syntax.Op:
        return syntax.Op(_name(name), variables or (), statements)

    def type_variables(self, *variables: syntax.TypeVariable) -> tuple[syntax.TypeVariable, ...]:
        return variables

    def type_variable(self, name: Token, *choices: Token) -> syntax.TypeVariable:
        return syntax.TypeVariable(_name(name), self.names(*choices))

    def tensor_type(self, of: Token, shape: Any) -> tuple[syntax.Name, Any, bool]:
        return _name(of), shape, False

    def list_type(self, _: Token, of: Token, shape: Any) -> tuple[syntax.Name, Any, bool]:
        return _name(of), shape, True

    def options(self, bounds: Any, default: Any) -> tuple[Any, Any]:
        return bounds, default

    def default_first(self, default: Any, bounds: Any) -> tuple[Any, Any]:
        return bounds, default

    def inputs(self, _: Token, names: Any, of: Any, options: Any) -> syntax.Inputs:
        (element, shape, is_list), (bounds, default) = of, options
        return syntax.Inputs(names, element, shape, bounds, False, default, is_list)

    def scalars(self, _: Token, names: Any, of: Token, options: Any) -> syntax.Inputs:
        return syntax.Inputs(names, _name(of), None, options[0], True, options[1])

    def scalar_lists(self, word: Token, names: Any, _: Token, *rest: Any) -> syntax.Inputs:
        return dataclasses.replace(self.scalars(word, names, *rest), is_list=True)

    def attrs(self, _: Token, names: Any, of: Token, default: Any) -> syntax.Attrs:
        return syntax.Attrs(names, _name(of), default)

    def modes(self, _: Token, names: Any, *choices_and_default: Any) -> syntax.Modes:
        return syntax.Modes(names, choices_and_default[:-1], choices_and_default[-1])

    def outputs(self, _: Token, names: Any, of: Any, over: Any, to: Any) -> syntax.Outputs:
        element, shape, is_list = of
        return syntax.Outputs(names, element, shape, over and _name(over), is_list, to)

    def destination_first(self, word: Token, names: Any, of: Any, to: Any, over: Any) -> Any:
        return self.outputs(word, names, of, over, to)

    def unpacking(self, *names_and_value: Any) -> syntax.Unpacking:
        return syntax.Unpacking(self.names(*names_and_value[:-1]), names_and_value[-1])

    def conditional(self, if_true: Any, word: Token, condition: Any, if_false: Any) -> syntax.Apply:
        return syntax.Apply(syntax.CONDITIONAL, (condition, if_true, if_false), word.start_pos or 0)

    def indexing(self, source: syntax.Expression, bracket: Token, *items: Any) -> syntax.Apply:
        return syntax.Apply(syntax.INDEXING, (source, *items), bracket.start_pos or 0)

    def transposition(self, source: syntax.Expression, suffix: Token) -> syntax.Apply:
        return syntax.Apply(syntax.TRANSPOSITION, (source,), suffix.start_pos or 0)

    def text(self, token: Token) -> syntax.Text:
        return syntax.Text(token[1:-1], token.start_pos or 0)

    def assignment(self, name: Token, value: syntax.Expression) -> syntax.Assignment:
        return syntax.Assignment(_name(name), value)

    def names(self, *tokens: Token) -> tuple[syntax.Name, ...]:
        return tuple(map(_name, tokens))

    def shape(self, bracket: Token, *extents: Any) -> syntax.DeclaredShape:
        return syntax.DeclaredShape(extents, bracket.start_pos or 0)

    def extent(self, *tokens: Token) -> syntax.Name | syntax.Number:
        if tokens[0].type == "NUMBER":
            return _number(tokens[0])
        return syntax.Name("".join(tokens), tokens[0].start_pos or 0)

    def range(self, *ends: syntax.Expression) -> tuple[syntax.Expression, ...]:
        return ends

    def binary(self, left: Any, operator: Token, right: Any) -> syntax.Apply:
        return syntax.Apply(str(operator), (left, right), operator.start_pos or 0)

    def unary(self, operator: Token, operand: syntax.Expression) -> syntax.Expression:
        at = operator.start_pos or 0
        if operator == "-" and isinstance(operand, syntax.Number):
            return syntax.Number(-operand.value, at)
        return operand if operator == "+" else syntax.Apply(str(operator), (operand,), at)

    def call(self, name: Token, *given: syntax.Expression | syntax.Assignment) -> syntax.Apply:
        operands = tuple(each for each in given if not isinstance(each, syntax.Assignment))
        named = tuple(each for each in given if isinstance(each, syntax.Assignment))
        return syntax.Apply(str(name), operands, name.start_pos or 0, is_call=True, keywords=named)

    def keyword(self, name: Token, value: syntax.Expression) -> syntax.Assignment:
        return self.assignment(name, value)

    def bracketed(self, inner: syntax.Expression) -> syntax.Expression:
        is_applied = isinstance(inner, syntax.Apply)
        return dataclasses.replace(inner, bracketed=True) if is_applied else inner  # type: ignore

    def number(self, token: Token) -> syntax.Number:
        return _number(token)

    def name(self, token: Token) -> syntax.Name:
        return _name(token)
