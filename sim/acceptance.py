"""The vendor's acceptance rule for an output, as its benchmark suite cann-bench applies it.

Small relative errors pass. Where there are larger ones, the kernel may have about as many as a
plain CPU run in the same types has, in each of three ranges of magnitude.

One departure: an integer or a bool may equal either the f64 result or the plain one. Where those
two fall on either side of a rounding or a comparison, no f32 kernel could be held to the first.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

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
_REGIONS = "near zero", "where terms cancel", "of ordinary size"
_EPSILON = 1e-7


class Worst(NamedTuple):
    error: float
    position: int
    golden: Any


class Comparison(ABC):
    """Takes an output and its f64 reference in consecutive blocks."""

    def __init__(self) -> None:
        self.size = 0
        self.non_finite = 0
        """How many golden values are infinite or NaN."""
        self.worst: Worst | None = None

    @abstractmethod
    def add(self, actual: Array, reference: Array, plain: Callable[[], Array]) -> None:
        """`plain` gives the same block from a CPU run in the operator's own types."""

    @abstractmethod
    def fault(self, plain_run: Iterable[tuple[Array, Array]]) -> str | None:
        """Why the output fails. `plain_run` is that run's blocks, each with its reference."""

    @abstractmethod
    def summary(self) -> str:
        """How close an output is that passes."""

    def _consider(self, error: float, position: int, golden: Array) -> None:
        if self.worst is None or error > self.worst.error:
            self.worst = Worst(error, self.size + position, golden[position])


@np.errstate(all="ignore")
def forgiven(actual: Array, reference: Array, extremes: Iterable[Array]) -> Array:
    """`actual`, with the reference's value wherever the rounding of a matmul's sums explains it.

    `extremes` are the reference with every sum as low, and as high, as it may be. The reach of
    either holds on both sides, since a formula such as `abs` may turn between them.
    """
    exact = reference.astype(np.float64)
    distance = np.abs(actual.astype(np.float64) - exact)
    is_explained = np.zeros(actual.shape, bool)
    for extreme in (each.astype(np.float64) for each in extremes):
        is_explained |= (distance <= np.abs(extreme - exact)) & (extreme != exact)
        # At the edge of a function's domain, nothing can be said.
        is_explained |= np.isnan(extreme) != np.isnan(exact)
    return np.where(is_explained, reference.astype(actual.dtype), actual)


def comparison_for(dtype: np.dtype[Any]) -> Comparison:
    return _FloatComparison(dtype) if dtype.name in _THRESHOLDS else _ExactComparison()


class _ExactComparison(Comparison):
    def __init__(self) -> None:
        super().__init__()
        self._wrong = self._as_plain = 0

    def add(self, actual: Array, reference: Array, plain: Callable[[], Array]) -> None:
        actual, golden = actual.ravel(), reference.ravel()
        if (differing := np.flatnonzero(actual != golden)).size:
            wrong = differing[actual[differing] != plain().ravel()[differing]]
            self._as_plain += differing.size - wrong.size
            self._wrong += wrong.size
            if wrong.size:
                distance = np.abs(actual[wrong].astype(np.float64) - golden[wrong])
                self._consider(float(distance.max()), int(wrong[distance.argmax()]), golden)
        self.size += actual.size

    def fault(self, plain_run: Iterable[tuple[Array, Array]]) -> str | None:
        return f"{self._wrong} of {self.size} elements differ" if self._wrong else None

    def summary(self) -> str:
        if not self._as_plain:
            return "every element is equal"
        return f"equal, but for {self._as_plain} of {self.size} that are as f32 arithmetic gives"


class _FloatComparison(Comparison):
    def __init__(self, dtype: np.dtype[Any]):
        super().__init__()
        self._dtype, self._limits = dtype, _THRESHOLDS[dtype.name]
        self._largest = float(ml_dtypes.finfo(dtype).max)
        near_zero = self._limits.small_error / (self._limits.small_value + _EPSILON)
        self._harmless = min(near_zero, 10 * self._limits.relative) / 2
        """A relative error that is bad in no region."""
        self._total_error = 0.0
        self._both_nan = self._mismatches = 0
        self._bad = np.zeros(len(_REGIONS), np.int64)
        self._suspects: list[tuple[Callable[[], Array], Array, Array]] = []
        """For each block with errors that matter: its plain run, where, and what is right."""

    @np.errstate(all="ignore")
    def add(self, actual: Array, reference: Array, plain: Callable[[], Array]) -> None:
        # f32 is enough to clear nearly every element. The rest get the rule in full.
        found = actual.astype(np.float32, copy=False).ravel()
        golden = reference.astype(self._dtype).ravel()
        expected = golden.astype(np.float32, copy=False)
        errors, scale = found - expected, np.abs(expected)
        scale += np.float32(_EPSILON)
        np.abs(errors, out=errors)
        errors /= scale
        if not errors.max() <= self._harmless:
            suspects = np.flatnonzero(~(errors <= self._harmless))
            exact = self._examine(found[suspects], expected[suspects])
            if (inexact := suspects[exact > 0]).size:
                self._suspects.append((plain, inexact, expected[inexact]))
            self._consider(float(exact.max()), int(suspects[exact.argmax()]), golden)
            self._total_error += float(exact.sum())
            errors[suspects] = 0
        if self.worst is None or self.worst.error < self._harmless:
            self._consider(float(errors.max()), int(errors.argmax()), golden)
        self._total_error += float(errors.sum())
        self.size += errors.size

    def _examine(self, actual: Array, golden: Array) -> Array:
        """Count what is bad, and give relative errors: infinite for a NaN or sign that is wrong."""
        self.non_finite += int(np.count_nonzero(~np.isfinite(golden)))
        self._both_nan += int(np.count_nonzero(np.isnan(actual) & np.isnan(golden)))
        mismatched = np.isnan(actual) != np.isnan(golden)
        mismatched |= np.isinf(actual) & np.isinf(golden) & (actual != golden)
        self._mismatches += int(np.count_nonzero(mismatched))

        found, expected = self._finite(actual), self._finite(golden)
        distance, magnitude, limits = np.abs(found - expected), np.abs(expected), self._limits
        errors = np.where(mismatched, math.inf, distance / (magnitude + _EPSILON))
        is_far, is_small = errors > 10 * limits.relative, magnitude < limits.small_value
        cancels = ~is_small & (np.maximum(magnitude, np.abs(found)) < limits.cancellation)
        self._bad += [
            np.count_nonzero(is_small & (distance > limits.small_error)),
            np.count_nonzero(cancels & is_far),
            np.count_nonzero(~is_small & ~cancels & is_far),
        ]
        return errors

    def _finite(self, values: Array) -> Array:
        """An infinity counts as the largest finite value, so that a one-sided one can be close."""
        bounded = np.maximum(np.minimum(values, self._largest, dtype=np.float64), -self._largest)
        return np.where(np.isnan(bounded), 0, bounded)

    @property
    def _mean_error(self) -> float:
        return self._total_error / max(1, self.size - self._both_nan)

    @property
    def _max_error(self) -> float:
        return 0.0 if self.worst is None else self.worst.error

    @property
    def _is_close(self) -> bool:
        limit = self._limits.relative
        return self._mean_error < limit and self._max_error < 10 * limit

    def fault(self, plain_run: Iterable[tuple[Array, Array]]) -> str | None:
        if self._mismatches:
            return f"{self._mismatches} of {self.size} elements disagree on a NaN or an infinity"
        if self._is_close or self._is_excused_in_place():
            return None
        # The allowance only grows, so the plain run goes no further than it must.
        plain, blocks = _FloatComparison(self._dtype), iter(plain_run)
        while (excess := self._excess_over(plain)).any():
            if (block := next(blocks, None)) is None:
                region = int(np.flatnonzero(excess)[-1])
                return (
                    f"{self._bad[region]} of {self.size} elements {_REGIONS[region]} are too far "
                    f"off, against {plain._bad[region]} in plain f32 arithmetic"
                )
            values, reference = block
            with np.errstate(over="ignore"):
                plain.add(values.astype(self._dtype), reference, values.copy)
        return None

    def _excess_over(self, plain: "_FloatComparison") -> Array:
        """By region. Twice the plain run's count is allowed, and two in the first two regions."""
        return self._bad > 2 * np.maximum(plain._bad, (1, 1, 0))

    @np.errstate(all="ignore")
    def _is_excused_in_place(self) -> bool:
        """Whether the plain run is bad often enough among the suspects alone, as it mostly is."""
        sample = _FloatComparison(self._dtype)
        for plain, places, expected in self._suspects:
            found = plain().flat[places].astype(self._dtype).astype(np.float32)
            sample._examine(found, expected)
            if not self._excess_over(sample).any():
                return True
        return False

    def summary(self) -> str:
        errors = f"relative error: mean {self._mean_error:.1e}, max {self._max_error:.1e}"
        return errors if self._is_close else f"{errors}; large errors are as rare as the rule asks"
