"""Each derivative through an operator is right or is an error, as with PyTorch's own."""

import pytest

# This folder would pass for `torch` itself.
pytest.importorskip("torch.library")
import torch
from torch.autograd import forward_ad

# PyTorch's forward mode loads its decompositions through a function that it has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")

RATE = torch.tensor(2.0)


def leaf(*values):
    return torch.tensor(values or (1.0, 2.0, 3.0), requires_grad=True)


@pytest.fixture(scope="module")
def scale(ops):
    """`scale_`, with a formula for `scale` that needs the old value of what it updates."""

    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    def backward(ctx, of_product, of_total):
        x, y = ctx.saved_tensors
        return of_product * y + of_total, of_product * x + of_total

    torch.library.register_autograd("my_ops::scale", backward, setup_context=setup_context)
    return ops.scale_


def scale_in_pytorch(x, y):
    total = x + y
    x.mul_(y)
    return total


def on_a_computed_tensor(scale, w, v):
    h = w * 1
    total = scale(h, v)
    return (h * total).sum()


def on_a_view(scale, w, v):
    h = torch.cat([w, w * w])
    scale(h[::2], v)
    return h.sum()


def on_a_constant(scale, w, v):
    h = torch.full((3,), 5.0)
    scale(h, w + v)
    return h.sum()


def twice(scale, w, v):
    h = w.clone()
    scale(h, v)
    scale(h, w)
    return h.sum()


def traced(function):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend="aot_eager")


EITHER_WAY = pytest.mark.parametrize("run", [lambda f: f, traced], ids=["eager", "compiled"])


@EITHER_WAY
@pytest.mark.parametrize("loss", [on_a_computed_tensor, on_a_view, on_a_constant, twice])
def test_an_update_has_the_gradient_of_the_functional_operator(loss, run, scale):
    inputs = leaf(), leaf(5.0, -7.0, 0.5)
    found, expected = run(loss)(scale, *inputs), loss(scale_in_pytorch, *inputs)
    assert found == expected
    torch.testing.assert_close(*(torch.autograd.grad(each, inputs) for each in (found, expected)))


def test_an_update_has_a_second_derivative(scale):
    def hessian(function):
        return torch.autograd.functional.hessian(lambda w: twice(function, w, w * 3), leaf())

    assert torch.equal(hessian(scale), hessian(scale_in_pytorch))


@EITHER_WAY
@pytest.mark.parametrize("differentiated", ["x", "m", "rate"])
def test_an_update_with_no_formula_has_no_gradient(differentiated, run, ops):
    def loss(x, m, rate):
        h = m * 1
        ops.decay_(x, h, rate, shift=0)
        return h.sum()

    inputs = {"x": torch.ones(3), "m": torch.ones(3), "rate": RATE.clone()}
    inputs[differentiated].requires_grad_()
    assert loss(**inputs) == 4.5
    with pytest.raises(RuntimeError, match="no autograd formula"):
        run(loss)(**inputs).backward()


def test_each_member_of_a_list_is_recorded(ops):
    w = torch.ones(3, 2, requires_grad=True)
    tables = [torch.ones(3, 2), w * 1]
    assert ops.add_rows_(tables, torch.ones(3)) is None
    assert all(torch.equal(each, torch.full((3, 2), 2.5)) for each in tables)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        tables[1].sum().backward()


@pytest.mark.parametrize("view", [lambda w: w, lambda w: w[:]], ids=["itself", "a view"])
def test_a_leaf_is_refused_before_anything_changes(view, ops):
    first, w = torch.ones(3, 2), torch.ones(3, 2, requires_grad=True)
    with pytest.raises(RuntimeError, match=r"'tables\[1\]' is .*a leaf that requires grad"):
        ops.add_rows_([first, view(w)], torch.ones(3))
    assert first.sum() == w.sum() == 6


@pytest.mark.parametrize("needs_grad", [False, True])
@pytest.mark.parametrize(
    ("status", "arguments"),
    [("BCAST_BAD_SHAPE", lambda h: (h[:1], h[1:])), ("BCAST_OVERLAP", lambda h: (h[:2], h[1:]))],
)
def test_a_recorded_update_refuses_what_any_update_does(status, arguments, needs_grad, scale, ops):
    h = leaf().requires_grad_(needs_grad) * 1
    with pytest.raises(ops.OperatorError) as caught:
        scale(*arguments(h))
    assert caught.value.status == status and h.tolist() == [1, 2, 3]


@EITHER_WAY
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_an_optimizer_updates_a_leaf(mode, run, scale):
    w, factor = leaf(), torch.full((3,), 2.0)
    with mode():
        run(lambda w: scale(w, factor))(w)
    assert w.tolist() == [2, 4, 6] and w.is_leaf and w.requires_grad


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
def test_a_backward_pass_notices_that_a_saved_tensor_changed(mode, ops):
    tables = [torch.ones(3, 2), torch.ones(2, 3).T]
    losses = [(leaf(1.0, 2.0) * each).sum() for each in tables]
    with mode():
        ops.add_rows_(tables, torch.ones(3))
    for loss in losses:
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_an_inference_tensor_is_updated_only_in_inference_mode(scale):
    with torch.inference_mode():
        x = torch.ones(3)
        scale(x, x + 1)
    for y in torch.zeros(3), leaf():
        with pytest.raises(RuntimeError, match="only in inference mode"):
            scale(x, y)
    assert x.tolist() == [2, 2, 2]


CALLS = {
    "functional": lambda ops, x: ops.scale(x, torch.ones(3))[0],
    "updated": lambda ops, x: ops.scale_(x * 1, torch.ones(3)),
    "read by an update": lambda ops, x: ops.scale_(torch.ones(3), x),
    "in a list": lambda ops, x: ops.add_rows([x[:, None] * torch.ones(2)], torch.ones(3))[0],
}


def with_duals(function, x):
    with forward_ad.dual_level(), torch.no_grad():
        return function(forward_ad.make_dual(x, x + 1))


FORWARD_MODES = {
    "duals": with_duals,
    "jvp": lambda f, x: torch.func.jvp(f, (x,), (x + 1,)),
    "jacfwd": lambda f, x: torch.func.jacfwd(f)(x),
    "compiled jvp": lambda f, x: traced(lambda x: torch.func.jvp(f, (x,), (x + 1,)))(x),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("mode", FORWARD_MODES)
def test_forward_mode_is_refused(mode, call, ops, scale):
    with pytest.raises(RuntimeError, match="no formula for forward-mode"):
        FORWARD_MODES[mode](lambda x: CALLS[call](ops, x), torch.ones(3))


def test_forward_mode_passes_where_no_tangent_is_lost(ops):
    def function(x):
        return x * ops.convert(x, y_dtype=torch.uint8) * ops.convert(x.detach())

    x = torch.arange(4.0)
    assert torch.func.jvp(function, (x,), (torch.ones(4),))[1].tolist() == [0, 1, 4, 9]


@pytest.mark.parametrize("call", CALLS)
def test_functional_grad_is_refused(call, ops, scale):
    with pytest.raises(RuntimeError, match="functorch transforms"):
        torch.func.grad(lambda x: CALLS[call](ops, x).sum())(torch.ones(3))


def test_a_function_of_the_users_own_serves_every_transform(ops):
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(x):
            return ops.scale(x, x)[0]

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.slope = 2 * inputs[0]

        backward = jvp = staticmethod(lambda ctx, given: ctx.slope * given)

    x, expected = torch.arange(3.0), [0, 2, 4]
    assert torch.func.grad(lambda x: Square.apply(x).sum())(x).tolist() == expected
    assert torch.func.jvp(Square.apply, (x,), (torch.ones(3),))[1].tolist() == expected


def test_vmap_runs_each_slice_or_refuses(ops, scale):
    x = torch.arange(6.0).reshape(2, 3).requires_grad_()
    squares, _ = torch.vmap(ops.scale)(x, x)
    assert torch.equal(squares, x * x)
    assert torch.equal(torch.autograd.grad(squares.sum(), x)[0], 2 * x)
    with pytest.raises(RuntimeError, match="Batching rule not implemented"):
        torch.vmap(scale)(x * 1, x)
