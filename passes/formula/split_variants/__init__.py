"""Specializes an operator for each way of calling it, and lets the host pick the variant.

A variant keeps one arm of each `a if cond else b`, and has a constant in place of each absent
input, so that nothing else is loaded or computed.

    func.func @f(%x, %mode) {
      %y = bcast.where %mode_is_tanh, %tanh_of_x, %x {bcast.picked}

becomes the formulas `@f.mode_is_tanh` and `@f.mode_is_none`, and the host function

    func.func @f(...) {
      scf.if %mode_is_tanh { ub.variant @f.mode_is_tanh } else { ub.variant @f.mode_is_none }
    }
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr, i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter
from xdsl.transforms.common_subexpression_elimination import cse
from xdsl.transforms.dead_code_elimination import region_dce

from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.bcast.attributes import PICKED, VARIANT_OF, Frame
from bcast.dialects.bcast.signature import parameter_values, read_signature
from bcast.dialects.tensor_types import tensor_type
from bcast.dialects.utils.locations import error_at
from bcast.passes.base import FormulaPass
from bcast.passes.formula.split_variants.absent import replace_absent_inputs
from bcast.passes.formula.split_variants.conditions import Conditions, count_tests
from bcast.passes.formula.split_variants.norms import choose_usual_exponents
from bcast.passes.utils.host_function import new_host_function
from bcast.passes.utils.index_builder import IndexBuilder
from bcast.shapes.signature import Attr, Input, Signature
from bcast.support.budget import BudgetSpent
from bcast.support.limits import MOST_CONDITION_OPS, MOST_VARIANTS

_USE_WHERE = "write some conditions as where(cond, a, b)"


@dataclass(frozen=True)
class SplitVariants(FormulaPass):
    """Splits each formula that has optional inputs, or choices that the host should make."""

    name = "bcast-split-variants"

    def run(self, func: FuncOp) -> None:
        if Frame.of(func) is not None:
            return
        if VARIANT_OF not in func.attributes:
            choose_usual_exponents(func)
        signature = read_signature(func)
        if any(tensor.default is not None for tensor in signature.inputs) or _choices(func):
            cse(func)
            if count_tests(choice.inputs[0] for choice in _choices(func)) > MOST_CONDITION_OPS:
                counted = f"{MOST_CONDITION_OPS} comparisons and connectives"
                cause = f"this op's conditions hold more than {counted}"
                raise error_at(func, cause, _USE_WHERE)
            try:
                splitter = _Splitter(func, signature)
            except BudgetSpent:
                cause = (
                    "this op's conditions are too complex to tell which variants a call can reach"
                )
                raise error_at(func, cause, _USE_WHERE) from None
            Rewriter.replace_op(func, [*splitter.variants, splitter.host])


class _Splitter:
    """Builds the variants of one formula, and the host function that picks among them."""

    def __init__(self, func: FuncOp, signature: Signature):
        self.func, self.signature = func, signature
        self.host, build = new_host_function(signature)
        self.host.location = func.location
        self.variants: list[FuncOp] = []
        arguments = parameter_values(func, signature).items()
        self._conditions = Conditions({value: p for value, p in arguments if isinstance(p, Attr)})
        # Each variant keeps its own scalar arithmetic. The host gets a copy for the conditions.
        on_host = parameter_values(self.host, signature)
        self._on_host = dict(zip(parameter_values(func, signature), on_host, strict=False))
        for op in func.body.ops:
            is_on_host = all(
                value in self._on_host and is_scalar(value.type) for value in op.operands
            )
            if is_on_host and op.results and is_scalar(op.results[0].type):
                build.insert(op.clone(self._on_host))
        optional = [tensor for tensor in signature.inputs if tensor.default is not None]
        self._check_variant_limit(2 ** len(optional))
        self._branch_on_presence(build, optional, ())
        region_dce(self.host.body)

    def _branch_on_presence(
        self, build: IndexBuilder, undecided: list[Input], absent: tuple[str, ...]
    ) -> None:
        if not undecided:
            self._branch_on_choices(build, absent, {})
            return
        tensor = self.host.args[self.signature.given.index(undecided[0])]
        given, missing = build.branches(build.insert(ub.IsPresentOp(i1, tensor)).result)
        self._branch_on_presence(given, undecided[1:], absent)
        self._branch_on_presence(missing, undecided[1:], (*absent, undecided[0].name))

    def _branch_on_choices(
        self, build: IndexBuilder, absent: tuple[str, ...], assumed: dict[SSAValue, bool]
    ) -> None:
        # Each condition on the way here has another arm, which needs a variant too.
        self._check_variant_limit(len(assumed) + 1)
        arms, undecided = self._follow_choices(assumed)
        if undecided is None:
            self._add_variant(build, absent, assumed, arms)
            return
        if (condition := undecided.inputs[0]) not in self._on_host:
            raise error_at(
                undecided,
                "the host picks the variant, so this condition cannot depend on a tensor's value",
            )
        for arm, holds in zip(build.branches(self._on_host[condition]), (True, False), strict=True):
            self._branch_on_choices(arm, absent, assumed | {condition: holds})

    def _follow_choices(
        self, assumed: dict[SSAValue, bool]
    ) -> tuple[dict[PrimitiveOp, bool], PrimitiveOp | None]:
        """Walks back from the outputs, and returns the arm that each choice takes.

        It stops at the first choice that `assumed` does not decide, and returns that choice too.
        """
        choices, arms, needed = set(_choices(self.func)), dict[PrimitiveOp, bool](), set[SSAValue]()
        for op in reversed(self.func.body.ops):
            if op.results and needed.isdisjoint(op.results):
                continue
            if not (isinstance(op, PrimitiveOp) and op in choices):
                needed.update(value for each in op.walk() for value in each.operands)
            elif (holds := self._conditions.decided(op.inputs[0], assumed)) is None:
                return arms, op
            else:
                arms[op] = holds
                needed.add(op.inputs[1 if holds else 2])
        return arms, None

    def _add_variant(
        self,
        build: IndexBuilder,
        absent: tuple[str, ...],
        assumed: dict[SSAValue, bool],
        arms: dict[PrimitiveOp, bool],
    ) -> None:
        self._check_variant_limit(len(self.variants) + 1)
        values: dict[SSAValue, SSAValue] = {}
        variant = self.func.clone(values)
        for choice, holds in reversed(arms.items()):
            _take_arm(values[choice.result].owner, holds)
        region_dce(variant.body)
        replace_absent_inputs(variant, absent)
        variant.sym_name = StringAttr(self._name(absent, assumed))
        variant.attributes[VARIANT_OF] = SymbolRefAttr(self.func.sym_name)
        variant.location = self.func.location
        self.variants.append(variant)
        build.insert(ub.VariantOp(variant))

    def _check_variant_limit(self, variants: int) -> None:
        if variants > MOST_VARIANTS:
            cause = f"the optional inputs and conditions make more than {MOST_VARIANTS} variants"
            raise error_at(self.func, cause, _USE_WHERE)

    def _name(self, absent: tuple[str, ...], assumed: dict[SSAValue, bool]) -> str:
        """Names a variant after its absent inputs and the conditions that hold in it.

        In C++ a dot becomes an underscore, so two names must differ in more than that.
        """
        parts = [f"no_{name}" for name in absent]
        parts += [self._conditions.spelled(each) for each, holds in assumed.items() if holds]
        parts += [f"{mode}_is_{each}" for mode, each in self._conditions.chosen(assumed).items()]
        name = ".".join([self.signature.name, *dict.fromkeys(parts or ["plain"])])
        spelled = [each.sym_name.data.replace(".", "_") for each in self.variants]
        is_usable = name.replace(".", "_") not in spelled and all(
            w.isascii() and w.isidentifier() for w in parts
        )
        return name if is_usable else f"{self.signature.name}.variant{len(self.variants)}"


def _choices(func: FuncOp) -> list[PrimitiveOp]:
    """Returns the `bcast.where` ops whose arm the host should pick."""
    picked = (op for op in func.body.ops if isinstance(op, PrimitiveOp) and PICKED in op.attributes)
    return [op for op in picked if op.primitive.name == "where" and is_scalar(op.inputs[0].type)]


def _take_arm(choice: object, holds: bool) -> None:
    assert isinstance(choice, PrimitiveOp)
    arm = choice.inputs[1 if holds else 2]
    new = (
        [PrimitiveOp.get("splat", [arm], tensor_type((), arm.type))] if is_scalar(arm.type) else []
    )
    taken = new[0].result if new else arm
    taken.name_hint = taken.name_hint or choice.result.name_hint
    for op in new:
        op.location = choice.location
    Rewriter.replace_op(choice, new, [taken])
