"""Where results that can be made again are kept between runs."""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from bcast.support.errors import InputError
from bcast.support.files import replacing

_CHECKSUM_BYTES = 4


def cache_folder(kind: str) -> Path:
    """The folder for one kind of result. It may not exist, and may not be writable."""
    if chosen := os.environ.get("BCAST_CACHE_DIR"):
        return Path(chosen, kind).absolute()
    return Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "bcast", kind
    ).absolute()


def recall(kind: str, name: str) -> bytes:
    """What was kept under this name. It is empty if nothing was, or if it has been damaged."""
    # RuntimeError is what a user with no home folder gets.
    with suppress(OSError, RuntimeError):
        stored = (cache_folder(kind) / name).read_bytes()
        content = stored[_CHECKSUM_BYTES:]
        if stored[:_CHECKSUM_BYTES] == _checksum(content):
            return content
    return b""


def keep(kind: str, name: str, content: bytes) -> None:
    """Whole or not at all, so that runs can share the cache, and need none that they can write."""
    with suppress(OSError, RuntimeError, InputError):
        (folder := cache_folder(kind)).mkdir(parents=True, exist_ok=True)
        with replacing(folder / name) as stream:
            stream.write(_checksum(content) + content)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
