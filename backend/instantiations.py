"""Finds the kernels that the instantiations of an operator can share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects.func import FuncOp

from bcast.backend.ascendc.file import kernel_text
from bcast.backend.ascendc.launch import KernelEntry, launched_kernels
from bcast.backend.ascendc.spelling import Spelling
from bcast.backend.identifiers import Namer
from bcast.dialects.bcast.signature import read_signature
from bcast.shapes.elements import BF16, F16, Element
from bcast.shapes.signature import Signature


@dataclass(frozen=True)
class Instantiation:
    """Holds an operator that is compiled for one choice of its type variables."""

    host: FuncOp
    types: tuple[str, ...] = ()
    """These are the values of the type variables that `--dtype` did not fix."""
    ascendc: str | None = None
    """This is the `.asc` text of this instantiation alone, if it is already printed."""
    strided: "Instantiation | None" = None
    """This is the same operator, compiled for tensors with any strides."""

    @cached_property
    def signature(self) -> Signature:
        return read_signature(self.host)

    @property
    def labels(self) -> tuple[str, ...]:
        """Returns the words that tell its functions from the operator's others."""
        return (*self.types, "strided") if self.signature.is_strided else self.types

    @property
    def narrow_float(self) -> Element | None:
        """Returns f16 or bf16 if the parameters have exactly one of the two, and otherwise None."""
        found = {p.element for p in self.signature.parameters} & {F16, BF16}
        return found.pop() if len(found) == 1 else None


def share_kernels(instantiations: Sequence[Instantiation]) -> dict[FuncOp, KernelEntry]:
    """Maps each kernel of `instantiations` to the entry that is printed for it.

    Kernels share an entry if they print alike, either as they are or as templates on f16 and bf16.
    """
    if len(instantiations) == 1:
        (only,) = instantiations
        suffix = "".join(f"_{label}" for label in only.labels) * only.signature.is_strided
        return {kernel: KernelEntry(kernel, suffix) for kernel in launched_kernels(only.host)}
    groups: dict[tuple[str, bool], list[tuple[Instantiation, FuncOp]]] = {}
    for instantiation in instantiations:
        for kernel in launched_kernels(instantiation.host):
            key = _sharing_key(kernel, instantiation.narrow_float)
            groups.setdefault(key, []).append((instantiation, kernel))

    entries, namers = dict[FuncOp, KernelEntry](), dict[str, Namer]()
    for (_, may_be_template), members in groups.items():
        first, kernel = members[0]
        is_template = may_be_template and len({each.narrow_float for each, _ in members}) > 1
        generic = first.narrow_float if is_template else None
        label = "_".join("b16" if generic and of == generic.name else of for of in first.labels)
        suffix = namers.setdefault(kernel.sym_name.data, Namer()).name(f"in_{label}")
        entry = KernelEntry(kernel, suffix.removeprefix("in"), generic)
        entries |= {each: entry for _, each in members}
    return entries


def _sharing_key(kernel: FuncOp, narrow_float: Element | None) -> tuple[str, bool]:
    """Returns the kernel's text, and whether that is a template on `narrow_float`."""
    is_template = Spelling(narrow_float).is_generic_in(kernel)
    entry = KernelEntry(kernel, generic=narrow_float if is_template else None)
    return kernel_text(entry), is_template


def strided_of(instantiations: Sequence[Instantiation]) -> list[Instantiation]:
    """Returns the strided form of each instantiation, or nothing unless all have one."""
    found = [each.strided for each in instantiations if each.strided is not None]
    return found if len(found) == len(instantiations) else []
