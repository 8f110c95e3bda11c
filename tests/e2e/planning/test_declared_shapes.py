"""Checks the kernels of operators whose declared shapes give the frame of every call."""

from functools import cache
from pathlib import Path

import pytest
from helpers.samples import run_once

from bcast.compiler import BcastError, Kernel, compile
from bcast.dialects import ub

SWIGLU = Path(__file__).parents[3] / "examples" / "llm" / "swiglu.bcast"
TARGETS = "ascend950", "ascend910b"
ROPE = "a, b = split(x, 2, axis=-1); y = concat([a * c - b, b * c + a], axis=-1)"
OPERATORS = {
    "hoisted row": (
        "in x : f16[*S, 2500]; in w : f16[2500]; out y : f16; y = x * w",
        [{"x": (*each, 2500)} for each in ((), (3, 7), (2, 0))],
    ),
    "unaligned column": (
        "in x : f32[M, 1025]; in w : f32[M, 1]; out y : f32; y = x * w",
        [{"x": (1, 1025)}, {"x": (23, 1025)}],
    ),
    "two open axes": (
        f"in x : f16[B, S, 32, 128]; in c : f16[S, 1, 64]; out y : f16 inplace x; {ROPE}",
        [{"x": (b, s, 32, 128)} for b, s in ((1, 1), (3, 1), (2, 7), (2, 0))],
    ),
    "named": (
        "in x : f32[B, N, H]; in w : f32[N, 1]; in g : f32[B, 1, H]; out y : f32; y = x * w + g",
        [{"x": each} for each in ((2, 3, 200), (5, 1, 200), (2, 9, 1), (1, 1, 1), (2, 0, 200))],
    ),
    "constant term": (
        "in x : f32[M + 1, H]; in z : f32[M, H]; out y : f32[*]; y = (x[1:] - z)[:, 1:]",
        [{"z": (4, 70)}, {"z": (0, 70)}, {"z": (4, 1)}],
    ),
}


@cache
def swiglu(target):
    return compile(SWIGLU, target=target, dtype="bf16")


def at(kernel, shapes):
    return Kernel(kernel.module, kernel._formula, shapes)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", OPERATORS)
def test_every_call_is_right_without_asking_for_its_merged_frame(name, target):
    body, calls = OPERATORS[name]
    kernel = compile(f"op f {{ {body} }}", target=target)
    asked = ub.FrameRankOp, ub.FrameExtentsOp, ub.FrameStridesOp, ub.IsBroadcastOp
    assert not any(isinstance(op, asked) for op in kernel.module.walk())
    for shapes in calls:
        run_once(at(kernel, shapes), cores=3)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("tokens", [1, 40, 4096])
def test_an_open_token_count_costs_little_more_than_a_static_one(target, tokens):
    shapes = {"x": (tokens, 28672)}
    ours, static = (
        at(swiglu(target), shapes),
        compile(SWIGLU, target=target, dtype="bf16", shapes=shapes),
    )
    assert ours.report["estimate_us"] <= 1.03 * static.report["estimate_us"]
    assert ours.report["gm_bytes"] == tokens * 14336 * 6
    # A static kernel for few tokens has no hint for the cache, and takes no rows.
    assert tokens < 4096 or len(ours.ascendc) <= 1.3 * len(static.ascendc)


def test_the_report_gives_the_declared_frame():
    assert "Frame: [M, 14336]" in swiglu("ascend950").explain()


def test_huge_extents_do_not_overflow_the_tiling():
    most = 2**40 // 28672
    report = at(swiglu("ascend950"), {"x": (most, 28672)}).report
    # The last tiles may be short, by less than a full tile's rows.
    assert 0 <= report["tiles"] * report["tile_elems"] - most * 14336 < 16 * 14336
    body, _ = OPERATORS["named"]
    assert at(compile(f"op f {{ {body} }}"), {"x": (2**20, 0, 2**20)}).report["tiles"] == 0


def test_a_frame_that_the_shapes_do_not_give_is_refused():
    source = """
    func.func @f(%x: tensor<?xf32>) -> tensor<?xf32>
        attributes {bcast.frame = #bcast.frame<shape = [-1, 8], declared = true>} {
      func.return %x : tensor<?xf32>
    }"""
    with pytest.raises(BcastError, match=r"the declared shapes do not give this 'bcast\.frame'"):
        compile(source)
