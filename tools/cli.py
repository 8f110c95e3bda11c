"""The `bcast` command."""

from collections.abc import Sequence

from bcast.tools.collector import rare_collections
from bcast.tools.exits import exit_status


@rare_collections()
def main(argv: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _run(argv))


def _run(argv: Sequence[str] | None) -> None:
    # Here, so that Ctrl-C during an import ends quietly too.
    from bcast.tools.commands.main import dispatch

    dispatch(argv)
