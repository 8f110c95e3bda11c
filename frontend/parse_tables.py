"""Builds the parser of a grammar, and keeps its tables so that later runs only load them."""

import hashlib
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import lark

from bcast.support.cache import cache_folder
from bcast.support.errors import InputError
from bcast.support.files import replacing


def cached_parser(grammar: str, transformer: lark.Transformer[Any, Any]) -> lark.Lark:
    """Lark's own cache writes in place, where concurrent runs would mix their bytes."""
    key = repr((grammar, type(transformer), lark.__version__, sys.implementation.cache_tag))
    name = hashlib.sha256(key.encode()).hexdigest()
    # Loading a damaged file can raise anything.
    with suppress(Exception), (cache_folder("grammar") / name).open("rb") as stream:
        return lark.Lark.load(stream)
    parser = lark.Lark(grammar, parser="lalr", transformer=transformer)
    # RuntimeError is what a user with no home folder gets.
    with suppress(OSError, InputError, RuntimeError):
        _save(parser, cache_folder("grammar") / name)
    return parser


def _save(parser: lark.Lark, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as stream:
        parser.save(stream)
