"""One sweep makes a maximum with its sum of powers, or a mean with its variance."""

from functools import cache

import numpy as np
import pytest
from helpers.projects import assert_engines_agree
from helpers.samples import run_once

from bcast.compiler import compile

on_both_chips = pytest.mark.parametrize("target", ["ascend950", "ascend910b"])

SOFTMAX = "out y : f32; e = exp(x - amax(x, 1, True)); y = e / sum(e, 1, True)"
LOSS = "out y : f32; y = logsumexp(x, 1) - sum(x * 0.5, 1)"
MOMENTS = "out m, v : f32; m = mean(x, 1); v = var(x, 1, correction=0)"
NORM = "out y : f32; d = x - sum(x, 1, True) / N; y = d * rsqrt(mean(d ** 2, 1, True) + 1e-5)"
LENGTH = 20_011


@cache
def kernel_for(body, target="ascend950"):
    source = f"op f {{ in x : f32[M, N]; {body} }}"
    return compile(source, target=target, ub_bytes=65536, cores=8)


def drawn(rows, length=LENGTH):
    return np.random.default_rng(0).normal(0, 3, (rows, length)).astype(np.float32)


def reads_of(body, shape=(8, LENGTH)):
    """Returns how often the kernel reads x. A piece that stays in UB makes that a little less."""
    moved = kernel_for(body).report_for({"x": shape})["gm_bytes"]
    return round(moved / (4 * shape[0] * shape[1])) - (body in (SOFTMAX, NORM))


def test_a_pair_saves_a_sweep():
    assert [reads_of(body) for body in (SOFTMAX, LOSS, MOMENTS, NORM)] == [2, 1, 1, 2]


def test_too_many_pieces_are_swept_as_written():
    assert reads_of(MOMENTS, (8, 500_000)) == 2
    run_once(kernel_for(MOMENTS), {"x": drawn(1, 500_000)}, cores=1)


@pytest.mark.parametrize(
    "second",
    ["sum((x - sum(x, 1, True) / M) ** 2, 1)", "sum(exp(x - amax(x * 2, 1, True)), 1)"],
)
def test_a_sum_that_only_resembles_a_pair_is_not_merged(second):
    assert reads_of(f"out y : f32; y = {second}") == 2


@on_both_chips
@pytest.mark.parametrize("body", [SOFTMAX, LOSS, MOMENTS], ids=["softmax", "loss", "moments"])
def test_a_core_and_a_team_are_right_on_special_rows(target, body):
    x = drawn(8)
    x[0], x[1, :-3], x[2, 5:], x[3, 9000], x[4, 17] = -np.inf, -np.inf, -np.inf, np.inf, np.nan
    x[5], x[6] = 0.75, np.linspace(-200, 200, LENGTH)
    for rows, cores in (x, 1), (x[:4], 8), (x[4:], 8):
        run_once(kernel_for(body, target), {"x": rows}, cores=cores)


@on_both_chips
@pytest.mark.parametrize("rows", [1, 8])
def test_a_large_mean_does_not_cancel(target, rows):
    x = drawn(rows) + np.float32(10_000)
    x[1:2] = 3
    variance = run_once(kernel_for(MOMENTS, target), {"x": x})["v"]
    np.testing.assert_allclose(variance, x.var(1, dtype=float), rtol=1e-4)


@on_both_chips
def test_a_team_takes_several_rows_in_turn(target):
    shapes = {"x": (6, 300_000)}
    options = {"target": target, "ub_bytes": 65536, "cores": 8, "shapes": shapes}
    kernel = compile(f"op f {{ in x : f32[M, N]; {NORM} }}", **options)
    assert "each such team makes 3 results in turn" in kernel.explain()
    run_once(kernel, {"x": drawn(*shapes["x"])}, cores=8)


@on_both_chips
@pytest.mark.parametrize("body", [LOSS, NORM], ids=["loss", "norm"])
def test_the_printed_kernel_gives_the_same_bits(target, body):
    for rows in 2, 8:
        assert_engines_agree(kernel_for(body, target), {"x": drawn(rows)})


def test_small_tiles_fit_although_they_share_buffers_differently():
    source = """op f {
        in x : f16[M, N]; in g : f16[N]; out y : i8; out s, m : f32; out z : f16 inplace x
        u = mean(x, 1, True); d = x - u; n = d * rsqrt(mean(d * d, 1, True) + 1e-5) * g
        q = amax(abs(n), 1, True) / 127
        y = cast(round(n / q), i8); s = q[:, 0]; m = u[:, 0]; z = x * 2
    }"""
    kernel = compile(source, target="ascend910b", ub_bytes=98304, cores=8)
    x = drawn(2).astype(np.float16)
    run_once(kernel, {"x": x, "g": x[0].copy()})


@on_both_chips
def test_the_rows_of_a_swept_tile_share_the_loads_of_a_weight(target):
    source = f"op f {{ in x : f32[M, N]; in w : f32[N]; {NORM} * w }}"
    kernel = compile(source, target=target, ub_bytes=65536, cores=1)
    x = drawn(33, 6001)
    moved = kernel.report_for({"x": x.shape, "w": x[0].shape})["gm_bytes"]
    assert moved / x.nbytes == pytest.approx(3.25, abs=0.05)
    run_once(kernel, {"x": x, "w": x[0].copy()}, cores=1)
    assert run_once(kernel, {"x": x[:, :0], "w": x[0, :0]}, cores=1)["y"].shape == (33, 0)
