"""Lets the inputs of a dynamic frame bypass the L2 cache, in a launch that would overflow it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from bcast.analysis.formula import Formula
from bcast.dialects import ub
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.dialects.utils.indices import constant_index
from bcast.passes.convert.host_frame import HostFrame
from bcast.passes.utils.index_builder import Index, IndexBuilder, IndexLike
from bcast.targets.model import Target


class CacheData(NamedTuple):
    """Holds what the host tells a kernel about the cache."""

    overflows_cache: SSAValue
    is_broadcast: dict[str, SSAValue]
    """This has an entry for each input that may be broadcast."""


def ask_about_cache(formula: Formula, plan: Plan, frame: HostFrame) -> CacheData | None:
    """Emits the host's side, unless no input may bypass the cache."""
    names = (load.tensor.name for load in formula.loads.values() if load.is_dynamic)
    flags = {name: frame.is_broadcast(name) for name in names}
    overflows = overflows_cache(formula, plan, frame.sizes, flags)
    return None if overflows is None else CacheData(overflows, flags)


def overflows_cache(
    formula: Formula, plan: Plan, extents: Sequence[Index], is_broadcast: Mapping[str, SSAValue]
) -> SSAValue | None:
    """Emits the test of whether the inputs that are read once and the outputs overflow the cache.

    The result is None if no input may bypass it.
    """
    if not (plan.bypass and _streamed(formula, is_broadcast)):
        return None
    host, parts = extents[0].builder, {each.value: len(each.parts) for each in formula.images}
    elements = math.prod(extents[1:], start=extents[0])
    width = host.index(sum(output.element.bytes for output in formula.signature.outputs))
    for value, load in formula.loads.items():
        if not load.is_broadcast:
            size = load.tensor.element.bytes * parts.get(value, 1)
            flag = is_broadcast.get(load.tensor.name)
            width += size if flag is None else host.select(flag, 0, size)
    return exceeds_cache(elements, width, target_of(formula.func))


def exceeds_cache(elements: Index, width: IndexLike, target: Target) -> SSAValue:
    """Emits the test that the L2 cache cannot hold so many elements of `width` bytes."""
    build = elements.builder
    if isinstance(known := (width := build.index(width)).known, int):
        width = build.constant(known, "kBytesPerElement")
    dense_bytes = (elements * width.named("dense_width")).named("dense_bytes")
    overflows = build.compare(dense_bytes, "sgt", build.constant(target.l2_bytes, "kL2Bytes"))
    why = "If the tensors overflow the L2 cache, the inputs that are read only once bypass it."
    return build.name_condition(overflows, "overflows_cache", why)


def bypass_cache(
    formula: Formula,
    build: IndexBuilder,
    tensors: Mapping[str, SSAValue],
    overflows: SSAValue,
    is_broadcast: Mapping[str, SSAValue],
) -> None:
    """Emits the kernel's hints, for the inputs that turn out not to be broadcast."""
    build = build.only_if(overflows)
    for name in _streamed(formula, is_broadcast):
        flag = is_broadcast.get(name)
        where = build if flag is None else build.only_if(build.negation(flag))
        where.insert(ub.BypassCacheOp(tensors[name]))


def _streamed(formula: Formula, is_broadcast: Mapping[str, SSAValue]) -> list[str]:
    """Returns the inputs that may bypass the cache, unless they are known to be broadcast."""
    known = {name for name, flag in is_broadcast.items() if constant_index(flag)}
    loads = map(formula.loads.__getitem__, formula.may_bypass)
    return [e.tensor.name for e in loads if not (e.is_broadcast or e.tensor.name in known)]
