"""Turns the C++ compiler's errors into a short one that names what the model lacks, and where."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bcast.sim.cpp.toolchain import BuildError
from bcast.sim.handwritten.preprocessed import short_path
from bcast.support.errors import InputError, Location

_MOST_SHOWN = 8
_MODEL_FOLDERS = ("cpu/", "handwritten/", "./cpu/", "./handwritten/", "/usr/")
_MESSAGE = re.compile(
    r"^(.+?):(\d+):(\d+): +(?:(?:fatal |internal compiler )?error: (.*)"
    r"|required from .*|note: (in expansion) of macro .*)$",
    re.MULTILINE,
)

_UNDEFINED = re.compile(r"undefined (?:reference to|symbol:?) [`']?([^'\n]+)")

_NAME = r"'(?:[^'(<]*::)?(?P<name>\w+)[^']*'"
_MISSING_HEADER = r"(?P<name>[^\s']+)(?:: No such file|' file not found)"
_NO_HEADER = "the header '{}' was not found, and the CPU model does not have it"
_UNKNOWN = "'{}' is not declared, and the CPU model does not have it"
_NO_FORM = "no form of '{}' that the CPU model has takes these arguments"
_NO_TILING_TYPE = (
    "the CPU model does not know the type of GET_TILING_DATA: "
    "put REGISTER_TILING_DEFAULT(YourTilingData) before the kernel"
)
_NO_TILING_KEY = (
    "an #if tests the tiling key, which the CPU model chooses at launch: pass -D TILING_KEY_VAR=KEY"
)
_PROBLEMS = {
    "'BcastTilingData'": _NO_TILING_TYPE,
    r'token "::" is not valid in prep|not a valid binary operator in a prep': _NO_TILING_KEY,
    _MISSING_HEADER: _NO_HEADER,
    rf"{_NAME} (?:is not a member of|was not declared|has not been declared)": _UNKNOWN,
    rf"{_NAME} (?:in namespace '.*' )?does not name a": _UNKNOWN,
    rf"{_NAME} is not a (?:namespace-name|type|template)": _UNKNOWN,
    rf"no (?:member|type|template) named {_NAME}": _UNKNOWN,
    rf"(?:undeclared identifier|unknown type name) {_NAME}": _UNKNOWN,
    r"no matching (?:member )?function for call to '(?:\w+(?:<[^(]*?>)?::)*(?P<name>\w+)": _NO_FORM,
}
"""These are the words of g++ and of clang++ for something that is missing, and ours."""

_FIX = "docs/handwritten.md lists what is modelled; for a name of your own, pass -I or -D"


class CompilerMessage(NamedTuple):
    """The compiler has refused something at this place in the user's source."""

    where: Location
    text: str

    @property
    def is_missing(self) -> bool:
        """Returns whether this is something that the model lacks, and not a mere consequence."""
        return "the CPU model" in self.text

    @staticmethod
    def parse(text: str) -> "CompilerMessage | None":
        """Reads a problem from the text with which a function has refused to run."""
        found = re.fullmatch(r"(.+?):(\d+):(\d+): (.*)", text)
        return found and CompilerMessage(Location(found[1], int(found[2]), int(found[3])), found[4])


def problems_of(error: BuildError) -> list[CompilerMessage]:
    """Returns the compiler's errors in our words, with those that name something missing first."""
    found = [
        CompilerMessage(where, _what_is_missing(text) or text)
        for where, text in _errors(error.output)
    ]
    return sorted(found, key=lambda each: not each.is_missing)


def missing_header(error: BuildError) -> str | None:
    """Returns the name of the header that the preprocessor did not find, if that is the error."""
    found = re.search(_MISSING_HEADER, error.output)
    return found["name"] if found else None


def as_error(problems: Sequence[CompilerMessage]) -> InputError:
    """Returns an error that lists each missing thing once, or else the first few problems."""
    missing: dict[str, CompilerMessage] = {}
    for each in (each for each in problems if each.is_missing):
        missing.setdefault(each.text, each)
    first, *others = [*(missing.values() or dict.fromkeys(problems))][:_MOST_SHOWN]
    cause = "\n".join([first.text, *(f"{where}: error: {text}" for where, text in others)])
    return InputError(cause, first.where, _FIX if missing else None)


def explain(error: BuildError) -> InputError:
    """Returns a short error in place of the compiler's or the linker's, if there is one."""
    undefined = _UNDEFINED.findall(error.output)
    if "main" in undefined:
        fix = "add a file whose main launches the kernel, with <<<...>>> or ICPU_RUN_KF"
        return InputError("the program has no main function", fix=fix)
    if undefined:
        fix = "give the file that defines it too, or name its library in LDFLAGS"
        return InputError(f"'{undefined[0]}' is declared, but no file defines it", fix=fix)
    problems = problems_of(error)
    return as_error(problems) if problems else error


def _errors(output: str) -> list[tuple[Location, str]]:
    """Returns each error. One inside the model gets the user's line that leads to it."""
    errors: list[tuple[Location, str]] = []
    caller = last = None
    is_in_model = False
    for file, line, column, message, expansion in _MESSAGE.findall(output):
        where = Location(short_path(file), int(line), int(column))
        is_users = not file.startswith(_MODEL_FOLDERS)
        if "'type' in 'struct std::enable_if<" in message:
            continue  # This only says why one overload of an earlier error does not fit.
        if message:
            # Further errors in the same instantiation do not repeat its callers.
            last = caller or last
            errors.append((where if is_users else last or where, message))
            caller, is_in_model = None, not is_users
        elif is_users and not expansion:
            caller = caller or where
        elif is_users and is_in_model:
            errors[-1], is_in_model = (where, errors[-1][1]), False
    return errors


def _what_is_missing(message: str) -> str | None:
    for pattern, problem in _PROBLEMS.items():
        if found := re.search(pattern, message):
            return problem.format(*found.groups()[-1:])
    return None
