"""Implements the vendor's acceptance rule for an output, as its suite cann-bench applies it.

Small relative errors pass. Where there are larger ones, the kernel may have about as many as a
plain CPU run in the same types has, in each of three ranges of magnitude. Integers and bools must
be equal. The vendor judges users' operators by this rule, so a run reports it, but our error bounds
decide the verdict.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bcast.sim.arrays import Array
from bcast.sim.conversions import float_limits


class _Thresholds(NamedTuple):
    relative: float
    small_value: float
    small_error: float
    cancellation: float


_THRESHOLDS = {
    "float32": _Thresholds(2**-13, 2**-14, 2**-30, 2**-8),
    "float16": _Thresholds(2**-10, 2**-11, 2**-16, 2**-5),
    "bfloat16": _Thresholds(2**-7, 2**-8, 2**-16, 2**-3),
    "float8_e4m3fn": _Thresholds(2**-3, 2**-4, 2**-6, 2**-1),
    "float8_e5m2": _Thresholds(2**-2, 2**-3, 2**-5, 1),
}
_REGIONS = "near zero", "where terms cancel", "of ordinary size"
_EPSILON = 1e-7


@dataclass(frozen=True)
class Acceptance:
    """This is the result of applying the rule to one output."""

    fault: str | None
    """This says why the output fails, or is None if it passes."""
    elements: int
    mean_error: float
    max_error: float
    """This and `mean_error` are relative errors."""

    @property
    def passes(self) -> bool:
        return self.fault is None

    def __add__(self, other: "Acceptance") -> "Acceptance":
        """Combines the results of two launches, each of which must pass."""
        elements = self.elements + other.elements
        total = self.mean_error * self.elements + other.mean_error * other.elements
        most = max(self.max_error, other.max_error)
        return Acceptance(self.fault or other.fault, elements, total / max(1, elements), most)

    def __str__(self) -> str:
        outcome = "passes" if self.passes else f"fails, as {self.fault}"
        errors = f"; relative error: mean {self.mean_error:.1e}, max {self.max_error:.1e}"
        return f"the vendor's rule {outcome}{errors if self.max_error else ''}"


class AcceptanceRule(ABC):
    """A rule takes an output and its f64 reference slab by slab, and then gives a result."""

    def __init__(self) -> None:
        self._size = 0
        self._total_error = self._max_error = 0.0

    @abstractmethod
    def add(self, actual: Array, reference: Array, plain: Callable[[], Array]) -> None:
        """Adds a slab. `plain` computes it as a CPU run in the operator's own types would."""

    @abstractmethod
    def fault(self, plain_run: Iterable[tuple[Array, Array]]) -> str | None:
        """Returns why the output fails, or None. `plain_run` pairs a CPU run with the reference."""

    def result(self, plain_run: Iterable[tuple[Array, Array]]) -> Acceptance:
        return Acceptance(self.fault(plain_run), self._size, self._mean_error, self._max_error)

    @property
    def _mean_error(self) -> float:
        return self._total_error / max(1, self._size)

    def _count(self, errors: Array) -> None:
        self._total_error += float(errors.sum())
        self._max_error = max(self._max_error, float(errors.max()))


def rule_for(dtype: np.dtype[Any], threshold: float | None = None) -> AcceptanceRule:
    """Returns the vendor's acceptance rule for outputs of this type.

    A task of the suite may set its own `threshold`, which is relative for floats and absolute for
    integers.
    """
    if dtype.name not in _THRESHOLDS:
        return _IntegerRule(threshold)
    limits = _THRESHOLDS[dtype.name]
    return _FloatRule(dtype, limits._replace(relative=threshold or limits.relative))


class _IntegerRule(AcceptanceRule):
    def __init__(self, threshold: float | None):
        super().__init__()
        self._threshold = threshold
        self._differing = 0

    def add(self, actual: Array, reference: Array, plain: Callable[[], Array]) -> None:
        differs = actual != reference
        if self._threshold is not None:
            differs = np.abs(np.subtract(actual, reference, dtype=np.float64)) > self._threshold
        self._differing += int(np.count_nonzero(differs))
        self._size += actual.size

    def fault(self, plain_run: Iterable[tuple[Array, Array]]) -> str | None:
        if not self._differing:
            return None
        return f"{self._differing} of {self._size} elements differ from the f64 result"


class _FloatRule(AcceptanceRule):
    def __init__(self, dtype: np.dtype[Any], limits: _Thresholds):
        super().__init__()
        self._dtype, self._limits = dtype, limits
        self._largest = float(float_limits(dtype).max)
        near_zero = self._limits.small_error / (self._limits.small_value + _EPSILON)
        self._harmless = min(near_zero, 10 * self._limits.relative) / 2
        """A relative error up to this is acceptable in every region."""
        self._both_nan = self._mismatches = 0
        self._bad = np.zeros(len(_REGIONS), np.int64)
        self._suspects: list[tuple[Callable[[], Array], Array, Array]] = []
        """For each slab with large errors, this holds its plain run, indices and reference."""

    @np.errstate(all="ignore")
    def add(self, actual: Array, reference: Array, plain: Callable[[], Array]) -> None:
        # A quick test in f32 clears nearly every element. The full rule is applied to the rest.
        found = actual.astype(np.float32, copy=False).ravel()
        expected = reference.astype(self._dtype).astype(np.float32, copy=False).ravel()
        errors, scale = found - expected, np.abs(expected)
        scale += np.float32(_EPSILON)
        np.abs(errors, out=errors)
        errors /= scale
        if not errors.max() <= self._harmless:
            suspects = np.flatnonzero(~(errors <= self._harmless))
            exact = self._examine(found[suspects], expected[suspects])
            if (inexact := suspects[exact > 0]).size:
                self._suspects.append((plain, inexact, expected[inexact]))
            self._count(exact)
            errors[suspects] = 0
        self._count(errors)
        self._size += errors.size

    def _examine(self, actual: Array, reference: Array) -> Array:
        """Counts the bad elements, and returns relative errors. A mismatched NaN gives inf."""
        self._both_nan += int(np.count_nonzero(np.isnan(actual) & np.isnan(reference)))
        mismatched = np.isnan(actual) != np.isnan(reference)
        mismatched |= np.isinf(actual) & np.isinf(reference) & (actual != reference)
        self._mismatches += int(np.count_nonzero(mismatched))

        found, expected = self._finite(actual), self._finite(reference)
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
        """Clamps infinities to the largest finite value, so an overflow can count as close."""
        bounded = np.maximum(np.minimum(values, self._largest, dtype=np.float64), -self._largest)
        return np.where(np.isnan(bounded), 0, bounded)

    @property
    def _mean_error(self) -> float:
        return self._total_error / max(1, self._size - self._both_nan)

    @property
    def _is_close(self) -> bool:
        limit = self._limits.relative
        return self._mean_error < limit and self._max_error < 10 * limit

    def fault(self, plain_run: Iterable[tuple[Array, Array]]) -> str | None:
        if self._mismatches:
            return f"{self._mismatches} of {self._size} elements disagree on a NaN or an infinity"
        if self._is_close or self._is_excused_by_suspects():
            return None
        # The allowance only grows with the plain run, so that is computed only as far as needed.
        plain, slabs = _FloatRule(self._dtype, self._limits), iter(plain_run)
        while (excess := self._excess_over(plain)).any():
            if (slab := next(slabs, None)) is None:
                region = int(np.flatnonzero(excess)[-1])
                return (
                    f"{self._bad[region]} of {self._size} elements {_REGIONS[region]} are too far "
                    f"off, against {plain._bad[region]} in plain f32 arithmetic"
                )
            values, reference = slab
            with np.errstate(over="ignore"):
                plain.add(values.astype(self._dtype), reference, values.copy)
        return None

    def _excess_over(self, plain: "_FloatRule") -> Array:
        """Returns for each region whether it has more bad elements than are allowed.

        Twice the plain run's count is allowed, and at least two in each of the first two regions.
        """
        return self._bad > 2 * np.maximum(plain._bad, (1, 1, 0))

    @np.errstate(all="ignore")
    def _is_excused_by_suspects(self) -> bool:
        """Returns whether the plain run's errors at the suspect elements already allow ours.

        They usually do, which saves computing the plain run in full.
        """
        sample = _FloatRule(self._dtype, self._limits)
        for plain, places, expected in self._suspects:
            found = plain().flat[places].astype(self._dtype).astype(np.float32)
            sample._examine(found, expected)
            if not self._excess_over(sample).any():
                return True
        return False
