"""Chooses the operators that are replaced by simpler ones while the graph is traced.

Most replacements are PyTorch's own. An operator is replaced only if our kernels can run the
result, since PyTorch's kernel for the whole is faster than its kernels for the steps.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import filterfalse
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols, statically_known_true
from torch.utils._pytree import tree_leaves

from bcast.pytorch.kernels import warn_once
from bcast.pytorch.operators import ELEMENT_OF, ELEMENTWISE
from bcast.pytorch.sizes import hint_of
from bcast.pytorch.special import SPECIAL_FUNCTIONS

aten = torch.ops.aten

_MEAN = 1
"""This is the value of a loss's argument `reduction` that stands for "mean"."""

_FROM_PYTORCH = """
    native_layer_norm native_layer_norm_backward native_group_norm native_group_norm_backward
    _fused_rms_norm _fused_rms_norm_backward native_batch_norm native_batch_norm_backward
    _native_batch_norm_legit _native_batch_norm_legit_functional batch_norm_backward
    _native_batch_norm_legit_no_training _weight_norm_interface
    _softmax _safe_softmax _softmax_backward_data _log_softmax _log_softmax_backward_data
    logsumexp linalg_vector_norm nansum count_nonzero aminmax
    celu elu elu_backward gelu_backward glu glu_backward hardshrink hardsigmoid
    hardsigmoid_backward hardswish hardswish_backward hardtanh hardtanh_backward leaky_relu
    leaky_relu_backward log_sigmoid_forward log_sigmoid_backward logit logit_backward
    mish_backward _prelu_kernel _prelu_kernel_backward sigmoid_backward silu_backward
    softplus_backward softshrink tanh_backward threshold threshold_backward native_dropout_backward
    binary_cross_entropy_backward binary_cross_entropy_with_logits huber_loss huber_loss_backward
    mse_loss mse_loss_backward smooth_l1_loss smooth_l1_loss_backward soft_margin_loss
    soft_margin_loss_backward
    addcdiv addcmul deg2rad rad2deg heaviside isneginf isposinf logaddexp2 masked_fill
    nan_to_num sinc special_entr special_log_ndtr special_xlog1py xlogy
    stack pixel_shuffle pixel_unshuffle channel_shuffle
"""


def _dense_in_order(tensor: Any, like: Any) -> Any:
    """Returns a copy of `tensor`, whose axes lie in memory in the order that those of `like` do."""
    order = _memory_order(like)
    copy = tensor.permute(order).clone(memory_format=torch.contiguous_format)
    return copy.permute(_inverse(order))


def _memory_order(tensor: Any) -> list[int]:
    strides = [*map(hint_of, tensor.stride())]
    return sorted(range(tensor.dim()), key=lambda axis: -strides[axis])


def _inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _filled(like: Any, value: Any) -> Any:
    """Returns a constant that does not depend on any tensor, so that none is kept for it."""
    order = _memory_order(like)
    shape = [like.shape[axis] for axis in order]
    return aten.full(shape, value, dtype=like.dtype, device=like.device).permute(_inverse(order))


def _copy(result: Any, self: Any, source: Any, non_blocking: bool = False) -> Any:
    converted = source.to(self.device, self.dtype, non_blocking)
    return _dense_in_order(converted.expand(self.shape), result)


def _fill(result: Any, self: Any, value: Any) -> Any:
    return _copy(result, self, value) if torch.is_tensor(value) else _filled(result, value)


def _constant(value: float | None, position: int = 0) -> Callable[..., Any]:
    """Returns the rule for a constant, whose value may be the argument at `position`."""
    return lambda result, *args, **_: _filled(result, args[position] if value is None else value)


def _var_mean(self: Any, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    """Returns the variance and the mean in f32. Subtracting the mean first avoids cancellation."""
    x, axes = self.float(), [*(dim or range(self.dim()))]
    count = math.prod(x.shape[axis] for axis in axes) if x.dim() else 1
    centred = x - (mean := x.mean(axes, keepdim=True))
    freedom = torch.sym_max(0, count - (1 if correction is None else correction))
    variance = (centred * centred).sum(axes, keepdim=keepdim) / freedom
    return variance, mean.view(variance.shape)


def _moments(has_root: bool, has_mean: bool) -> Callable[..., Any]:
    def rule(result: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        variance, mean = _var_mean(self, *args, **kwargs)
        spread = (variance.sqrt() if has_root else variance).to(self.dtype)
        return (spread, mean.to(self.dtype)) if has_mean else spread

    return rule


def _slice_scatter(
    result: Any,
    self: Any,
    part: Any,
    dim: int = 0,
    start: Any = None,
    end: Any = None,
    step: int = 1,
) -> Any:
    dim, length, start = dim % self.dim(), part.shape[dim], start or 0
    whole = self.shape[dim]
    if hint_of(length) == 0:
        # An empty slice may start beyond the end.
        return NotImplemented
    start = torch.sym_max(start + whole, 0) if start < 0 else start
    if step != 1:
        if not (start < step and length * step == whole):
            return NotImplemented
        rows = self.unflatten(dim, (length, step))
        return _select_scatter(result, rows, part, dim + 1, start).flatten(dim, dim + 1)
    spans = (0, start), (start + length, whole - start - length)
    # The partitioner would save an empty part, and so keep the whole of which it is a view.
    before, after = (
        [] if statically_known_true(count == 0) else [self.narrow(dim, first, count)]
        for first, count in spans
    )
    return aten.cat([*before, part.to(self.dtype), *after], dim)


def _select_scatter(result: Any, self: Any, part: Any, dim: int, index: Any) -> Any:
    return _slice_scatter(result, self, part.unsqueeze(dim % self.dim()), dim, index)


def _slice_backward(result: Any, grad: Any, shape: Any, *where: Any) -> Any:
    return _slice_scatter(result, _filled(result, 0), grad, *where)


def _select_backward(result: Any, grad: Any, shape: Any, *where: Any) -> Any:
    return _select_scatter(result, _filled(result, 0), grad, *where)


def _pad(result: Any, self: Any, pad: Sequence[Any], value: Any = 0) -> Any:
    """Pads one axis. Padding several would take a kernel for each kind of edge and corner."""
    axes = {-1 - n // 2 for n, width in enumerate(pad) if width != 0}
    if len(axes) != 1 or any(width < 0 for width in pad):
        return NotImplemented
    (axis,) = axes
    return _slice_scatter(result, _filled(result, value), self, axis, pad[-2 - 2 * axis])


def _repeat(result: Any, self: Any, repeats: Sequence[Any]) -> Any:
    shape = [*[1] * (len(repeats) - self.dim()), *self.shape]
    spaced = self.reshape([n for extent in shape for n in (1, extent)])
    expanded = spaced.expand([n for pair in zip(repeats, shape, strict=True) for n in pair])
    return expanded.clone(memory_format=torch.contiguous_format).view(result.shape)


def _nll_loss_backward(
    result: Any, grad: Any, self: Any, target: Any, weight: Any, how: int, ignored: Any, total: Any
) -> Any:
    """Compares where PyTorch scatters, so that the gradient of the logits is stored only once."""
    if weight is not None or self.dim() != 2 or not statically_known_true(self.shape[1] <= 2**24):
        return NotImplemented
    # Every chip compares f32 in one instruction, and it holds these classes exactly.
    classes = torch.arange(self.shape[1], dtype=torch.float32, device=self.device)
    chosen = torch.where(target == ignored, -1.0, target.float())
    scale = -(grad / total if how == _MEAN else grad)
    return torch.where(classes == chosen[:, None], scale.reshape(-1, 1), 0.0)


def _special(function: Callable[..., Any], result: Any, *args: Any, **kwargs: Any) -> Any:
    (x,), others = filter(torch.is_tensor, args), filterfalse(torch.is_tensor, args)
    if not result.is_floating_point():
        return NotImplemented
    found = function(x.float(), *others, **kwargs)
    return found if found is NotImplemented else found.to(result.dtype)


_OWN: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("zeros", "zeros_like", "new_zeros", "zero"), _constant(0)),
    **dict.fromkeys(("ones", "ones_like", "new_ones"), _constant(1)),
    **{"full_like": _constant(None, 1), "new_full": _constant(None, 2)},
    **{"fill": _fill, "copy": _copy, "constant_pad_nd": _pad, "repeat": _repeat},
    "nll_loss_backward": _nll_loss_backward,
    **{"var.correction": _moments(False, False), "var_mean.correction": _moments(False, True)},
    **{"std.correction": _moments(True, False), "std_mean.correction": _moments(True, True)},
    **{"slice_scatter": _slice_scatter, "slice_backward": _slice_backward},
    **{"select_scatter": _select_scatter, "select_backward": _select_backward},
    **{name: partial(_special, function) for name, function in SPECIAL_FUNCTIONS.items()},
}
"""Each of these takes the operator's own fake result first."""


def _foreach(name: str, result: Any, *args: Any, **kwargs: Any) -> Any:
    """Applies an operator to each member of some lists."""

    def member(*own: Any) -> Any:
        if name in ("addcmul", "addcdiv") and own[3:]:
            return getattr(aten, name)(*own[:3], value=own[3])
        if name in ("maximum", "minimum"):
            return (aten.clamp_min if name == "maximum" else aten.clamp_max)(*own)
        if name == "norm":
            return aten.linalg_vector_norm(*own[:2], dtype=own[2] if own[2:] else None)
        return getattr(aten, name)(*own, **kwargs)

    if name in ("addcmul", "addcdiv") and args[3:] and torch.is_tensor(args[3]):
        return NotImplemented
    columns = [each if isinstance(each, list | tuple) else [each] * len(result) for each in args]
    return [member(*row) for row in zip(*columns, strict=True)]


def _guarded(overload: Any, rule: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a decomposition that keeps the operator's strides, and only takes our types."""

    def decomposition(*args: Any, **kwargs: Any) -> Any:
        with disable_proxy_modes_tracing():
            expected = overload(*args, **kwargs)
        if not _suits_kernels(args, kwargs, expected):
            return NotImplemented
        try:
            found = rule(expected, *args, **kwargs)
        except Exception as error:
            # PyTorch has accepted the call above, so it can run the operator whole.
            warn_once(f"the backend has a fault in {overload}: {error!r}")
            return NotImplemented
        if found is NotImplemented:
            return found
        if torch.is_tensor(found):
            return _with_strides(found, expected)
        return type(expected)(map(_with_strides, found, expected))

    return decomposition


def _suits_kernels(args: Sequence[Any], kwargs: Any, expected: Any) -> bool:
    """Tells whether kernels could take a call's tensors, and give its results."""
    operands, results = tree_leaves((args, kwargs)), tree_leaves(expected)
    first = filter(torch.is_tensor, tree_leaves((args[:1], results[:1])))
    sized = [e for e in (*operands, *results) if isinstance(e, torch.Tensor | torch.SymInt)]
    tensors = [*filter(torch.is_tensor, sized)]
    # An operand of rank 0 may be an f64, which the host passes as an attribute.
    typed = [each for each in tensors if each.dim() or each.dtype != torch.float64]
    return (
        all(e.layout == torch.strided and e.device.type in ("cpu", "npu") for e in tensors)
        and all(each.dtype in ELEMENT_OF for each in (*typed, *filter(torch.is_tensor, results)))
        and not has_free_unbacked_symbols(sized)
        and not any(0 in map(hint_of, each.shape) for each in first)
    )


def _with_strides(tensor: Any, like: Any) -> Any:
    if tensor is None or like is None or tensor.dim() != like.dim():
        return tensor
    long = [axis for axis, extent in enumerate(like.shape) if hint_of(extent) > 1]
    ours, theirs = ([n for n in _memory_order(each) if n in long] for each in (tensor, like))
    return tensor if ours == theirs else _dense_in_order(tensor, like)


def _functional_overloads(name: str) -> list[Any]:
    name, _, only = name.partition(".")
    packet = getattr(aten, name, None)
    names = [] if packet is None else [only] if only else packet.overloads()
    overloads = [getattr(packet, each) for each in names]
    return [each for each in overloads if not each._schema.is_mutable]


def _from_pytorch(rule: Callable[..., Any], result: Any, *args: Any, **kwargs: Any) -> Any:
    return rule(*args, **kwargs)


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """Returns the table for AOTAutograd. It skips what this version of PyTorch does not have."""
    rules: dict[Any, Callable[..., Any]] = {
        overload: partial(_from_pytorch, decomposition_table[overload])
        for name in _FROM_PYTORCH.split()
        for overload in _functional_overloads(name)
        if overload in decomposition_table
    }
    for name, rule in _OWN.items():
        rules |= dict.fromkeys(_functional_overloads(name), rule)
    for name in (*ELEMENTWISE, "addcmul", "addcdiv", "norm", "copy", "zero"):
        rules |= dict.fromkeys(_functional_overloads(f"_foreach_{name}"), partial(_foreach, name))
    return {overload: _guarded(overload, rule) for overload, rule in rules.items()}
