"""What the planner makes of the common kinds of broadcast. The times are estimates."""

import re
from functools import cache

import pytest
from helpers.samples import EXAMPLES, PRESETS

from bcast.compiler import Kernel, compile
from bcast.dialects import ub
from bcast.dialects.ub.storage import buffer_of
from bcast.targets.load import load_target


def operator(body, dtype="f16"):
    return f"op f {{ in a, b, c : {dtype}[*]; out y : {dtype}; y = {body} }}"


SHAPES = {
    "dense": [(4096, 1000)] * 3,
    "scalars": [(2**21 + 5,), (), (1,)],
    "columns": [(4097, 769), (4097, 1), (4097, 1)],
    "rows": [(4096, 513), (513,), (513,)],
    "long rows": [(255, 8193), (8193,), (8193,)],
    "two long rows": [(2, 4059691), (4059691,), (2, 1)],
    "channels": [(32, 64, 56, 56), (64, 1, 1), (64, 1, 1)],
    "short rows": [(381, 687, 37), (687, 1), (37,)],
    "outer product": [(4096, 1), (2048,), (2048,)],
}


@cache
def dynamic_module(source, preset):
    return compile(source, preset=preset).module


@cache
def compiled(source, shapes, dynamic, preset):
    """One dynamic kernel serves all shapes."""
    named = dict(zip("abc", shapes, strict=True))
    if dynamic:
        return Kernel(dynamic_module(source, preset), None, named)
    return compile(source, shapes=named, preset=preset)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("kind", SHAPES)
def test_near_the_bound_with_four_flags_and_no_barrier(kind, dynamic):
    source = operator("(a - b) * c", "f32" if kind == "outer product" else "f16")
    report, paradigm = (compiled(source, tuple(SHAPES[kind]), dynamic, p).report for p in PRESETS)
    assert 1 <= report["estimate_us"] / report["bound_us"] <= (1.2 if dynamic else 1.1)
    assert (report["compute_steps"], report["barriers"]) == (1, 0)
    assert report["flag_pairs"] <= 4
    assert report["estimate_us"] <= paradigm["estimate_us"]


@pytest.mark.parametrize("kind", ["columns", "rows", "long rows", "two long rows", "channels"])
def test_little_is_read_twice(kind):
    kernel = compiled(operator("(a - b) * c"), tuple(SHAPES[kind]), False, "tuned")
    summary = kernel._analysis.launch_summary
    assert kernel.report["gm_bytes"] <= 1.05 * (summary.read + summary.written)


def test_cores_with_few_rows_each_read_only_a_piece_of_a_repeated_row():
    shapes = {"x": (1000, 1000), "scale": (1000,), "offset": (1000,)}
    kernel = compile(EXAMPLES / "corpus" / "ascend_anti_quant_v2.bcast", shapes=shapes)
    summary = kernel._analysis.launch_summary
    assert kernel.report["gm_bytes"] <= 1.05 * (summary.read + summary.written)


def test_a_small_tensor_takes_few_cores():
    assert compile(operator("a * b + c"), shapes=dict.fromkeys("abc", (3000,))).report["cores"] <= 3


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("small", [(), (4096, 1), (1024,)], ids=str)
def test_arithmetic_on_small_operands_leaves_the_loop(small, dynamic):
    def vector_us(body, b):
        return compiled(operator(body), ((4096, 1024), b, b), dynamic, "tuned").report["vector_us"]

    costly, cheap = "a * b ** c", "a * b + c"
    saved = vector_us(costly, (4096, 1024)) - vector_us(costly, small)
    whole = vector_us(costly, (4096, 1024)) - vector_us(cheap, (4096, 1024))
    assert saved / whole > 0.9


def test_costly_work_on_coefficients_is_not_joined_to_the_work_that_reads_it():
    kernel = compile(EXAMPLES / "corpus" / "lamb_apply_optimizer_assign.bcast", dtype="f16")
    names = [each.name for each in kernel._signature.inputs]
    report = kernel.report_for(dict.fromkeys(names, ()) | dict.fromkeys(names[:4], (2**21,)))
    assert report["estimate_us"] < 1.2 * report["bound_us"]


@pytest.mark.parametrize(("rows", "bypasses"), [(1024, False), (8192, True)])
def test_inputs_bypass_a_cache_that_they_would_overflow(rows, bypasses):
    shapes = {"a": (rows, 8192), "b": (rows, 8192), "c": (8192,)}
    text = compile(operator("a * b + c"), shapes=shapes).ascendc
    assert re.findall(r"(\w+)_gm.SetL2CacheHint", text) == ["a", "b"] * bypasses


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("replaced", "bypassing"), [("a", {"b"}), ("ab", set())])
def test_an_input_that_an_output_replaces_goes_through_the_cache(replaced, bypassing, dynamic):
    outputs = "; ".join(f"out new_{each} : f32 inplace {each}" for each in replaced)
    body = "; ".join(f"new_{each} = a * b + {each}" for each in replaced)
    kernel = compile(f"op f {{ in a, b : f32[8192, 8192]; {outputs}; {body} }}", dynamic=dynamic)
    assert set(re.findall(r"(\w+)_gm.SetL2CacheHint", kernel.ascendc)) == bypassing


def test_explain_says_what_binds_and_what_lost():
    kernel = compile(EXAMPLES / "adam.bcast")
    assert kernel.report["bound_by"] == "memory"
    _, _, candidates = kernel.explain().partition("\nCandidates")
    chosen, *lost = candidates.partition("\n\n")[0].splitlines()[3:]
    assert chosen.endswith("chosen")
    assert any(re.search(r"\d+% slower", line) for line in lost)
    assert (
        compile(operator("a ** b", "f32"), shapes=dict.fromkeys("abc", (2**22,))).report["bound_by"]
        == "vector issue"
    )
    assert (
        compile(operator("a + b"), shapes=dict.fromkeys("abc", (8,))).report["bound_by"] == "launch"
    )


def test_of_plans_about_as_fast_the_one_with_fewer_flags_wins():
    kernel = compile(EXAMPLES / "mlir" / "gelu_f32.mlir")
    assert kernel.report["flag_pairs"] == 3
    shapes = {"a": (4096, 1024), "b": (1024,), "c": ()}
    assert (
        "as fast, but needs more flags"
        in compile(operator("a + b", "f32"), shapes=shapes).explain()
    )


@pytest.mark.parametrize("target", ["ascend950", "ascend910b"])
def test_adam_copies_long_aligned_runs_and_leaves_little_of_ub_unused(target):
    report = compile(EXAMPLES / "adam.bcast", target=target).report
    assert report["tile_elems"] * 4 >= 14 * 1024
    assert report["tile_elems"] % load_target(target).aligned_elements == 0
    assert report["ub_bytes"] >= 0.75 * load_target(target).ub_bytes
    low, high = report["estimate_range_us"]
    assert report["bound_us"] <= low < report["estimate_us"] < high <= 1.4 * report["bound_us"]


def test_the_sources_of_an_instruction_start_in_opposite_halves_of_the_910bs_banks():
    shapes = dict.fromkeys("abc", (2**22,))
    kernel = compile(operator("a * b + c * a", "i32"), target="ascend910b", shapes=shapes)
    pairs = [op.reads() for op in kernel.module.walk() if isinstance(op, ub.ComputeOp)]
    assert len(pairs) == 3
    for a, b in (map(buffer_of, each) for each in pairs):
        assert (a.address.value.data - b.address.value.data) % 512 == 256
        assert a.bytes % 512 == b.bytes % 512 == 0


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("exp", {"x": (1,)}),
        ("sinc", {"x": (30, 7)}),
        ("maximum", {"x1": (2049, 513), "x2": (513,)}),
    ],
)
def test_the_closest_races_with_the_paradigm(name, shapes):
    source, options = EXAMPLES / "corpus" / f"{name}.bcast", {"shapes": shapes, "dynamic": True}
    tuned, paradigm = (compile(source, preset=p, **options).report for p in ("tuned", "paradigm"))
    assert tuned["estimate_us"] <= paradigm["estimate_us"]
