"""Prints a fused formula as `.bcast` source, which is all that the compiler is given.

So the source that `explain` shows is what runs, and equal groups are found by their equal text.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile
from operator import attrgetter

from torch import fx

from bcast.pytorch.indexing import Extents
from bcast.pytorch.operators import COPIES, attribute_kind
from bcast.pytorch.sizes import GraphSizes
from bcast.pytorch.tensors import GraphTensor, operator_name
from bcast.pytorch.terms import (
    AttributeTerm,
    FormulaTerm,
    FusedFormula,
    JoinTerm,
    LoadTerm,
    MapTerm,
    ReduceTerm,
)
from bcast.pytorch.windows import DenseWindow
from bcast.shapes.extents import Extent, Polynomial, exact_quotient, symbol
from bcast.shapes.layout import IndexSpan

_LONGEST_INLINED = 44
_MOST_OPERATORS_IN_A_NAME = 4
_SLOT = re.compile(r"(?P<before>^|\(|, )?\{(?P<number>\d+)\}(?P<after>(?=$|\)|,))?")


@dataclass(frozen=True)
class SourceInput:
    """The kernel takes this window of a tensor, in this `shape`, which may have further ones."""

    name: str
    tensor: GraphTensor
    start: Extent
    shape: Extents


@dataclass
class _Printed:
    text: str
    rank: int


class FormulaSource:
    """Holds the source of a formula, and what a call passes for each of its parameters.

    `in_place` maps a result to the tensor whose memory it takes.
    """

    def __init__(
        self, formula: FusedFormula, sizes: GraphSizes, in_place: Mapping[GraphTensor, fx.Node]
    ):
        self.formula, self.in_place, self._sizes = formula, in_place, sizes
        self._inputs: dict[tuple[GraphTensor, DenseWindow], SourceInput] = {}
        self.attributes: dict[Extent | fx.Node, str] = {}
        self._extent_names: dict[tuple[int | None, Extent], str] = {}
        self._declarations: list[str] = []
        self._statements: list[str] = []
        self._printed: dict[FormulaTerm, _Printed] = {}
        self._named: dict[str, str] = {}
        for load in formula.loads:
            self._declare(load)
        self._print()

    @property
    def inputs(self) -> list[SourceInput]:
        return [*self._inputs.values()]

    def replaced_by(self, result: GraphTensor) -> SourceInput | None:
        """Returns the input whose memory a result takes, if the kernel also reads that."""
        return next((e for e in self.inputs if e.tensor.node is self.in_place.get(result)), None)

    @cached_property
    def name(self) -> str:
        """Returns a name that is made of the first operators in the formula."""
        names = [
            str(operator_name(each.node))
            for each in sorted(self.formula.computed, key=attrgetter("node"))
        ]
        telling = [each for each in names if each not in COPIES] or ["copy"]
        words = [*dict.fromkeys(each.strip("_") for each in telling)][:_MOST_OPERATORS_IN_A_NAME]
        return "_".join(["fused", *words])

    def text(self, name: str | None = None) -> str:
        """Returns the whole operator."""
        lines = [*self._declarations, "", *self._statements]
        body = "".join(f"  {each}".rstrip() + "\n" for each in lines)
        return f"op {name or self.name} {{\n{body}}}\n"

    def _declare(self, load: LoadTerm) -> None:
        if (key := (load.tensor, window := load.part.window)) in self._inputs:
            return
        axes = [*zip(window.axes, window.shape, strict=True)]
        if _is_aligned(window):
            # The declaration then has the axes along which the input is broadcast.
            extents, rank = dict(axes), len(self.formula.frame)
            is_replaced = load.tensor.node in self.in_place.values()
            own = range(0 if is_replaced else min(_frame_axes(window), default=rank), rank)
            axes = [(axis, extents.get(axis, 1)) for axis in own]
        name = f"x{len(self._inputs)}"
        self._inputs[key] = SourceInput(name, load.tensor, window.start, tuple(n for _, n in axes))
        shape = ", ".join(self._declared_extent(*each) for each in axes)
        self._declarations.append(f"in   {name} : {load.tensor.element.name}[{shape}]")

    def _declared_extent(self, axis: int | None, extent: Extent) -> str:
        """Names a symbolic extent. In the language, a name belongs to one axis."""
        if isinstance(extent, int):
            return str(extent)
        if (spelled := self._in_names(axis, extent)) is None:
            factor = math.gcd(*(n for _, n in extent.terms))
            name = self._extent_names[axis, extent // factor] = f"N{len(self._extent_names)}"
            spelled = factor * symbol(name)
        return str(spelled)

    def _in_names(self, axis: int | None, extent: Extent) -> Extent | None:
        """Returns an extent in terms of the names that the inputs give to this axis, if it can."""
        spelled: Extent = 0
        for (own, known), name in self._extent_names.items():
            if own == axis and isinstance(known, Polynomial) and isinstance(extent, Polynomial):
                monomial, factor = known.terms[0]
                if times := exact_quotient(dict(extent.terms).get(monomial, 0), factor):
                    spelled, extent = spelled + times * symbol(name), extent - times * known
        return spelled + extent if isinstance(extent, int) else None

    def _extent(self, axis: int | None, extent: Extent) -> str:
        spelled = self._in_names(axis, extent)
        return self._attribute(extent) if spelled is None else str(spelled)

    def _attribute(self, value: Extent | fx.Node) -> str:
        if value not in self.attributes:
            self.attributes[value] = name = f"a{len(self.attributes)}"
            kind = str(attribute_kind(value).name).lower() if isinstance(value, fx.Node) else "int"
            self._declarations.append(f"attr {name} : {kind}")
        return self.attributes[value]

    def _shape(self, shape: Extents) -> str:
        return f"[{', '.join(self._extent(*each) for each in enumerate(shape))}]"

    def _print(self) -> None:
        formula, outputs = self.formula, dict[FormulaTerm, str]()
        names = {tensor: f"y{n}" for n, tensor in enumerate(formula.results)}
        uses = Counter(formula.results.values())
        for term in formula.terms:
            for n, operand in enumerate(term.operands):
                uses[operand] += term.template.count(f"{{{n}}}") if isinstance(term, MapTerm) else 1
        for tensor, term in formula.results.items():
            if uses[term] == 1:
                outputs[term] = names[tensor]
        for term in formula.terms:
            printed = self._printed[term] = self._expression(term)
            is_shared = uses[term] > 1 or len(printed.text) > _LONGEST_INLINED
            if is_shared and term not in outputs and not printed.text.isidentifier():
                printed.text = self._name(printed.text)
        declarations = []
        for tensor, term in formula.results.items():
            self._statements.append(f"{names[tensor]} = {self._printed[term].text}")
            declared = f"{tensor.element.name}{self._shape(formula.shapes[tensor])}"
            in_place = f" inplace {replaced.name}" if (replaced := self.replaced_by(tensor)) else ""
            declarations.append(f"out  {names[tensor]} : {declared}{in_place}")
        self._declarations += declarations

    def _name(self, text: str) -> str:
        if text not in self._named:
            self._named[text] = name = f"t{len(self._named)}"
            self._statements.append(f"{name} = {text}")
        return self._named[text]

    def _expression(self, term: FormulaTerm) -> _Printed:
        rank = len(self.formula.frame)
        match term:
            case AttributeTerm():
                return _Printed(self._attribute(term.node), 0)
            case LoadTerm():
                return self._load(term)
            case MapTerm():
                operands = [self._printed[each] for each in term.operands]
                text = _filled(term.template, [each.text for each in operands])
                return _Printed(text, max((each.rank for each in operands), default=0))
            case ReduceTerm():
                axes = tuple(n for n, each in enumerate(self.formula.axes) if each.is_reduced)
                operand = self._in_shape(term.operands[0], self.formula.frame)
                return _Printed(term.template.format(operand, axes if axes[1:] else axes[0]), rank)
        assert isinstance(term, JoinTerm)
        shapes = ((*term.shape[: term.axis], n, *term.shape[term.axis + 1 :]) for n in term.lengths)
        parts = map(self._in_shape, term.operands, shapes)
        listed = ", ".join(self._name(e) if len(e) > _LONGEST_INLINED else e for e in parts)
        return _Printed(f"concat([{listed}], axis={term.axis})", rank)

    def _in_shape(self, term: FormulaTerm, shape: Extents) -> str:
        printed = self._printed[term]
        if (term.shape, printed.rank) == (shape, len(shape)):
            return printed.text
        return f"broadcast_to({printed.text}, {self._shape(shape)})"

    def _load(self, load: LoadTerm) -> _Printed:
        window, spans = load.part
        given, rank = self._inputs[load.tensor, window], len(self.formula.frame)
        items = {
            axis: self._item(axis, extent, span)
            for axis, extent, span in zip(window.axes, window.shape, spans, strict=True)
        }
        axes = _frame_axes(window)
        own = range(min(axes, default=rank), rank)
        if _is_aligned(window):
            own = range(rank - len(given.shape), rank)
            return _Printed(_indexed(given.name, [items.get(n, ":") for n in own]), len(own))
        text = _indexed(given.name, [*items.values()])
        if axes != sorted(axes):
            text = f"permute({text}, {[axes.index(each) for each in sorted(axes)]})"
        return _Printed(_indexed(text, [":" if n in axes else "None" for n in own]), len(own))

    def _item(self, axis: int | None, extent: Extent, span: IndexSpan) -> str:
        start, length, step = span
        if axis is None:
            return self._extent(axis, start)
        stop = start + (length - 1) * step + 1
        first = "" if start == 0 else self._extent(axis, start)
        is_open = self._sizes.is_at_most(extent, stop + step - 1)
        return f"{first}:{'' if is_open else self._extent(axis, stop)}" + f":{step}" * (step > 1)


def _is_aligned(window: DenseWindow) -> bool:
    """Tells whether the window's axes are some of the frame's, in their order."""
    return [*window.axes] == sorted(_frame_axes(window))


def _frame_axes(window: DenseWindow) -> list[int]:
    return [each for each in window.axes if each is not None]


def _indexed(text: str, items: list[str]) -> str:
    if items[:2] == [":", ":"] and items[-1] != ":":
        items = ["...", *dropwhile(":".__eq__, items)]
    while items and items[-1] == ":":
        items.pop()
    return f"{text}[{', '.join(items)}]" if items else text


def _filled(template: str, operands: Sequence[str]) -> str:
    """Fills a template, with brackets round an operand whose own operators could bind less."""

    def fill(slot: re.Match[str]) -> str:
        text = operands[int(slot["number"])]
        is_argument = slot["before"] is not None and slot["after"] is not None
        return (slot["before"] or "") + (text if is_argument or _is_atom(text) else f"({text})")

    return _SLOT.sub(fill, template)


def _is_atom(text: str) -> bool:
    """Tells whether an expression has no operator outside its brackets."""
    depth = 0
    for char in text:
        depth += (char in "([") - (char in ")]")
        if depth == 0 and char in " -~":
            return False
    return True
