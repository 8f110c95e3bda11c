"""A matmul through the PyTorch binding, in the types that PyTorch has for it."""

import pytest

# This folder would pass for `torch` itself.
pytest.importorskip("torch.library")
import torch

FP4_VALUES = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def drawn(high, *shape):
    return torch.randint(high, shape, generator=torch.Generator().manual_seed(sum(shape)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.float8_e4m3fn], ids=str)
def test_one_entry_serves_each_type_and_any_layout(ops, dtype):
    x, w = drawn(9, 2, 3, 40).float() - 4, drawn(9, 40, 5).float() - 4
    arguments = x.to(dtype), w.to(dtype).T
    assert torch.equal(ops.project(*arguments), x @ w)
    torch.library.opcheck(ops.project, arguments, test_utils="test_faketensor")


def mx_operand(rows):
    """Its bytes as fp4, its scales, and what the two stand for."""
    packed, scales = drawn(256, rows, 32), 2.0 ** (drawn(3, rows, 2) - 1)
    values = FP4_VALUES[torch.stack([packed % 16, packed // 16], -1).flatten(-2)]
    fp4 = packed.to(torch.uint8).view(torch.float4_e2m1fn_x2)
    return fp4, scales.to(torch.float8_e8m0fnu), values * scales.repeat_interleave(32, -1)


def test_the_last_axis_of_fp4_counts_bytes(ops):
    (x, x_scale, x_values), (w, w_scale, w_values) = mx_operand(6), mx_operand(5)
    arguments = x[::2], w, x_scale[::2], w_scale
    assert torch.equal(ops.project_mx(*arguments), x_values[::2] @ w_values.T)
    assert ops.project_mx(*(each.to("meta") for each in arguments)).shape == (3, 5)


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_wrong_k_is_refused(ops, device):
    x, w = (torch.ones(3, k, dtype=torch.float16, device=device) for k in (8, 6))
    with pytest.raises(RuntimeError, match=r"K.*'x'.*'w'"):
        ops.project(x, w)
