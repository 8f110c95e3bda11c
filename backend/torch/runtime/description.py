"""Describes an operator's interface as plain data, with the names of its PyTorch schema."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

PACKED_FP4 = "float4_e2m1fn_x2"

Form = Literal["", "_", "_out"]
"""The form with this suffix returns its outputs, updates inputs, or fills given tensors."""


@dataclass(frozen=True)
class InputSpec:
    """Describes an input tensor, or a list of them."""

    name: str
    dtypes: tuple[str, ...]
    """This holds PyTorch's name for the tensor's type in each instantiation."""
    is_optional: bool = False
    is_list: bool = False
    is_scalar: bool = False


@dataclass(frozen=True)
class AttributeSpec:
    """Describes a scalar or string attribute."""

    name: str
    c_type: str
    default: float | str | None = None
    decides_shapes: bool = False
    """If false, no output's shape depends on it, and nor does the size of the workspace."""


@dataclass(frozen=True)
class OutputSpec:
    """Describes an output. `in_place_of` names the input that it may overwrite."""

    name: str
    dtypes: tuple[str, ...]
    in_place_of: str | None = None
    dtype_argument: str | None = None
    """If the inputs do not determine the output's type, this argument chooses it."""


@dataclass(frozen=True)
class OperatorSpec:
    """Describes one operator, with all that its binding needs."""

    name: str
    symbol: str
    """The names of the operator's C functions start with this."""
    schemas: Mapping[Form, str]
    inputs: tuple[InputSpec, ...]
    attributes: tuple[AttributeSpec, ...]
    outputs: tuple[OutputSpec, ...]
    has_workspace: bool = False
    takes_strides: bool = False

    @property
    def has_lists(self) -> bool:
        return any(each.is_list for each in self.inputs)

    def written_in(self, form: Form) -> dict[OutputSpec, str]:
        """Maps each output that the form does not return to the argument that it is written to."""
        if form == "_out":
            return {each: each.name for each in self.outputs}
        return {each: each.in_place_of for each in self.outputs if form and each.in_place_of}
