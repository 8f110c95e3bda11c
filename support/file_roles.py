"""Keeps a command's outputs off the files that it reads, and off each other.

The functions that read and write users' files report here, so no command lists its own. Files are
compared as the file system does, which sees through links and other spellings of a path.
"""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from bcast.support.errors import UsageError

_Identity = tuple[int, int] | str
"""A device and an inode or, for a file that does not exist yet, its real path."""

_STANDARD_OUTPUT = "standard output"
_PATHS_OF_STANDARD_OUTPUT = (Path("/dev/stdout"), Path("/dev/fd/1"))


@dataclass
class _Roles:
    """How an error describes each file."""

    inputs: dict[_Identity, str] = field(default_factory=dict)
    outputs: dict[_Identity, str] = field(default_factory=dict)


_ROLES: ContextVar[_Roles | None] = ContextVar("file_roles", default=None)


@contextmanager
def distinct_files() -> Iterator[None]:
    """Encloses one command. Outside it, the functions below do nothing."""
    roles = _Roles()
    if (redirected := _identity(sys.stdout)) is not None:
        roles.outputs[redirected] = _STANDARD_OUTPUT
    token = _ROLES.set(roles)
    try:
        yield
    finally:
        _ROLES.reset(token)


def declare_input(file: Path | IO[bytes], name: str | None = None) -> None:
    if (roles := _ROLES.get()) is None or (identity := _identity(file)) is None:
        return
    description = roles.inputs.setdefault(identity, f"the input {name or file}")
    if identity in roles.outputs:
        raise _same_file(description, roles.outputs[identity])


def declare_output(path: Path, option: str = "the output") -> None:
    """Declaring an output before any work is done lets a clash be refused at once."""
    if (roles := _ROLES.get()) is None or (identity := _identity(path)) is None:
        return
    description = f"{option} {path}"
    if path in _PATHS_OF_STANDARD_OUTPUT and roles.outputs.get(identity) == _STANDARD_OUTPUT:
        del roles.outputs[identity]
    if (other := roles.outputs.setdefault(identity, description)) != description:
        raise _same_file(other, description)
    require_not_input(path)


def require_not_input(path: Path) -> None:
    """The last check before a file is replaced or removed, whether or not it was declared."""
    if (roles := _ROLES.get()) is not None and (identity := _identity(path)) in roles.inputs:
        raise _same_file(roles.inputs[identity], roles.outputs.get(identity, f"the output {path}"))


def _identity(file: Path | IO[Any]) -> _Identity | None:
    """None for what holds no data to lose, such as a terminal or /dev/null."""
    # Whoever opens a file that cannot be examined reports why.
    with suppress(OSError, ValueError):
        if isinstance(file, Path):
            # As `replacing` does, this reads missing/../name as name.
            file = file if file.exists() else Path(os.path.realpath(file))
            if not file.exists():
                return str(file)
        status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None


def _same_file(first: str, second: str) -> UsageError:
    cause = f"{first} and {second} must be different files"
    return UsageError(cause, fix="write the output to another file")
