"""The source of a kernel means what PyTorch's operators do. NumPy evaluates it here."""

import math

import pytest
import torch
import torch.nn.functional as F
from helpers.formula_backend import FormulaBackend, kept_by_pytorch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.checkpoint import checkpoint

bf16, f16 = torch.bfloat16, torch.float16
SPECIAL = [0.0, -0.0, 1.5, -2.5, math.inf, -math.inf, math.nan, 300.7]


def data(*shape, dtype=torch.float32):
    return (4 * torch.randn(shape)).to(dtype)


def copied(tensor):
    """Returns a tensor that lies in a storage of its own as this one does."""
    storage = tensor.untyped_storage().clone()
    return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def agrees(function, *calls, exact=False, dynamic=None, left=(), **options):
    """Compares results, strides and updated arguments with eager mode. Returns the backend."""
    backend = FormulaBackend(**options)
    compiled = torch.compile(function, backend=backend, dynamic=dynamic, fullgraph=True)
    tolerance = {"rtol": 0, "atol": 0} if exact else {}
    for arguments in calls:
        ours, theirs = (tree_map_only(torch.Tensor, copied, arguments) for _ in range(2))
        actual, expected = (compiled(*ours), ours), (function(*theirs), theirs)
        for a, b in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
            if torch.is_tensor(b):
                torch.testing.assert_close(a, b, equal_nan=True, **tolerance)
                assert b.numel() == 0 or a.squeeze().stride() == b.squeeze().stride()
    assert kept_by_pytorch(backend) == set(left)
    return backend


def test_types_are_promoted_as_in_pytorch():
    def mixed(i, u, m, h, b, f):
        with_integers = i + u, i * 2.5, i / u, i // 3, u + m, m + m, m * 3, i**2, i.sqrt(), -i % 5
        with_floats = h + b, h * i, b + f, h * 3, torch.where(m, h, 0.1), torch.where(m, 1, 0)
        return with_integers, with_floats, m.sum(), u.sum(0), h > i, i.clamp(0.5, 2), m.amax(1)

    integers = data(4, 8, dtype=torch.int32) * 701, data(4, 8).abs().to(torch.uint8) + 1
    floats = data(4, 8, dtype=f16), data(4, 8, dtype=bf16), data(4, 8)
    agrees(mixed, (*integers, data(4, 8) > 0, *floats))


def test_a_tensor_of_rank_0_promotes_only_to_a_higher_kind():
    def scaled(h, i, f, d, n):
        return h * f, h * d, i * f, i + n, h < f, f * f, h * n

    scalars = torch.tensor(0.1), torch.tensor(1 / 3, dtype=torch.float64), torch.tensor(3)
    agrees(scaled, (data(40, dtype=f16), data(40, dtype=torch.int8), *scalars), exact=True)


def test_each_operator_rounds_to_its_own_type():
    def kahan(total, term):
        new = total + term
        return new, term - (new - total), (total * term).float(), total * term == 0.1

    arguments = data(64, dtype=bf16) * 100, data(64, dtype=bf16)
    agrees(kahan, arguments, exact=True)
    lost = torch.compile(kahan, backend=FormulaBackend(round_each_op=False))(*arguments)[1]
    assert lost.abs().max() < 1e-3 < kahan(*arguments)[1].abs().max()


def test_special_values_and_casts():
    def special(x, y):
        casts = y.to(torch.uint8), y.to(torch.int8), x.bool(), y.long(), x.half().float()
        compared = x.bfloat16() == 300.7, x.half() < 1e9, x.isnan(), x * 1e300
        return x.sign(), x.nan_to_num(), x.relu(), x.clamp(min=0), x.amax(), casts, compared

    agrees(special, (torch.tensor(SPECIAL), torch.tensor([-1.5, 0.9, 200.2, 300.0])), exact=True)


def test_an_f64_of_rank_0_keeps_its_precision():
    def precise(d):
        return d.round(decimals=10), d.i0(), torch.var_mean(d, correction=0)

    number = torch.tensor(1.234567891234, dtype=torch.float64)
    agrees(precise, (number,), exact=True, left={"round", "i0", "var_mean"})


def test_results_have_the_strides_of_eager_mode():
    def strided(image, x):
        pixels = image * 2, F.group_norm(image, 2), image.var((0, 2), keepdim=True)
        return pixels, x.T + 1, x.T.contiguous(), torch.full_like(x.T, 2) * x.T, x.T.softmax(0)

    agrees(strided, (data(2, 4, 3, 5).contiguous(memory_format=torch.channels_last), data(6, 7)))


VIEWS = {
    "halves": lambda x: x[..., :4] * x[..., 4:],
    "interleaved": lambda x: torch.stack([-x[..., 1::2], x[..., 0::2]], -1).flatten(-2) * x,
    "steps that leave a rest": lambda x: x[:, 1::4, ::3] + 1,
    "one index": lambda x: x[:, -1] * x[1, 0] + x[0, 0, 3],
    "a reshape that no strides follow": lambda x: (x.mT + 1).reshape(4, 8, 6)[1:].reshape(-1, 16),
    "a slice across rows": lambda x: (x + x[0, 0]).flatten()[3:50].exp(),
    "a diagonal": lambda x: (x[..., :6] * 2).diagonal(0, 1, 2) + 1,
    "a sum of a broadcast": lambda x: x[:, :1].expand(4, 9, 8).sum((0, 1)),
    "a sum of a concat": lambda x: torch.cat([x, x * x], -1).sum(-1),
    "a slice of a concat": lambda x: torch.cat([x, -x, 2 * x], 1)[:, 4:9] + 1,
    "padding": lambda x: F.pad(x, (0, 0, 2, 2), value=3.0) * 2,
    "repeats": lambda x: x.repeat(2, 1, 2) + x.repeat_interleave(2, 0).repeat_interleave(2, -1),
    "sums of a few rows": lambda x: x.mean(0) * x.amax(0) + (x > 0).any(0) + x.int().sum(0),
    "two kinds of sum": lambda x: (x - x.mean(0)) / x.abs().sum(-1, keepdim=True),
}


@pytest.mark.parametrize("name", VIEWS)
def test_views_need_no_copy_by_pytorch(name):
    agrees(VIEWS[name], (data(4, 6, 8),))


def test_inputs_may_have_any_strides():
    whole = data(5, 24)
    tight = torch.empty_strided((5, 8), (24, 1)).copy_(whole[:, :8])
    expanded = whole[0, :8].expand(5, 8)
    # Dynamo does not guard on where a tensor starts, so one graph serves all of these.
    calls = [(each, expanded) for each in (whole[:, 8:16], whole[:, 16:], whole[:, :8], tight)]
    backend = agrees(lambda x, y: x * y + x.sum(0), *calls)
    assert len(backend.plans) == 1


def test_overlapping_windows_stay_with_pytorch():
    agrees(lambda x: x.unfold(0, 4, 2).amax(-1) + 1, (data(20),), left={"amax"})


def test_an_update_is_stored_in_place_unless_the_old_values_are_still_needed():
    def step(w, m, g, a, b, square):
        m.lerp_(g, 0.1)
        w.sub_(m, alpha=0.5)
        old = a.clone()
        a.copy_(b.T * 2)
        b.copy_(old.T + 1)
        square.add_(square.T.clone())
        return m * 2

    arguments = data(3, 4), data(3, 4), data(3, 4), data(2, 5), data(5, 2), data(4, 4)
    backend = agrees(step, arguments, left={"copy_"})
    inputs = backend.plans[0].module.graph.find_nodes(op="placeholder")
    updated = [node.args[0] for node in backend.plans[0].in_place]
    copied_back = [tuple(each.meta["val"].shape) for each in inputs if each not in updated]
    # Besides `g`, these are the square, and the tensor that is computed first in the swap.
    assert sorted(copied_back) in ([(2, 5), (3, 4), (4, 4)], [(3, 4), (4, 4), (5, 2)])


def test_updates_of_views_and_of_aliased_arguments():
    def update(x, y):
        x[:, 1:3] *= 2
        x[1] = y[0]
        y.add_(1)
        return x + y

    agrees(update, (data(4, 4), data(4, 4)))
    ours, theirs = (x := data(5, 4)), x.clone()
    result = torch.compile(update, backend=FormulaBackend())(ours[:4], ours[1:])
    torch.testing.assert_close((result, ours), (update(theirs[:4], theirs[1:]), theirs))


def test_results_alias_as_they_do_in_eager_mode():
    def aliases(x):
        y = x + 1
        return y, y[1:], x.T, x.clone(), x + 1, x.T.softmax(0)

    x = data(3, 4).requires_grad_()
    y, part, view, copy, again, soft = torch.compile(aliases, backend=FormulaBackend())(x)
    storages = [each.untyped_storage().data_ptr() for each in (x, view, y, part, copy, again)]
    assert storages[0] == storages[1] and storages[2] == storages[3] and len(set(storages)) == 4
    assert soft._base is None


def test_what_kernels_cannot_do_stays_with_pytorch():
    def others(x, d, empty, u):
        floats = x.cumsum(0) + 1, d.softmax(0), x.max(0), x.max(0).values + 1, (x * 1j).abs()
        return floats, empty.sum(0), empty * 2, torch.cat([empty, x]) * 2, u + 300

    arguments = data(3, 4), data(3).double(), data(0, 4), data(3).abs().to(torch.uint8)
    agrees(others, arguments, left={"cumsum", "_softmax", "max", "mul", "abs", "sum", "add"})


def test_random_numbers_are_those_of_eager_mode():
    def noisy(x):
        first, second = torch.rand_like(x), torch.rand(5)
        return second * 2, F.dropout(x * first, 0.5) + 1

    results = []
    for each in noisy, torch.compile(noisy, backend=FormulaBackend()):
        torch.manual_seed(3)
        results.append(each(torch.ones(4, 5)))
    torch.testing.assert_close(*results)


def test_symbolic_sizes_and_scalars_need_no_further_graph():
    def cached(past, new, table, scale):
        keys = torch.cat([past, new * 2], 1)
        length = keys.shape[1]
        shifted = keys[:, 1:] - keys[:, :-1]
        scores = (past @ past.mT + table[: past.shape[1], : past.shape[1]]).softmax(-1)
        return keys * scale / length, shifted, scores, past[:, -1].exp(), past.var(1)

    table = data(32, 32)
    calls = [(data(b, n, 4), data(b, 1, 4), table, s) for b, n, s in ((2, 7, 0.5), (3, 12, 0.3))]
    backend = agrees(cached, *calls, dynamic=True, left={"bmm", "convert_element_type"})
    assert len(backend.plans) == 1


def test_sizes_that_depend_on_the_data_stay_with_pytorch():
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        selected = lambda x: (x[x * 2 > 0].exp().sum() + 1, x.sum())  # noqa: E731
        agrees(selected, (data(9),), left={"index", "exp", "sum"})


def test_no_decomposition_asks_about_a_size_that_depends_on_the_data():
    def ragged(x):
        return F.pad(x[x > 0], (1, 0)), x[x > 0].repeat(2)

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        agrees(ragged, (data(9),), left={"index", "constant_pad_nd", "repeat"})


def test_an_empty_slice_may_start_beyond_the_end():
    def assigned(x):
        y = x * 2
        y[10:] = 1
        return y + 1

    agrees(assigned, (data(4),), left={"slice_scatter"})


def test_gradients_of_losses_slices_and_checkpoints():
    def loss(logits, labels):
        kept = checkpoint(lambda x: x[:, 1:].tanh() * x[:, 0, None], logits, use_reentrant=False)
        each = F.cross_entropy(kept, labels, reduction="none", ignore_index=2)
        return F.cross_entropy(kept, labels, ignore_index=0) + (each * labels).sum()

    logits, labels, backend = data(6, 5).requires_grad_(), torch.arange(6) % 4, FormulaBackend()
    both = torch.compile(loss, backend=backend, fullgraph=True), loss
    torch.testing.assert_close(*(torch.autograd.grad(f(logits, labels), logits) for f in both))
    assert kept_by_pytorch(backend) == {"nll_loss_forward", "arange"}


@torch.library.custom_op("bcast_tests::transposed", mutates_args=())
def transposed(x: torch.Tensor) -> torch.Tensor:
    return x.T.contiguous().T


transposed.register_fake(torch.empty_like)


def test_an_operator_whose_fake_result_has_other_strides():
    x = data(3, 4)
    compiled = torch.compile(lambda x: transposed(x) + x, backend=FormulaBackend())
    assert torch.equal(compiled(x), 2 * x)
