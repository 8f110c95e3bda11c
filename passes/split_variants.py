"""Gives each way of calling an operator a formula of its own, and the host the choice among them.

A variant has one arm of each `a if cond else b`, and the constant of each absent input, so that
nothing else is loaded or computed.

    func.func @f(...) {
      scf.if %mode_is_tanh { ub.variant @f.mode_is_tanh } else { ub.variant @f.not_mode_is_tanh }
    }
"""

from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import StringAttr, i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.common_subexpression_elimination import cse
from xdsl.transforms.dead_code_elimination import region_dce

from bcast.dialects import shapes, ub
from bcast.dialects.bcast import BroadcastOp, PrimitiveOp, is_scalar
from bcast.dialects.binding import with_shapes
from bcast.dialects.elements import F32, Kind, constant_attr, constant_value, element_of
from bcast.dialects.locations import error_at
from bcast.dialects.names import name_of
from bcast.dialects.records import PICKED, VARIANT_OF, Frame
from bcast.dialects.signature import Input, Signature
from bcast.frontend.specialize import retype
from bcast.passes.base import FormulaPass
from bcast.passes.host_function import new_host_function
from bcast.passes.index_builder import IndexBuilder

_MOST_VARIANTS = 64


@dataclass(frozen=True)
class SplitVariants(FormulaPass):
    name = "bcast-split-variants"

    def run(self, func: FuncOp) -> None:
        if Frame.of(func) is not None:
            return
        signature = Signature.of(func)
        if any(tensor.default is not None for tensor in signature.inputs) or _choices(func):
            cse(func)
            splitter = _Splitter(func, signature)
            Rewriter.replace_op(func, [*splitter.variants, splitter.host])


class _Splitter:
    def __init__(self, func: FuncOp, signature: Signature):
        self.func, self.signature = func, signature
        self.host, build = new_host_function(signature)
        self.host.location = func.location
        self.variants: list[FuncOp] = []
        # Each variant has its own copy of the scalar arithmetic. This one is for the conditions.
        self._on_host: dict[SSAValue, SSAValue] = dict(zip(func.args, self.host.args, strict=False))
        for op in func.body.ops:
            is_on_host = all(
                value in self._on_host and is_scalar(value.type) for value in op.operands
            )
            if is_on_host and op.results and is_scalar(op.results[0].type):
                build.insert(op.clone(self._on_host))
        optional = [tensor for tensor in signature.inputs if tensor.default is not None]
        self._by_presence(build, optional, ())
        region_dce(self.host.body)

    def _by_presence(
        self, build: IndexBuilder, undecided: list[Input], absent: tuple[str, ...]
    ) -> None:
        if not undecided:
            self._by_choice(build, absent, {})
            return
        tensor = self.host.args[self.signature.parameters.index(undecided[0])]
        given, missing = build.branches(build.insert(ub.IsPresentOp(i1, tensor)).result)
        self._by_presence(given, undecided[1:], absent)
        self._by_presence(missing, undecided[1:], (*absent, undecided[0].name))

    def _by_choice(
        self, build: IndexBuilder, absent: tuple[str, ...], assumed: dict[SSAValue, bool]
    ) -> None:
        values: dict[SSAValue, SSAValue] = {}
        variant = self.func.clone(values)
        for choice in _choices(self.func):
            if (holds := _decided(choice.inputs[0], assumed)) is not None:
                _take_arm(values[choice.result].owner, holds)
        region_dce(variant.body)
        live = {op.result for op in _choices(variant)}
        # The outermost comes last, and deciding it may leave the others dead.
        if undecided := [op for op in _choices(self.func) if values[op.result] in live]:
            condition = undecided[-1].inputs[0]
            if condition not in self._on_host:
                raise error_at(undecided[-1], "the host cannot pick by a value from a tensor")
            for arm, holds in zip(
                build.branches(self._on_host[condition]), (True, False), strict=True
            ):
                self._by_choice(arm, absent, assumed | {condition: holds})
            return

        if len(self.variants) == _MOST_VARIANTS:
            cause = f"its optional inputs and conditions make more than {_MOST_VARIANTS} variants"
            raise error_at(self.func, cause, "write some conditions as where(cond, a, b)")
        _fill_in(variant, self.signature, absent)
        variant.sym_name = StringAttr(self._name(absent, assumed))
        variant.attributes[VARIANT_OF], variant.location = self.func.sym_name, self.func.location
        self.variants.append(variant)
        build.insert(ub.VariantOp(variant))

    def _name(self, absent: tuple[str, ...], assumed: dict[SSAValue, bool]) -> str:
        """After what is absent, and the conditions that hold. In C++, only their letters count."""
        words = [f"no_{name}" for name in absent]
        words += [name_of(condition) or "" for condition, holds in assumed.items() if holds]
        name = ".".join([self.signature.name, *(words or ["plain"])])
        spelled = [each.sym_name.data.replace(".", "_") for each in self.variants]
        is_clear = name.replace(".", "_") not in spelled and all(
            w.isascii() and w.isidentifier() for w in words
        )
        return name if is_clear else f"{self.signature.name}.variant{len(self.variants)}"


def _choices(func: FuncOp) -> list[PrimitiveOp]:
    picked = (op for op in func.body.ops if isinstance(op, PrimitiveOp) and PICKED in op.attributes)
    return [op for op in picked if op.primitive.name == "where" and is_scalar(op.inputs[0].type)]


def _decided(condition: SSAValue, assumed: dict[SSAValue, bool]) -> bool | None:
    """An attribute that equals one constant equals no other."""
    if condition in assumed:
        return assumed[condition]
    if isinstance(op := condition.owner, arith.ConstantOp):
        return bool(constant_value(op.value))
    if isinstance(op, PrimitiveOp) and op.primitive.name == "not":
        return None if (holds := _decided(op.inputs[0], assumed)) is None else not holds
    ours = _equality(condition)
    others = [_equality(each) for each, holds in assumed.items() if holds]
    is_ruled_out = ours and any(
        each and each[0] is ours[0] and each[1] != ours[1] for each in others
    )
    return False if is_ruled_out else None


def _equality(condition: SSAValue) -> tuple[SSAValue, float | None] | None:
    op = condition.owner
    if not (isinstance(op, PrimitiveOp) and op.primitive.name == "eq"):
        return None
    other = op.inputs[1].owner
    return (
        (op.inputs[0], constant_value(other.value)) if isinstance(other, arith.ConstantOp) else None
    )


def _take_arm(choice: object, holds: bool) -> None:
    assert isinstance(choice, PrimitiveOp)
    arm = choice.inputs[1 if holds else 2]
    new = [PrimitiveOp.get("splat", [arm], choice.result.type)] if is_scalar(arm.type) else []
    taken = new[0].result if new else arm
    taken.name_hint = taken.name_hint or choice.result.name_hint
    for op in new:
        op.location = choice.location
    Rewriter.replace_op(choice, new, [taken])


def _fill_in(variant: FuncOp, signature: Signature, absent: tuple[str, ...]) -> None:
    """Put constants in the place of the absent inputs, and of their views."""
    call = with_shapes(signature, {}, absent=absent).with_all_required()
    for argument, tensor in zip(variant.args, signature.parameters, strict=False):
        if isinstance(tensor, Input) and (root := signature.lineage(tensor)[-1]).name in absent:
            assert root.default is not None
            _replace_by_constant(variant, argument, root.default)
    retype(variant, call, stretch_all=True)
    returned = variant.get_return_op()
    assert returned is not None
    for position, value in enumerate(returned.operands):
        full = shapes.tensor_type(call.output_shape, element_of(value.type).type)
        if value.type != full:
            Rewriter.insert_op(stretched := BroadcastOp(value, full), InsertPoint.before(returned))
            returned.operands[position] = stretched.result
    variant.update_function_type()
    region_dce(variant.body)


def _replace_by_constant(variant: FuncOp, argument: SSAValue, value: float) -> None:
    element, pattern = element_of(argument.type), shapes.pattern_of(argument.type)
    # A narrow float is filled in as f32, which holds its value exactly.
    passed = F32 if element.kind is Kind.FLOAT else element
    constant = arith.ConstantOp(
        constant_attr(constant_value(constant_attr(value, element)) or 0, passed)
    )
    filled = PrimitiveOp.get("splat", [constant.result], shapes.tensor_type(pattern, passed.type))
    new: list[Operation] = [constant, filled]
    if passed is not element:
        new.append(PrimitiveOp.get("cast", [filled.result], element.type))
    Rewriter.insert_op(new, InsertPoint.at_start(variant.body.block))
    for op in [use.operation for use in argument.uses]:
        if (
            isinstance(op, PrimitiveOp)
            and op.primitive.name == "cast"
            and op.result.type == filled.result.type
        ):
            Rewriter.replace_op(op, [], [filled.result])
    argument.replace_all_uses_with(new[-1].results[0])
    for op in new:
        op.location = variant.location
