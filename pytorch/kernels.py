"""Compiles and builds the kernels of a plan, and keeps them for the graphs that follow."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, as_completed
from functools import cache, partial
from typing import Any, TypeAlias

import torch

from bcast.compiler import BcastError, Kernel, compile
from bcast.compiler.launchers import load
from bcast.pytorch.grouping import KernelStep
from bcast.pytorch.planning import GraphPlan
from bcast.pytorch.source import FormulaSource
from bcast.tools.progress import progress_line

KernelLaunch: TypeAlias = Callable[[Sequence[Any], Sequence[Any], Sequence[Any]], object]
"""This takes the inputs, the attributes and the outputs to fill."""


class FallbackWarning(UserWarning):
    """A kernel could not be compiled or built, so PyTorch runs its operators."""


_warned: set[str] = set()


@cache
def compiled(text: str, target: str) -> Kernel | str:
    """Returns the kernel for a source, or else why there is none."""
    try:
        return compile(text, target=target)
    except BcastError as error:
        return error.cause
    except Exception as error:
        # Not even a fault in the compiler may stop a model that PyTorch can run.
        return f"the compiler has a fault: {error!r}"


@cache
def _build(kernel: Kernel, device: str) -> "Future[Any]":
    return load(kernel, device)


def launches_of(plan: GraphPlan, checks: bool) -> dict[KernelStep, KernelLaunch]:
    """Returns the launch of each kernel that compiles and builds, and warns once of each other."""
    texts = {step: source.text() for step, source in plan.sources.items()}
    sources = {texts[step]: source for step, source in plan.sources.items()}
    builds: dict[Future[Any], tuple[str, Kernel]] = {}
    found: dict[str, KernelLaunch] = {}
    with progress_line() as progress:
        for done, text in enumerate(sources):
            progress("bcast: compiling a graph's kernels", done / len(sources))
            if isinstance(kernel := compiled(text, plan.target), str):
                warn_once(kernel, text)
                continue
            try:
                builds[_build(kernel, plan.device)] = text, kernel
            except BcastError as error:
                warn_once(error.cause)
        for done, build in enumerate(as_completed(builds), 1):
            text, kernel = builds[build]
            progress("bcast: building a graph's kernels", done / len(builds))
            if (failure := build.exception()) is not None:
                warn_once(str(failure).removeprefix("error: "))
            elif checks:
                found[text] = partial(_checked, kernel, sources[text], set(), build.result())
            else:
                found[text] = build.result()
    return {step: found[text] for step, text in texts.items() if text in found}


def warn_once(cause: str, what: str = "") -> None:
    """Warns of a fallback. A cause that many share, such as a missing compiler, needs no `what`."""
    if (message := f"bcast leaves operators to PyTorch: {cause}\n{what}".strip()) not in _warned:
        _warned.add(message)
        warnings.warn(message, FallbackWarning, stacklevel=2)


def _checked(
    kernel: Kernel,
    source: FormulaSource,
    seen: set[object],
    launch: KernelLaunch,
    inputs: Sequence[torch.Tensor],
    attributes: Sequence[Any],
    outputs: Sequence[torch.Tensor],
) -> object:
    """Makes the checks of `bcast run` before the first launch with each set of shapes."""
    if (shapes := tuple(each.shape for each in (*inputs, *outputs))) not in seen:
        tensors: Mapping[str, Any] = {
            declared.name: each.cpu() for declared, each in zip(source.inputs, inputs, strict=True)
        }
        try:
            kernel.run(tensors, dict(zip(source.attributes.values(), attributes, strict=True)))
        except BcastError as error:
            error.add_note(source.text())
            raise
        seen.add(shapes)
    return launch(inputs, attributes, outputs)
