"""Registers a package's operators with `torch.library`."""

import importlib.util
from functools import cache, partial
from types import ModuleType
from typing import Any

import torch

from . import autograd, eager, fake
from .call import as_result
from .description import Form, OperatorSpec
from .devices import Locator


def register(package: str, shapes: ModuleType, *operators: OperatorSpec) -> Any:
    """Registers `operators`, and returns the namespace `torch.ops.<package>`.

    `shapes` has a `fake.ShapeFunction` for each, under its name.
    """
    locate = cache(partial(_locate, package))
    for operator in operators:
        for form in operator.schemas:
            _define(package, operator, form, getattr(shapes, operator.name), locate)
    return getattr(torch.ops, package)


def _locate(package: str, kind: str) -> str:
    """Returns the path of the package's library for a device type."""
    build = importlib.util.find_spec(f"{package}._{kind}")
    if build is None or build.origin is None:
        raise RuntimeError(
            f"{package} has no build for {kind} tensors. 'pip install' builds it for cpu, and also "
            "for npu if CANN's environment is set"
        )
    return build.origin


def _define(
    package: str, operator: OperatorSpec, form: Form, shapes: fake.ShapeFunction, locate: Locator
) -> None:
    caller = eager.Caller(operator, operator.written_in(form), locate)

    def run(*args: object, **kwargs: object) -> object:
        return as_result(caller.run(args, kwargs))

    def run_fake(*args: object, **kwargs: object) -> object:
        return fake.run(caller.bind(*args, **kwargs), shapes)

    name, mutated = f"{package}::{operator.name}{form}", [*operator.written_in(form).values()]
    definition = torch.library.custom_op(
        name, run, mutates_args=mutated, schema=operator.schemas[form]
    )
    definition.register_fake(run_fake)
    # The kernels go into the definition's own library, so that they are replaced with it if the
    # package is imported again.
    library, overload = definition._lib, definition._opoverload
    functional = getattr(getattr(torch.ops, package), operator.name).default
    autograd.register(library, overload, functional, caller.bind)
    # PyTorch's fallback for lazily negated tensors fails on one that is updated in place, so it is
    # skipped. `TorchDevice.plain` resolves the negation.
    library.impl(overload, torch.library.fallthrough_kernel, "Negative")
