"""Finds a target by its name or its file, and applies the settings of one compilation.

What checks users' input is imported only once there is some.
"""

from pathlib import Path
from typing import Any

from bcast.support.errors import InputError, UsageError, suggest
from bcast.targets.built_in import built_in, built_in_names
from bcast.targets.model import Target


def load_target(chosen: str, /, **settings: Any) -> Target:
    """`chosen` is a built-in name or a path. `settings` are keys of the file format."""
    if chosen in built_in_names():
        return with_settings(built_in(chosen), **settings)
    from bcast.targets.files import is_path, read_target

    if not is_path(chosen, Path()):
        fix = f"{suggest(chosen, built_in_names())} (or give the path of a .toml file)"
        raise UsageError(f"unknown target {chosen!r}", fix=fix)
    return with_settings(read_target(Path(chosen)), **settings)


def stored_target(name: str, definition: object) -> Target:
    """As IR has it: a built-in name alone, or any name with the table of a file. It reads none."""
    if definition is None:
        if name not in built_in_names():
            raise UsageError(f"unknown target {name!r}", fix=suggest(name, built_in_names()))
        return built_in(name)
    from bcast.targets.files import defined_target

    return defined_target(name, definition)


def with_settings(target: Target, /, **settings: Any) -> Target:
    if not settings:
        return target
    from bcast.targets.changes import changed
    from bcast.targets.entries import Entry

    try:
        return changed(target, Entry(settings).members())
    except InputError as error:
        raise UsageError(error.cause, fix=error.fix) from None
