"""Ensures that differentiating an operator gives either the right derivative or an error.

PyTorch's autograd kernel for a custom operator covers only the backward pass of the tensors that it
returns. It drops tangents in forward mode, and it leaves the history of an updated tensor as it
was, so that gradients flow as if there had been no update. The kernel here runs before that one.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses.fake_tensor import is_fake
from torch.autograd import forward_ad

from .abi import OperatorError
from .call import TorchCall
from .updates import Updates

# These are the keys of `cpu`, `npu` and `meta` tensors. A kernel for one of them takes precedence
# over the one for all devices, which stays in place to serve `torch.library.register_autograd`.
_DEVICE_KEYS = ("AutogradCPU", "AutogradPrivateUse1", "AutogradMeta")


def register(
    library: torch.library.Library, overload: Any, functional: Any, bind: Callable[..., TorchCall]
) -> None:
    """Registers the autograd kernel of `overload`.

    `functional` is the form of `overload` that updates nothing in place, and `bind` turns the
    arguments of either into a `TorchCall`.
    """
    # We register no kernel for this key, so dispatching to it reaches the kernel for all devices.
    generic = torch.DispatchKeySet(torch.DispatchKey.AutogradOther)

    def kernel(keys: Any, *args: object, **kwargs: object) -> object:
        remaining = keys & torch._C._after_autograd_keyset
        is_recorded = torch.is_grad_enabled() and torch._C._any_requires_grad(*args)
        # Tangents exist only at a level of forward mode. Most calls have no derivative at all.
        if not is_recorded and forward_ad._current_level < 0:
            with torch._C._AutoDispatchBelowAutograd():
                return overload.redispatch(remaining, *args, **kwargs)
        call = bind(*args, **kwargs)
        # Integers and bools have no derivative to lose.
        if any(call.dtype(output).is_floating_point for output in call.operator.outputs):
            _refuse_tangents(call)
            if call.updated and is_recorded:
                _refuse_filling(call)
                return _record_updates(call, functional)
        return overload.redispatch(remaining | generic, *args, **kwargs)

    for key in _DEVICE_KEYS:
        library.impl(overload, kernel, key, with_keyset=True)


def _refuse_tangents(call: TorchCall) -> None:
    for _, name, tensor in call.members():
        if forward_ad.unpack_dual(tensor).tangent is not None:
            raise RuntimeError(
                f"{call.operator.name} has no formula for forward-mode differentiation, but "
                f"'{name}' has a tangent. Wrap the call in a torch.autograd.Function with a jvp"
            )


def _refuse_filling(call: TorchCall) -> None:
    """Refuses to record the form that fills its outputs, as PyTorch's `out=` does."""
    if call.filled:
        name = call.operator.name
        raise RuntimeError(
            f"{name}_out has no derivative, but an argument requires grad. Call {name}, or call "
            "it under torch.no_grad()"
        )


def _record_updates(call: TorchCall, functional: Any) -> object:
    """Runs an in-place call as the functional call and a `copy_`, which autograd can record."""
    operator, arguments = call.operator, dict(call.arguments)
    _refuse_leaves(call)
    for name in call.updated.values():
        # The backward formula may save the old values, which the update would overwrite.
        old = [tensor.clone() for tensor in call.tensors[name]]
        arguments[name] = old if operator.has_lists else old[0]
    results = functional(**arguments)
    values = results if len(operator.outputs) > 1 else [results]
    outputs = {
        output: value if operator.has_lists else [value]
        for output, value in zip(operator.outputs, values, strict=True)
    }

    updates = [
        (name, tensor, new)
        for output, name in call.updated.items()
        for tensor, new in zip(call.tensors[name], outputs[output], strict=True)
    ]
    for name, tensor, new in updates:
        _check_fit(name, tensor, new)
    if not any(is_fake(tensor) or tensor.is_meta for _, _, tensor in call.members()):
        checks, tensors = Updates(call), call.flat_tensors()
        checks.check_writable(tensors)
        checks.check_apart(tensors)
    for _, tensor, new in updates:
        tensor.copy_(new)
    return call.result(outputs)


def _refuse_leaves(call: TorchCall) -> None:
    """Refuses to update a leaf. `copy_` would too, but only after updating other tensors."""
    for name, tensor in call.updated_members():
        base = tensor if tensor._base is None else tensor._base
        if tensor.requires_grad and base.is_leaf:
            what = "a leaf" if base is tensor else "a view of a leaf"
            raise RuntimeError(
                f"'{name}' is {what} that requires grad, and {call.operator.name}_ would update it "
                "in place. Call it under torch.no_grad()"
            )


def _check_fit(name: str, tensor: torch.Tensor, new: torch.Tensor) -> None:
    """Refuses a new value of another type or shape, which `copy_` would silently convert."""
    if tensor.dtype != new.dtype:
        cause = f"'{name}' has {tensor.dtype}, but its new value has {new.dtype}"
        raise OperatorError(cause, "BCAST_BAD_DTYPE")
    if tensor.shape != new.shape:
        cause = f"'{name}' is {list(tensor.shape)}, but its new value is {list(new.shape)}"
        raise OperatorError(cause, "BCAST_BAD_SHAPE")
