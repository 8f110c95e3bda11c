"""Checks where accesses lie: in bounds, aligned, and writing each output byte once."""

from collections.abc import Iterable, Iterator

from bcast.sim.checker.clocks import Use
from bcast.sim.trace import UB, Access, Finding, Trace


def check_bounds(trace: Trace, uses: Iterable[Use]) -> Iterator[Finding]:
    for use in uses:
        access = use.access
        if (problem := _outside(trace, access)) is not None:
            yield Finding("out of bounds", f"{_describe(use)}, {problem}")
        if access.start % access.alignment:
            problem = f"which do not start on a multiple of {access.alignment}"
            yield Finding("misaligned", f"{_describe(use)}, {problem}")


def _outside(trace: Trace, access: Access) -> str | None:
    if access.memory != UB:
        size = trace.tensor_bytes[access.memory]
        return None if 0 <= access.start <= access.end <= size else f"but it has {size}"
    if access.end + access.overread > trace.target.physical_ub_bytes:
        reach = access.end + access.overread
        return f"and reaches byte {reach} of the {trace.target.physical_ub_bytes} that exist"
    homes = [region for region in trace.regions if region.start <= access.start < region.end]
    if not homes:
        return "which are in no buffer"
    if all(access.end > region.end for region in homes):
        return f"but {homes[0].name} ends at {homes[0].end}"
    return None


def _describe(use: Use) -> str:
    access, work, core, _ = use
    verb = "writes" if access.is_write else "reads"
    memory = "UB" if access.memory == UB else f"'{access.memory}'"
    return f"on core {core}, {work.what} {verb} bytes {access.start} to {access.end} of {memory}"


def check_coverage(trace: Trace, tensor: str, uses: Iterable[Use]) -> Iterator[Finding]:
    writes = [use for use in uses if use.access.is_write]
    if tensor not in trace.outputs:
        yield from (Finding("input written", _describe(use)) for use in writes)
        return
    spans = [(access.start, access.end, work.what, core) for access, work, core, _ in writes]
    size = trace.tensor_bytes[tensor]
    covered, last_what, last_core = 0, "", 0
    for start, end, what, core in [*sorted(spans), (size, size, "", 0)]:
        if covered < min(start, size):
            problem = f"bytes {covered} to {start} of '{tensor}' are never written"
            yield Finding("no writer", problem)
        elif start < min(covered, end):
            span = f"bytes {start} to {min(covered, end)} of '{tensor}'"
            writers = f"{last_what} on core {last_core} and by {what} on core {core}"
            yield Finding("two writers", f"{span} are written by {writers}")
        if end > covered:
            covered, last_what, last_core = end, what, core
