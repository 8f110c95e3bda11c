"""Runs `bcast` and `bcast-opt` in this process, which saves their start-up time."""

import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

from bcast.tools import cli, opt
from bcast.tools.operators import DeclaredOperator


class Outcome(NamedTuple):
    """An outcome holds a command's exit status and what it printed."""

    status: int
    out: str
    err: str

    @property
    def text(self):
        """Returns the standard output, and asserts that the command succeeded."""
        assert self.status == 0, self.err
        return self.out


def bcast(*args, strided=()):
    """Runs `bcast` with these arguments.

    Strided kernels take as long as all else, so only the operators in `strided` get theirs.
    """
    if strided and args[0] == "compile":
        args = (*args, "--strided")
    add = DeclaredOperator.with_strided_kernels

    def add_if_asked(declared, dense, args):
        return add(declared, dense, args) if declared.name in strided else dense

    with mock.patch.object(DeclaredOperator, "with_strided_kernels", add_if_asked):
        return _invoke(cli.main, args, "")


def bcast_opt(*args, stdin=""):
    """Runs `bcast-opt` with these arguments. `stdin` is text or bytes."""
    return _invoke(opt.main, args, stdin)


def _invoke(main, args, stdin):
    out, err = io.StringIO(), io.StringIO()
    stream = io.TextIOWrapper(io.BytesIO(stdin if isinstance(stdin, bytes) else stdin.encode()))
    with redirect_stdout(out), redirect_stderr(err), mock.patch("sys.stdin", stream):
        try:
            status = main([str(arg) for arg in args])
        except SystemExit as ended:
            status = ended.code
    return Outcome(status, out.getvalue(), err.getvalue())
