"""Writing a file whole, or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bcast.support.errors import InputError
from bcast.support.file_roles import require_not_input


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content becomes `path` only if the block ends without an error."""
    require_not_input(path)
    try:
        if path.exists() and not path.is_file():
            # A device or a pipe cannot be replaced, and a folder gives the right error.
            with path.open("wb") as stream:
                yield stream
            return
        final = path.resolve()
        draft = final.with_name(f".bcast-{os.urandom(8).hex()}")
        try:
            with draft.open("xb") as stream:
                # A file that was private stays so.
                with suppress(OSError):
                    draft.chmod(stat.S_IMODE(final.stat().st_mode))
                yield stream
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
