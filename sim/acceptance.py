"""The vendor's acceptance rule for an output, as its benchmark suite cann-bench applies it.

Small relative errors pass. Where there are larger ones, the kernel may have about as many as a
plain CPU run in the same type has, in each of three ranges of magnitude.
"""

from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np

from bcast.sim.arrays import Array


class _Thresholds(NamedTuple):
    relative: float
    small_value: float
    small_error: float
    cancellation: float


_THRESHOLDS = {
    "float32": _Thresholds(2**-13, 2**-14, 2**-30, 2**-8),
    "float16": _Thresholds(2**-10, 2**-11, 2**-16, 2**-5),
    "bfloat16": _Thresholds(2**-7, 2**-8, 2**-16, 2**-3),
}


class Comparison(NamedTuple):
    passed: bool
    mean_error: float
    max_error: float
    worst: str
    """The element that is furthest off."""


def compare(actual: Array, reference: Array, plain_run: Callable[[], Array]) -> Comparison:
    """`reference` is in f64. `plain_run` computes the output on the CPU in its own type."""
    if actual.size == 0:
        return Comparison(True, 0.0, 0.0, "")
    if (limits := _THRESHOLDS.get(actual.dtype.name)) is None:
        return _compare_integers(actual, reference, plain_run)
    with np.errstate(all="ignore"):
        golden = reference.astype(actual.dtype)
        relative = _relative_error(actual, golden)
        mean, most = float(relative.mean(dtype=np.float64)), float(relative.max())
        passed = mean < limits.relative and most < 10 * limits.relative
        if not passed and most != np.inf:
            ours, plain = (
                _bad_counts(each, golden, limits)
                for each in (actual, plain_run().astype(actual.dtype))
            )
            allowed = 2 * max(plain[0], 1), 2 * max(plain[1], 1), 2 * plain[2]
            passed = all(count <= limit for count, limit in zip(ours, allowed, strict=True))
    return Comparison(passed, mean, most, _describe(actual, golden, int(relative.argmax())))


def _compare_integers(actual: Array, golden: Array, plain_run: Callable[[], Array]) -> Comparison:
    """Equal. Where f32 and f64 fall on two sides of a threshold, either answer is right."""
    is_wrong = actual != golden
    if is_wrong.any():
        is_wrong &= actual != plain_run()
    return Comparison(
        not is_wrong.any(), 0.0, 0.0, _describe(actual, golden, int(is_wrong.argmax()))
    )


def _describe(actual: Array, golden: Array, position: int) -> str:
    index = np.unravel_index(position, actual.shape)
    return f"element {list(map(int, index))} is {actual[index]!s}, and should be {golden[index]!s}"


def _finite(values: Array) -> Array:
    """An infinity counts as the largest finite value, so that a one-sided one can be close."""
    largest = float(ml_dtypes.finfo(values.dtype).max)
    finite: Array = np.nan_to_num(values.astype(np.float64), posinf=largest, neginf=-largest)
    return finite


def _relative_error(actual: Array, golden: Array) -> Array:
    """Infinite where the two disagree on NaN, or on the sign of an infinity."""
    expected = _finite(golden)
    error: Array = np.atleast_1d(np.abs(_finite(actual) - expected) / (np.abs(expected) + 1e-7))
    opposite = np.isinf(actual) & np.isinf(golden) & (actual != golden)
    error[np.atleast_1d((np.isnan(actual) != np.isnan(golden)) | opposite)] = np.inf
    return error


def _bad_counts(actual: Array, golden: Array, limits: _Thresholds) -> tuple[int, int, int]:
    found, expected = _finite(actual), _finite(golden)
    is_small = np.abs(expected) < limits.small_value
    cancels = ~is_small & (np.maximum(np.abs(expected), np.abs(found)) < limits.cancellation)
    is_far = _relative_error(actual, golden) > 10 * limits.relative
    return (
        int(np.count_nonzero(is_small & (np.abs(found - expected) > limits.small_error))),
        int(np.count_nonzero(cancels & is_far)),
        int(np.count_nonzero(~is_small & ~cancels & is_far)),
    )
