"""Prints the struct that holds the tensors of one call, and derives them in the formula's order."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext

from bcast import shapes
from bcast.backend.identifiers import Namer, string_literal
from bcast.backend.project.extents import ExtentPrinter
from bcast.backend.project.interface import DENSE, Interface, shape_literal
from bcast.backend.project.merging import merge_tensors
from bcast.backend.writer import Writer
from bcast.shapes import views
from bcast.shapes.declared import is_named, variable_in
from bcast.shapes.extent_text import declared_extent
from bcast.shapes.extents import Symbol, symbols_in
from bcast.shapes.signature import Factor, Input, Output, Signature

CALL = "call"
"""Each C function has the struct in a variable of this name."""

_TYPES_IN_USE = "bcast_status", "bcast_shape", "bcast_tensor"
_ITEM_LETTERS = {":": ":", "None": "N", "...": "."}
_HEADERS: dict[type, str] = {
    **dict.fromkeys((views.Reduce, views.ReduceTo), "bcast/reductions.h"),
    **dict.fromkeys((views.Concat, views.Embed, views.Restrict, views.Assemble), "bcast/parts.h"),
}
"""This has the header that derives each kind of tensor, unless `host.h` does."""


class CallStruct:
    """Names the members of the struct, and prints it."""

    def __init__(self, interface: Interface):
        signature, self._merged_names = merge_tensors(interface.signatures)
        self._interface, self._signature = interface, signature
        self.name = f"{interface.stem}_call{interface.suffix}"
        namer = Namer(self.name, "frame", "workspace", *_TYPES_IN_USE, *interface.names.values())
        self._plain = [output for output in signature.outputs if output.into is None]
        self._members = {
            name: namer.name(name, "" if name.islower() else "tensor")
            for name in (*signature.input_named, *(output.name for output in self._plain))
        }
        self._stretches = {p: namer.name(p.name, "extents") for p in self._plain if p.stretch}
        self._product, self._shape = namer.name("product"), namer.name("broadcast")
        symbols = (each for p in signature.given_inputs for each in sorted(p.symbols, key=str))
        self._variables: dict[Symbol, str] = {
            each: namer.name(each.lstrip("*"), "axes" if each[0] == "*" else "extent")
            for each in dict.fromkeys(symbols)
            if isinstance(each, str)
        }
        self._attrs = [p.name for p in signature.given_attrs if p.name in signature.shape_attrs]
        self._given = [
            p for p in interface.operands if isinstance(p, Input) or p.name in self._attrs
        ]
        names = self._variables | {name: interface.names[name] for name in self._attrs}
        self._extents = ExtentPrinter(names, self._members, self._attrs)

    def tensor(self, tensor: Input | Output) -> str:
        """Returns the C++ for a `bcast::Tensor`. For an output, that is the one which it fills."""
        return f"{CALL}.{self._member(tensor)}"

    def tensors_of(self, signature: Signature) -> dict[str, str]:
        """Returns the same for each tensor of one instantiation, by its name there."""
        merged = self._merged_names[self._interface.signatures.index(signature)]
        members = {name: self._members[merged.get(name, name)] for name in signature.input_named}
        members |= {output.name: self._member(output) for output in self._signature.outputs}
        return {name: f"{CALL}.{member}" for name, member in members.items()}

    def frame_tensors(self, holder: str = f"{CALL}.") -> list[str]:
        """Returns pointers to the tensors of the whole operator's frame."""
        signature = self._signature
        tensors: list[Input | Output] = [p for p in signature.inputs if not p.is_viewed]
        return [f"&{holder}{self._member(p)}" for p in (*tensors, *signature.outputs)]

    def print_use(self, out: Writer) -> None:
        """Prints the statements with which a C function fills the struct."""
        out.line(f"{self.name} {CALL};")
        _check(out, f"{CALL}.Derive", *(self._interface.names[p.name] for p in self._given))

    def print(self, out: Writer) -> None:
        signature, interface = self._signature, self._interface
        out.comment("This holds the tensors of one call, and the names in their declared shapes.")
        with out.block(f"struct {self.name}", ";"):
            self._print_members(out)
            out.gap()
            out.comment("Checks the shapes of the inputs, and derives those of all other tensors.")
            of = DENSE if signature.has_lists else ""
            parameters = [interface.declaration(p, (), of) for p in self._given]
            out.listing("bcast_status Derive(", parameters, ")")
            with out.block():
                self._print_inputs(out)
                for tensor in signature.placement.in_order:
                    self._print_derived(out, tensor)
                self._print_broadcast(out)
                out.line("return BCAST_OK;")

    def _member(self, tensor: Input | Output) -> str:
        is_output = isinstance(tensor, Output)
        return self._members[self._signature.root_name(tensor) if is_output else tensor.name]

    def _print_members(self, out: Writer) -> None:
        signature = self._signature
        joined = {p.name for p in signature.inputs if isinstance(p.virtual, views.Concat)}
        texts = {p.name: p.text for p in signature.inputs}
        for each in signature.inputs:
            if isinstance(held := each.virtual, views.Temporary):
                texts[each.name] = texts[held.like] or held.like
        titled = {name: (texts.get(name) or name, each) for name, each in self._members.items()}
        groups: dict[str, Iterable[tuple[Symbol, str]]] = {
            "Variable": self._variables.items(),
            "Tensor": (each for name, each in titled.items() if name not in joined),
            "Joined": (each for name, each in titled.items() if name in joined),
            "Product": [(str(signature.product), self._product)] if signature.product else [],
        }
        for of, members in groups.items():
            if listed := [f"{member}{{{string_literal(str(name))}}}" for name, member in members]:
                out.listing(f"bcast::{of} ", listed, ";")
        if signature.product is not None:
            out.uses.includes.add("bcast/product.h")
            out.line("bcast::Frame frame;")
        if self._interface.has_workspace:
            out.uses.includes.add("bcast/workspace.h")
            out.line("bcast::Workspace workspace;")

    def _print_inputs(self, out: Writer) -> None:
        signature = self._signature
        for tensor in signature.given_inputs:
            given, member = self._interface.names[tensor.name], self._members[tensor.name]
            with _only_if(out, [f"{given} != nullptr"] * (tensor.default is not None)):
                if tensor.scalar:
                    _check(out, "bcast::MatchScalar", given, f"&{member}")
                else:
                    pattern = _braced(map(self._declared, tensor.shape))
                    _check(out, "bcast::Match", given, pattern, f"&{member}")
        for tensor in signature.given_inputs:
            self._print_formulas(out, tensor)
            if tensor.axes is not None:
                axes, member = _braced(axis or 0 for axis in tensor.axes), self._member(tensor)
                with _only_if(out, [f"{member}.isPresent"] * (tensor.default is not None)):
                    out.call("bcast::PlaceOnAxes", axes, f"&{member}")
        if (product := signature.product) is not None:
            factors = map(self._factor, product.factors)
            _check(out, "bcast::Multiply", *factors, f"&{self._product}")

    def _declared(self, item: int | str) -> str:
        if (bound := variable_in(item)) is None:
            return str(item) if isinstance(item, int) else string_literal(item)
        factor, name = self._extents.extent(bound[0]), self._variables[bound[1]]
        return name if bound[0] == 1 else _braced([factor, name])

    def _print_formulas(self, out: Writer, tensor: Input) -> None:
        """Prints a check of each extent that is declared as a formula of other extents."""
        required = (p for p in self._signature.given_inputs if p.default is None)
        member, spelled = self._member(tensor), shapes.trailing(tensor.shape)
        formulas = [each for each in spelled if is_named(each) and variable_in(each) is None]
        items = (variable_in(item) for p in required for item in p.shape) if formulas else ()
        always_bound = {each[1] for each in items if each}
        for axis, item in enumerate(spelled, -len(spelled)):
            if item in formulas:
                extent = declared_extent(item)
                unsure = dict.fromkeys(s for s in symbols_in(extent) if s not in always_bound)
                tests = [f"{self._variables[s]}.boundBy" for s in unsure if s in self._variables]
                with _only_if(out, [f"{member}.isPresent"] * (tensor.default is not None) + tests):
                    formula = string_literal(str(item)), self._extents.extent(extent)
                    _check(out, "bcast::CheckExtent", member, str(axis), *formula)

    def _factor(self, factor: Factor) -> str:
        stored = f"bcast::Factor{self._pointers(filter(None, (factor.tensor, factor.scale)))}"
        return f"{stored}.Transposed()" if factor.transposed else stored

    def _print_derived(self, out: Writer, tensor: Input) -> None:
        signature, result = self._signature, f"&{self._member(tensor)}"
        kind = tensor.virtual or (tensor.view and tensor.view.kind)
        if type(kind) in _HEADERS:
            out.uses.includes.add(_HEADERS[type(kind)])
        if isinstance(tensor.virtual, views.Temporary):
            like = self._members[tensor.virtual.like]
            out.call("workspace.Add", like, str(tensor.element.bytes), result)
        elif tensor.virtual is not None:
            _check(out, *self._virtual(tensor.virtual), result)
            if tensor.is_integer_sum:
                operand = self._members[tensor.depends_on[0]]
                _check(out, "bcast::CheckIntegerSum", operand, self._member(tensor))
        elif tensor.view is not None:
            source = self._members[tensor.view.source]
            function, *arguments = self._view(tensor.view.kind)
            # A view of an absent tensor stays absent.
            may_be_absent = tensor.name in signature.absent_with(signature.optional)
            with _only_if(out, [f"{source}.isPresent"] * may_be_absent):
                _check(out, f"bcast::{function}", source, *arguments, result)

    def _virtual(self, kind: views.Virtual) -> tuple[str, ...]:
        match kind:
            case views.Computed(like):
                return "bcast::Computed", self._pointers(like)
            case views.Concat(parts, axis):
                return "bcast::Concat", self._pointers(parts), self._axis(axis)
            case views.Empty(formula):
                return "bcast::Empty", *self._shape_formula(formula)
        assert isinstance(kind, views.Reduction)
        operand = self._members[kind.operand]
        combiner = _braced([string_literal(kind.combiner)] if views.needs_elements(kind) else [])
        if isinstance(kind, views.ReduceTo):
            return "bcast::ReduceTo", operand, self._members[kind.like], combiner
        if kind.axes is None:
            return "bcast::ReduceAll", operand, combiner
        return "bcast::Reduce", operand, _braced(map(self._axis, kind.axes)), combiner

    def _view(self, kind: views.ViewKind) -> tuple[str, ...]:
        """Returns the library's function for a view, and its arguments after the source."""
        members, extents, placement = self._members, self._extents, self._signature.placement
        match kind:
            case views.Split(parts, part, axis, ()):
                return "Split", self._axis(axis), str(parts), str(part)
            case views.Split(_, part, axis, sizes):
                return "SplitInto", self._axis(axis), _braced(map(extents.extent, sizes)), str(part)
            case views.Slice(axis, start, stop, step):
                return "Slice", self._axis(axis), *map(extents.bound, (start, stop)), str(step)
            case views.Select(axis, index):
                return "Select", self._axis(axis), extents.bound(index)
            case views.Squeeze(axis) | views.Unsqueeze(axis):
                return type(kind).__name__, self._axis(axis)
            case views.Subscript(items):
                return "Subscript", string_literal("".join(map(_ITEM_LETTERS.__getitem__, items)))
            case views.Along(axis, ()):
                others = [members[name] for name in placement.along_reference]
                return "Along", self._axis(axis), _braced(self._with_product(others))
            case views.Along(axis, like):
                return "Along", self._axis(axis), self._pointers(like)
            case views.Permute(order):
                return "Permute", _braced(order)
            case views.Transpose(axis, other_axis):
                return "Transpose", self._axis(axis), self._axis(other_axis)
            case views.Reshape(formula):
                return "Reshape", *self._shape_formula(formula)
            case views.ReshapeAs(like):
                return "Reshape", f"{members[like]}.shape", "{}"
            case views.BroadcastTo(like):
                return "BroadcastTo", members[like]
            case views.Embed(whole, part):
                return "Embed", members[whole], str(part)
            case views.Restrict(mask, part):
                whole = placement.lineage(mask)[-1].name
                return "Restrict", members[mask], members[whole], str(part)
            case views.Assemble(values, parts):
                return "Assemble", self._pointers(values), self._pointers(parts)
        assert isinstance(kind, views.Remote)
        return ("Remote",)

    def _print_broadcast(self, out: Writer) -> None:
        """Prints the broadcast of the operands, whose shape the outputs have by default."""
        signature, plain = self._signature, [self._members[p.name] for p in self._plain]
        operands = tuple(p.name for p in signature.operands)
        is_checked = any(p.virtual == views.Computed(operands) for p in signature.inputs)
        if not plain and (len(operands) < 2 or is_checked):
            return
        for output, name in self._stretches.items():
            fields = string_literal(output.name), shape_literal(output.stretch)
            out.call(f"const bcast::Tensor {name}", *fields)
        if not plain:
            out.line(f"bcast_shape {self._shape};")
        shape = f"{plain[0]}.shape" if plain else self._shape
        listed = self._with_product([*self._stretches.values(), *map(self._members.get, operands)])
        _check(out, "bcast::BroadcastOperands", _braced(listed), f"&{shape}")
        for name in plain[1:]:
            out.line(f"{name}.shape = {shape};")
        if signature.product is not None:
            _check(out, "frame.Find", self._product, _braced(self.frame_tensors("")))

    def _with_product(self, members: Iterable[object]) -> Iterator[str]:
        """Yields pointers. The product comes first, so that a mismatch is blamed on an input."""
        product = [] if self._signature.product is None else [self._product]
        return (f"&{each}" for each in (*product, *members))

    def _pointers(self, names: Iterable[str]) -> str:
        return _braced(f"&{self._members[name]}" for name in names)

    def _axis(self, axis: views.AxisChoice) -> str:
        return self._interface.names[axis] if isinstance(axis, str) else self._extents.extent(axis)

    def _shape_formula(self, formula: views.ShapeFormula) -> tuple[str, str]:
        leading = [f"{self._variables[each]}.axes" for each in formula if isinstance(each, str)]
        extents = (self._extents.extent(each) for each in formula if not isinstance(each, str))
        return leading[0] if leading else "{}", _braced(extents)


def _braced(items: Iterable[object]) -> str:
    return f"{{{', '.join(map(str, items))}}}"


def _check(out: Writer, function: str, *arguments: str) -> None:
    out.listing(f"BCAST_TRY({function}(", arguments, "));")


def _only_if(out: Writer, conditions: list[str]) -> AbstractContextManager[None]:
    return out.block(f"if ({' && '.join(conditions)})") if conditions else nullcontext()
