"""Whole rows, sweeps, teams and transposed tiles are right on both chips, for every kind of frame.

The chip has a small UB and few cores, so that small tensors reach each scheme.
"""

from functools import cache

import numpy as np
import pytest
from helpers.projects import assert_engines_agree
from helpers.samples import EXAMPLES, run_once

from bcast.compiler import compile

on_both_chips = pytest.mark.parametrize("target", ["ascend950", "ascend910b"])

RMS_NORM, SOFTMAX = (EXAMPLES / "llm" / f"{name}.bcast" for name in ("rms_norm", "softmax"))
TOTAL = "op total { in x : f32[*S]; out y : f32; y = sum(x) }"
UNRANKED = "op f { in x, w : f32[*]; out y : f32; y = (x - sum(x, -1, keepdims=True)) * w }"
MATRICES = (1, 1), (700, 3), (70, 65), (2, 9001), (900, 40)


@cache
def kernel_for(source, target, **options):
    return compile(source, target=target, **{"ub_bytes": 65536, "cores": 8, **options})


def drawn(shape, dtype=np.float32):
    rng = np.random.default_rng(0)
    if np.issubdtype(dtype, np.integer):
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    return rng.random(shape) < 0.02 if dtype is bool else rng.uniform(-1, 2, shape).astype(dtype)


def rows_of(count, length):
    return {"x": drawn((count, length), np.float16), "gamma": drawn(length, np.float16)}


@on_both_chips
@pytest.mark.parametrize(
    ("count", "length"),
    [(3, 1), (3001, 2), (300, 15), (90, 33), (9, 63), (9, 64), (9, 65), (19, 4097), (0, 5), (5, 0)],
)
def test_rows_of_any_length(target, count, length):
    run_once(kernel_for(RMS_NORM, target, dtype="f16"), rows_of(count, length))


@on_both_chips
@pytest.mark.parametrize("cores", [1, 3, 64])
def test_cores_share_one_long_row(target, cores):
    kernel = kernel_for(RMS_NORM, target, dtype="f16", cores=64)
    run_once(kernel, rows_of(1, 151_936), cores=cores)


@pytest.mark.sweep(1)
@on_both_chips
def test_a_million_rows(target):
    run_once(kernel_for(RMS_NORM, target, dtype="f16", cores=64), rows_of(1_000_000, 2))


@on_both_chips
@pytest.mark.parametrize(
    ("shape", "dim"),
    [
        ((5, 70), 1),
        ((3, 9000), 1),
        ((4, 50, 3), 2),
        ((3, 40, 130), 1),
        ((100, 70), 0),
        ((2000, 9), 0),
    ],
)
def test_softmax_along_any_axis(target, shape, dim):
    run_once(kernel_for(SOFTMAX, target, dtype="f32"), {"x": drawn(shape)}, {"dim": dim})


@on_both_chips
def test_the_printed_kernel_gives_the_same_bits(target):
    for shape in (1001, 2), (9, 65), (9, 4097), (1, 30_000):
        assert_engines_agree(kernel_for(RMS_NORM, target, dtype="f16"), rows_of(*shape))


@pytest.mark.sweep(1)
@on_both_chips
def test_a_long_sum_keeps_six_digits_and_its_bits(target):
    x = 1 + np.random.default_rng(0).random(2**24, np.float32) / 1024
    kernel = compile(TOTAL, target=target)
    assert run_once(kernel, {"x": x}, cores=1)["y"] == pytest.approx(x.sum(dtype=float), 1e-6)
    first, second = (run_once(kernel, {"x": x[:99_999]})["y"] for _ in range(2))
    assert first == second


@on_both_chips
@pytest.mark.sweep(2)
@pytest.mark.parametrize("axis", [0, 1])
def test_a_nan_reaches_just_its_own_extreme_and_a_tail_none(target, axis):
    source = (
        f"op f {{ in x : f32[M, N]; out y, z : f32; y = amax(x, {axis}); z = amin(-x, {axis}) }}"
    )
    for shape in MATRICES[1:]:
        x = drawn(shape) - 3
        x[-1, -1] = np.nan
        outputs = run_once(kernel_for(source, target), {"x": x})
        np.testing.assert_array_equal(outputs["y"], x.max(axis))
        np.testing.assert_array_equal(outputs["z"], -x.max(axis))


@on_both_chips
@pytest.mark.sweep(2)
@pytest.mark.parametrize(
    ("of", "dtype", "to", "expression"),
    [
        ("i64", np.int64, "i64", "sum(x, axis=1)"),
        ("i32", np.int32, "i64", "sum(x, axis=0)"),
        ("i64", np.int64, "i64", "x - amax(x, axis=1, keepdims=True)"),
        ("i8", np.int8, "i8", "amin(x, axis=0)"),
        ("bool", bool, "bool", "any(x, axis=1) ^ all(~x, axis=1)"),
    ],
)
def test_integers_are_exact(target, of, dtype, to, expression):
    kernel = kernel_for(f"op f {{ in x : {of}[M, N]; out y : {to}; y = {expression} }}", target)
    for shape in MATRICES:
        run_once(kernel, {"x": drawn(shape, dtype)})


def test_wide_constants_are_not_reduced_values():
    kernel = kernel_for("op f { in x : i64[9, 70]; out y : i64; y = sum(x, 1) }", "ascend910b")
    run_once(kernel, {"x": drawn((9, 70), np.int64)})


@pytest.mark.sweep(1)
@on_both_chips
def test_an_empty_axis_gives_the_identity(target):
    source = (
        "op f { in x : f32[M, N]; out y : f32; out z : bool; y = sum(x, 1); z = all(x > 0, 1) }"
    )
    outputs = run_once(kernel_for(source, target), {"x": drawn((700, 0))})
    assert not outputs["y"].any() and outputs["z"].all()


@pytest.mark.sweep(1)
@on_both_chips
def test_an_input_is_overwritten_only_after_its_last_sweep(target):
    source = """op f { in x : f32[M, N]; in old : f32[N]
        out early : f32 inplace x; out late : f32; out new : f32 inplace old
        average = mean(x, axis=0)
        early = x * 2; late = x - average + old; new = old * 0.9 + average * 0.1 }"""
    for shape in *MATRICES, (9000, 5):
        run_once(kernel_for(source, target), {"x": drawn(shape), "old": drawn(shape[1])})


@on_both_chips
@pytest.mark.parametrize("shape", [(4, 3, 5), (300, 2, 50), (2, 70, 128)])
def test_reduced_axes_on_both_sides_of_a_parallel_one(target, shape):
    source = "op f { in x : f32[N, C, H]; out y : f32; y = var(x, axis=(0, 2), correction=1) }"
    run_once(kernel_for(source, target), {"x": drawn(shape)})


@on_both_chips
@pytest.mark.parametrize("shape", [(2, 8, 1, 1), (9, 8, 5, 7), (1, 4, 70, 70)])
def test_an_operand_cuts_the_reduced_axis(target, shape):
    kernel = kernel_for(EXAMPLES / "llm" / "group_norm.bcast", target, dtype="f32")
    inputs = {"x": drawn(shape), "gamma": drawn(shape[1]), "beta": drawn(shape[1])}
    run_once(kernel, inputs, {"groups": 2})


@on_both_chips
@pytest.mark.sweep(2)
@pytest.mark.parametrize("shape", MATRICES)
def test_static_shapes_need_one_kernel(target, shape):
    shapes = {"x": shape, "gamma": shape[1:]}
    kernel = compile(RMS_NORM, target=target, ub_bytes=65536, cores=8, shapes=shapes)
    assert kernel.ascendc.count("__global__") == 1
    run_once(kernel)


@on_both_chips
def test_a_call_may_broadcast_a_normalised_value_further(target):
    kernel = kernel_for(UNRANKED, target)
    assert len(kernel.report["kernels"]) == 1
    same = ((9, 70), (70,)), ((3, 9001), (3, 1)), ((90, 3), ())
    larger = ((70,), (3, 70)), ((5, 1), (5, 9)), ((2, 1, 9001), (3, 1)), ((1, 5), (0, 5))
    for x, w in *same, *larger:
        run_once(kernel, {"x": drawn(x), "w": drawn(w)})


def test_a_reduction_of_all_leading_axes_needs_one_kernel():
    source = "op f { in x : f32[*S]; out y : f32; y = sqrt(sum(x * x)) }"
    kernel = kernel_for(source, "ascend950")
    assert kernel.ascendc.count("__global__") == 1
    for shape in (), (3, 0), (7, 9, 501):
        run_once(kernel, {"x": drawn(shape)})


def test_the_printed_host_code_tells_stretched_axes_from_reduced_ones():
    inputs = {"x": drawn((2, 1, 70)), "w": drawn((3, 1))}
    assert_engines_agree(kernel_for(UNRANKED, "ascend950"), inputs)
