"""The `bcast` and `bcast-opt` commands."""
