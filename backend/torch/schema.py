"""Describes an operator for PyTorch: its names there, its schemas, and what its binding needs."""

import keyword
import math
import re
from collections.abc import Container, Sequence

from bcast.backend.ascendc.scalars import cpp_type
from bcast.backend.identifiers import identifier_stem
from bcast.backend.project.interface import Interface
from bcast.backend.torch.runtime import description
from bcast.shapes.elements import F4E2M1, Kind
from bcast.shapes.signature import Attr, Input, Output, Signature
from bcast.support.errors import UsageError

# These are Python's keywords, and the names that a schema or `torch.ops` would misread.
_RESERVED = frozenset([*keyword.kwlist, "Ellipsis", "NoneType", "name", "self"])
_SCHEMA_TYPES = {Kind.FLOAT: "float", Kind.INT: "SymInt", Kind.BOOL: "bool"}


def operator_name(interface: Interface) -> str:
    """Returns the name that an operator has in PyTorch."""
    return f"{interface.stem}_op" if interface.stem in _RESERVED else interface.stem


def describe(interface: Interface, taken: Container[str]) -> description.OperatorSpec:
    """Returns the description from which the generated package registers the operator.

    It leaves out the form that fills its outputs if another operator has `taken` that name.
    """
    if interface.connection is not None:
        cause = f"'{interface.signature.name}' reaches other ranks, and has no binding for PyTorch"
        raise UsageError(cause, fix="leave '--emit torch' out, and call it through its C header")
    return _Describer(interface).operator(f"{operator_name(interface)}_out" not in taken)


class TorchNames:
    """Gives the parameters of an operator the names that they have in PyTorch."""

    def __init__(self, signature: Signature):
        self._taken = set(_RESERVED)
        # A view that the compiler adds must not change the name of an argument.
        in_order = dict.fromkeys([*signature.given, *signature.parameters])
        self.of = {p.name: self.new(p.name) for p in in_order}

    def new(self, wanted: str) -> str:
        name = identifier_stem(wanted)
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


class _Describer:
    def __init__(self, interface: Interface):
        self.interface, self.signature = interface, interface.signature
        self._namer = TorchNames(self.signature)
        self.names = self._namer.of
        self.inputs = tuple(map(self._input, self.signature.given_inputs))
        self.outputs = self._outputs()

    def operator(self, may_fill: bool) -> description.OperatorSpec:
        forms: dict[description.Form, bool] = {
            "": True,
            "_": any(output.in_place_of for output in self.outputs),
            "_out": may_fill,
        }
        return description.OperatorSpec(
            operator_name(self.interface),
            self.interface.stem,
            {form: self._schema(form) for form, exists in forms.items() if exists},
            self.inputs,
            tuple(map(self._attribute, self.signature.given_attrs)),
            self.outputs,
            self.interface.has_workspace,
            takes_strides=self.interface.strided is not None,
        )

    def _dtypes(self, tensor: Input | Output) -> tuple[str, ...]:
        elements = self.interface.elements(tensor)
        return tuple(description.PACKED_FP4 if each is F4E2M1 else each.numpy for each in elements)

    def _input(self, tensor: Input) -> description.InputSpec:
        name, dtypes = self.names[tensor.name], self._dtypes(tensor)
        is_optional = tensor.default is not None
        return description.InputSpec(name, dtypes, is_optional, tensor.is_list, tensor.scalar)

    def _attribute(self, attr: Attr) -> description.AttributeSpec:
        name = self.names[attr.name]
        if not attr.choices:
            c_type, shapes = cpp_type(attr.element.type), attr.name in self.signature.shape_attrs
            return description.AttributeSpec(name, c_type, attr.default, decides_shapes=shapes)
        default = None if attr.default is None else attr.choices[int(attr.default)]
        return description.AttributeSpec(name, "const char*", default, decides_shapes=True)

    def _outputs(self) -> tuple[description.OutputSpec, ...]:
        outputs, known = [], [each.dtypes for each in self.inputs]
        for output in self.signature.outputs:
            name, dtypes = self.names[output.name], self._dtypes(output)
            needs_argument = _count_rows([*known, dtypes]) > _count_rows(known)
            known.append(dtypes)
            shared = self.interface.aliased_input(output)
            in_place_of = None if shared is None else self.names[shared.name]
            argument = self._namer.new(f"{name}_dtype") if needs_argument else None
            outputs.append(description.OutputSpec(name, dtypes, in_place_of, argument))
        return tuple(outputs)

    def _schema(self, form: description.Form) -> str:
        """Returns the schema of a form. Its inputs and attributes are in the order that C has."""
        mutated = [p.in_place_of for p in self.outputs if form == "_" and p.in_place_of]
        filled = self.outputs if form == "_out" else ()
        brackets = "[]" * self.signature.has_lists
        arguments = [f"Tensor(b{n}!){brackets} {each.name}" for n, each in enumerate(filled)]
        for position, each in enumerate(self.inputs):
            mark = f"(a{position}!)" * (each.name in mutated)
            of = f"Tensor{mark}{'[]' * each.is_list}{'?' * each.is_optional}"
            may_be_left_out = all(later.is_optional for later in self.inputs[position:])
            arguments.append(f"{of} {each.name}{'=None' * may_be_left_out}")
        for attr in self.signature.given_attrs:
            # A required argument may follow one that has a default only if it is keyword-only.
            if attr.default is None and "*" not in arguments and any("=" in a for a in arguments):
                arguments.append("*")
            arguments.append(self._attribute_argument(attr))
        choosers = [
            f"ScalarType? {p.dtype_argument}=None"
            for p in self.outputs
            if p.dtype_argument and not filled
        ]
        if choosers and "*" not in arguments:
            arguments.append("*")
        arguments += choosers

        of = f"Tensor{brackets}"
        results = [of] * (len(self.outputs) - len(mutated) - len(filled))
        returns = of if len(results) == 1 else f"({', '.join(results)})"
        return f"({', '.join(arguments)}) -> {returns}"

    def _attribute_argument(self, attr: Attr) -> str:
        described = self._attribute(attr)
        of = "str" if attr.choices else _SCHEMA_TYPES[attr.element.kind]
        kinds = (p.derivation for p in self.signature.inputs if p.derivation)
        if any(attr.name in kind.axis_choices for kind in kinds):
            of = "int"  # An axis cannot be symbolic in a trace.
        if described.default is None:
            return f"{of} {described.name}"
        literal = _schema_literal(described.default)
        return f"{of} {described.name}={literal}" if literal else f"{of}? {described.name}=None"


def _count_rows(columns: Sequence[Sequence[str]]) -> int:
    """Returns how many instantiations can be told apart by the types of these tensors."""
    return len(set(zip(*columns, strict=True))) or 1


def _schema_literal(value: float | str) -> str | None:
    """Returns `value` as a default in a schema, or None if the schema syntax cannot express it."""
    if isinstance(value, str):
        return f'"{value}"' if re.fullmatch(r"[\w .+-]*", value, re.ASCII) else None
    return repr(value) if math.isfinite(value) and not 0 < abs(value) < 1e-300 else None
