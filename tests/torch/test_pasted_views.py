"""Model code with slices, concats and reshapes, as people paste it, against PyTorch's reading."""

import numpy as np
import pytest
from helpers.samples import run_once

from bcast.compiler import compile

# Without PyTorch, `import torch` would find this folder.
pytest.importorskip("torch.library")

import torch

# Each has its inputs' declared and actual shapes, its attributes and its statements. The outputs
# are the names that start with y, and have the shapes of their values.
PASTED = {
    "Hugging Face's rotate_half": (
        {"q": ("B, N, S, D", [2, 3, 5, 8]), "cos, sin": ("B, S, D", [2, 5, 8])},
        {"unsqueeze_dim": 1},
        """x1 = q[..., : q.shape[-1] // 2]
        x2 = q[..., q.shape[-1] // 2 :]
        rotated = torch.cat((-x2, x1), dim=-1)
        y = (q * cos.unsqueeze(unsqueeze_dim)) + (rotated * sin.unsqueeze(unsqueeze_dim))""",
    ),
    "rotate_half of any shape": (
        {"x": ("*", [3, 2, 6])},
        {},
        """half = x.shape[-1] // 2
        y = torch.cat((-x[..., half:], x[..., :half]), dim=-1)""",
    ),
    "GPT-J's rotate_every_two": (
        {"x": ("B, S, N, 2 * H", [2, 3, 2, 8]), "cos, sin": ("B, S, H", [2, 3, 4])},
        {},
        """x1 = x[:, :, :, ::2]
        x2 = x[:, :, :, 1::2]
        turned = torch.stack((-x2, x1), dim=-1).flatten(-2)
        c = torch.stack([cos, cos], -1).flatten(-2)[:, :, None, :]
        s = torch.stack([sin, sin], -1).flatten(-2)[:, :, None, :]
        y = x * c + turned * s""",
    ),
    "vLLM's partial rotary embedding": (
        {"query": ("M, 48", [5, 48]), "cos_sin": ("M, 8", [5, 8])},
        {},
        """cos, sin = cos_sin.chunk(2, dim=-1)
        heads = query.view(query.shape[0], -1, 16)
        x1, x2 = torch.chunk(heads[..., :8], 2, dim=-1)
        o1 = x1 * cos.unsqueeze(-2) - x2 * sin.unsqueeze(-2)
        o2 = x2 * cos.unsqueeze(-2) + x1 * sin.unsqueeze(-2)
        turned = torch.cat((o1, o2), dim=-1)
        y = torch.cat((turned, heads[..., 8:]), dim=-1).reshape(query.shape)""",
    ),
    "pairs by unbind": (
        {"x": ("*S, 2 * H", [3, 2, 8]), "cos, sin": ("H", [4])},
        {},
        """a, b = x.reshape(*x.shape[:-1], -1, 2).unbind(-1)
        y = torch.stack([a * cos - b * sin, b * cos + a * sin], -1).view_as(x)""",
    ),
    "a QKV split into heads": (
        {"qkv": ("B, S, 32", [2, 3, 32]), "bias": ("32", [32])},
        {},
        """q, k, v = (qkv + bias).split([16, 8, 8], dim=-1)
        yq = q.unflatten(-1, (4, 4)).transpose(1, 2).contiguous() * 0.5
        yk = k.view(k.shape[:-1] + (2, 4)).permute(0, 2, 1, 3)
        yv = v""",
    ),
    "a split by attributes": (
        {"x": ("M, ?", [3, 10])},
        {"q": 6, "kv": 2},
        "yq, yk, _ = torch.split(x, [q, kv, kv], dim=-1)",
    ),
    "parts of one size": (
        {"x": ("2, 10", [2, 10])},
        {},
        "a, b, y = torch.split(x, 4, 1); y2 = torch.concatenate(torch.split(a * b, 2, 1)[::-1], 1)",
    ),
    "extents by name": (
        {"x": ("?, ?, 6", [2, 3, 6])},
        {},
        """B, S, D = x.size()
        y = torch.swapaxes(x, 0, 1).mT[-1, 1:-1].reshape([D - 2, B]) / S + x.size(1) / x.numel()""",
    ),
    "Hugging Face's repeat_kv": (
        {"x": ("B, N, S, D", [2, 2, 3, 4]), "w": ("D", [4])},
        {},
        """B, N, S, D = x.shape
        y = x[:, :, None, :, :].expand(B, N, 3, -1, D).reshape(B, N * 3, S, D)
        y2 = torch.cat([x, w.expand_as(x), torch.broadcast_to(w * w, (B, 1, S, D))], 1)""",
    ),
    "a shift along the tokens": (
        {"x": ("S, D", [5, 4])},
        {},
        "y = torch.cat([torch.zeros_like(x[:1]), x[:-1]]) - x; y2 = x[:, -(x.shape[1] // 2):]",
    ),
}


def source_of(inputs, attrs, statements):
    scope = {"torch": torch} | attrs
    generator = torch.Generator().manual_seed(0)
    for names, (_, shape) in inputs.items():
        scope |= {name: torch.rand(shape, generator=generator) for name in names.split(", ")}
    arrays = {name: each.numpy() for name, each in scope.items() if torch.is_tensor(each)}
    exec("\n".join(map(str.strip, statements.splitlines())), scope)
    expected = {name: each.numpy() for name, each in scope.items() if name.startswith("y")}
    lines = [f"in {names} : f32[{declared}]" for names, (declared, _) in inputs.items()]
    lines += [*(f"attr {name} : int" for name in attrs), f"out {', '.join(expected)} : f32[*]"]
    return "op f {\n" + "\n".join([*lines, statements]) + "\n}", arrays, expected


@pytest.mark.sweep(3)
@pytest.mark.parametrize("name", PASTED)
def test_pasted_code_means_what_it_does_in_pytorch(name):
    source, inputs, expected = source_of(*PASTED[name])
    outputs = run_once(compile(source), inputs, PASTED[name][1])
    for output, array in expected.items():
        assert outputs[output].shape == array.shape
        np.testing.assert_allclose(outputs[output], array, atol=1e-6)
