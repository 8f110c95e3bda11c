"""The parts of `benchmarks/mutation.py`: the edits, and the judge of those that a run passes."""

KINDS = (
    "flag",
    "barrier",
    "offset",
    "count",
    "slot",
    "constant",
    "operand order",
    "instruction",
)
