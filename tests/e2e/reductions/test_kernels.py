"""Kernels that reduce have the synchronisation that they need, and come near their bounds."""

import numpy as np
import pytest
from helpers.commands import bcast_opt
from helpers.resuming import assert_resumes
from helpers.samples import EXAMPLES, failures, kinds_in, run_once, with_target
from xdsl.rewriter import Rewriter

from bcast.compiler import compile
from bcast.dialects import comm, ub
from bcast.support.errors import InputError

LLM = EXAMPLES / "llm"
CENTRE = "op centre { in x : f32[M, N]; out y : f32; y = x - mean(x, axis=1, keepdims=True) }"


def test_a_team_that_does_not_meet_fails():
    module = compile(CENTRE.replace("M, N", "1, 40000")).module
    for op in [each for each in module.walk() if isinstance(each, comm.SyncAllOp)]:
        Rewriter.erase_op(op)
    assert kinds_in(failures(module, cores=4))


def test_a_tile_whose_rows_may_be_reduced_too_verifies_after_each_pass():
    assert bcast_opt(LLM / "softmax.bcast", "--dtype", "f16", "-p", "bcast-pipeline").status == 0


def test_saved_ir_resumes():
    assert_resumes("op total { in x : f32[100000]; out y : f32; y = sum(x) }", {})


@pytest.mark.sweep(1)
@pytest.mark.parametrize("setting", ["register_chains", "broadcast_in_transfer"])
def test_a_chip_with_one_feature_fewer(setting):
    kernel = compile(with_target(CENTRE, **{setting: "false"}))
    for shape in (500, 2), (9, 65), (2, 60_000):
        run_once(kernel, {"x": np.random.default_rng(0).random(shape, np.float32)})


def test_too_little_ub_is_refused():
    with pytest.raises(InputError, match="UB"):
        compile(CENTRE, ub_bytes=2048)


@pytest.mark.sweep(2)
@pytest.mark.parametrize(
    ("name", "target", "shapes", "most"),
    [
        ("rms_norm", "ascend950", {"x": (8192, 4096), "gamma": (4096,)}, 1.05),
        ("rms_norm", "ascend950", {"x": (1_000_003, 2), "gamma": (2,)}, 1.5),
        ("rms_norm", "ascend910b", {"x": (4096, 2048), "gamma": (2048,)}, 1.6),
        ("bias_gradient", "ascend910b", {"dy": (8192, 4096)}, 1.1),
        ("mse_loss", "ascend950", dict.fromkeys(["prediction", "target"], (8192, 4096)), 1.05),
    ],
)
def test_open_extents_come_near_the_bound(name, target, shapes, most):
    report = compile(LLM / f"{name}.bcast", target=target, shapes=shapes, dynamic=True).report
    assert 1 <= report["estimate_us"] / report["bound_us"] <= most


def test_the_bound_counts_an_input_that_only_a_later_sweep_reads():
    source = "op f { in x, w : f32[M, N]; out y : f32; y = w / sum(x, 1, True) }"
    kernel, sizes = compile(source), ((8192, 4096), (256, 131_072))
    whole, swept = (kernel.report_for({"x": each, "w": each})["bound_us"] for each in sizes)
    assert swept == whole


def test_a_norm_has_exact_kernels_for_its_usual_exponents():
    source = "op f { in x : f32[3]; attr p : float; out y : f32; y = sum(abs(x) ** p) ** (1 / p) }"
    kernel, inputs = compile(source), {"x": np.array([3, -4, 12], np.float32)}
    norms = [run_once(kernel, inputs, {"p": p})["y"] for p in (1, 2, 3)]
    assert norms == [19, 13, pytest.approx(1819 ** (1 / 3), rel=1e-5)]
    assert kernel.ascendc.count("__global__") == 3


def test_a_sweep_starts_with_the_piece_that_is_still_on_chip():
    kernel = compile(CENTRE)
    tile = kernel.report_for({"x": (4096, 1 << 20)})["tile_elems"]
    for pieces in 1, 2, 5:
        moved = kernel.report_for({"x": (4096, pieces * tile)})["gm_bytes"] // (4 * 4096 * tile)
        assert moved - pieces == 2 * pieces - 1


def test_a_declared_shape_that_cuts_a_tight_tile_still_fits():
    source = """op f {
        in x : bf16[8, 7680]; out y : i8
        y = cast(round(x / (maximum(amax(abs(x), 1, True), 1e-12) / 127)), i8)
    }"""
    run_once(compile(source, target="ascend910b", ub_bytes=81920, cores=8))


def test_a_log_softmax_keeps_one_tile_of_f32_and_scales_no_term():
    source = "op f { in x : bf16[64, 4096]; out y : bf16; y = log_softmax(x, 1) }"
    kernel = compile(source)
    assert kernel.ascendc.count("Reg::Exp(") == 1
    assert "shift" not in kernel.ascendc
    tiles = [op for op in kernel.module.walk() if isinstance(op, ub.TileOp)]
    full = {op.buffer for op in tiles if op.tile.type.bytes >= 4 * kernel.report["tile_elems"]}
    assert len(full) == 1
    run_once(kernel)


@pytest.mark.parametrize(("dtype", "least"), [("f32", 1e-44), ("bf16", 1e-40), ("f16", 1e-7)])
def test_a_softmax_keeps_the_subnormals_of_its_type(dtype, least):
    source = f"op f {{ in x : f32[1, 2]; out y : {dtype}; y = softmax(x, 1) }}"
    x = np.array([[0, np.log(least)]], np.float32)
    assert run_once(compile(source), {"x": x})["y"][0, 1] == pytest.approx(least, rel=0.5, abs=0)


def test_a_buffer_that_is_loaded_and_stored_gets_its_third_version():
    source = """op f {
        in x : bf16[M, N]; in gamma, beta : bf16[N]; out y : bf16
        d = x - mean(x, 1, True); y = d * rsqrt(mean(d * d, 1, True) + 1e-5) * gamma + beta
    }"""
    report = compile(source).report_for({"x": (4096, 4096), "gamma": (4096,), "beta": (4096,)})
    assert report["versions"][:3] == [3, 2, 2]
    assert report["estimate_us"] < 1.1 * report["bound_us"]
