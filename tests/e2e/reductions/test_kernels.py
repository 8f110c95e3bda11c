"""Kernels that reduce have the synchronisation that they need, and come near their bounds."""

import numpy as np
import pytest
from helpers.commands import bcast_opt
from helpers.resuming import assert_resumes
from helpers.samples import EXAMPLES, failures, kinds_in, run_once, with_target
from xdsl.rewriter import Rewriter

from bcast.compiler import compile
from bcast.dialects import comm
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
