"""Holds the arguments of one call, and what can be derived from them without reading any data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from .abi import OperatorError
from .description import InputSpec, OperatorSpec, OutputSpec


class TorchCall:
    """A call binds arguments to an operator, and checks their lengths, devices and types.

    `written` is as `OperatorSpec.written_in` gives it.
    """

    def __init__(
        self,
        operator: OperatorSpec,
        written: Mapping[OutputSpec, str],
        arguments: Mapping[str, Any],
    ):
        self.operator, self.arguments = operator, arguments
        self.filled = [output for output, name in written.items() if name == output.name]
        """These outputs are arguments themselves."""
        filled = (InputSpec(p.name, p.dtypes, is_list=operator.has_lists) for p in self.filled)
        self.declared = [*filled, *operator.inputs]
        """These are the tensor arguments, in the order of the schema."""
        self.tensors: dict[str, list[torch.Tensor]] = {
            each.name: list(arguments[each.name]) if each.is_list else [arguments[each.name]]
            for each in self.declared
            if not _is_absent(each, arguments.get(each.name))
        }
        """This holds the members of each argument that is present. A tensor is a list of one."""
        self.attributes: dict[str, Any] = {
            each.name: each.default if (given := arguments.get(each.name)) is None else given
            for each in operator.attributes
        }
        self.returned = [p for p in operator.outputs if p not in written]
        self.updated = {p: name for p, name in written.items() if name in self.tensors}
        """This maps each output that overwrites an argument to the name of that argument."""
        self.length = self._length()
        self.device = self._device()
        self._instantiation = self._choose_instantiation(arguments)

    def dtype(self, output: OutputSpec) -> torch.dtype:
        return getattr(torch, output.dtypes[self._instantiation])

    def result(self, outputs: Mapping[OutputSpec, Sequence[torch.Tensor]]) -> object:
        """Returns the result of a call that has these members of each output."""
        has_lists = self.operator.has_lists
        return as_result([outputs[p] if has_lists else outputs[p][0] for p in self.returned])

    def flat_tensors(self) -> list[torch.Tensor]:
        """Returns the tensors of `members`."""
        return [tensor for members in self.tensors.values() for tensor in members]

    def members(self) -> Iterator[tuple[InputSpec, str, torch.Tensor]]:
        """Yields each tensor that is given, with its declaration and its name in messages."""
        for each in self.declared:
            for number, tensor in enumerate(self.tensors.get(each.name, ())):
                yield each, f"{each.name}[{number}]" if each.is_list else each.name, tensor

    def updated_members(self) -> list[tuple[str, torch.Tensor]]:
        """Returns the tensors that are updated in place, each with its name in messages."""
        updated = self.updated.values()
        return [(name, tensor) for each, name, tensor in self.members() if each.name in updated]

    def _length(self) -> int:
        lists = (p.name for p in self.declared if p.is_list and p.name in self.tensors)
        lengths = {len(self.tensors[name]): name for name in lists}
        if len(lengths) > 1:
            shown = " and ".join(f"'{name}' has {length}" for length, name in lengths.items())
            raise OperatorError(f"the lists must be equally long, but {shown}", "BCAST_BAD_SHAPE")
        return next(iter(lengths), 1)

    def _device(self) -> torch.device:
        """Returns the call's device. As in PyTorch, a scalar on the CPU suits any device."""
        devices = {
            tensor.device: name
            for declared, name, tensor in self.members()
            if not (declared.is_scalar and tensor.device.type == "cpu")
        }
        if len(devices) > 1:
            shown = " and ".join(f"'{name}' is on {device}" for device, name in devices.items())
            raise RuntimeError(f"the tensors must be on one device, but {shown}")
        return next(iter(devices), torch.device("cpu"))

    def _choose_instantiation(self, arguments: Mapping[str, Any]) -> int:
        """Returns the index of the first instantiation that has all the given types."""
        # The inputs come first, so that a mismatch is blamed on an output.
        members = sorted(self.members(), key=lambda each: each[0] not in self.operator.inputs)
        demands = [(name, declared.dtypes, tensor.dtype) for declared, name, tensor in members]
        demands += [
            (output.name, output.dtypes, wanted)
            for output in self.operator.outputs
            if (wanted := arguments.get(output.dtype_argument or "")) is not None
        ]
        fitting = list(range(len(self.operator.outputs[0].dtypes)))
        for name, dtypes, dtype in demands:
            found = str(dtype).removeprefix("torch.")
            if found not in (allowed := dict.fromkeys(dtypes[index] for index in fitting)):
                why = " to go with the tensors before it" * (len(allowed) < len(set(dtypes)))
                cause = f"'{name}' has {found}, but must have {' or '.join(allowed)}{why}"
                raise OperatorError(cause, "BCAST_BAD_DTYPE")
            fitting = [index for index in fitting if dtypes[index] == found]
        return fitting[0]


def as_result(values: Sequence[object]) -> object:
    """Returns outputs in the form that a schema declares: a value, a tuple or None."""
    return values[0] if len(values) == 1 else tuple(values) or None


def _is_absent(declared: InputSpec, given: Any) -> bool:
    """Returns whether an input is absent, which PyTorch's optimizers show by an empty list."""
    return given is None or (declared.is_list and declared.is_optional and len(given) == 0)
