"""What one Mmad computes. The chip's own order is not documented, so both engines take this one.

A sum runs along K in f64, where each product is exact. It is then added to L0C, and rounded.
"""

import numpy as np

from bcast.sim.arrays import Array

_EPSILON = np.finfo(np.float64).eps


def multiply_add(rows: Array, columns: Array, before: Array) -> Array:
    """`rows` and `columns` are in f64, with K last. The result has the type of `before`."""
    # Row by row, or BLAS starts threads that cost more than they save. Adding 0 drops the sign
    # of a zero, as a sum that starts from 0 does.
    sums = (rows[:, None] @ columns.T)[:, 0] + 0.0
    if before.dtype.kind == "i":
        wrapped: Array = before + sums.astype(before.dtype)
        return wrapped
    # BLAS sums in an order of its own. Any order is within `doubt` of any other, so ours
    # is needed only where that could change how the result rounds.
    lengths = (np.sqrt(np.einsum("xk,xk->x", lines, lines)) for lines in (rows, columns))
    doubt = np.outer(*lengths) * (2 * rows.shape[1] * _EPSILON)
    least: Array = (sums - doubt + before).astype(np.float32)
    most = (sums + doubt + before).astype(np.float32)
    i, j = np.nonzero(least.view(np.uint32) != most.view(np.uint32))
    least[i, j] = np.cumsum(rows[i] * columns[j], axis=1)[:, -1] + 0.0 + before[i, j]
    return least
