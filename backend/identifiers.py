"""Turns users' names into C++ identifiers, and their text into comments."""

import re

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


def identifier_stem(name: str) -> str:
    """ASCII, starting with a letter, and with no doubled or trailing underscore."""
    spelled = re.sub(r"[^A-Za-z0-9_]", lambda char: _escape(char[0]), name)
    stem = re.sub(r"_+", "_", spelled).strip("_")
    return stem if stem[:1].isalpha() and not name.startswith("_") else f"u_{stem}".rstrip("_")


def _escape(char: str) -> str:
    return "_" if char.isascii() else f"_u{ord(char):04x}_"


class Namer:
    """Hands out distinct identifiers. A suffix for its role keeps a name clear of any macro."""

    def __init__(self, *taken: str):
        self._taken = set(taken)
        self._last_number: dict[str, int] = {}

    def name(self, wanted: str, role: str = "") -> str:
        stem = identifier_stem(wanted)
        if not role and _may_clash(stem):
            role = "idx"
        suffix = f"_{role}" if role else ""
        candidate = stem + suffix
        while candidate in self._taken:
            number = self._last_number[stem + suffix] = self._last_number.get(stem + suffix, 1) + 1
            candidate = f"{stem}_{number}{suffix}"
        self._taken.add(candidate)
        return candidate


def _may_clash(stem: str) -> bool:
    """With a keyword, with a macro or a vendor's name, or with a type such as `uint8_t`."""
    return stem in _RESERVED or not stem.islower() or stem.endswith("_t")


def comment_text(text: str) -> str:
    """Safe in a `//` comment: one line, which neither a backslash nor a trigraph continues."""
    printable = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text).rstrip()
    safe = printable.replace("??", "? ?")
    return f"{safe}." if safe.endswith("\\") else safe


def string_literal(text: str) -> str:
    """Any byte that could end the literal, or start an escape or a trigraph, is in octal."""
    encoded = text.encode(errors="backslashreplace")
    unsafe = '"\\?' if "??" in text else '"\\'
    plain = (chr(b) if 32 <= b < 127 and chr(b) not in unsafe else f"\\{b:03o}" for b in encoded)
    return f'"{"".join(plain)}"'
