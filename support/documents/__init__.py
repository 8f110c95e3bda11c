"""Reads TOML and JSON documents, and reports each error in one with its line and column.

`parsing` turns a source into an `Entry`, whose methods check the types and ranges of its values.
Python's parsers keep no positions, so `positions` finds an entry in the text if there is an error.
"""
