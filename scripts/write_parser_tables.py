"""Writes frontend/language/grammar.json. Run it after a change to the grammar, or to a new Lark."""

from bcast.frontend.language.tables import TABLES, print_tables

if __name__ == "__main__":
    TABLES.write_text(print_tables(), encoding="utf-8")
