"""Turns users' names into C++ identifiers, and their text into comments and string literals."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

_RESERVED = frozenset(
    """alignas alignof and and_eq asc_vf_call asm assert auto bitand bitor bool break case catch
    char class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum errno explicit
    export extern false float for friend goto half if inline int linux long mutable namespace new
    noexcept not not_eq nullptr operator or or_eq private protected public register
    reinterpret_cast requires restrict return short signed sizeof static static_assert
    static_cast stderr stdin stdout struct switch template this thread_local throw true try
    typedef typeid typename typeof union unix unsigned using virtual void volatile while xor
    xor_eq""".split()  # noqa: SIM905
)


@lru_cache(maxsize=1024)
def identifier_stem(name: str) -> str:
    """Returns `name` in ASCII, with a letter first and no doubled or trailing underscore."""
    spelled = re.sub(r"[^A-Za-z0-9_]", lambda char: _escape(char[0]), name)
    stem = re.sub(r"_+", "_", spelled).strip("_")
    return stem if stem[:1].isalpha() and not name.startswith("_") else f"u_{stem}".rstrip("_")


def _escape(char: str) -> str:
    return "_" if char.isascii() else f"_u{ord(char):04x}_"


class Namer:
    """Hands out identifiers that are distinct from each other and from the names in `taken`."""

    def __init__(self, *taken: str):
        self._taken = set(taken)
        self._last_number: dict[str, int] = {}

    def name(self, wanted: str, role: str = "") -> str:
        """Returns a new identifier like `wanted`. The suffix `role` keeps it clear of any macro."""
        stem = identifier_stem(wanted)
        # A name with no role is given one only if it is unsafe as it stands.
        if not role and _may_clash(stem):
            role = "idx"
        return self.unique(stem, f"_{role}" if role else "")

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Frees the names that are handed out within, as a block of C++ does at its end."""
        before = set(self._taken), dict(self._last_number)
        yield
        self._taken, self._last_number = before

    def unique(self, stem: str, suffix: str = "") -> str:
        """Returns a new identifier from a stem that is safe as it stands."""
        candidate = stem + suffix
        while candidate in self._taken:
            number = self._last_number[stem + suffix] = self._last_number.get(stem + suffix, 1) + 1
            candidate = f"{stem}_{number}{suffix}"
        self._taken.add(candidate)
        return candidate


def _may_clash(stem: str) -> bool:
    """Returns whether `stem` could be a keyword, a macro, a vendor's name or a type's name."""
    return stem in _RESERVED or not stem.islower() or stem.endswith("_t")


def comment_text(text: str) -> str:
    """Returns `text` as one line of a `//` comment, which no backslash or trigraph continues."""
    printable = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text).rstrip()
    safe = printable.replace("??", "? ?")
    return f"{safe}." if safe.endswith("\\") else safe


def string_literal(text: str) -> str:
    """Returns a C++ literal. Bytes that could end it or start an escape or trigraph are octal."""
    encoded = text.encode(errors="backslashreplace")
    unsafe = '"\\?' if "??" in text else '"\\'
    plain = (chr(b) if 32 <= b < 127 and chr(b) not in unsafe else f"\\{b:03o}" for b in encoded)
    return f'"{"".join(plain)}"'
