"""Lays the tensors of one call out in GM, in place wherever the operator allows it."""

import math

import numpy as np

from bcast.sim.arrays import Array
from bcast.sim.call import Call
from bcast.sim.conversions import dtype_of, memory_bytes
from bcast.sim.engine.memory import Tensor

NEVER_WRITTEN = 0xFF


class Tensors:
    def __init__(self, resolved: Call):
        call, shape = resolved.signature, resolved.output_shape
        self.by_name: dict[str, Tensor] = {}
        self.outputs: dict[str, Array] = {}
        memory = self.by_name
        for tensor in call.inputs:
            if tensor.is_absent:
                data = np.empty(0, np.uint8)
            elif tensor.view is None:
                data = memory_bytes(resolved.values[tensor.name], tensor.element)
            else:
                placed = call.placed(tensor)
                assert placed is not None
                root = memory[call.lineage(tensor)[-1].name]
                data = root.data[placed.offset * tensor.element.bytes :]
            memory[tensor.name] = Tensor(tensor.name, data)
        for output in call.outputs:
            if (aliased := call.aliased_input(output)) is not None:
                memory[output.name] = memory[aliased.name]
            else:
                size = math.prod(shape) * output.element.bytes
                memory[output.name] = Tensor(output.name, np.full(size, NEVER_WRITTEN, np.uint8))
            data = memory[output.name].data
            self.outputs[output.name] = data.view(dtype_of(output.element)).reshape(shape)

    @property
    def sizes(self) -> dict[str, int]:
        return {tensor.name: tensor.data.size for tensor in self.by_name.values()}

    @property
    def written(self) -> list[str]:
        return [self.by_name[name].name for name in self.outputs]
