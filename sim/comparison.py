"""Compares an output with its bounds, and keeps figures that add up over slabs and launches."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bcast.sim.acceptance import Acceptance
from bcast.sim.arrays import Array
from bcast.sim.bounds.intervals import Interval, rearranged


@dataclass(frozen=True)
class Comparison:
    """Holds the figures of one output. `a + b` gives those of both launches."""

    elements: int = 0
    compared: int = 0
    """This counts the elements that need not be NaN, and whose bound excludes some number."""
    wrong: int = 0
    worst_share: float = 0.0
    """This is the furthest that an element lies from the middle of its bound, with 1 at an end."""
    acceptance: Acceptance | None = None
    """This is the result of the vendor's rule, on the launches that had ordinary data."""

    def __add__(self, other: "Comparison") -> "Comparison":
        ours, theirs = self.acceptance, other.acceptance
        return Comparison(
            self.elements + other.elements,
            self.compared + other.compared,
            self.wrong + other.wrong,
            max(self.worst_share, other.worst_share),
            ours + theirs if ours and theirs else ours or theirs,
        )

    @property
    def is_vacuous(self) -> bool:
        """Tells whether there were elements, and none of them could have exposed a wrong kernel."""
        return self.elements > 0 and self.compared == 0

    def __str__(self) -> str:
        if self.wrong:
            text = f"{self.wrong:,} of {self.elements:,} elements are outside their bounds"
        else:
            text = f"{self.compared:,} element{'s' * (self.compared != 1)} compared"
        return text if self.acceptance is None else f"{text}; {self.acceptance}"

    def as_json(self) -> dict[str, Any]:
        """Returns the figures as `--json` prints them."""
        figures = asdict(self)
        if self.acceptance is not None:
            # JSON has no infinity, which is the error of a NaN that should be a number.
            rule = {k: None if v == np.inf else v for k, v in figures["acceptance"].items()}
            figures["acceptance"] = {"passes": self.acceptance.passes, **rule}
        return figures


@dataclass(frozen=True)
class Miss:
    """A miss is an element that lies outside its bound."""

    excess: float
    """This is its relative distance from the bound, or 2 for a wrong NaN or infinity."""
    position: int
    """This is its index in the slab, in row-major order."""
    bound: Interval


@np.errstate(all="ignore")
def hold(actual: Array, bound: Interval) -> tuple[Comparison, Miss | None]:
    """Compares one slab, and returns its worst element if any is wrong."""
    found = actual.astype(bound.low.dtype, copy=False)
    is_right = bound.contains(found)
    wrong = found.size - int(np.count_nonzero(is_right))
    compared = int(np.count_nonzero(np.broadcast_to(_excludes_a_number(bound), found.shape)))
    comparison = Comparison(found.size, compared, wrong, 0 if wrong else _worst_share(found, bound))
    return comparison, _worst_miss(found, bound, np.flatnonzero(~is_right)) if wrong else None


def _excludes_a_number(bound: Interval) -> Array:
    low, high, _ = bound
    if low.dtype.kind == "f":
        if (is_finite := np.isfinite(low)).all():
            return np.asarray(is_finite)
        return np.asarray(is_finite | np.isfinite(high) | (low == high))
    least, most, _ = Interval.anything(low.dtype)
    return np.asarray((low != least) | (high != most))


def _worst_share(found: Array, bound: Interval) -> float:
    if bound.low is bound.high or found.dtype.kind == "b":
        return 0.0
    found = found.astype(np.result_type(found, np.float32), copy=False)
    below, above = found - bound.low, bound.high - found
    return float(np.fmax.reduce(np.abs(below - above) / (below + above), axis=None, initial=0))


def _worst_miss(found: Array, bound: Interval, positions: Array) -> Miss:
    bound = rearranged(lambda array: np.broadcast_to(array, found.shape).flat[positions], bound)
    values = found.flat[positions].astype(np.float64)
    nearest = np.clip(values, bound.low, bound.high)
    excess = np.abs(values - nearest) / np.maximum(np.abs(values), np.abs(nearest))
    excess = np.where(values == nearest, 0, np.nan_to_num(excess, nan=2))
    worst = excess.argmax()
    return Miss(float(excess[worst]), int(positions[worst]), rearranged(lambda a: a[worst], bound))
