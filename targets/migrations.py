"""Brings the keys of a stored target up to date as it is loaded, from a file or from the IR."""

from bcast.support.documents.entry import Entry


def migrated_members(table: Entry) -> dict[str, Entry]:
    """Returns the members of a target's table, without the keys that the model does not have.

    Targets of bcast 0.1 may have `cast_in_place`, whose only valid value is false. Dropping it
    loses nothing, since no pass lets a cast overwrite a source of another width.
    """
    members = table.members()
    if (entry := members.pop("cast_in_place", None)) is not None and entry.as_a(bool):
        cause = "cast_in_place cannot be true: a cast never overwrites a source of another width"
        raise entry.error(cause, "remove this key")
    return members
