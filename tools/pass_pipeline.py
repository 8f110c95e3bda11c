"""Reads a pass pipeline in MLIR's spelling, or in xDSL's."""

import re
from collections.abc import Iterator

from xdsl.passes import ModulePass
from xdsl.transforms import get_all_passes
from xdsl.utils.arg_spec import parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from bcast.compiler.pipeline import PASSES
from bcast.support.errors import UsageError, suggest
from bcast.support.lookalikes import ascii_fix

_TOKEN = re.compile(
    r"\s*(?:(?P<anchor>[\w.]+)\s*\(|(?P<close>\))|,|(?P<name>[\w-]+)\s*(?P<options>\{[^}]*\})?)"
)
_OPTION = re.compile(r"""(?P<key>[\w-]+)(?:=(?P<value>(?:"(?:\\.|[^"\\])*"|\S)*))?""")
_PLAIN_VALUE = re.compile(r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?|[A-Za-z_][\w-]*|", re.ASCII)
_OPTIONS_FORM = 'separate options by spaces, and quote a value that has one: {a=1 b="my file"}'
_ANCHORS = ("builtin.module", "func.func", "any")


def parse_passes(text: str) -> list[ModulePass]:
    return [_construct(name, options) for name, options in _flatten(text.strip())]


def _flatten(text: str) -> Iterator[tuple[str, str]]:
    """Every pass finds its own functions in the module, so anchors only have to balance."""
    depth = position = 0
    while position < len(text):
        if (token := _TOKEN.match(text, position)) is None or (token["close"] and not depth):
            cause = f"cannot read the pass pipeline from '{text[position:]}'"
            raise UsageError(cause, fix=ascii_fix(text[position:]))
        if token["anchor"] not in (None, *_ANCHORS):
            raise UsageError(
                f"unknown anchor '{token['anchor']}'", fix=suggest(token["anchor"], _ANCHORS)
            )
        depth += bool(token["anchor"]) - bool(token["close"])
        position = token.end()
        if token["name"]:
            yield token["name"], (token["options"] or "{}")[1:-1].strip()
    if depth:
        raise UsageError("the pass pipeline lacks a closing ')'")


def _construct(name: str, options: str) -> ModulePass:
    if name in PASSES:
        pass_type = PASSES[name]
    elif name in (upstream := get_all_passes()):
        pass_type = upstream[name]()
    else:
        raise UsageError(f"unknown pass '{name}'", fix=suggest(name, [*PASSES, *upstream]))
    spelled = _OPTION.sub(_for_xdsl, options)
    try:
        (spec,) = parse_pipeline(f"{name}{{{spelled}}}")
        known = [
            field.replace("_", "-") for field in pass_type.__dataclass_fields__ if field != "name"
        ]
        for option in spec.parameters:
            if option.replace("_", "-") not in known:
                raise UsageError(f"'{name}' has no option '{option}'", fix=suggest(option, known))
        return pass_type.from_spec(spec)
    except ArgSpecParseError:
        cause = f"cannot read the options of '{name}' from '{options}'"
        raise UsageError(cause, fix=ascii_fix(options) or _OPTIONS_FORM) from None
    except ValueError as error:
        raise UsageError(f"bad options for '{name}': {error}") from None


def _for_xdsl(option: re.Match[str]) -> str:
    """As in MLIR, an option with no value is switched on, and a path needs no quotes."""
    key, value = option["key"], option["value"]
    if value is None:
        return f"{key}=true"
    if re.search(r",[\w-]+=", value) and '"' not in value:
        raise UsageError(f"'{option[0]}' holds several options", fix=_OPTIONS_FORM)
    if '"' in value or all(map(_PLAIN_VALUE.fullmatch, value.split(","))):
        return option[0]
    escaped = value.replace("\\", "\\\\")
    return f'{key}="{escaped}"'
