"""Writes a folder of generated files, either all of them or none, and never over a user's work.

A manifest in the folder holds the digest of each file as it was written. A file that still has that
digest may be replaced or removed. Any other file belongs to the user.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from bcast.support.errors import InputError
from bcast.support.file_roles import declare_output

MANIFEST = ".bcast-manifest.json"
_FORMAT = "bcast manifest 1"
_FIX = "move it away, or choose another folder with -o"
_SUGGESTED = (".gitignore",)
"""These files are only a convenience, so the user's own version stays and stops nothing."""
_SOURCES = (".bcast", ".mlir")
"""A copy of a formula may have become the only one, so it is never removed."""


class _Manifest(NamedTuple):
    files: dict[str, str]
    options: list[str] | None


def write_folder(
    folder: Path, texts: Mapping[str, str], options: Sequence[str] | None = None
) -> None:
    """Writes `texts` to their relative paths, and removes the other files of an earlier run.

    The manifest also records `options`, which are the command-line arguments that the files depend
    on.
    """
    files = {name: text.encode() for name, text in texts.items()}
    try:
        recorded = _read_manifest(folder / MANIFEST).files
        found = {name: _digest_of(folder / name) for name in (*files, *recorded)}
        for name in _SUGGESTED:
            if os.path.lexists(folder / name) and found.get(name) != recorded.get(name, ""):
                files.pop(name, None)
        left = {
            n: digest for n, digest in recorded.items() if n not in files and found[n] == digest
        }
        stale = [name for name in left if not name.endswith(_SOURCES)]
        digests = {name: _digest(content) for name, content in files.items()}
        digests |= {name: digest for name, digest in left.items() if name not in stale}
        changed = {name: files[name] for name in files if found[name] != digests[name]}
        for name in changed:
            if os.path.lexists(folder / name) and found[name] != recorded.get(name, ""):
                why = "was edited after bcast wrote it" if name in recorded else "is not bcast's"
                raise InputError(f"{folder / name} {why}, so nothing was written", fix=_FIX)
        for name in dict.fromkeys((*files, *stale, MANIFEST)):
            declare_output(folder / name)
        entries = {"format": _FORMAT, "options": options, "files": dict(sorted(digests.items()))}
        manifest = json.dumps(entries, indent=2) + "\n"
        _commit(folder, changed | {MANIFEST: manifest.encode()}, stale)
    except OSError as error:
        raise InputError(f"cannot write into {folder}: {error.strerror}") from None


def written_files(folder: Path) -> list[Path]:
    """Returns the manifest and the files that it lists, or nothing if it cannot be read."""
    with suppress(OSError, InputError):
        return [folder / name for name in (MANIFEST, *_read_manifest(folder / MANIFEST).files)]
    return []


def is_as_written(folder: Path, name: str) -> bool:
    """Tells whether the folder's manifest shows that nobody has edited the file `name`."""
    with suppress(OSError, InputError):
        return _read_manifest(folder / MANIFEST).files.get(name, "") == _digest_of(folder / name)
    return False


def recorded_options(folder: Path) -> list[str] | None:
    """Returns the options in the folder's manifest, or None if there are none to be read."""
    with suppress(OSError, InputError):
        return _read_manifest(folder / MANIFEST).options
    return None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _digest_of(path: Path) -> str | None:
    """Returns the digest of a regular file, or else None, since bcast writes nothing else."""
    return _digest(path.read_bytes()) if path.is_file() and not path.is_symlink() else None


def _read_manifest(path: Path) -> _Manifest:
    if not os.path.lexists(path):
        return _Manifest({}, None)
    try:
        manifest = json.loads(path.read_bytes()) if _digest_of(path) else None
    except (ValueError, RecursionError):
        manifest = None
    match manifest:
        case {"format": found, "files": dict(files), **others} if found == _FORMAT and all(
            isinstance(digest, str) and _stays_inside(name) for name, digest in files.items()
        ):
            arguments = others.get("options")
            return _Manifest(files, [*map(str, arguments)] if isinstance(arguments, list) else None)
    raise InputError(f"{path} is not a manifest that bcast wrote", fix=_FIX)


def _stays_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _commit(folder: Path, files: Mapping[str, bytes], stale: list[str]) -> None:
    """Writes temporary files, then renames them into place. If a rename fails, all are undone."""
    with ExitStack() as undo_folder:
        _make_folders(folder, undo_folder)
        with tempfile.TemporaryDirectory(prefix=".bcast-", dir=folder) as scratch:
            temporaries = {name: Path(scratch, f"new{number}") for number, name in enumerate(files)}
            for name, temporary in temporaries.items():
                temporary.write_bytes(files[name])
            with ExitStack() as undo:
                for number, name in enumerate([*stale, *files]):
                    final = folder / name
                    if final.exists():
                        _move(final, Path(scratch, f"old{number}"), undo)
                    if name in temporaries:
                        _make_folders(final.parent, undo)
                        _move(temporaries[name], final, undo)
                undo.pop_all()
        undo_folder.pop_all()
    _remove_emptied(folder, stale)


def _move(source: Path, destination: Path, undo: ExitStack) -> None:
    source.rename(destination)
    undo.callback(destination.rename, source)


def _make_folders(folder: Path, undo: ExitStack) -> None:
    for each in (*reversed(folder.parents), folder):
        if not each.is_dir():
            each.mkdir()
            undo.callback(each.rmdir)


def _remove_emptied(folder: Path, removed: list[str]) -> None:
    parents = {parent for name in removed for parent in Path(name).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        # Removing a folder that still holds something fails, and leaves it in place.
        with suppress(OSError):
            (folder / parent).rmdir()
