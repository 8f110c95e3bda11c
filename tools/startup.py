"""Trims what Python itself adds to a short command."""

import dataclasses
import marshal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import MAGIC_NUMBER
from types import CodeType, SimpleNamespace
from typing import Any

from bcast.support.cache import keep, recall

_METHODS = "methods", MAGIC_NUMBER.hex()


@contextmanager
def cached_dataclass_methods() -> Iterator[None]:
    """Keeps the bytecode of the methods that `dataclasses` generates, which no `.pyc` file does.

    xDSL's classes and ours have some 1,600, and compiling them is a fifth of a small compilation.
    Each is looked up by its whole text, so none can be stale.
    """
    stored = recall(*_METHODS)
    compiled: dict[str, CodeType] = marshal.loads(stored) if stored else {}
    known = len(compiled)

    def execute(text: str, *namespaces: Any) -> None:
        if text not in compiled:
            compiled[text] = compile(text, "<string>", "exec", dont_inherit=True)
        exec(compiled[text], *namespaces)

    # A global of that module comes before the built-in of the same name.
    vars(dataclasses)["exec"] = execute
    try:
        yield
    finally:
        vars(dataclasses).pop("exec", None)
        if len(compiled) > known:
            keep(*_METHODS, marshal.dumps(compiled))


@contextmanager
def deferred_assembly_formats() -> Iterator[None]:
    """xDSL parses an op's format as it is defined, and a compilation reads few ops or none."""
    from xdsl.irdl.declarative_assembly_format import FormatProgram

    parse = FormatProgram.from_str

    def deferred(*arguments: Any) -> SimpleNamespace:
        program = cache(lambda: parse(*arguments))
        return SimpleNamespace(
            parse=lambda *args: program().parse(*args), print=lambda *args: program().print(*args)
        )

    FormatProgram.from_str = staticmethod(deferred)  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        FormatProgram.from_str = staticmethod(parse)  # type: ignore[method-assign]
