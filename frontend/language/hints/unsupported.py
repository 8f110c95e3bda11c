"""Lists the kinds of operation that the language lacks, and what to write instead."""

_INSTEAD = "are not supported: compute it first, and pass it as an input"
FOR_GATHERS = f"gathers {_INSTEAD}"
FOR_REORDERINGS = f"reversals and sorts {_INSTEAD}"
_ROW = "axis=-1, keepdims=True"

_NAMES = {
    f"such reductions {_INSTEAD}": "prod nanprod argmax argmin median reduce",
    f"scans {_INSTEAD}": "cumsum cumprod cummax cummin accumulate",
    "write it with sum, mean, var, amax, amin and where": """
        aminmax var_mean std_mean average ptp count_nonzero nansum nanmean nanmax nanmin nanvar
        nanstd softmin""",
    "write all(a == b), or the comparison that you need": "torch.equal allclose array_equal",
    f"over the last axis, the 2-norm is sqrt(sum(x * x, {_ROW}))": "norm vector_norm normalize",
    f"over the last axis, write x * rsqrt(mean(x * x, {_ROW}) + eps) * weight": "rms_norm",
    f"write d = x - mean(x, {_ROW}), and then d * rsqrt(mean(d * d, {_ROW}) + eps)": (
        "layer_norm group_norm"
    ),
    FOR_GATHERS: "index_select gather take embedding",
    FOR_REORDERINGS: "flip sort",
    "declare an output with its shape, and assign its parts": "empty empty_like new_empty",
    "write zeros_like, ones_like or full_like of a tensor, or of a slice of one": (
        "zeros ones full new_zeros new_ones new_full"
    ),
    "write a slice, as in x[..., start : start + length]": "narrow",
    "write concat([a, b], axis=AXIS), or stack for a new axis": "hstack vstack dstack column_stack",
    "write split(x, [SIZE, ...], axis=AXIS) with the size of each part": (
        "array_split tensor_split hsplit vsplit dsplit"
    ),
    "write permute(x, [...]) with the new order of all axes": "movedim moveaxis rearrange",
    "to roll the last axis by n, write concat([x[..., -n:], x[..., :-n]], axis=-1)": "roll",
    "join a part of zeros, as in concat([x, zeros_like(x[..., :n])], axis=-1)": "pad",
    "to repeat the last axis, write concat([x, x], axis=-1)": "tile",
    "to repeat the last axis, write concat([x, x], axis=-1), "
    "and to repeat each of its elements, stack([x, x], axis=-1).flatten(-2)": "repeat",
    "to repeat each element of the last axis, write stack([x, x], axis=-1).flatten(-2)": (
        "repeat_interleave"
    ),
}
UNSUPPORTED = {name: fix for fix, names in _NAMES.items() for name in names.split()}
"""This maps each such function or method of NumPy and PyTorch to its fix."""
