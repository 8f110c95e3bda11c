"""What each command does. A subcommand of `bcast` has `configure` for its arguments, and `run`."""
