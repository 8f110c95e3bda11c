"""Runs calls on real tensors. Most repeat an earlier call's layouts, and reuse its plan."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import Any

import torch

from . import abi
from .abi import OperatorError
from .call import TorchCall
from .description import OperatorSpec, OutputSpec
from .devices import Locator, load_device
from .plan import LaunchPlan

_COPY_AND_RETRY = "BCAST_OVERLAP", "BCAST_BAD_STRIDES"
_MOST_PLANS = 4096


class Caller:
    """Calls one form of an operator. `written` is as `OperatorSpec.written_in` gives it."""

    def __init__(self, operator: OperatorSpec, written: Mapping[OutputSpec, str], locate: Locator):
        self._operator, self._written, self._locate = operator, written, locate
        filled = [output.name for output, name in written.items() if name == output.name]
        tensors = [*filled, *(each.name for each in operator.inputs)]
        choosers = [each.dtype_argument for each in operator.outputs if each.dtype_argument]
        self.names = [*tensors, *(each.name for each in operator.attributes), *choosers]
        """These are the names of the arguments, in the order of the schema."""
        self._absent = [None] * len(self.names)
        self._tensor_count = len(tensors)
        self._is_flat = not any(each.is_list or each.is_optional for each in operator.inputs)
        attributes = list(enumerate(operator.attributes, len(tensors)))
        self._attributes = [(at, abi.converter(each), each.default) for at, each in attributes]
        # A step count or a learning rate may differ in each call, and leaves the plan as it is.
        self._deciding = [at for at, each in attributes if each.decides_shapes]
        self._deciding += map(self.names.index, choosers)
        self._plans: dict[Hashable, LaunchPlan] = {}

    def bind(self, *args: object, **kwargs: object) -> TorchCall:
        """Returns the call that has these arguments."""
        arguments = dict(zip(self.names, args, strict=False), **kwargs)
        return TorchCall(self._operator, self._written, arguments)

    def run(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """Launches the kernel, and returns the outputs that the form does not write elsewhere."""
        values = [*args, *self._absent[len(args) :]]
        for name, value in kwargs.items():
            values[self.names.index(name)] = value
        attributes = [
            convert(default if values[at] is None else values[at])
            for at, convert, default in self._attributes
        ]
        plan, tensors = self._plan(values, attributes)
        if plan.updates is not None:
            plan.updates.check_writable(tensors)
        try:
            if not plan.needs_copies and plan.device.are_plain(tensors):
                return plan.launch(tensors, attributes)
            return self._run_on_copies(plan, values, attributes, plan.is_strided)
        except OperatorError as error:
            # Copies serve any strides, and keep the old values of an input that is overwritten.
            if not plan.is_strided or error.status not in _COPY_AND_RETRY:
                raise
        return self._run_on_copies(plan, values, attributes, keeps_strides=False)

    def _plan(
        self, values: list[Any], attributes: Sequence[object]
    ) -> tuple[LaunchPlan, list[torch.Tensor]]:
        """Returns the plan for a call with these arguments, and their tensors."""
        tensors = given = values[: self._tensor_count]
        lengths = None
        if not self._is_flat:
            members = [*map(_members, given)]
            tensors, lengths = [*chain.from_iterable(members)], (*map(len, members),)
        layouts = [t is None or (t.dtype, t.shape, t.stride(), t.device) for t in tensors]
        key = (lengths, *layouts, *map(values.__getitem__, self._deciding))
        if (plan := self._plans.get(key)) is None:
            call = self.bind(*values)
            device = load_device(call.device.type, self._locate(call.device.type))
            plan = LaunchPlan(call, device, attributes)
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            self._plans[key] = plan
        return plan, tensors

    def _run_on_copies(
        self, plan: LaunchPlan, values: list[Any], attributes: list[object], keeps_strides: bool
    ) -> list[Any]:
        """Copies each tensor that the kernels cannot take, and copies it back if it is updated."""

        def passed(given: Any) -> Any:
            if not isinstance(given, torch.Tensor):
                return given and [*map(passed, given)]
            tensor = plan.device.plain(given.to(plan.where))
            return tensor if plan.takes(tensor, keeps_strides) else tensor.contiguous()

        given = values[: self._tensor_count]
        tensors = [tensor for each in given for tensor in _members(each)]
        on_copies, copies = self._plan([*map(passed, given), *values[len(given) :]], attributes)
        updated = () if plan.updates is None else plan.updates.names
        if copied := [at for at in updated if copies[at] is not tensors[at]]:
            assert plan.updates is not None
            plan.updates.check_apart(tensors)
        results = on_copies.launch(copies, attributes)
        for at in copied:
            tensors[at].copy_(copies[at])
        return results


def _members(argument: Any) -> Sequence[torch.Tensor]:
    return [argument] if isinstance(argument, torch.Tensor) else argument or ()
