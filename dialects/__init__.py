"""The `bcast`, `ub` and `pipe` dialects: ops, types and verifiers."""
