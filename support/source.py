"""Reading the text that users give us, however their editor saved it."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bcast.support.errors import BcastError, InputError, Location

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_ENCODING_BY_MARK = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class Source:
    """A named text whose lines end in a bare newline."""

    name: str
    text: str

    @staticmethod
    def from_text(name: str, text: str) -> "Source":
        return Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))

    @staticmethod
    def from_bytes(name: str, data: bytes) -> "Source":
        marked = (encoding for mark, encoding in _ENCODING_BY_MARK.items() if data.startswith(mark))
        encoding = next(marked, "utf-8")
        try:
            source = Source.from_text(name, data.decode(encoding))
        except UnicodeDecodeError as error:
            readable = Source.from_text(name, data[: error.start].decode(encoding, "replace"))
            where = readable.location(len(readable.text))
            raise InputError(
                f"the file is not valid {encoding.upper()}", where, "save it as UTF-8"
            ) from None
        if (null := source.text.find("\0")) >= 0:
            cause = "the file holds a NUL byte: it is binary, or UTF-16 with no byte order mark"
            raise InputError(cause, source.location(null), "save it as UTF-8")
        return source

    @staticmethod
    def from_file(path: Path) -> "Source":
        try:
            data = path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        # A file name need not be valid Unicode, but it ends up in IR and in messages.
        return Source.from_bytes(str(path).encode(errors="replace").decode(), data)

    def location(self, offset: int) -> Location:
        line = bisect_right(self._line_starts, offset)
        return Location(self.name, line, offset - self._line_starts[line - 1] + 1)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]

    @contextmanager
    def quoted_in_errors(self) -> Iterator[None]:
        try:
            yield
        except BcastError as error:
            error.quote(self.name, self.text)
            raise
