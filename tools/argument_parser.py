"""argparse, which here refuses contradictory options and suggests a fix for a misspelt word."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

from bcast.support.errors import UsageError, given_twice, suggest
from bcast.support.file_roles import declare_output
from bcast.support.lookalikes import ascii_fix


class OneValue(argparse.Action):
    """The default action. argparse's own would silently keep the last of several values."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        parser.require_consistent(self, "", value)
        setattr(namespace, self.dest, value)


class OutputFile(OneValue):
    """A file to write, which may be neither an input nor another output."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        super().__call__(parser, namespace, value)
        # bcast-opt keeps its value as text, where "-" is standard output.
        if value != "-":
            declare_output(Path(value), self.option_strings[0])


class ValuePerName(argparse.Action):
    """Collects into a dict the pairs of a name and a value that the option's `type` returns."""

    def __call__(self, parser: Any, namespace: Any, pair: Any, option: str | None = None) -> None:
        name, value = pair
        parser.require_consistent(self, name, value)
        setattr(namespace, self.dest, getattr(namespace, self.dest) | {name: value})


class SuggestingParser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **kwargs: Any):
        super().__init__(*args, **kwargs)
        self.register("action", None, OneValue)
        self._given: dict[tuple[str, str], object] = {}

    def require_consistent(self, action: argparse.Action, name: str, value: object) -> None:
        if (first := self._given.setdefault((action.dest, name), value)) != value:
            option = "/".join(action.option_strings)
            raise given_twice(option, _spelled(name, first), _spelled(name, value))

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        self._given.clear()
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


def _spelled(name: str, value: object) -> str:
    text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
    return f"{name}={text}" if name else text
