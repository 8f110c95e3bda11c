"""Stores the parser's LALR tables beside the grammar, as a parser generator's output would be.

Deriving them takes longer than compiling most operators. `scripts/write_parser_tables.py` writes
the file. Its format is Lark's own, so any other version of Lark derives the tables again.
"""

import hashlib
import io
import json
import pickle
from pathlib import Path
from typing import Any

import lark

from bcast.frontend.language.tree_builder import TreeBuilder

GRAMMAR = Path(__file__).with_name("grammar.lark")
TABLES = GRAMMAR.with_suffix(".json")


def load_parser() -> lark.Lark:
    """Returns the parser, from the stored tables if they are for this grammar and this Lark."""
    stored = json.loads(TABLES.read_bytes(), object_hook=_with_number_keys)
    if (stored["grammar"], stored["lark"]) != (grammar_digest(), lark.__version__):
        return derive_parser(TreeBuilder())
    stored["parser"]["data"]["options"]["transformer"] = TreeBuilder()
    return lark.Lark.load(stored["parser"])


def derive_parser(transformer: TreeBuilder | None = None) -> lark.Lark:
    """Returns the parser that Lark generates from the grammar."""
    return lark.Lark(GRAMMAR.read_text(encoding="utf-8"), parser="lalr", transformer=transformer)


def print_tables() -> str:
    """Returns the text of the file. Lark numbers the states differently in each process."""
    derive_parser().save(saved := io.BytesIO())
    origin = {"grammar": grammar_digest(), "lark": lark.__version__}
    stored = origin | {"parser": pickle.loads(saved.getvalue())}
    return json.dumps(stored, separators=(",", ":")) + "\n"


def grammar_digest() -> str:
    """Returns the hash by which the stored tables name their grammar."""
    return hashlib.sha256(GRAMMAR.read_text(encoding="utf-8").encode()).hexdigest()


def _with_number_keys(entries: dict[str, Any]) -> dict[Any, Any]:
    """Restores the numbers that JSON has turned into text."""
    return {int(key) if key.isdigit() else key: value for key, value in entries.items()}
