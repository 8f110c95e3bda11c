"""Lowers the operators in a module that may be another compiler's, each whole or not at all.

Each is lowered as a copy, in a module of its own. The caller's module is first touched when every
outcome is known.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from xdsl.dialects.builtin import DictionaryAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from bcast.backend.ascendc import print_ascendc, print_entries
from bcast.backend.launch import Entry
from bcast.compiler.loading import needed_by, operators, symbol_of, symbols_in
from bcast.dialects import ub
from bcast.dialects.foreign.calls import callee, is_private
from bcast.dialects.locations import error_at
from bcast.dialects.records import VARIANT_OF
from bcast.dialects.verification import verify
from bcast.passes.base import kernel_functions, tensor_functions
from bcast.support.errors import BcastError

SKIPPED = "bcast.skipped"
"""On a module: for each function that the pipeline left as it was, the cause."""


@dataclass
class _Unit:
    """What stands or falls together."""

    own: list[FuncOp]
    """The functions that lowering replaces, with the operator first."""
    helpers: list[FuncOp] = field(default_factory=list)
    """Those that a formula calls. They become part of it."""
    lowered: list[Operation] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.own[0].sym_name.data


def lower_each(
    module: ModuleOp, settings: ModuleOp, lower: Callable[[ModuleOp, int, int], None]
) -> dict[str, BcastError]:
    """Returns why each function that stays does. `module` takes the attributes of `settings`.

    `lower` takes an operator's own module, its number, and the number of operators.
    """
    units, skipped = _units(module), dict[str, BcastError]()
    taken = {symbol_of(op) for op in module.ops}
    for number, unit in enumerate(units):
        try:
            alone = _copy(unit, module, settings)
            lower(alone, number, len(units))
            verify(alone)
            borrowed = {symbol_of(each) for each in unit.helpers}
            unit.lowered = [op for op in alone.ops if symbol_of(op) not in borrowed]
            _claim_names(unit, taken)
        except BcastError as error:
            if len(units) == 1 and len(module.ops) == len(unit.own) + len(unit.helpers):
                raise
            skipped[unit.name] = error
    done = [unit for unit in units if unit.name not in skipped]
    _keep_what_is_called(module, done, skipped)

    for unit in done:
        for op in unit.lowered:
            op.detach()
        last = max(unit.own, key=module.body.block.get_operation_index)
        Rewriter.insert_op(unit.lowered, InsertPoint.before(last))
        for func in unit.own:
            Rewriter.erase_op(func)
    _erase_unused({each for unit in done for each in unit.helpers if is_private(each)}, module)
    module.attributes |= settings.attributes
    _record(skipped, module)
    return skipped


def print_compiled(module: ModuleOp) -> str:
    """The kernels as AscendC. A formula may stand beside them only if it was skipped."""
    skipped = module.attributes.get(SKIPPED)
    if not isinstance(skipped, DictionaryAttr) or any(
        symbol_of(func) not in skipped.data for func in _formulas(module)
    ):
        return print_ascendc(module)
    if not (kernels := ub.kernels(module)):
        raise error_at(module, "every function was skipped, so there is no kernel to print")
    return print_entries(list(map(Entry, kernels)))


def _formulas(module: ModuleOp) -> list[FuncOp]:
    """Those that are not merely part of another."""
    formulas = [func for func in tensor_functions(module) if VARIANT_OF not in func.attributes]
    called = {callee(op) for func in formulas for op in func.walk() if callee(op) is not func}
    return [func for func in formulas if not (is_private(func) and func in called)]


def _units(module: ModuleOp) -> list[_Unit]:
    formulas, on_tensors = _formulas(module), tensor_functions(module)
    units = [_Unit([func], needed_by(func)[1:]) for func in formulas]
    hosts = [func for func in operators(module) if func not in on_tensors]
    variants = [func for func in on_tensors if VARIANT_OF in func.attributes]
    begun: list[_Unit] = []
    for root in (*hosts, *variants, *kernel_functions(module)):
        if any(root in unit.own for unit in (*units, *begun)):
            continue
        own = needed_by(root)
        # Two hosts may launch one kernel.
        for other in [unit for unit in begun if not set(own).isdisjoint(unit.own)]:
            begun.remove(other)
            own = list(dict.fromkeys([*other.own, *own]))
        begun.append(_Unit(own))
    owned = {func for unit in begun for func in unit.own}
    return [*(unit for unit in units if unit.own[0] not in owned), *begun]


def _copy(unit: _Unit, module: ModuleOp, settings: ModuleOp) -> ModuleOp:
    copies = {func: func.clone() for func in (*unit.own, *unit.helpers)}
    for helper in unit.helpers:
        # So that it goes once it is inlined, and is not lowered too.
        copies[helper].sym_visibility = StringAttr("private")
    ordered = sorted(copies, key=module.body.block.get_operation_index)
    alone = ModuleOp([copies[func] for func in ordered], dict(settings.attributes))
    alone.location = module.location
    return alone


def _claim_names(unit: _Unit, taken: set[str | None]) -> None:
    new = {symbol_of(op) for op in unit.lowered} - {None, *map(symbol_of, unit.own)}
    if clashes := sorted(map(str, new & taken)):
        cause = f"lowering @{unit.name} needs the name @{clashes[0]}, which is taken"
        raise error_at(unit.own[0], cause, "rename one of them")
    taken |= new


def _keep_what_is_called(
    module: ModuleOp, done: list[_Unit], skipped: dict[str, BcastError]
) -> None:
    """A lowered operator takes its outputs as arguments, which would break a call that stays."""
    formulas = {unit.own[0]: unit for unit in done if unit.own[0].function_type.outputs.data}
    going = {func for unit in done for func in (*unit.own, *filter(is_private, unit.helpers))}
    staying = [op for op in module.ops if op not in going]
    named = {name for op in staying for name in symbols_in(op)}
    own = {func for unit in done for func in unit.own}
    staying += [op for op in module.ops if op in going - own and symbol_of(op) in named]
    for holder in staying:
        for call, called in _calls_in(holder):
            if (unit := formulas.pop(called, None)) is not None:
                done.remove(unit)
                cause = f"@{unit.name} is called on tensors by code that is not compiled"
                fix = "refer to it from an op of your own, or take it with compile(module, op=...)"
                skipped[unit.name] = error_at(call, cause, fix)
            if called not in staying:
                staying.append(called)


def _calls_in(holder: Operation) -> Iterator[tuple[Operation, FuncOp]]:
    return ((op, called) for op in holder.walk() if (called := callee(op)) is not None)


def _erase_unused(helpers: set[FuncOp], module: ModuleOp) -> None:
    while helpers:
        named = set(symbols_in(module))
        if not (unused := {each for each in helpers if symbol_of(each) not in named}):
            return
        helpers -= unused
        for each in unused:
            Rewriter.erase_op(each)


def _record(skipped: Mapping[str, BcastError], module: ModuleOp) -> None:
    module.attributes.pop(SKIPPED, None)
    if skipped:
        causes = {name: StringAttr(error.cause) for name, error in skipped.items()}
        module.attributes[SKIPPED] = DictionaryAttr(causes)
