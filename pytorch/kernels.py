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


_warned: set[tuple[str, str]] = set()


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
            progress(f"bcast: compiling {len(sources)} kernels", done / len(sources))
            if isinstance(kernel := compiled(text, plan.target), str):
                _warn(text, plan.target, kernel)
                continue
            try:
                builds[_build(kernel, plan.device)] = text, kernel
            except BcastError as error:
                _warn(text, plan.target, error.cause)
        for done, build in enumerate(as_completed(builds), 1):
            text, kernel = builds[build]
            progress(f"bcast: building {len(builds)} kernels", done / len(builds))
            if (failure := build.exception()) is not None:
                _warn(text, plan.target, str(getattr(failure, "cause", failure)))
            elif checks:
                found[text] = partial(_checked, kernel, sources[text], set(), build.result())
            else:
                found[text] = build.result()
    return {step: found[text] for step, text in texts.items() if text in found}


def _warn(text: str, target: str, cause: str) -> None:
    if (target, text) not in _warned:
        _warned.add((target, text))
        message = f"bcast leaves a group of operators to PyTorch: {cause}\n{text}"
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
