"""Builds the element-wise formula of one kernel from its pieces."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.transforms.common_subexpression_elimination import cse
from xdsl.transforms.dead_code_elimination import region_dce

from bcast.dialects.bcast import BroadcastOp, ExtractOp, PrimitiveOp, is_scalar
from bcast.dialects.bcast.interface import INTERFACE_OPS
from bcast.dialects.bcast.reductions import AllReduceOp
from bcast.dialects.bcast.signature import write_signature
from bcast.dialects.elements import element_of, element_type
from bcast.dialects.tensor_types import tensor_type
from bcast.dialects.utils.locations import error_at
from bcast.dialects.utils.names import free_name
from bcast.passes.formula.form_kernels.grouping import Group
from bcast.passes.formula.form_kernels.pieces import OutputPiece, Read
from bcast.passes.formula.form_kernels.tensors import FormulaTensors
from bcast.shapes.elements import BF16, F16, F32
from bcast.shapes.signature import Input, Output, Signature


class KernelFormula:
    """Builds a function that has the arguments of `source`, and a result for each piece.

    Its name is none of those that are `taken`.
    """

    def __init__(
        self, source: FuncOp, group: Group, tensors: FormulaTensors, taken: Collection[str]
    ):
        self._source, self._group, self._tensors = source, group, tensors
        stem = f"{source.sym_name.data}.{group.pieces[0].output.name}"
        self.signature = self._signature(free_name(stem, taken, "."))
        shape = self.signature.broadcast_shape
        results = [tensor_type(shape, each.element.type) for each in self.signature.outputs]
        self.func = FuncOp(self.signature.name, (source.function_type.inputs.data, results))
        self.func.attributes.update(source.attributes)
        self.func.location = source.location
        self._values = write_signature(self.func, self.signature)
        self._cloned: dict[SSAValue, SSAValue] = {}
        for name in self._values.keys() & tensors.values.keys():
            self._adopt(tensors.values[name], self._values[name])
        for op in filter(_is_scalar_op, source.body.ops):
            self.func.body.block.add_op(op.clone(self._cloned))
        stored = [self._expression(piece) for piece in group.pieces]
        for n, (value, of) in enumerate(zip(stored, results, strict=True)):
            if value.type != of:
                stored[n] = self._add(BroadcastOp(value, of), source)
        self.func.body.block.add_op(ReturnOp(*stored))
        # Pieces share the work that reads the same views.
        cse(self.func)
        region_dce(self.func.body)

    def _signature(self, name: str) -> Signature:
        tensors, group = self._tensors, self._group
        scalars = [*self._scalar_inputs()]
        operands = {*group.operands, *scalars}
        measured = (attr.measure.source for attr in tensors.own.attrs if attr.measure)
        inputs = [
            replace(each, is_viewed=each.name not in operands)
            for each in tensors.needed_for({*operands, *measured})
        ]
        by_name = {each.name: each for each in inputs}
        arguments = [by_name.pop(p.name, p) for p in tensors.own.given if not isinstance(p, Output)]
        sizes = [attr for attr in tensors.own.attrs if attr.measure]
        end = max((n + 1 for n, p in enumerate(arguments) if isinstance(p, Input)), default=0)
        parameters = *arguments[:end], *by_name.values(), *arguments[end:], *sizes
        return Signature(name, (*parameters, *self._outputs()))

    def _scalar_inputs(self) -> Iterator[str]:
        """Yields the tensors that scalar arithmetic reads."""
        names = {value: name for name, value in self._tensors.values.items()}
        for op in (each for each in self._source.body.ops if isinstance(each, ExtractOp)):
            if op.source not in names or not self._tensors.root(names[op.source]).is_given:
                raise error_at(op, "only an input, or a view of one, can be read as a scalar")
            yield names[op.source]

    def _outputs(self) -> Iterator[Output]:
        tensors, seen = self._tensors, Counter[str]()
        for piece in self._group.pieces:
            output, name = piece.output, piece.output.name
            if not piece.is_whole:
                name = tensors.names.new(f"{name}_part{seen[name]}")
            seen[output.name] += 1
            replaced = self._group.replaced.get(piece.destination)
            yield replace(output, name=name, inplace=replaced, stretch=(), into=piece.destination)

    def _adopt(self, old: SSAValue, new: SSAValue) -> None:
        """Gives a parameter the name hint and the location that it has in the source."""
        self._cloned[old], new.name_hint = new, old.name_hint
        if isinstance(new, OpResult) and isinstance(old, OpResult):
            new.op.location = old.op.location
        elif isinstance(new, BlockArgument) and isinstance(old, BlockArgument):
            new.location = old.location

    def _expression(self, piece: OutputPiece) -> SSAValue:
        built: dict[Read, SSAValue] = {}
        for read, operands in piece.operands.items():
            op, tensors = read.value.owner, iter(built[each] for each in operands)
            if read in piece.leaves:
                built[read] = self._values[piece.leaves[read]]
            elif read in piece.combiners and isinstance(op, Operation):
                whole = tensor_type(self.signature.broadcast_shape, element_type(read.value.type))
                built[read] = self._add(
                    AllReduceOp(piece.combiners[read], next(tensors), whole), op
                )
                built[read].name_hint = read.value.name_hint
            elif isinstance(op, PrimitiveOp):
                inputs = [
                    self._cloned[v] if is_scalar(v.type) else next(tensors) for v in op.inputs
                ]
                if (narrow := _before_round_trip(op, inputs)) is not None:
                    built[read] = narrow
                    continue
                element = element_type(op.result.type)
                of = element if operands else tensor_type((), element)
                built[read] = self._add(new := PrimitiveOp.get(op.primitive.name, inputs, of), op)
                new.attributes.update(op.attributes)
                new.result.name_hint = op.result.name_hint
            else:
                built[read] = next(tensors)
        return built[read]

    def _add(self, op: Operation, like: Operation) -> SSAValue:
        op.location = like.location
        self.func.body.block.add_op(op)
        return op.results[0]


def _before_round_trip(op: PrimitiveOp, inputs: Sequence[SSAValue]) -> SSAValue | None:
    """Returns a 16-bit float that a concat has only widened, if `op` narrows it again."""
    if op.primitive.name != "cast" or (element := element_of(op.result.type)) not in (F16, BF16):
        return None
    widening = inputs[0].owner
    if isinstance(widening, PrimitiveOp) and widening.primitive.name == "cast":
        is_exact = widening.element is element and element_of(inputs[0].type) is F32
        return widening.inputs[0] if is_exact else None
    return None


def _is_scalar_op(op: Operation) -> bool:
    is_scalar_result = bool(op.results) and is_scalar(op.results[0].type)
    return is_scalar_result and not isinstance(op, INTERFACE_OPS)
