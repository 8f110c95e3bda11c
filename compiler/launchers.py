"""Builds compiled kernels and loads them into this process, where PyTorch's tensors can be passed.

The printed project, its build and the code that calls it are those of `--emit torch`.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import torch

from bcast.backend.project import Project
from bcast.backend.torch.runtime.description import OperatorSpec
from bcast.backend.torch.runtime.devices import load_device
from bcast.backend.torch.runtime.eager import Caller
from bcast.backend.torch.schema import describe
from bcast.compiler.kernel import Kernel
from bcast.compiler.library import Operator
from bcast.sim.cpp.libraries import BUILDS
from bcast.support.background import in_background, processors
from bcast.support.errors import UsageError, suggest

_LOADING = threading.BoundedSemaphore(2 * processors())
"""This keeps the processors busy, and bounds the threads and the open files of many loads."""


class Launcher:
    """A launcher calls a kernel directly, with no operator of PyTorch's and no autograd."""

    def __init__(self, operator: OperatorSpec, device: str, library: Path):
        def locate(kind: str) -> str:
            if kind != device:
                raise RuntimeError(f"{operator.name} was built for {device} tensors, not {kind}")
            return str(library)

        self._operator, self._locate = operator, locate
        # Loading the library now keeps it in memory, whatever the cache forgets later.
        load_device(device, str(library))
        self._returning = Caller(operator, {}, self._locate)
        self._filling: dict[tuple[bool, ...], Caller] = {}
        inputs = {each.name: at for at, each in enumerate(operator.inputs)}
        self._in_place_of = [inputs.get(each.in_place_of or "") for each in operator.outputs]

    def __call__(
        self, inputs: Sequence[Any], attrs: Sequence[Any] = (), outputs: Sequence[Any] | None = None
    ) -> list[Any]:
        """Returns the outputs, which are new and contiguous unless `outputs` gives them.

        Arguments are in the order of the signature, and an absent input is None. An output that is
        declared `inplace` may be its input. A refused call raises `OperatorError`.
        """
        if len(inputs) != len(self._operator.inputs):
            count = len(self._operator.inputs)
            raise UsageError(f"{self._operator.name} takes {count} inputs, not {len(inputs)}")
        if outputs is None:
            return self._returning.run([*inputs, *attrs], {})
        pairs = zip(outputs, self._in_place_of, strict=True)
        in_place = tuple([at is not None and inputs[at] is each for each, at in pairs])
        filled = [each for each, shares in zip(outputs, in_place, strict=True) if not shares]
        caller = self._filling.get(in_place) or self._add_caller(in_place)
        caller.run([*filled, *inputs, *attrs], {})
        for each in outputs:
            torch.autograd.graph.increment_version(each)
        return list(outputs)

    def _add_caller(self, in_place: tuple[bool, ...]) -> Caller:
        pairs = zip(self._operator.outputs, in_place, strict=True)
        written = {each: str(each.in_place_of) if shares else each.name for each, shares in pairs}
        return self._filling.setdefault(in_place, Caller(self._operator, written, self._locate))


def load(
    kernel: Kernel | Operator, device: str = "cpu", strided: Kernel | None = None
) -> Future[Launcher]:
    """Starts to build `kernel` for `cpu` or `npu` tensors, beside other builds, and returns.

    Builds are cached by their C++. `strided` is the same operator, compiled with `strided=True`.
    Without it, a tensor that is not contiguous is copied. A failed build is a `BcastError`.
    """
    if device not in BUILDS:
        raise UsageError(f"there is no build for '{device}' tensors", fix=suggest(device, BUILDS))
    operator = Operator.of(kernel) if isinstance(kernel, Kernel) else kernel
    if strided is not None:
        operator = operator.with_strided(Operator.of(strided))
    if operator.instantiations[0].signature.is_strided:
        fix = "give the dense kernel first, and this one as 'strided'"
        raise UsageError("strided kernels are launched through the dense ones", fix=fix)

    def build() -> Launcher:
        with _LOADING:
            project = Project([operator.instantiations])
            (interface,) = project.operators
            return Launcher(describe(interface, ()), device, BUILDS[device](project))

    return in_background(build)
