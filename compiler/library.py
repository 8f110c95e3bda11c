"""Compiles the instantiations of operators, and gathers them into the files of one library."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from bcast.backend.instantiations import Instantiation
from bcast.backend.project import Project
from bcast.backend.project.interface import STRIDED_FILES, Interface
from bcast.compiler.kernel import Kernel, has_formula, report_files
from bcast.compiler.loading import is_mlir, load_module, named_operators, operators
from bcast.dialects.registry import full_context
from bcast.frontend.language.parser import parse
from bcast.shapes.signature import Signature
from bcast.support.errors import BcastError, InputError, UsageError
from bcast.support.folders import is_as_written
from bcast.support.limits import MOST_TYPE_CHOICES
from bcast.support.source import Source

TypeVariables = Mapping[str, Sequence[str]]
"""This maps each type variable to the types that it lists, with the default first."""


@dataclass(frozen=True)
class Operator:
    """Holds one operator, compiled for each choice of its types."""

    kernels: list[tuple[Mapping[str, str], Kernel]]
    """Each kernel comes with its types for the unfixed variables. The defaults come first."""
    instantiations: list[Instantiation]
    strided: "Operator | None" = None
    """This is the same operator for tensors with any strides, if it has such kernels."""

    @staticmethod
    def of(kernel: Kernel) -> "Operator":
        """Returns the operator that has only this choice of types."""
        (host,) = operators(kernel.module)
        return Operator([({}, kernel)], [Instantiation(host, ascendc=kernel.ascendc)])

    @property
    def may_be_strided(self) -> bool:
        """Tells whether these are dense kernels whose formula can also give strided ones."""
        signature = self.instantiations[0].signature
        is_excluded = signature.is_strided or signature.why_only_dense
        return not is_excluded and has_formula(self.kernels[0][1])

    def with_strided(self, strided: "Operator") -> "Operator":
        """Returns the operator with those kernels for `<op>_launch_strided`."""
        pairs = zip(self.instantiations, strided.instantiations, strict=True)
        return Operator(self.kernels, [replace(ours, strided=it) for ours, it in pairs], strided)


def declared_operators(source: Source) -> dict[str, TypeVariables]:
    """Returns the type variables of each operator in `source`, by the operator's name."""
    with source.quoted_in_errors():
        if not is_mlir(source) and (ops := parse(source)):
            return {
                op.name.text: {
                    variable.name.text: [choice.text for choice in variable.choices]
                    for variable in op.type_variables
                }
                for op in ops
            }
        module = load_module(full_context(), source, None, {})
        return {name: {} for name in named_operators(module)}


def compile_all_types(
    compile_one: Callable[[Mapping[str, str]], Kernel],
    variables: TypeVariables,
    fixed: Mapping[str, str],
) -> Operator:
    """Compiles each combination of the variables that are not in `fixed`, where "" is the first."""
    unfixed = [
        name
        for position, name in enumerate(variables)
        if name not in fixed and not (position == 0 and "" in fixed)
    ]
    if (count := math.prod(len(set(variables[name])) for name in unfixed)) > MOST_TYPE_CHOICES:
        cause = f"the type variables make {count:,} choices, and the limit is {MOST_TYPE_CHOICES:,}"
        raise InputError(cause, fix="fix some of them with --dtype")
    kernels: list[tuple[Mapping[str, str], Kernel]] = []
    instantiations: dict[object, Instantiation] = {}
    for types in product(*(dict.fromkeys(variables[name]) for name in unfixed)):
        chosen = dict(zip(unfixed, types, strict=True))
        try:
            kernel = compile_one({**fixed, **chosen})
        except BcastError as error:
            if kernels:
                shown = ", ".join(f"{name}={of}" for name, of in chosen.items())
                error.cause += f" (with {shown}; --dtype compiles fewer types)"
            raise
        (host,) = operators(kernel.module)
        instantiation = Instantiation(host, types, kernel.ascendc)
        # A call selects an instantiation by its tensors' types alone, so a variable that no tensor
        # has keeps its default.
        elements = tuple(p.element for p in instantiation.signature.parameters)
        if instantiations.setdefault(elements, instantiation) is instantiation:
            kernels.append((chosen, kernel))
    return Operator(kernels, list(instantiations.values()))


def is_in_project(folder: Path, op: str, strided: bool = False) -> bool:
    """Tells whether the project in `folder` has the dense or strided kernels of operator `op`."""
    file = Path(Interface(Signature(op, ())).kernel_file)
    return (folder / file.with_stem(file.stem + STRIDED_FILES * strided)).is_file()


def has_edited_strided_kernels(folder: Path, op: str) -> bool:
    """Tells whether the files for `op` on strided tensors may differ from what bcast wrote."""
    stem = Path(Interface(Signature(op, ())).kernel_file).stem + STRIDED_FILES
    return not all(is_as_written(folder, each.name) for each in folder.glob(f"{stem}[._]*"))


def library_files(
    compiled: Sequence[Operator], name: str | None = None, emit: str | None = None
) -> dict[str, str]:
    """Returns the text of each file that `bcast compile` writes, by its relative path.

    `emit` is "kernel" or "torch", as the option is. The formulas are not among the files.
    """
    project = Project([operator.instantiations for operator in compiled], name)
    for op in (each.signature.name for each in project.operators if each.signature.is_strided):
        raise UsageError(f"'{op}' has only strided kernels", fix="compile its formula instead")
    if emit == "kernel":
        return project.kernel_sources()
    files = project.sources()
    if emit == "torch":
        from bcast.backend.torch import package_sources

        files |= package_sources(project)
    for interface, operator in zip(project.operators, compiled, strict=True):
        _, default = operator.kernels[0]
        for file, text in report_files(default).items():
            files[project.own_file(interface, file)] = text
    return files
