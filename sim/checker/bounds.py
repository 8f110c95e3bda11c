"""Checks where accesses lie: in bounds, aligned, and writing each output byte once."""

from collections.abc import Iterator

from bcast.sim.trace import UB, Access, Finding, Trace, Work


def check_bounds(trace: Trace, core: int, work: Work, in_ub: bool) -> Iterator[Finding]:
    for access in work.accesses:
        if (access.memory == UB) != in_ub:
            continue
        if (problem := _outside(trace, access)) is not None:
            yield Finding("out of bounds", f"{_describe(core, work, access)}, {problem}")
        if access.start % access.alignment:
            problem = f"which do not start on a multiple of {access.alignment}"
            yield Finding("misaligned", f"{_describe(core, work, access)}, {problem}")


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


def _describe(core: int, work: Work, access: Access) -> str:
    verb = "writes" if access.is_write else "reads"
    memory = "UB" if access.memory == UB else f"'{access.memory}'"
    return f"on core {core}, {work.what} {verb} bytes {access.start} to {access.end} of {memory}"


def check_coverage(trace: Trace) -> Iterator[Finding]:
    writes: dict[str, list[tuple[int, int, str]]] = {name: [] for name in trace.outputs}
    for core, events in enumerate(trace.cores):
        for work in (event for event in events if isinstance(event, Work)):
            for access in work.accesses:
                if access.is_write and access.memory in writes:
                    writer = f"{work.what} on core {core}"
                    writes[access.memory].append((access.start, access.end, writer))
                elif access.is_write and access.memory != UB:
                    yield Finding("input written", _describe(core, work, access))

    for name, spans in writes.items():
        size = trace.tensor_bytes[name]
        covered, last_writer = 0, ""
        for start, end, writer in [*sorted(spans), (size, size, "")]:
            if covered < min(start, size):
                yield Finding(
                    "no writer", f"bytes {covered} to {start} of '{name}' are never written"
                )
            elif start < min(covered, end):
                span = f"bytes {start} to {min(covered, end)} of '{name}'"
                yield Finding("two writers", f"{span} are written by {last_writer} and by {writer}")
            if end > covered:
                covered, last_writer = end, writer
