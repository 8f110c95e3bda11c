"""Graphs that update their inputs keep eager mode's meaning, in gradients and with aliases."""

import pytest
import torch
from helpers.formula_backend import FormulaBackend

from bcast.pytorch import FallbackWarning, kernels

# Dynamo causes both of these itself.
pytestmark = pytest.mark.filterwarnings(
    "ignore:The .grad attribute", "ignore:.*not be instantiated"
)


class ScaledGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.save_for_backward(scale.clone())
        return x * 2

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0], None


def a_buffer(x, weight, state):
    y = weight * (state[1:] + 1).exp()
    state.add_(1)
    return y


def an_activation(x, weight, state):
    return x.mul_(weight).sub_(1).relu_() + 1


def a_value_that_only_the_backward_pass_reads(x, weight, state):
    y = ScaledGradient.apply(weight, state[:4])
    state.add_(1)
    return y


@pytest.mark.parametrize(
    "function", [a_buffer, an_activation, a_value_that_only_the_backward_pass_reads]
)
def test_gradients_come_from_the_values_before_an_update(function):
    results = []
    for each in torch.compile(function, backend=FormulaBackend(), fullgraph=True), function:
        weight, state = torch.linspace(-1, 2, 4).requires_grad_(), torch.linspace(0, 1, 5)
        y = each(x := weight * 3, weight, state)
        results.append((y, x, state, torch.autograd.grad(y.sum(), weight)))
    torch.testing.assert_close(*results)


def test_an_update_of_a_saved_view_before_the_backward_pass_is_noticed():
    x, weight = torch.ones(3, 3, requires_grad=True), torch.ones(3, 3)
    y = torch.compile(lambda x, w: (x @ w.T).exp(), backend=FormulaBackend())(x, weight)
    weight.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def update(a, b):
    a.add_(1)
    return a + b * 2


def assert_agree(compiled, first, second):
    """Passes two slices of one tensor, or else two tensors if `second` is None."""
    results = []
    for each in compiled, update:
        whole = torch.arange(12.0)
        b = torch.ones(4) if second is None else whole[second : second + 4]
        results.append((each(whole[first : first + 4], b), whole))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(
    ("traced", "later"),
    [((0, None), [(0, 0), (0, 2)]), ((0, 2), [(1, 2), (4, 6), (0, 8), (0, None)])],
)
def test_arguments_may_overlap_otherwise_in_a_later_call(monkeypatch, traced, later):
    monkeypatch.setattr(kernels, "_warned", set())
    compiled = torch.compile(update, backend=FormulaBackend())
    with pytest.warns(FallbackWarning, match="shares memory") as caught:
        for starts in traced, *later, traced:
            assert_agree(compiled, *starts)
    assert len(caught) == 1


def test_slices_that_lie_apart_need_no_fallback(monkeypatch):
    monkeypatch.setattr(kernels, "_warned", set())
    compiled = torch.compile(update, backend=FormulaBackend())
    for starts in (0, 4), (8, 1), (3, None):
        assert_agree(compiled, *starts)
