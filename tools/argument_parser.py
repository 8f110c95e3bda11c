"""argparse, with a fix for a misspelt flag, command or choice."""

import argparse
import sys
from collections.abc import Iterable
from typing import Any, NoReturn

from bcast.support.errors import UsageError, suggest
from bcast.support.lookalikes import ascii_fix


class SuggestingParser(argparse.ArgumentParser):
    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        words = list(sys.argv[1:] if args is None else args)
        # First, or an argument that seems to be missing would get the blame.
        for word in words:
            if word == "--" or (self._subparsers is not None and not word.startswith("-")):
                break
            self._check_flag(word.partition("=")[0])
        return super().parse_known_args(words, namespace)

    def error(self, message: str) -> NoReturn:
        self._refuse(message, ascii_fix(message))

    def _check_flag(self, word: str) -> None:
        flags = self._option_string_actions
        # As argparse has it: a flag may be cut short, and one letter may run into its value.
        is_known = word[:2] in flags or any(flag.startswith(word) for flag in flags)
        if word.startswith("-") and not is_known and " " not in word and not word[1].isdigit():
            self._refuse(f"unknown option '{word}'", suggest(word, flags, most_listed=0))

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            name = "/".join(action.option_strings) or action.dest
            self._refuse(f"{name}: invalid choice '{value}'", suggest(value, action.choices))

    def _print_message(self, message: str, file: Any = None) -> None:
        """argparse's own would hide a full disk."""
        if file is sys.stdout:
            file.write(message)
        else:
            super()._print_message(message, file)

    def _refuse(self, cause: str, fix: str | None) -> NoReturn:
        self.print_usage(sys.stderr)
        raise UsageError(cause, fix=fix)
