"""Prints the IR of host functions as plain C++: arithmetic, control flow, calls and launches."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from bcast.analysis.host_calls import called_by, callees
from bcast.backend.ascendc.launch import KernelEntry, printed_arguments
from bcast.backend.ascendc.scalars import Expression, Precedence, cpp_type
from bcast.backend.identifiers import Namer
from bcast.backend.instantiations import Instantiation
from bcast.backend.project import batches, lists, ring
from bcast.backend.project.call import CallStruct
from bcast.backend.project.comments import comment_on, comments_in
from bcast.backend.project.frames import FramePrinter, has_kernel_frames
from bcast.backend.project.host_scalars import HostScalars
from bcast.backend.project.interface import Interface
from bcast.backend.writer import Writer
from bcast.dialects import ub
from bcast.dialects.bcast.interface import INTERFACE_OPS
from bcast.dialects.ub.attributes import RESULT_NAME
from bcast.dialects.ub.frame import frame_around
from bcast.dialects.ub.launch import function_of
from bcast.dialects.utils.locations import error_at
from bcast.dialects.utils.names import name_of

_CORE_COUNTS = {
    ub.CoreKind.VECTOR: "ACL_DEV_ATTR_VECTOR_CORE_NUM",
    ub.CoreKind.CUBE: "ACL_DEV_ATTR_CUBE_CORE_NUM",
    ub.CoreKind.MIXED: "ACL_DEV_ATTR_AICORE_CORE_NUM",
}


@dataclass
class Symbols:
    """Holds the C++ names of the kernels and functions that host code calls."""

    interface: Interface
    call: CallStruct
    entries: Mapping[FuncOp, KernelEntry]
    stems: dict[FuncOp, str] = field(default_factory=dict)
    """Each host function that has been printed has a stem here, from which its C++ names derive."""

    def function(self, callee: FuncOp) -> str:
        return f"compute_{self.stems[callee]}"


def _fields(func: FuncOp) -> list[str]:
    """Returns the names of the members of the struct in which `func` returns its results."""
    namer, returned = Namer(), func.get_return_op()
    given = (each.data.get(RESULT_NAME) for each in func.res_attrs or ())
    return [
        namer.name(name.data if isinstance(name, StringAttr) else name_of(value) or "result")
        for value, name in zip_longest(returned.operands if returned else (), given)
    ]


def _name_for_results(op: CallOp) -> str:
    """Returns a name for the struct that a call returns, such as `tiling` or `x_reuse`."""
    callee = called_by(op)
    name, member = name_of(op.results[0]) or "", _fields(callee)[0]
    prefix = name.removesuffix(member) if name.endswith(f"_{member}") else ""
    return prefix + callee.sym_name.data.rpartition(".")[2].removeprefix(prefix)


def print_callees(out: Writer, instantiations: Sequence[Instantiation], symbols: Symbols) -> None:
    """Prints the functions that the host functions call. Those with equal text are printed once."""
    namer, printed = Namer(), dict[str, str]()
    for instantiation in instantiations:
        for callee in callees(instantiation.host):
            draft, symbols.stems[callee] = Writer(), ""
            _print_callee(draft, callee, symbols)
            is_new = draft.text() not in printed
            if is_new:
                # Only the functions that differ from those of the first types name their own.
                types = instantiation.types * (instantiation is not instantiations[0])
                labels = *types, *["strided"] * instantiation.signature.is_strided
                printed[draft.text()] = namer.name("_".join([callee.sym_name.data, *labels]))
            symbols.stems[callee] = printed[draft.text()]
            if is_new:
                out.gap()
                _print_callee(out, callee, symbols)


def _print_callee(out: Writer, func: FuncOp, symbols: Symbols) -> None:
    body, struct = BodyPrinter(out, Namer(), symbols), f"{symbols.stems[func]}_data"
    with out.block(f"struct {struct}", ";"):
        for of, member in zip(func.function_type.outputs, _fields(func), strict=True):
            out.line(f"{cpp_type(of)} {member};")
    out.gap()
    parameters = [
        cpp_type(v.type) + (f" {body.scalars.bind(v)}" if v.first_use else "") for v in func.args
    ]
    out.comment(comment_on(func))
    out.listing(f"static {struct} {symbols.function(func)}(", parameters, ")")
    with out.block():
        body.print(func.body.block)
        returned = func.get_return_op()
        out.listing("return {", body.texts(returned.operands) if returned else [], "};")


def _is_read(value: SSAValue) -> bool:
    """Tells whether printed code surely reads the value. A yield of it may print as nothing."""
    return any(not isinstance(use.operation, scf.YieldOp) for use in value.uses)


class BodyPrinter:
    """Prints the ops of one host function as C++ statements."""

    def __init__(
        self,
        out: Writer,
        namer: Namer,
        symbols: Symbols,
        frames: FramePrinter | None = None,
    ):
        """Creates a printer. Only the operator's own host function has `frames`."""
        self.out, self.namer, self.symbols, self.frames = out, namer, symbols, frames
        self.scalars = HostScalars(out, namer)

    def texts(self, values: Iterable[SSAValue]) -> list[str]:
        return [self.scalars.text(value) for value in values]

    def print(self, block: Block) -> None:
        self.scalars.declare_constants(block)
        comments = comments_in(block)
        for op in block.ops:
            if op in comments:
                self.out.gap()
                self.out.comment(comments[op])
            self._op(op)

    def _op(self, op: Operation) -> None:
        out, scalars = self.out, self.scalars
        match op:
            case ub.CoreCountOp():
                cores = scalars.bind(op.result)
                out.line(f"int64_t {cores} = 0;")
                kind = _CORE_COUNTS[op.kind]
                out.line(f"BCAST_TRY(bcast::CoreCount({kind}, stream, &{cores}));")
            case ub.FrameQuery():
                scalars.declare(op.results[0], Expression(self._frames_for(op).query(op)))
            case ub.InFrameOp():
                self._in_frame(op)
            case _ if isinstance(op, ring.HOST_OPS):
                spelled = ring.spell(op, scalars, self.symbols.interface)
                scalars.expressions[op.results[0]] = Expression(spelled)
            case CallOp() if any(result.first_use for result in op.results):
                callee, name = called_by(op), self.namer.name(_name_for_results(op))
                function = self.symbols.function(callee)
                out.call(f"const auto {name} = {function}", *self.texts(op.arguments))
                for result, member in zip(op.results, _fields(callee), strict=True):
                    scalars.expressions[result] = Expression(f"{name}.{member}")
            case CallOp():
                out.call(self.symbols.function(called_by(op)), *self.texts(op.arguments))
            case ub.LaunchOp():
                self._end_checks_before(op)
                self._launch(op)
            case ub.BatchOp():
                self._end_checks_before(op)
                self._batch(op)
            case ub.PrefixSumOp():
                batches.print_prefix_sum(op, scalars)
            case scf.IfOp():
                self._if(op)
            case scf.ForOp():
                self._for(op)
            case scf.YieldOp() | ReturnOp():
                pass
            case _ if isinstance(op, INTERFACE_OPS) and self.frames is not None:
                pass  # They are members of the struct that holds the call's tensors.
            case _:
                scalars.define(op)

    def _launch(self, op: ub.LaunchOp) -> None:
        entry = self.symbols.entries[op.kernel]
        arguments = [self.scalars.cast(op.cores, "uint32_t"), "stream"]
        if entry.generic is not None:
            arguments.append("is_bf16")
        arguments += self.texts(op.arguments[a.index] for a in printed_arguments(op.kernel))
        self.out.line("bcast::SetAsideEarlierError();")
        self.out.call(entry.launcher, *arguments)
        self.out.line(f'BCAST_TRY(bcast::CheckQueued("{entry.name}"));')

    def _batch(self, op: ub.BatchOp) -> None:
        if self.frames is None or not self.symbols.interface.signature.has_lists:
            raise error_at(op, "only the host function of an operator on lists can form a batch")
        kernels = (each.kernel for each in op.walk() if isinstance(each, ub.LaunchOp))
        is_generic = any(self.symbols.entries[each].generic for each in kernels)
        batches.print_batch(op, self.scalars, self.print, is_generic)

    def _frames_for(self, op: Operation) -> FramePrinter:
        if self.frames is None:
            raise error_at(op, "the frame is that of the operator's own inputs")
        return self.frames

    def _in_frame(self, op: ub.InFrameOp) -> None:
        block = op.parent_block()
        assert block is not None
        if op is next(each for each in block.ops if isinstance(each, ub.InFrameOp)):
            self._frames_for(op).print_frames(self.out, self.namer, block)
            self._end_checks_before(op)
        self.out.gap()
        self.print(op.body.block)

    def _end_checks_before(self, op: Operation) -> None:
        """Ends the checks of a list's member here, if they include the frames of its variant."""
        host, is_inside = (
            function_of(op),
            frame_around(op) or isinstance(op.parent_op(), ub.BatchOp),
        )
        has_lists = self.symbols.interface.signature.has_lists
        if has_lists and not is_inside and host and has_kernel_frames(host):
            lists.print_end_of_checks(self.out)

    def _if(self, op: scf.IfOp) -> None:
        variables = [self._variable(result, "{}") for result in op.results]
        with self.out.block(f"if ({self.scalars.text(op.cond)})"):
            self._region(op.true_region.block, variables)
        while (chained := self._else_if(op)) is not None:
            op = chained
            with self.out.block(f"else if ({self.scalars.text(op.cond)})"):
                self._region(op.true_region.block, variables)
        if op.false_region.blocks:
            with self.out.block("else"):
                self._region(op.false_region.block, variables)

    def _else_if(self, op: scf.IfOp) -> scf.IfOp | None:
        """Returns the `if` that, with its comparison, is all that the `else` of `op` holds."""
        match [each for block in op.false_region.blocks for each in block.ops]:
            case [arith.CmpiOp() as test, scf.IfOp() as inner, end]:
                if tuple(end.operands) == inner.results and (spelled := self.scalars.spell(test)):
                    self.scalars.expressions[test.result] = spelled
                    return inner
        return None

    def _for(self, op: scf.ForOp) -> None:
        scalars, (counter, *carried) = self.scalars, op.body.block.args
        variables = [
            self._variable(value, f" = {scalars.text(first)}")
            for value, first in zip(carried, op.iter_args, strict=True)
        ]
        name, end = scalars.bind(counter), scalars.text(op.ub, Precedence.SUM)
        start = f"{cpp_type(counter.type)} {name} = {scalars.text(op.lb)}"
        with self.out.block(f"for ({start}; {name} < {end}; {name} += {scalars.text(op.step)})"):
            self._region(op.body.block, variables, may_be_read=True)
        scalars.expressions.update(zip(op.results, map(Expression, variables), strict=True))

    def _variable(self, value: SSAValue, initializer: str) -> str:
        """Declares a variable that is assigned later. The IR may leave it unused."""
        name = self.scalars.bind(value)
        unused = "" if _is_read(value) else "[[maybe_unused]] "
        self.out.line(f"{unused}{cpp_type(value.type)} {name}{initializer};")
        return name

    def _region(self, block: Block, variables: list[str], may_be_read: bool = False) -> None:
        """Prints `block`, and assigns what it yields to `variables`."""
        with self.namer.scope():
            self.print(block)
            self._assign(block, variables, may_be_read)

    def _assign(self, block: Block, variables: list[str], may_be_read: bool) -> None:
        assert block.last_op is not None
        yielded = self.texts(block.last_op.operands)
        # Every new value must be computed from the old ones, so one that reads another is held.
        for position, text in enumerate(yielded if may_be_read else ()):
            if not {*variables[:position]}.isdisjoint(re.findall(r"\w+", text)):
                yielded[position] = held = self.namer.name(f"next_{variables[position]}")
                self.out.line(f"const auto {held} = {text};")
        for variable, text in zip(variables, yielded, strict=True):
            if text != variable:
                self.out.line(f"{variable} = {text};")
