"""Arrays by name, in NumPy's `.npz` files."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from bcast.sim.arrays import Array
from bcast.support.errors import InputError
from bcast.support.files import replacing


def load_arrays(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            return {
                member.removesuffix(".npy"): _read(archive, member, path)
                for member in archive.namelist()
            }
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except zipfile.BadZipFile:
        raise InputError(f"{path} is not an .npz file", fix="write it with numpy.savez") from None


def _read(archive: zipfile.ZipFile, member: str, path: Path) -> Array:
    try:
        with archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)
    except (ValueError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"'{member}' in {path} is not a plain array: {error}") from None


def save_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    # `numpy.savez` would take an array named "file" for its own argument.
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _nameable(array), allow_pickle=False)


def _nameable(array: Array) -> Array:
    """The format has names for NumPy's own types only. The others are floats that f32 holds."""
    return array if issubclass(array.dtype.type, np.number | np.bool_) else array.astype(np.float32)
