"""Where results that can be made again are kept between runs."""

import os
from pathlib import Path


def cache_folder(kind: str) -> Path:
    """The folder for one kind of result. It may not exist, and may not be writable."""
    if chosen := os.environ.get("BCAST_CACHE_DIR"):
        return Path(chosen, kind).absolute()
    return Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "bcast", kind
    ).absolute()
