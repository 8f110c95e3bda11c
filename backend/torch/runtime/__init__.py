"""Binds a library of operators to PyTorch. Each package gets a copy, and so needs no bcast."""
