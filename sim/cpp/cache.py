"""Keeps object files, programs and libraries between runs.

They are run as code, so a folder or an entry is used only if no other user could
have written it. An entry's name ends in the digest of its content, which shows any damage.
"""

import fcntl
import hashlib
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from bcast.support.errors import InputError
from bcast.support.files import replacing

_MOST_ENTRIES = 3000
_OWNER_ONLY = 0o700
_WRITABLE_BY_OTHERS = stat.S_IWGRP | stat.S_IWOTH


class Cache:
    """Entries by key, in a private folder that concurrent runs may share."""

    def __init__(self, folder: Path):
        self._folder = folder

    def find(self, key: str) -> Path | None:
        """Returns the entry, if any. One that is damaged or not private is removed instead."""
        for entry in self._folder.glob(f"{key}.*"):
            with suppress(OSError):
                status = entry.lstat()
                version = status.st_ino, status.st_size, status.st_mtime_ns
                if _is_private_file(status) and _is_whole(entry, key, version):
                    os.utime(entry, ns=(time.time_ns(), status.st_mtime_ns))
                    return entry
                entry.unlink()
        return None

    @contextmanager
    def reserving(self, key: str) -> Iterator[None]:
        """Waits until no other thread or process is making this entry, and keeps them waiting."""
        with (lock := self._folder / f".{key}").open("ab") as stream:
            # Where there are no locks, the only cost is that an entry may be made twice.
            with suppress(OSError):
                fcntl.flock(stream, fcntl.LOCK_EX)
            try:
                yield
            finally:
                lock.unlink(missing_ok=True)
                # A process that was forked meanwhile shares the lock, so closing does not free it.
                with suppress(OSError):
                    fcntl.flock(stream, fcntl.LOCK_UN)

    def keep(self, key: str, content: bytes) -> Path:
        """Stores an executable entry, which appears whole or not at all."""
        self._forget_oldest()
        entry = self._folder / _name(key, content)
        with replacing(entry) as stream:
            os.fchmod(stream.fileno(), _OWNER_ONLY)
            stream.write(content)
        return entry

    def _forget_oldest(self) -> None:
        """Finding an entry touches it, so those that other runs are about to use are the newest."""
        # Another run may be removing the same ones.
        with suppress(OSError):
            if len(entries := list(self._folder.glob("[!.]*.*"))) >= _MOST_ENTRIES:
                entries.sort(key=lambda entry: entry.stat().st_atime_ns)
                for entry in entries[: len(entries) // 2]:
                    entry.unlink()


def user_cache() -> Cache:
    """Returns the user's cache, or raises an `InputError` that says why there is none."""
    try:
        # Links are followed once, here, so that the folders that are checked are those in use.
        folder = (_root() / "cpp").resolve()
        for each in (*reversed(folder.parents), folder):
            each.mkdir(_OWNER_ONLY, exist_ok=True)
            if not _is_private_folder(each.lstat(), holds_entries=each == folder):
                raise InputError(f"other users can write {each}")
        # This fails where entries could not be written.
        os.utime(folder)
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from None
    except RuntimeError as error:
        # There is no home folder, or links form a loop.
        raise InputError(str(error)) from None
    return Cache(folder)


def _root() -> Path:
    if chosen := os.environ.get("BCAST_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "bcast")


def _is_private_folder(status: os.stat_result, holds_entries: bool) -> bool:
    """Whoever can write a folder further up could swap the cache for another."""
    if holds_entries:
        return _is_private(status)
    # In a sticky folder, such as /tmp, only its owner can rename what is ours.
    is_guarded = status.st_mode & stat.S_ISVTX or not status.st_mode & _WRITABLE_BY_OTHERS
    return status.st_uid in (0, os.geteuid()) and bool(is_guarded)


def _is_private_file(status: os.stat_result) -> bool:
    is_usable = stat.S_ISREG(status.st_mode) and status.st_mode & _OWNER_ONLY == _OWNER_ONLY
    return is_usable and _is_private(status)


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & _WRITABLE_BY_OTHERS


@lru_cache
def _is_whole(entry: Path, key: str, version: object) -> bool:
    """Reads each `version` of an entry once, since precompiled headers are large and much used."""
    return entry.name == _name(key, entry.read_bytes())


def _name(key: str, content: bytes) -> str:
    return f"{key}.{hashlib.sha256(key.encode() + content).hexdigest()}"
