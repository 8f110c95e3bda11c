"""Reads a pass pipeline in MLIR's spelling, or in xDSL's."""

import re
from collections.abc import Iterator

from xdsl.passes import ModulePass
from xdsl.transforms import get_all_passes
from xdsl.utils.arg_spec import parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from bcast.compiler.pipeline import PASSES, Pipeline
from bcast.support.errors import UsageError, suggest

_TOKEN = re.compile(
    r"\s*(?:(?P<anchor>[\w.]+)\s*\(|(?P<close>\))|,|(?P<name>[\w-]+)\s*(?P<options>\{[^}]*\})?)"
)
_ANCHORS = ("builtin.module", "func.func", "any")


def parse_passes(text: str) -> list[ModulePass]:
    """With `bcast-pipeline` spelled out, so that the IR can be printed after each of its passes."""
    passes = (_construct(name, options) for name, options in _flatten(text.strip()))
    return [
        step
        for each in passes
        for step in (each.passes() if isinstance(each, Pipeline) else [each])
    ]


def _flatten(text: str) -> Iterator[tuple[str, str]]:
    """Every pass finds its own functions in the module, so anchors only have to balance."""
    depth = position = 0
    while position < len(text):
        if (token := _TOKEN.match(text, position)) is None or (token["close"] and not depth):
            raise UsageError(f"cannot read the pass pipeline from '{text[position:]}'")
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
    # As in MLIR, an option with no value is switched on.
    spelled = " ".join(
        word if "=" in word or '"' in options else f"{word}=true" for word in options.split()
    )
    try:
        (spec,) = parse_pipeline(f"{name}{{{spelled}}}")
        known = [
            field.replace("_", "-") for field in pass_type.__dataclass_fields__ if field != "name"
        ]
        for option in spec.parameters:
            if option.replace("_", "-") not in known:
                raise UsageError(f"'{name}' has no option '{option}'", fix=suggest(option, known))
        return pass_type.from_spec(spec)
    except (ArgSpecParseError, ValueError) as error:
        raise UsageError(f"bad options for '{name}': {error}") from None
