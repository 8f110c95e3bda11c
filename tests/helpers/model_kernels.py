"""Formulas like the groups of ops that a compiler finds in a transformer's graph.

`T` stands for the number of tokens, which is open until `with_tokens` fixes it.
"""

import re

_DECLARATIONS_AND_BODIES = {
    "residual": ("in x, r : bf16[T, 4096]; out y : bf16", "y = x + r"),
    "bias_gelu": (
        "in x : bf16[T, 3072]; in b : bf16[3072]; out y : bf16",
        "h = x + b; y = 0.5 * h * (1 + tanh(0.7978845608 * (h + 0.044715 * h * h * h)))",
    ),
    "swiglu": ("in g, u : bf16[T, 14336]; out y : bf16", "y = g * sigmoid(g) * u"),
    "swiglu_backward": (
        "in dy, g, u : bf16[T, 14336]; out dg, du : bf16",
        "s = sigmoid(g); du = dy * g * s; dg = dy * u * s * (1 + g * (1 - s))",
    ),
    "rope": (
        "in x : bf16[T, 32, 128]; in c, s : bf16[T, 1, 128]; out y : bf16",
        "y = x * c + concat([-x[..., 64:], x[..., :64]], axis=-1) * s",
    ),
    "heads_first": ("in x : bf16[T, 32, 128]; out y : bf16", "y = x.transpose(0, 1) * 0.088"),
    "add_rms_norm": (
        "in x, r : bf16[T, 4096]; in w : bf16[4096]; out h, y : bf16; out k : f32",
        "h = x + r; k = rsqrt(mean(h * h, axis=-1, keepdims=True) + 1e-6); y = h * k * w",
    ),
    "rms_norm_backward": (
        "in dy, x : bf16[T, 4096]; in k : f32[T, 1]; in w : bf16[4096]; out dx : bf16",
        "g = dy * w; dx = k * (g - x * k * k * mean(g * x, axis=-1, keepdims=True))",
    ),
    "weight_gradient": (
        "in dy, x : bf16[T, 4096]; in k : f32[T, 1]; out dw : bf16",
        "dw = sum(dy * x * k, axis=0)",
    ),
    "layer_norm": (
        "in x : f32[T, 768]; in w, b : f32[768]; out y : f32",
        "d = x - mean(x, axis=-1, keepdims=True)\n"
        "y = d * rsqrt(mean(d * d, axis=-1, keepdims=True) + 1e-5) * w + b",
    ),
    "log_softmax": (
        "in x : f32[T, 32000]; out y : f32",
        "d = x - amax(x, axis=-1, keepdims=True); y = d - log(sum(exp(d), axis=-1, keepdims=True))",
    ),
    "adam": (
        "in w, g, m, v : f32[T, 4096]; in lr, c : scalar f32; out w1, m1, v1 : f32",
        "m1 = m + (g - m) * 0.1; v1 = v * 0.999 + g * g * 0.001\n"
        "w1 = w * 0.99 - lr * m1 / (sqrt(v1) / c + 1e-8)",
    ),
}
MODEL_KERNELS = {
    name: f"op {name} {{\n{declarations}\n{body}\n}}"
    for name, (declarations, body) in _DECLARATIONS_AND_BODIES.items()
}


def with_tokens(source, tokens):
    return re.sub(r"\bT\b", str(tokens), source)
