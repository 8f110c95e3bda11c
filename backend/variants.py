"""An operator in each of its types, and the kernels that those variants can share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects.func import FuncOp

from bcast.backend.ascendc import kernel_text
from bcast.backend.identifiers import Namer
from bcast.backend.launch import Entry, launched_kernels
from bcast.dialects.elements import BF16, F16, Element
from bcast.dialects.signature import Signature

_GENERIC_NAME = re.compile(r"(?<![^\W_])T(?![^\W_])")


@dataclass(frozen=True)
class Variant:
    host: FuncOp
    types: tuple[str, ...] = ()
    """The value of each type variable that was left open."""
    ascendc: str | None = None
    """Its kernels on their own, if they have been printed already."""

    @cached_property
    def signature(self) -> Signature:
        return Signature.of(self.host)

    @property
    def narrow_float(self) -> Element | None:
        """f16 or bf16, if its tensors have just one of the two."""
        found = {p.element for p in self.signature.parameters} & {F16, BF16}
        return found.pop() if len(found) == 1 else None


def share_kernels(variants: Sequence[Variant]) -> dict[FuncOp, Entry]:
    """What is printed for each kernel.

    Kernels share an entry if their text is the same, or is the same with `T` for f16 and bf16.
    """
    if len(variants) == 1:
        return {kernel: Entry(kernel) for kernel in launched_kernels(variants[0].host)}
    groups: dict[tuple[str, bool], list[tuple[Variant, FuncOp]]] = {}
    for variant in variants:
        for kernel in launched_kernels(variant.host):
            groups.setdefault(_likeness(kernel, variant.narrow_float), []).append((variant, kernel))

    entries, namers = dict[FuncOp, Entry](), dict[str, Namer]()
    for (_, may_be_template), members in groups.items():
        first, kernel = members[0]
        is_template = may_be_template and len({each.narrow_float for each, _ in members}) > 1
        generic = first.narrow_float if is_template else None
        label = "_".join("b16" if generic and of == generic.name else of for of in first.types)
        suffix = namers.setdefault(kernel.sym_name.data, Namer()).name(f"in_{label}")
        entry = Entry(kernel, suffix.removeprefix("in"), generic)
        entries |= {each: entry for _, each in members}
    return entries


def _likeness(kernel: FuncOp, narrow_float: Element | None) -> tuple[str, bool]:
    """Its text, and whether that has `T` for `narrow_float`."""
    plain = kernel_text(kernel)
    as_template = Entry(kernel, generic=narrow_float)
    if as_template.respell(plain) == plain or _GENERIC_NAME.search(plain):
        return plain, False
    # A type in the operator's own name would be respelled too.
    if as_template.respell(as_template.name) != as_template.name:
        return plain, False
    return as_template.respell(plain), True
