"""The `bcast`, `ub`, `pipe`, `cube` and `comm` dialects, and an operator's signature."""
