"""One launch reduces many members of a list, on both engines, and the report estimates it."""

from functools import cache

import numpy as np
import pytest
from helpers.projects import assert_engines_agree
from helpers.samples import run_once

from bcast.compiler import compile

on_both_chips = pytest.mark.parametrize("target", ["ascend950", "ascend910b"])

# It has two reductions, and an output that is not reduced.
NORMS = """op f {
  in xs : list[f32[*S]]; attr k : float = 2
  out norms : list[f32]; out scaled : list[f32] inplace xs
  norms = sqrt(sum(xs * xs)) + sum(relu(xs - k)) / (size(xs) + 1); scaled = xs * k
}"""
TOTALS = """op f {
  in xs : list[f32[*S]]; in a : list[scalar f32]; out ys : list[f32]
  ys = sum(xs * a) + a
}"""
MIXED = [(0,), (3, 5), (90_000,), (), (2, 0), (64,), (70, 100), (1,), (0,)]


@cache
def kernel_of(source, target="ascend950"):
    return compile(source, target=target, ub_bytes=65536, cores=8)


def members(shapes, source):
    random = np.random.default_rng(0)
    inputs = {"xs": [random.uniform(-1, 3, shape).astype(np.float32) for shape in shapes]}
    scalars = {"a": [np.float32(n - 2) for n in range(len(shapes))]}
    return inputs | scalars if source is TOTALS else inputs


@on_both_chips
@pytest.mark.parametrize("source", [NORMS, TOTALS], ids=["norms", "totals"])
def test_each_member_has_its_own_result(target, source):
    assert kernel_of(source, target).report_for({"xs.0": (9,), "xs.1": (70,)})["launches"] == 1
    for shapes, cores in (MIXED, 8), (MIXED, 1), ([(0,)], 8), ([(1100,)] * 20, 8):
        run_once(kernel_of(source, target), members(shapes, source), cores=cores)


@on_both_chips
def test_the_printed_kernel_gives_the_same_bits(target):
    assert_engines_agree(kernel_of(TOTALS, target), members(MIXED, TOTALS))


def test_the_members_share_a_launch_that_is_near_its_bound():
    kernel = compile("op f { in xs : list[f32[*S]]; out ys : list[f32]; ys = sqrt(sum(xs * xs)) }")
    shapes = [(1024, 1024), (1024,)] * 20
    report = kernel.report_for({f"xs.{n}": shape for n, shape in enumerate(shapes)})
    assert report["launches"] == 1 and report["gm_bytes"] == 4 * 20 * (1025 * 1024 + 2)
    assert 1 <= report["estimate_us"] / report["bound_us"] < 1.15


def test_a_member_that_needs_two_sweeps_has_a_launch_of_its_own():
    source = "op f { in xs : list[f32[*S]]; out ys : list[f32]; ys = xs / sum(xs * xs) }"
    assert kernel_of(source).report_for({"xs.0": (9,), "xs.1": (70,)})["launches"] == 2


@pytest.mark.parametrize(("target", "ub_bytes"), [("ascend950", 12288), ("ascend910b", 16384)])
def test_all_cores_share_a_member_although_the_tiles_are_small(target, ub_bytes):
    source = "op f { in xs : list[f32[*S]]; out m, s : list[f32]; m = mean(xs); s = sum(xs * xs) }"
    kernel = compile(source, target=target, ub_bytes=ub_bytes)
    assert kernel.report_for({"xs.0": (100_001,)})["tile_elems"] < 8 * 48
    run_once(kernel, members([(0,), (100_001,), (1,)], source))
