"""The reference, the bounds and the test data of formulas with views of computed values."""

import numpy as np
import pytest
from helpers.judging import bound_of, findings_on_edge_cases, formula_of, verdict_on
from helpers.random_views import RandomViews

from bcast.compiler.loading import choose_operator
from bcast.passes.formula.form_kernels import FormKernels
from bcast.shapes.elements import F32
from bcast.sim import cuts, evaluation
from bcast.sim.graph import FormulaGraph
from bcast.sim.nodes import FormulaNode
from bcast.sim.reference import Reference
from bcast.sim.views import assembled, reshaped


def evaluated(func, inputs):
    return outputs_of(FormulaGraph(func, inputs))


def outputs_of(graph):
    outputs = {}
    for group in cuts.output_groups(graph):
        reference = Reference(group.outputs.values())
        outputs |= {name: np.full(group.shape, -1) for name in group.outputs}
        for slab in group.slabs:
            for name, values in reference.evaluate(slab).items():
                slab.of_output(outputs[name])[...] = values
    return outputs


@pytest.mark.parametrize("seed", range(24))
def test_tiny_slabs_give_what_numpy_does_before_and_after_kernels_are_formed(seed, monkeypatch):
    monkeypatch.setattr(cuts, "SLAB_ELEMENTS", 4)
    monkeypatch.setattr(evaluation, "_MOST_ELEMENTS_AT_ONCE", 4)
    formula = RandomViews(seed, "static", reduces=seed % 2)
    np.testing.assert_equal(evaluated(formula.func, formula.inputs), formula.outputs)
    FormKernels().run_on_module(formula.module)
    host = choose_operator(formula.module, None)
    np.testing.assert_equal(evaluated(host, formula.inputs), formula.outputs)


@pytest.mark.parametrize("inner", [(4, 6), (6, 4), (8, 3)])
@pytest.mark.parametrize("last", [(4, 6), (12, 2), (2, 12)])
def test_a_slab_cuts_every_reshape_on_the_way_to_a_part_evenly(inner, last, monkeypatch):
    monkeypatch.setattr(cuts, "SLAB_ELEMENTS", 4)
    x = np.arange(24, dtype=np.float32).reshape(last)
    func = formula_of(f"op f {{ in x : f32{[*last]}; out y : f32; y = -x }}")
    graph = FormulaGraph(func, {"x": x})
    change = assembled((4, 6), [[reshaped((4, 6), inner), reshaped(inner, last)]])
    graph.outputs["y"] = FormulaNode("view", F32, (graph.outputs["y"],), change=change)
    graph.shapes["y"] = change.shape
    np.testing.assert_equal(outputs_of(graph), {"y": -x.reshape(4, 6)})


@pytest.mark.parametrize(
    ("expression", "shape"),
    [
        ("concat([-x[:, 64:], 2 * x[:, :64]], axis=-1)", (256, 128)),
        ("concat([-x, 2 * x], axis=0)", (8192, 4)),
        ("reshape(transpose(-x, 0, 1), [-1])", (32768,)),
        ("x / sum(x, axis=-1, keepdims=True)", (256, 128)),
        ("(-x)[:128] + transpose(-x, 0, 1)[:, :128]", (128, 128)),
    ],
)
def test_a_large_formula_is_cut_along_the_axes_that_it_keeps(expression, shape, monkeypatch):
    monkeypatch.setattr(cuts, "SLAB_ELEMENTS", 1 << 15)
    func = formula_of(f"op f {{ in x : f32[4096, 128]; out y : f32[*]; y = {expression} }}")
    (group,) = cuts.output_groups(FormulaGraph(func, {"x": np.empty((4096, 128), np.float32)}))
    assert group.slabs[0].shape == shape


@pytest.mark.parametrize(
    ("viewed", "plain"),
    [
        ("(a * a)[:1] - b", "a * a - b"),
        ("concat([b, -(a * a)])[1:] + b", "b - a * a"),
        ("1 + tanh(-9 * a)[:1]", "1 + tanh(-9 * a)"),
        ("1 + concat([b, tanh(-9 * a)])[1:]", "1 + tanh(-9 * a)"),
    ],
)
def test_a_rewrite_is_allowed_across_a_view(viewed, plain):
    low, high, _ = bound = bound_of(viewed, a=1 + 2**-12, b=1)
    assert low < high and bound == bound_of(plain, a=1 + 2**-12, b=1)


def test_a_cast_in_a_view_still_forbids_contraction():
    low, high, _ = bound_of("cast(a * a, f32)[:1] - b", a=1 + 2**-12, b=1)
    assert low == high


def gated(x, w, compare=np.less, limit=np.minimum):
    d = (3 * x + w).T
    return np.concatenate([compare(d[0::2], 40) * d[1::2], limit(d[1::2], 5)])


@pytest.mark.parametrize(
    ("mistake", "is_caught"),
    [({}, False), ({"compare": np.less_equal}, True), ({"limit": np.fmin}, True)],
)
def test_thresholds_and_special_values_reach_the_arithmetic_through_views(mistake, is_caught):
    body = """in x : f32[50, 6]; in w : f32[6]; out y : f32
        d = transpose(cast(3 * x, f32) + w, 0, 1)
        y = concat([(d[0::2] < 40) * d[1::2], minimum(d[1::2], 5)])"""
    assert bool(findings_on_edge_cases(body, lambda x, w: gated(x, w, **mistake))) == is_caught


def test_a_wrong_element_is_shown_with_the_elements_that_it_comes_from():
    y = np.float32([1, 2, 30, 7])
    (finding,) = verdict_on(y, "concat([x[:2], 10 * x[2:]])", x=[1, 2, 3, 4]).findings
    assert "element [3] is 7.0, and should be 40.0 (x[3] = 4.0)" in finding.message
