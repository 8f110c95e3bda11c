"""The `cpp` engine: builds the printed project for this CPU, and runs its sample program."""

import math
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from bcast.backend.launch import kernel_name, launched_kernels
from bcast.backend.project.interface import Interface
from bcast.dialects.records import target_of
from bcast.dialects.shapes import MAX_RANK, Shape
from bcast.dialects.signature import Attr, Input, Output, Signature
from bcast.sim.arrays import Array, Execution
from bcast.sim.call import Call
from bcast.sim.conversions import dtype_of, memory_bytes
from bcast.sim.cpp.build import SOURCE_SUFFIXES, build, excerpt
from bcast.sim.cpp.records import Recording, read_faults
from bcast.sim.trace import Trace, buffer_regions
from bcast.support.errors import CheckError, InputError

_FOLDERS = ("*", "bcast/**/*", "cpu/**/*")


def read_sources(folder: Path, signature: Signature) -> dict[str, str]:
    """The C++ of a project that `bcast compile` wrote for this operator, as it is now."""
    interface = Interface(signature)
    if not (folder / (kernel := interface.kernel_file)).is_file():
        fix = "give the folder that 'bcast compile' wrote for this op"
        raise InputError(f"{folder} has no {kernel}", fix=fix)
    paths = sorted(path for pattern in _FOLDERS for path in folder.glob(pattern))
    # In a library of several operators, each has a sample of its own.
    samples = {folder / f"{each.stem}_main.cpp" for each in folder.glob("*.asc")}
    samples.remove(folder / f"{interface.file_stem}_main.cpp")
    return {
        path.relative_to(folder).as_posix(): path.read_text("utf-8", "surrogateescape")
        for path in paths
        if path.suffix in SOURCE_SUFFIXES and path.is_file() and path not in samples
    }


def run_cpp(
    host: FuncOp, sources: Mapping[str, str], arguments: Mapping[str, Any], cores: int
) -> Execution:
    """Call `host` on a device with `cores` cores, in place wherever the operator allows it."""
    declared = Signature.of(host)
    call = Call.of(declared, arguments)
    signature, shape = call.signature, call.output_shape
    passed = [p for p in declared.given_inputs if p.name in arguments]
    # In the order in which the sample reads them.
    read: list[Attr | Input] = [*declared.given_attrs, *passed]
    operands: list[Array] = []
    for p in declared.given_inputs:
        given = np.shape(arguments[p.name]) if p in passed else None
        operands += [_type_record(p), _shape_record(given)]
    operands += [
        memory_bytes(np.asarray(arguments[p.name], dtype_of(p.element)), p.element) for p in read
    ]
    operands += map(_type_record, declared.outputs)
    records, results = _run_sample(build(sources), operands, cores)

    homes = {p.name: (signature.aliased_input(p) or p).name for p in signature.outputs}
    sizes = {p.name: p.element.size(arguments[p.name].size) for p in passed}
    sizes |= {homes[p.name]: math.prod(shape) * p.element.bytes for p in signature.outputs}
    # The sample allocates the tensors in this order, and skips the empty ones.
    recording = Recording(records, [(name, size) for name, size in sizes.items() if size])
    launched = (k for k in launched_kernels(host) if recording.kernel.startswith(kernel_name(k)))
    regions = recording.regions([each for kernel in launched for each in buffer_regions(kernel)])
    sizes |= recording.allocations
    events, ids = [*recording.cores.values()], [*recording.cores]
    trace = Trace(target_of(host), events, regions, sizes, [*homes.values()], ids)
    return Execution(_split(results, signature.outputs, shape), trace, read_faults(records))


def _type_record(tensor: Input | Output) -> Array:
    return np.array(tensor.element.name, "S8")


def _shape_record(shape: Shape | None) -> Array:
    """A `bcast_shape`, as C lays it out. The sample takes rank -1 for an absent input."""
    layout = np.dtype([("rank", np.int32), ("extents", np.int64, MAX_RANK)], align=True)
    extents = ((shape or ()) + (0,) * MAX_RANK)[:MAX_RANK]
    return np.array((-1 if shape is None else len(shape), extents), layout)


def _run_sample(program: Path, operands: list[Array], cores: int) -> tuple[str, Array]:
    """The trace's text, and the bytes of the outputs."""
    with tempfile.TemporaryDirectory(prefix="bcast-") as scratch:
        inputs, outputs, trace = (Path(scratch, name) for name in ("inputs", "outputs", "trace"))
        with inputs.open("wb") as stream:
            stream.writelines(operand.tobytes() for operand in operands)
        outputs.touch()
        trace.touch()
        settings = {"BCAST_CPU_CORES": str(cores), "BCAST_CPU_TRACE": str(trace)}
        # UBSan would otherwise report, and go on to succeed.
        environment = {"UBSAN_OPTIONS": "halt_on_error=1", **os.environ, **settings}
        ended = subprocess.run(
            [program, inputs, outputs],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        records = trace.read_text("utf-8", "replace")
        if ended.returncode != 0:
            lines = [*map(str, read_faults(records)), *excerpt(ended.stderr)]
            raise CheckError("\n  ".join([f"the program {_ending(ended.returncode)}:", *lines]))
        return records, np.fromfile(outputs, np.uint8)


def _ending(status: int) -> str:
    if status > 0:
        return f"exited with status {status}"
    hint = "CXXFLAGS='-g -fsanitize=address,undefined' may show where"
    return f"crashed ({signal.strsignal(-status)}; {hint})"


def _split(results: Array, outputs: list[Output], shape: Shape) -> dict[str, Array]:
    sizes = [math.prod(shape) * output.element.bytes for output in outputs]
    if results.size != sum(sizes):
        cause = f"the program gave {results.size} bytes of outputs, and {sum(sizes)} were expected"
        raise CheckError(cause)
    parts = np.split(results, np.cumsum(sizes)[:-1])
    return {
        output.name: part.view(dtype_of(output.element)).reshape(shape)
        for output, part in zip(outputs, parts, strict=True)
    }
