"""Bounds a reduction from the intervals of the elements that it combines."""

from collections.abc import Callable

import numpy as np

from bcast.shapes.views import Combiner
from bcast.sim.arrays import Array
from bcast.sim.bounds.intervals import Interval, extended
from bcast.sim.bounds.promises import MOST_ADDITIONS
from bcast.sim.views import Reduced

_DIGITS = np.finfo(np.float32).nmant + 1
FEWEST_MERGED_TERMS = 4096
"""The manual promises that a shorter sum is computed as it is written."""
_LARGEST = float(np.finfo(np.float32).max)


def reduced(reduction: Reduced, terms: Interval) -> Interval:
    """Bounds any reduction. Each is monotonic in its terms, whatever the order of its steps."""
    is_float = terms.low.dtype.kind == "f"
    if reduction.combiner is Combiner.SUM:
        return (_float_sum if is_float else _integer_sum)(reduction, terms)
    anywhere = reduction.by(Combiner.ANY)
    low, high, may_be_nan = terms.map(reduction.function)
    if is_float and ((low == 0) | (high == 0)).any():
        # Of two zeros, either may be the result.
        low = _signed(low, anywhere((terms.low == 0) & np.signbit(terms.low)))
        high = _signed(high, ~anywhere((terms.high == 0) & ~np.signbit(terms.high)))
    return Interval(low, high, None if may_be_nan is None else anywhere(may_be_nan))


def of_powers(reduction: Reduced, terms: Interval) -> Interval:
    """Bounds a sum of `exp(x - m)` that merged sweeps may compute, by a maximum for each piece.

    Its further roundings are within those of any long sum. But it need not be exact unless each
    term is 0 or 1.
    """
    is_plain = ((terms.low == 0) | (terms.low == 1)) & (terms.low == terms.high)
    return _float_sum(reduction, terms, reduction.by(Combiner.ALL)(is_plain))


def drift_of(deviation: Interval, mean: Interval) -> Interval:
    """Bounds the error that a term `(x - mean) ** 2` gains if its piece takes a mean of its own.

    That mean is off by up to `error`, which changes the square by `2 |d| error` and terms of the
    second order. The square's interval allows for as much of that as the mean's own interval is
    wide, since an error that all terms share cancels in their sum.
    """
    size, centre = (
        np.maximum(abs(x.low), abs(x.high)).astype(np.float64) for x in (deviation, mean)
    )
    error = _share(MOST_ADDITIONS) * (centre + size)
    further = np.maximum(error - (mean.high.astype(np.float64) - mean.low) / 2, 0)
    return Interval.exactly(
        np.nan_to_num(2 * size * further + 2 * error**2, nan=0).astype(np.float32)
    )


def of_deviations(reduction: Reduced, terms: Interval, drift: Interval) -> Interval:
    """Bounds a sum of `(x - mean) ** 2` that merged sweeps may compute. Equal terms stay exact."""
    varies = reduction.by(Combiner.ANY)(terms.high != 0)
    total = _float_sum(reduction, terms, ~varies)
    slack = np.where(varies, reduction.function(drift.high.astype(np.float64)), 0)
    low = np.where(total.low > 0, np.fmax(total.low - slack, 0), total.low)
    return total._replace(low=low.astype(np.float32), high=(total.high + slack).astype(np.float32))


def _share(additions: int) -> float:
    return float((1 + 2.0**-_DIGITS) ** additions - 1)


def _integer_sum(reduction: Reduced, terms: Interval) -> Interval:
    total = terms.map(reduction.function)
    if total.is_exact:
        return total
    largest = np.maximum(*(np.abs(end.astype(np.float64)) for end in (terms.low, terms.high)))
    may_wrap = reduction.function(largest) >= np.iinfo(total.low.dtype).max
    return extended(total, may_wrap, Interval.anything(total.low.dtype))


def _float_sum(reduction: Reduced, terms: Interval, may_be_exact: Array | bool = True) -> Interval:
    """Bounds a sum of f32 in which no term is rounded more than `MOST_ADDITIONS` times."""
    anywhere, share = reduction.by(Combiner.ANY), _share(min(reduction.length - 1, MOST_ADDITIONS))
    ends = [
        _sum_and_error(reduction, x.astype(np.float64), share, may_be_exact) for x in terms.ends
    ]
    (low, below, least), (high, above, most) = ends[0], ends[-1]
    low, high = (low - below).astype(np.float32), (high + above).astype(np.float32)
    low = _signed(low, reduction.by(Combiner.ALL)(np.signbit(terms.low)))
    total = Interval(low, _signed(high, np.array(False)))
    if not (np.isfinite(low).all() and np.isfinite(high).all()) or terms.may_be_nan is not None:
        total = _with_infinities(total, terms, anywhere)
    may_overflow = np.maximum(least, most) * (1 + share) > _LARGEST
    return extended(total, may_overflow & ~np.isnan(total.low), Interval.anything(low.dtype))


def _sum_and_error(
    reduction: Reduced, terms: Array, share: float, may_be_exact: Array | bool
) -> tuple[Array, Array, Array]:
    """Returns the exact sum, a bound on its error, and the sum of the finite terms' magnitudes."""
    finite = np.where(np.isfinite(terms), terms, 0)
    magnitudes = reduction.function(np.abs(finite))
    # If all terms are multiples of the largest partial sum's ulp, no addition rounds.
    _, exponents = np.frexp(magnitudes)
    steps = finite * np.exp2(_DIGITS - exponents, dtype=np.float64)
    is_exact = reduction.by(Combiner.ALL)(steps == np.rint(steps)) & may_be_exact
    return reduction.function(terms), np.where(is_exact, 0, magnitudes * share), magnitudes


def _with_infinities(
    total: Interval, terms: Interval, anywhere: Callable[[Array], Array]
) -> Interval:
    """Corrects a sum for the terms that are, or may be, infinite or NaN."""
    rises, falls = anywhere(terms.low == np.inf), anywhere(terms.high == -np.inf)
    is_nan = anywhere(np.isnan(terms.low)) | (rises & falls)
    may_be_nan = anywhere(terms.high == np.inf) & anywhere(terms.low == -np.inf)
    if terms.may_be_nan is not None:
        may_be_nan = may_be_nan | anywhere(terms.may_be_nan)
    decided = np.select([is_nan, rises], [np.nan, np.inf], -np.inf).astype(np.float32)
    low, high = (np.where(is_nan | rises | falls, decided, end) for end in total[:2])
    return Interval(low, high, may_be_nan)


def _signed(values: Array, is_negative: Array) -> Array:
    """Gives the zeros among `values` that sign."""
    zeros = np.where(is_negative, -0.0, 0.0).astype(values.dtype)
    return np.where(values == 0, zeros, values)
