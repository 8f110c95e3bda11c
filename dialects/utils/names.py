"""Carries source names on SSA values, so that they survive printing and parsing.

A name hint must be ASCII, and loses a trailing `_<digits>`. Both are encoded here, reversibly.
"""

import re
from collections.abc import Container
from functools import lru_cache
from itertools import count

from xdsl.ir import SSAValue

_CONSTANT = re.compile(r"k[A-Z][A-Za-z0-9]*")


def set_name(value: SSAValue, name: str | None) -> None:
    """Stores a source name in the value's name hint. An empty name changes nothing."""
    if name:
        value.name_hint = _encoded(name)


def name_of(value: SSAValue) -> str | None:
    """Returns the source name that `set_name` stored, if the value has one."""
    return _decoded(hint) if (hint := value.name_hint) else None


def constant_name(value: SSAValue) -> str | None:
    """Returns the value's name if it has the form of a C++ constant's, such as `kLanes`."""
    return hint if (hint := value.name_hint) and _CONSTANT.fullmatch(hint) else None


@lru_cache(maxsize=1024)
def _encoded(name: str) -> str:
    hint = re.sub(r"^[0-9]|[^A-Za-z0-9_]", lambda char: f"${ord(char[0]):x}$", name)
    return re.sub(r"_([0-9]+)$", r".\1", hint)


@lru_cache(maxsize=1024)
def _decoded(hint: str) -> str:
    name = re.sub(r"\.([0-9]+)$", r"_\1", hint)
    return re.sub(r"\$([0-9a-f]{1,5})\$", lambda code: chr(int(code[1], 16)), name)


def describe(value: SSAValue) -> str:
    """Returns a printable name for the value, for use in messages and comments."""
    return printable(name_of(value) or "an unnamed value")


def printable(name: str) -> str:
    """Returns the name, quoted and escaped if it holds a character that cannot be printed."""
    return name if name.isprintable() else ascii(name)


def free_name(stem: str, taken: Container[str], separator: str = "_") -> str:
    """Returns the stem, with a number from 2 up if it is taken."""
    names = (stem if n == 1 else f"{stem}{separator}{n}" for n in count(1))
    return next(each for each in names if each not in taken)
