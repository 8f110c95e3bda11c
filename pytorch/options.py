"""Reads the `options` of `torch.compile`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields

import torch

from bcast.support.errors import UsageError, require_instance, suggest
from bcast.targets.built_in import DEFAULT_TARGET, built_in_names
from bcast.targets.load import load_target


@dataclass(frozen=True)
class BackendOptions:
    """docs/torch-compile.md describes each option."""

    target: str | None = None
    check: bool = False
    round_each_op: bool = True

    @staticmethod
    def read(given: Mapping[str, object] | None) -> "BackendOptions":
        """Returns the options, or raises a `UsageError` for one that is unknown or wrong."""
        require_instance(given := {} if given is None else given, Mapping, "options")
        known = [each.name for each in fields(BackendOptions)]
        for name in (each for each in given if each not in known):
            raise UsageError(f"unknown option '{name}'", fix=suggest(name, known))
        flags = {name: value for name, value in given.items() if name != "target"}
        for name, value in flags.items():
            require_instance(value, bool, name)
        target = given.get("target")
        if target is not None:
            target = os.fspath(target) if isinstance(target, os.PathLike) else target
            require_instance(target, str, "target")
            load_target(target := str(target))
        return BackendOptions(target, **{name: bool(value) for name, value in flags.items()})

    def target_for(self, device: str) -> str:
        """Returns the target that was chosen, or else the NPU's own."""
        if self.target is not None or device != "npu":
            return self.target or DEFAULT_TARGET
        chip = str(torch.npu.get_device_name())
        for name in (each for each in built_in_names() if chip.lower().startswith(each)):
            return name
        raise UsageError(f"no built-in target is for the {chip}", fix="give the option 'target'")
