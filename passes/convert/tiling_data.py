"""Passes records of SSA values from a tiling function to the host, and from there to the kernel.

A record is a named tuple. Each field is an SSA value, None, a further record, or a dictionary of
those by the name of an input. A value is named after its field, with any such key as a prefix.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from xdsl.dialects.arith import ConstantOp
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IndexType, StringAttr
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import InsertPoint

from bcast.dialects.ub.attributes import COMMENT, RESULT_NAME
from bcast.dialects.ub.frame import packed_indices
from bcast.dialects.utils.names import set_name
from bcast.passes.utils.index_builder import IndexBuilder, named, pack_axes

_Record = TypeVar("_Record")
_Arguments = TypeVar("_Arguments")


def map_values(record: _Record, replace: Callable[[str, SSAValue], SSAValue]) -> _Record:
    """Returns a copy of the record with `replace(name, value)` in the place of each value."""

    def visit(field: Any, prefix: str, name: str) -> Any:
        if isinstance(field, SSAValue):
            return replace(prefix + name, field)
        if isinstance(field, dict):
            return {key: visit(each, f"{prefix}{key}_", name) for key, each in field.items()}
        if field is None:
            return None
        return field._make(visit(each, prefix, key) for key, each in field._asdict().items())

    mapped: _Record = visit(record, "", "")
    return mapped


def named_values(record: object) -> list[tuple[str, SSAValue]]:
    """Returns the record's values in order, each with its name."""
    found: list[tuple[str, SSAValue]] = []

    def collect(name: str, value: SSAValue) -> SSAValue:
        found.append((name, value))
        return value

    map_values(record, collect)
    return found


def passed_values(record: object) -> dict[SSAValue, str]:
    """Returns what a launch must pass for the record, each value once and with a name.

    That leaves out constants, also among the indices that the host has packed for the axes.
    """
    found: dict[SSAValue, str] = {}
    for name, value in named_values(record):
        if (indices := packed_indices(value)) is None:
            found.setdefault(value, name)
        for axis, index in enumerate(indices or ()):
            found.setdefault(index, index.name_hint or f"{name}{axis}")
    return {value: name for value, name in found.items() if not isinstance(value.owner, ConstantOp)}


def received(
    record: _Record, arguments: Mapping[SSAValue, SSAValue], build: IndexBuilder
) -> _Record:
    """Rebuilds the host's record in a kernel, from the argument for each of its `passed_values`."""

    def in_kernel(name: str, value: SSAValue) -> SSAValue:
        if (indices := packed_indices(value)) is not None:
            return pack_axes([build.index(arguments.get(each, each)) for each in indices], name)
        if isinstance(value.owner, ConstantOp):
            is_index = isinstance(value.type, IndexType)
            return build.value(value) if is_index else build.insert(value.owner.clone()).result
        return arguments[value]

    return map_values(record, in_kernel)


@dataclass(frozen=True)
class TilingFunction(Generic[_Record]):
    """A tiling function is a private function on the host, which returns a record."""

    func: FuncOp
    results: _Record

    def call(self, host: IndexBuilder, arguments: Sequence[SSAValue], prefix: str = "") -> _Record:
        """Emits a call, and returns its results, whose names start with `prefix`."""
        func = self.func
        op = host.insert(CallOp(func.sym_name.data, arguments, func.function_type.outputs.data))
        results = iter(op.results)
        return map_values(self.results, lambda name, _: named(next(results), prefix + name))


def call_rule(
    host: IndexBuilder,
    name: str,
    arguments: _Arguments,
    rule: Callable[[IndexBuilder, _Arguments], _Record],
    reported: Container[str],
    comment: str,
) -> tuple[FuncOp, _Record]:
    """Builds a tiling function for just these arguments, and calls it. Returns it and its results.

    Constants fold into the function, and out of it, so it takes and returns only what the launch
    decides. It also returns the `reported` fields, for the report to find.
    """
    passed = passed_values(arguments)
    func = FuncOp(name, ([value.type for value in passed], []), visibility="private")
    func.attributes[COMMENT] = StringAttr(comment)
    build = IndexBuilder(func, InsertPoint.at_end(func.body.block))
    inner = {value: named(own, passed[value]) for value, own in zip(passed, func.args, strict=True)}
    results = rule(build, received(arguments, inner, build))
    outer = {own: value for value, own in inner.items()}
    fields = [(key, value) for key, value in named_values(results) if key in reported]
    known = {*outer, *(value for _, value in fields)}
    fields += [(key, value) for value, key in passed_values(results).items() if value not in known]
    _return(func, fields)
    call = host.insert(CallOp(name, list(passed), func.function_type.outputs.data))
    for (key, value), result in zip(fields, call.results, strict=True):
        if not isinstance(value.owner, ConstantOp):
            outer.setdefault(value, named(result, key))
    return func, received(results, outer, host)


def start_function(
    name: str, arguments: Mapping[str, Attribute], comment: str
) -> tuple[FuncOp, IndexBuilder]:
    """Returns an empty tiling function with these arguments, and a builder for its body."""
    func = FuncOp(name, (list(arguments.values()), []), visibility="private")
    func.attributes[COMMENT] = StringAttr(comment)
    for argument, argument_name in zip(func.args, arguments, strict=True):
        set_name(argument, argument_name)
    return func, IndexBuilder(func, InsertPoint.at_end(func.body.block))


def finish_function(func: FuncOp, results: _Record) -> TilingFunction[_Record]:
    """Makes the function return the record."""
    _return(func, named_values(results))
    return TilingFunction(func, results)


def _return(func: FuncOp, fields: Sequence[tuple[str, SSAValue]]) -> None:
    names, values = zip(*fields, strict=True)
    func.body.block.add_op(ReturnOp(*values))
    func.update_function_type()
    func.res_attrs = ArrayAttr(DictionaryAttr({RESULT_NAME: StringAttr(name)}) for name in names)
