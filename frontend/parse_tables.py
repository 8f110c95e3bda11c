"""Builds the parser of a grammar, and keeps its tables so that later runs only load them."""

import hashlib
import io
import sys
from typing import Any

import lark

from bcast.support.cache import keep, recall


def cached_parser(grammar: str, transformer: lark.Transformer[Any, Any]) -> lark.Lark:
    """Lark's own cache writes in place, where concurrent runs would mix their bytes."""
    key = repr((grammar, type(transformer), lark.__version__, sys.implementation.cache_tag))
    name = hashlib.sha256(key.encode()).hexdigest()
    if tables := recall("grammar", name):
        return lark.Lark.load(io.BytesIO(tables))
    parser = lark.Lark(grammar, parser="lalr", transformer=transformer)
    parser.save(saved := io.BytesIO())
    keep("grammar", name, saved.getvalue())
    return parser
