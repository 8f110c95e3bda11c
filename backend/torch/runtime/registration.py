"""Registers a package's operators with `torch.library`."""

from typing import Any

import torch

from bcast.backend.torch.runtime import eager, fake
from bcast.backend.torch.runtime.call import Call
from bcast.backend.torch.runtime.description import Operator
from bcast.backend.torch.runtime.devices import Devices


def register(package: str, *operators: Operator) -> Any:
    """Returns `torch.ops.<package>`."""
    devices = Devices(package)
    for operator in operators:
        _define(f"{package}::{operator.name}", operator.schema, operator, False, devices)
        if (schema := operator.in_place_schema) is not None:
            _define(f"{package}::{operator.name}_", schema, operator, True, devices)
    return getattr(torch.ops, package)


def _define(name: str, schema: str, operator: Operator, in_place: bool, devices: Devices) -> None:
    names = [*(p.name for p in operator.inputs), *(p.name for p in operator.attributes)]

    def run(*args: object, **kwargs: object) -> object:
        call = Call(operator, in_place, dict(zip(names, args, strict=False), **kwargs))
        return eager.run(call, devices[call.device.type])

    def run_fake(*args: object, **kwargs: object) -> object:
        return fake.run(Call(operator, in_place, dict(zip(names, args, strict=False), **kwargs)))

    mutated = [p.in_place_of for p in operator.outputs if in_place and p.in_place_of]
    torch.library.custom_op(name, run, mutates_args=mutated, schema=schema).register_fake(run_fake)
