"""Lays out the tensors of one call in GM, by default in place wherever the operator allows it.

Only an input that an output overwrites is copied. Any other is the caller's own memory, and is
read-only: a store to it moves nothing, and the checker reports it from the trace.
"""

import math
from functools import partial

import numpy as np

from bcast.shapes.signature import Input
from bcast.shapes.views import Temporary
from bcast.sim.arrays import Array, Bytes
from bcast.sim.call import Call
from bcast.sim.engine.frame import offset_in_memory
from bcast.sim.engine.memory import Tensor

NEVER_WRITTEN = 0xFF


class Tensors:
    """Holds the memory of each input, output and temporary. `outputs` are typed views of it.

    A view is a pointer into that memory, and has its name. So the checker sees which views alias.
    """

    def __init__(self, call: Call, in_place: bool = True, moves_data: bool = True):
        """Unless the call `moves_data`, no memory is copied or filled."""
        signature = call.signature
        aliased = {p: signature.aliased_input(p) for p in signature.outputs if in_place}
        fresh = partial(np.full, fill_value=NEVER_WRITTEN) if moves_data else np.zeros
        self.by_name: dict[str, Tensor] = {}
        self.outputs: dict[str, Array] = {}
        for tensor in signature.given_inputs:
            data = _input_bytes(call, tensor, moves_data and tensor in aliased.values())
            self.by_name[tensor.name] = Tensor(tensor.name, data)
        for output in signature.outputs:
            if (replaced := aliased.get(output)) is not None:
                memory = self.by_name[replaced.name]
            else:
                size = call.bytes_of(output)
                memory = Tensor(output.name, fresh(size, dtype=np.uint8))
            self.by_name[output.name] = memory
            self.outputs[output.name] = call.elements_in(memory.data, output)
        self.workspace = [p.name for p in signature.inputs if isinstance(p.virtual, Temporary)]
        for tensor in map(signature.input_named.__getitem__, self.workspace):
            size = tensor.element.size(math.prod(map(int, tensor.shape)))
            self.by_name[tensor.name] = Tensor(tensor.name, fresh(size, dtype=np.uint8))
        self.sizes = {tensor.name: tensor.data.size for tensor in self.by_name.values()}
        for tensor in (each for each in signature.inputs if not each.is_given):
            nowhere = Tensor(tensor.name, np.empty(0, np.uint8))
            whole = self.by_name.get(signature.memory_of(tensor).name, nowhere)
            self.sizes.setdefault(whole.name, 0)
            start = offset_in_memory(signature, tensor.name) * tensor.element.bytes
            self.by_name[tensor.name] = Tensor(whole.name, whole.data[start:], start)

    @property
    def written(self) -> list[str]:
        return [self.by_name[name].name for name in self.outputs]


def _input_bytes(call: Call, tensor: Input, is_overwritten: bool) -> Bytes:
    if tensor.is_absent:
        return np.empty(0, np.uint8)
    data = call.memory_of(tensor)
    if is_overwritten:
        return data.copy()
    data.flags.writeable = False
    return data
