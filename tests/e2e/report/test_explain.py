"""`bcast explain`: its figures against a run of the kernel, and its sections."""

import re
from functools import cache

import pytest
from helpers.commands import bcast_opt
from helpers.random_formulas import random_case
from helpers.reports import assert_report_matches_a_run, assert_traffic_matches_a_run
from helpers.samples import EXAMPLES, PRESETS, VENDOR_ADAM, adam_shapes, formula

from bcast.compiler import Kernel, compile


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("name", ["alternating", "broadcast_add", "momentum"])
def test_an_examples_figures_are_those_of_its_run(name, preset):
    assert_report_matches_a_run(compile(EXAMPLES / f"{name}.bcast", preset=preset, cores=3))


@pytest.mark.sweep(15)
@pytest.mark.parametrize("seed", range(5000, 5030))
def test_a_random_operators_figures_are_those_of_its_run(seed):
    case = random_case(seed)
    kernel = compile(case.source, **case.options)
    if kernel.report["tiles"]:
        assert_report_matches_a_run(kernel)
    else:
        assert kernel.report["gm_bytes"] == 0
    assert f"P = {kernel.report['physical_peak']}:" in kernel.explain()


@cache
def dynamic_product(target):
    source = "op f { in a, b : f32[*]; out y : f32; y = a * b }"
    return compile(source, target=target, cores=8, ub_bytes=32768).module


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((9000,), ()),
        ((130, 300), (300,)),
        ((130, 1), (1, 1000)),
        ((7, 12, 20), (7, 1, 20)),
        # Past five axes, a software loop reads b again for each step of a broadcast axis, and it
        # takes a full tile's steps in the tail too.
        ((5, 5, 2, 3, 3, 5, 3), (5, 1, 2, 1, 3, 1, 3)),
    ],
    ids=str,
)
@pytest.mark.parametrize("target", ["ascend950", "ascend910b"])
def test_the_traffic_of_a_dynamic_kernel_is_that_of_its_run(target, a, b):
    assert_traffic_matches_a_run(Kernel(dynamic_product(target), None, {"a": a, "b": b}))


def test_the_report_is_of_the_variant_that_the_attributes_pick():
    source = """op f {
      in x, w : f32[64]; attr k : float = 1; out y : f32
      y = x * w if log(k) < -1 else x
    }"""
    module = compile(source).module
    moved = [Kernel(module, None, {}, {"k": k}).report["gm_bytes"] for k in (1, 0.25, 0, -1)]
    assert moved == [2 * 256, 3 * 256, 3 * 256, 2 * 256]


def test_a_formula_that_was_saved_with_broadcasts_in_ub_has_a_report():
    source = formula("y = a * b", a=[40, 64], b=[64])
    saved = bcast_opt("-p", "bcast-set-target{target=ascend910b},bcast-spread", stdin=source).text
    report = compile(saved).report
    assert report["logical_peak"] is None and report["gm_bytes"] >= 4 * (2 * 40 * 64 + 64)


def test_the_terms_are_explained_once():
    text, _, terms = compile(EXAMPLES / "adam.bcast").explain().partition("\nTerms\n")
    defined = {term for line in terms.splitlines() for term in line[2:].split("  ")[0].split(", ")}
    abbreviations = set(re.findall(r"\b[A-Z][A-Z0-9]+\b", text)) - {"NPU"}
    assert {"UB", "GM", "II"} <= abbreviations <= defined
    assert "3 (triple buffering)" in text


def test_the_bound_depends_on_no_choice_of_ours():
    source = formula("y = a * b + a", a=[5000, 300], b=[300])
    choices = [{}, {"preset": "paradigm"}, {"ub_bytes": 4096}, {"cores": 2}]
    (bound,) = {compile(source, **options).report["bound_us"] for options in choices}
    assert bound == pytest.approx(2.7 + 5001 * 1200 / 1.6e6 + 5000 * 1200 / 5.2e6, abs=1e-3)


def test_the_compute_flow_shows_the_buffers_around_each_step():
    text = compile(formula("y = a * b", a=[64], b=[64]), preset="paradigm").explain()
    rows = [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()]
    start = rows.index(["step", "pipe", "before", "during", "after", "action"]) + 1
    assert rows[start : start + 4] == [
        ["1", "MTE2", "[]", "[b0]", "[b0]", "load a@b0"],
        ["2", "MTE2", "[b0]", "[b0 b1]", "[b0 b1]", "load b@b1"],
        ["3", "V", "[b0 b1]", "[b0 b1 b2] peak", "[b2]", "y@b2 = Mul(a, b)"],
        ["4", "MTE3", "[b2]", "[b2]", "[]", "store y"],
    ]


def test_explain_has_what_the_paradigm_has_a_designer_write_out():
    kernel = compile(VENDOR_ADAM, preset="paradigm", shapes=adam_shapes((1 << 21,)))
    text = kernel.explain()
    headings = re.findall(r"^(\w+)", text, re.MULTILINE)[1:]
    expected = "Frame Compute Peaks Decisions Tiling Buffers Flags Schedule Estimate"
    assert [each for each in expected.split() if each not in headings] == []
    assert "L = 5:" in text
    flags = re.findall(r"^  \w+_\w+ +\d+ +(?:RAW|WAR|WAW) on b\d", text, re.MULTILINE)
    assert len(flags) == kernel.report["flag_pairs"]
