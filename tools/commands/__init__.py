"""The subcommands of `bcast`. Each has `configure` for its arguments, and `run`."""
