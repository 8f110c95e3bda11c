"""The `bcast-opt` command."""

from collections.abc import Sequence

from bcast.tools.exits import exit_status
from bcast.tools.startup import rare_collections


@rare_collections()
def main(argv: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _run(argv))


def _run(argv: Sequence[str] | None) -> int:
    # Importing xDSL takes long enough for Ctrl-C to land in it.
    from bcast.tools.commands import opt

    return opt.run(opt.argument_parser().parse_args(argv))
