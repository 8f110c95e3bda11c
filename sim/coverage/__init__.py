"""Chooses the calls that take an operator through all its paths and loop lengths.

`goals` reads off the final IR what there is to cover. `cases` draws calls, `dry_run` finds what a
call reaches without touching any data, and `search` keeps a few cheap ones that reach all that any
did. None of them knows how a formula was lowered.
"""
