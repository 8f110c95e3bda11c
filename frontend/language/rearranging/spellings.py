"""Lists the functions that rearrange or measure a tensor, as NumPy and PyTorch spell them.

Each may be called as a method too, with its first argument before the dot.
"""

from dataclasses import replace

from bcast.frontend.language import syntax
from bcast.frontend.language.arguments import bind_arguments, is_name
from bcast.support.source import Source

_X = "x|input|a|tensor|ary"
_PARAMETERS = {
    "split": f"{_X}, parts|indices_or_sections|split_size_or_sections|split_size, axis|dim=None",
    "chunk": f"{_X}, parts|chunks, axis|dim=None",
    "unbind": f"{_X}, axis|dim=0",
    "concat": "parts|tensors|arrays, axis|dim=0",
    "stack": "parts|tensors|arrays, axis|dim=0",
    "permute": f"{_X}, axes|dims",
    "transpose": f"{_X}, axis|dim0|axes=None, other|dim1=None",
    "swapaxes": f"{_X}, axis|axis0|axis2|dim0, other|axis1|dim1",
    "reshape": f"{_X}, shape|newshape|size",
    "reshape_as": f"{_X}, other",
    "flatten": f"{_X}, start_dim=0, end_dim=-1",
    "unflatten": f"{_X}, axis|dim, sizes",
    "squeeze": f"{_X}, axis|dim=None",
    "expand_dims": f"{_X}, axis|dim",
    "broadcast_to": f"{_X}|array, shape|size",
    "expand_as": f"{_X}, other",
    "contiguous": _X,
    "along": f"{_X}, axis|dim",
    "remote": f"{_X}, offset=1",
    "size": f"{_X}, axis|dim=None",
    "numel": _X,
}
_ALIASES = {
    "cat": "concat",
    "concatenate": "concat",
    "expand": "broadcast_to",
    "permute_dims": "permute",
    "ravel": "flatten",
    "swapdims": "swapaxes",
    "unsqueeze": "expand_dims",
    "unstack": "unbind",
    "view": "reshape",
    "view_as": "reshape_as",
}
REARRANGING_FUNCTIONS = (*_PARAMETERS, *_ALIASES)


def function_of(call: syntax.Apply) -> str:
    """Returns our name for the function that a call names."""
    written = call.operator.rpartition(".")[2]
    return _ALIASES.get(written, written)


def is_rearranging(node: syntax.Apply) -> bool:
    """Tells whether the expression calls one of these functions."""
    return node.is_call and function_of(node) in _PARAMETERS


def arguments_of(call: syntax.Apply, source: Source) -> dict[str, syntax.Expression]:
    """Returns the argument of each parameter, or raises a located error."""
    function, listed = function_of(call), call.operands[1:]
    # A method takes a shape or an order as separate arguments too. Two axes are PyTorch's swap.
    is_spread = function in ("reshape", "permute", "broadcast_to")
    is_spread |= function == "transpose" and len(listed) > 2
    is_starred = any(isinstance(n, syntax.Apply) and n.operator == syntax.STARRED for n in listed)
    if call.is_method and is_spread and (len(listed) > 1 or is_starred):
        packed = syntax.Apply(syntax.SEQUENCE, listed, listed[0].at)
        call = replace(call, operands=(call.operands[0], packed))
    for given in (*listed, *(each.value for each in call.keywords)) if function == "concat" else ():
        if is_name(given, "None"):
            raise source.error(given.at, "an axis cannot be None", "flatten each part instead")
    return bind_arguments(call, _PARAMETERS[function], source)
