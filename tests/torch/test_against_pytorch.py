"""The operators of examples/torch, against PyTorch's own."""

import copy
import re
from functools import partial

import ml_dtypes
import numpy as np
import pytest

from bcast.sim.acceptance import rule_for

# This folder would pass for `torch` itself.
pytest.importorskip("torch.library")
import torch
from torch.nn import functional
from torch.optim.adamw import adamw

DTYPES = {torch.float32: np.float32, torch.float16: np.float16, torch.bfloat16: ml_dtypes.bfloat16}
NCHW = (2, 5, 7, 9)
MEMBERS = [(3, 70), (), (0, 4), (513,)]


def torch_swiglu(x, dim=-1):
    a, b = x.chunk(2, dim)
    return functional.silu(a) * b


def torch_mse_loss_backward(grad, x, target, reduction="mean"):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(functional.mse_loss(x, target, reduction=reduction), x, grad)[0]


def torch_adamw(w, grad, m, v, v_max, *, step, **modes):
    w, m, v, v_max = (each.clone() for each in (w, m, v, v_max))
    defaults = {"beta1": 0.9, "beta2": 0.999, "lr": 1e-3, "weight_decay": 0.01, "eps": 1e-8}
    adamw([w], [grad], [m], [v], [v_max], [torch.tensor(step - 1.0)], **defaults, **modes)
    return w, m, v, v_max


IN_PYTORCH = {
    "gelu": functional.gelu,
    "swiglu": torch_swiglu,
    "prelu": functional.prelu,
    "batch_norm": functional.batch_norm,
    "mse_loss_backward": torch_mse_loss_backward,
    "foreach_addcdiv": torch._foreach_addcdiv,
    "adamw": torch_adamw,
}


def cases(dtype):
    """Each operator's calls, as arguments and keywords."""
    generator = torch.Generator().manual_seed(0)

    def draw(*shape, low=-3):
        return torch.empty(shape).uniform_(low, 3, generator=generator).to(dtype)

    positive, x = partial(draw, low=0.25), draw(*NCHW)
    norm = x, draw(5), positive(5)
    lists = [[each(*shape) for shape in MEMBERS] for each in (draw, draw, positive)]
    state = x, draw(*NCHW), draw(*NCHW), positive(*NCHW), positive(*NCHW)
    return {
        "gelu": [((x.transpose(1, 3),), {"approximate": "tanh"}), ((x,), {})],
        "swiglu": [((draw(4, 6, 130),), each) for each in ({"dim": 1}, {}, {"dim": -3})],
        "prelu": [((x, draw(5)), {}), ((x, draw(1)), {}), ((draw(8, 3), draw(3)), {})],
        "batch_norm": [
            (norm, {"bias": draw(5)}),
            (norm, {}),
            ((*norm, draw(5), draw(5)), {"eps": 0.125}),
            ((x.to(memory_format=torch.channels_last), *norm[1:], draw(5), None), {}),
        ],
        "mse_loss_backward": [
            ((draw(), x, draw(*NCHW)), {}),
            ((draw(), x, draw(*NCHW)), {"reduction": "sum"}),
            ((draw(*NCHW), x, draw(*NCHW)), {"reduction": "none"}),
        ],
        "foreach_addcdiv": [(lists, {"value": -0.3}), (lists, {})],
        "adamw": [
            (state, {"step": 3, "amsgrad": amsgrad, "maximize": maximize})
            for amsgrad in (True, False)
            for maximize in (True, False)
        ],
    }


def flat(result):
    return [result] if isinstance(result, torch.Tensor) else list(result)


def array(tensor):
    return tensor.double().numpy().astype(DTYPES.get(tensor.dtype, np.float64))


def fault(found, golden, plain):
    """By the acceptance rule, where PyTorch gives both the f64 result and the plain one."""
    assert (found.shape, found.dtype) == (plain.shape, plain.dtype)
    found, golden, plain = map(array, (found, golden, plain))
    rule = rule_for(found.dtype)
    if found.size:
        rule.add(found, golden, lambda: plain)
    return rule.fault([(plain, golden)])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", IN_PYTORCH)
def test_it_agrees_with_pytorch(name, dtype, ops):
    for call in cases(dtype)[name]:
        wide = torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.double, call)
        runs = (getattr(ops, name), call), (IN_PYTORCH[name], wide), (IN_PYTORCH[name], call)
        results = (flat(function(*args, **keywords)) for function, (args, keywords) in runs)
        assert {fault(*each) for each in zip(*results, strict=True)} == {None}, call[1]


@pytest.mark.parametrize("name", [*IN_PYTORCH, "adamw_"])
def test_opcheck(name, ops):
    arguments, keywords = cases(torch.float16)[name.removesuffix("_")][0]
    outcomes = torch.library.opcheck(getattr(ops, name), tuple(arguments), keywords)
    assert set(outcomes.values()) == {"SUCCESS"}


def test_one_whole_graph_serves_many_shapes_and_steps(ops):
    def block(x, weight, m, step):
        y = ops.gelu(ops.swiglu(ops.prelu(x, weight), dim=1), approximate="tanh")
        (z,) = ops.foreach_addcdiv([y], [y], [y.abs() + 1])
        ops.decay_(z, m, weight[0], shift=step)
        return z.flatten(1) + m.flatten(1)

    traced = torch.compile(block, fullgraph=True, dynamic=True, backend="aot_eager")
    for n, c, w in (5, 8, 7), (3, 12, 11):
        x, weight, m = torch.randn(n, c, w), torch.rand(c), torch.randn(n, c // 2, w)
        expected = m.clone()
        with torch._dynamo.config.patch(error_on_recompile=True):
            assert torch.equal(traced(x, weight, m, c + 2), block(x, weight, expected, c + 2))
        assert torch.equal(m, expected)


@pytest.mark.parametrize("modes", [{}, {"amsgrad": True, "maximize": True}], ids=str)
def test_training_tracks_pytorchs_adamw(modes, ops):
    torch.manual_seed(0)
    theirs = torch.nn.Sequential(torch.nn.Linear(6, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1))
    ours, x = copy.deepcopy(theirs), torch.randn(64, 6)
    optimizer = torch.optim.AdamW(theirs.parameters(), lr=0.02, **modes)
    states = {w: [torch.zeros_like(w) for _ in range(3)] for w in ours.parameters()}

    def backward(model):
        model.zero_grad()
        loss = functional.mse_loss(model(x), x[:, :1] - x[:, 1:2].sin())
        (-loss if modes else loss).backward()
        return loss.item()

    losses = []
    for step in range(1, 21):
        losses.append(backward(ours))
        assert losses[-1] == pytest.approx(backward(theirs), rel=1e-4)
        optimizer.step()
        with torch.no_grad():
            for w, state in states.items():
                ops.adamw_(w, w.grad, *state, step=step, lr=0.02, **modes)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert losses[-1] < losses[0] / 4


def test_an_empty_list_gives_an_empty_list(ops):
    assert ops.foreach_addcdiv([], [], []) == []


X = torch.ones(2, 3)
REFUSALS = {
    "an odd extent": ("swiglu", (X,), "BCAST_BAD_SHAPE", "into 2 equal parts"),
    "an axis": ("swiglu", (X, 2), "BCAST_BAD_ATTRIBUTE", "out of range"),
    "a mode": ("gelu", (X, "erf"), "BCAST_BAD_ATTRIBUTE", "erf"),
    "a mode with a NUL": ("gelu", (X, "tanh\0"), "BCAST_BAD_ATTRIBUTE", "tanh"),
    "lengths": ("foreach_addcdiv", ([X], [X, X], [X]), "BCAST_BAD_SHAPE", "'numerators' has 2"),
    "a member": ("foreach_addcdiv", ([X], [X.T], [X]), "BCAST_BAD_SHAPE", "[3, 2]"),
    "a member's type": (
        *("foreach_addcdiv", ([X, X.half()], [X, X], [X, X])),
        *("BCAST_BAD_DTYPE", "'xs[1]' has float16, but must have float32 to go with"),
    ),
    "channels": ("prelu", (X, X[:, 0]), "BCAST_BAD_SHAPE", "cannot broadcast"),
}


@pytest.mark.parametrize("mistake", REFUSALS)
def test_a_mistake_is_an_exception(mistake, ops):
    name, arguments, status, words = REFUSALS[mistake]
    with pytest.raises(ops.OperatorError, match=re.escape(words)) as caught:
        getattr(ops, name)(*arguments)
    assert caught.value.status == status


def test_a_refused_step_leaves_the_state_untouched(ops):
    w, m, v = (torch.ones(3, 2).T for _ in range(3))
    for v_max in (v, torch.ones(3), X.half()):
        with pytest.raises(ops.OperatorError):
            ops.adamw_(w, X, m, v, v_max)
        assert all(torch.equal(each, X) for each in (w, m, v))
