"""Makes Python's garbage collector run rarely in the commands. The library leaves it alone."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS_BETWEEN_COLLECTIONS = 500_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """Raises the collector's threshold, and skips the collection at exit.

    Nearly all objects are classes and IR that live until the end, so scanning them frees little.
    With Python 3.11's defaults, `bcast compile` takes 1.4 times the CPU time on examples/adam.bcast
    and 1.6 times on a random graph of 1,000 ops, and its peak memory is at most 2 MB lower.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(_NEW_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        # The usual threshold would start a scan of all the new objects at once. This moves them to
        # the oldest generation unscanned, unless it would thaw what a caller has frozen.
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
        gc.set_threshold(*thresholds)
