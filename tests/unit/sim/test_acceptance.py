"""The vendor's acceptance rule, clause by clause, and against a transcription on whole arrays."""

import ml_dtypes
import numpy as np
import pytest

from bcast.sim.acceptance import rule_for
from bcast.sim.slabs import slabs_of

BF16 = ml_dtypes.bfloat16
LIMITS = {
    np.float32: (2**-13, 2**-14, 2**-30, 2**-8),
    np.float16: (2**-10, 2**-11, 2**-16, 2**-5),
    BF16: (2**-7, 2**-8, 2**-16, 2**-3),
}


def compared(actual, reference, plain=None, dtype=np.float32, threshold=None):
    actual, reference = np.array(actual, dtype), np.array(reference)
    plain = reference if plain is None else np.array(plain)
    rule, slabs = rule_for(actual.dtype, threshold), slabs_of(actual.shape, 64)
    for slab in slabs:
        rule.add(slab.of(actual), slab.of(reference), lambda b=slab: b.of(plain))
    return rule.result((b.of(plain), b.of(reference)) for b in slabs)


def passes(*args, **kwargs):
    return compared(*args, **kwargs).passes


def as_written(actual, golden, plain, dtype):
    t, s, e, c = LIMITS[dtype]
    y, g, p = (np.asarray(each, dtype).astype(np.float64) for each in (actual, golden, plain))

    def relative(y):
        return abs(y - g) / (abs(g) + 1e-7)

    def bad(y):
        small, cancelling = abs(g) < s, (s <= abs(g)) & (abs(g) < c) & (abs(y) < c)
        far = relative(y) > 10 * t
        regions = small & (abs(y - g) > e), cancelling & far, ~small & ~cancelling & far
        return [region.sum() for region in regions]

    n, m = bad(y), bad(p)
    first_step = relative(y).mean() < t and relative(y).max() < 10 * t
    return first_step or (
        n[0] <= 2 * max(m[0], 1) and n[1] <= 2 * max(m[1], 1) and n[2] <= 2 * m[2]
    )


@pytest.mark.parametrize("dtype", LIMITS)
def test_random_errors_are_judged_as_the_rule_is_written(dtype):
    rng, (t, s, e, _), answers = np.random.default_rng(0), LIMITS[dtype], []
    for _ in range(400):
        golden = rng.choice([-1, 1], 200) * 2 ** rng.uniform(np.log2(s) - 6, 2, 200)
        actual, plain = golden.copy(), golden.copy()
        for each in (actual, plain):
            wrong = rng.integers(0, 200, rng.integers(0, 12))
            each[wrong] += (golden[wrong] * 10 * t + rng.choice([0, e])) * rng.uniform(0, 3)
        answers.append(passes(actual, golden, plain, dtype))
        assert answers[-1] == as_written(actual, golden, plain, dtype)
    assert 40 < sum(answers) < 360


def test_the_second_step_does_not_test_the_mean_again():
    assert passes([1 + 5 * 2**-13] * 100, [1.0] * 100)
    assert not passes([1 + 11 * 2**-13] * 100, [1.0] * 100)


@pytest.mark.parametrize(
    ("golden", "wrong", "plain_errors", "allowed"),
    [(0.0, 1e-6, 0, 2), (0.0, 1e-6, 3, 6), (1e-3, 2e-3, 0, 2), (1.0, 2.0, 0, 0), (1.0, 2.0, 2, 4)],
)
def test_each_regions_allowance(golden, wrong, plain_errors, allowed):
    def with_errors(count):
        return [golden] * (300 - count) + [wrong] * count

    assert passes(with_errors(allowed), with_errors(0), with_errors(plain_errors))
    assert not passes(with_errors(allowed + 1), with_errors(0), with_errors(plain_errors))


def test_nan_and_infinity():
    nan, inf = np.nan, np.inf
    assert passes([nan, inf, -inf, 1], [nan, inf, -inf, 1])
    for actual, golden in [(nan, 1), (1, nan), (inf, nan), (inf, -inf)]:
        assert not passes([actual], [golden], plain=[actual])
    assert passes([65504, inf], [1e6, 65504], dtype=np.float16)
    assert not passes([inf], [60000.0], dtype=np.float16)


def test_the_golden_value_is_rounded_to_the_outputs_type():
    assert compared([1, 2048], [1.0004, 2049], dtype=np.float16).max_error == 0


def test_an_integer_equals_the_f64_result():
    assert passes([1, 2], [1, 2], dtype=np.int8)
    assert compared([1, 3], [1, 2], [1, 3], np.int8).fault.startswith("1 of 2 elements differ")
    assert not passes([2**62], [2**62 + 1], dtype=np.int64)


def test_the_figures_of_two_launches_add_up():
    both = compared([1.5], [1.0]) + compared([1, 1, 1], [1.0] * 3)
    assert (both.passes, both.elements) == (False, 4)
    assert (both.mean_error, both.max_error) == pytest.approx((0.125, 0.5))


@pytest.mark.parametrize("shape", [(), (0, 3), (64,), (65,), (3, 200), (50, 3), (2, 3, 1, 5, 21)])
def test_slabs_cover_a_shape_in_order(shape):
    whole = np.arange(np.prod(shape)).reshape(shape)
    column = whole[..., :1] if shape else whole
    covered = []
    for slab in slabs_of(shape, 64):
        assert slab.of(whole).shape == slab.shape and slab.of(whole).size <= 64
        stretched = np.broadcast_to(slab.of(column), slab.shape)
        assert np.array_equal(stretched, slab.of(np.broadcast_to(column, shape)))
        covered += slab.of(whole).ravel().tolist()
    assert covered == list(range(whole.size))


def test_a_task_may_set_its_own_threshold():
    assert not passes([1.01], [1.0]) and passes([1.001], [1.0], threshold=0.005)
    assert passes([-128, 127], [-127, 126], dtype=np.int8, threshold=1)
    assert not passes([-128], [127], dtype=np.int8, threshold=1)
