"""Modulo scheduling on plain data: the model, its solver, its checker, the timing model."""
