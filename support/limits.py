"""How much input bcast takes. docs/limits.md states each limit, and a test holds it to these.

They lie far above real use, and low enough that nothing within them exhausts Python's stack.
What a chip or the C interface fixes, such as the rank, stands with the code that describes it.
"""

MOST_FILE_BYTES = 32 << 20
MOST_HANDWRITTEN_BYTES = 1 << 20
"""Of a `.bcast` file, or a target's."""

# A formula.
DEEPEST_FORMULA = 1000
MOST_OPS = 20_000
MOST_OPERANDS = 4096
DEEPEST_VIEW = 32
MOST_TESTS = 200
"""Of the comparisons and logic that pick a variant."""
MOST_VARIANTS = 64
MOST_TYPE_CHOICES = 1024
LARGEST_EXTENT = 2**62
MOST_ELEMENTS = 2**40

# MLIR, JSON and TOML.
DEEPEST_BRACKET = 80
MOST_IR_OPS = 200_000
MOST_TARGET_FILES = 32

# A scheduling problem.
MOST_PROBLEMS = 10_000
MOST_TASKS = 256
MOST_BUFFERS = 256
MOST_DEPENDENCES = 8192
MOST_EXCLUSIONS = 1024
MOST_BUFFER_BYTES = 1 << 40
MOST_DISTANCE = 1024

# A run.
MOST_SIMULATED_BYTES = 16 << 30
MOST_SIMULATED_TRIPS = 1 << 24
MOST_RECORDS_PER_PLANNED = 8
"""In the trace of a C++ program, for each event or access that its IR has."""
MOST_UNPLANNED_RECORDS = 1 << 18
MOST_UNPLANNED_RECORDS_IF_SLOW = 1 << 12
"""The same, once the program has run for as long as it may be quiet."""
MOST_QUIET_SECONDS = 20
MOST_SIMULATED_RANKS = 64
MOST_BYTES_OF_RANKS = 2 << 30
MOST_TIMED_TRIPS = 1 << 18
