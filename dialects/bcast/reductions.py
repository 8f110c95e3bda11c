"""Defines the reduction that a kernel's formula holds, which works within its frame."""

from enum import StrEnum

from xdsl.dialects.builtin import I64 as Int64
from xdsl.dialects.builtin import IntegerAttr, StringAttr, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.utils.exceptions import VerifyException

from bcast.dialects.bcast.traits import PureUntilPinned
from bcast.dialects.elements import element_type, find_element
from bcast.dialects.tensor_types import is_tensor
from bcast.shapes.elements import BOOL, F32, I32, I64
from bcast.shapes.views import Combiner

_ELEMENTS = {
    Combiner.SUM: (F32, I64),
    Combiner.MAX: (F32, I32, I64),
    Combiner.MIN: (F32, I32, I64),
    Combiner.ANY: (BOOL,),
    Combiner.ALL: (BOOL,),
}


class PairedTerms(StrEnum):
    """Says how the terms of a sum follow from x, and from an earlier reduction of x."""

    POWERS = "powers"
    """They are `exp(x - m)`, where m is the maximum."""
    GUARDED_POWERS = "guarded_powers"
    """They are the same, except that 0 takes the place of an infinite m."""
    DEVIATIONS = "deviations"
    """They are `(x - t / n) ** 2`, where t is the sum of n terms."""

    @property
    def first(self) -> Combiner:
        """Returns the kind of the earlier reduction."""
        return Combiner.SUM if self is PairedTerms.DEVIATIONS else Combiner.MAX


def verify_combiner(combiner: Combiner, of: Attribute) -> None:
    """Raises a `VerifyException` unless the combiner works on tensors of that type."""
    if find_element(of) not in _ELEMENTS[combiner]:
        names = " or ".join(each.name for each in _ELEMENTS[combiner])
        raise VerifyException(f"takes the {combiner} of {names}, and not of {element_type(of)}")


@irdl_op_definition
class AllReduceOp(IRDLOperation):
    """Combines a value along the reduced axes of the frame, and gives every element the result.

    The operand is first broadcast to the frame. The reduced axes are those on which the kernel's
    operand that is a view of a `bcast.reduce` has stride 0.

    %total = bcast.all_reduce "sum" %squares : tensor<4x8xf32> to tensor<4x8xf32>

    Two reductions with the same `pair` number may share a sweep. The later one is a sum, and says
    after `of` how its terms follow from the earlier one.
    """

    name = "bcast.all_reduce"

    combiner_name = prop_def(StringAttr, prop_name="combiner")
    pair = opt_prop_def(IntegerAttr[Int64])
    terms_name = opt_prop_def(StringAttr, prop_name="terms")
    source = operand_def()
    result = result_def()

    traits = traits_def(PureUntilPinned())

    assembly_format = (
        "$combiner $source (`pair` $pair^)? (`of` $terms^)? attr-dict "
        "`:` type($source) `to` type($result)"
    )

    def __init__(self, combiner: Combiner, source: SSAValue, result_type: Attribute):
        properties = {"combiner": StringAttr(combiner.value)}
        super().__init__(operands=[source], result_types=[result_type], properties=properties)

    @property
    def combiner(self) -> Combiner:
        return Combiner(self.combiner_name.data)

    @property
    def terms(self) -> PairedTerms | None:
        """Returns how the terms follow from an earlier reduction, if this is a pair's second."""
        return None if self.terms_name is None else PairedTerms(self.terms_name.data)

    @property
    def partner(self) -> "AllReduceOp | None":
        """Returns the first reduction of the pair of which this is the second."""
        earlier = self.prev_op if self.terms_name is not None and self.pair is not None else None
        while earlier is not None:
            if isinstance(earlier, AllReduceOp) and earlier.pair == self.pair:
                return earlier
            earlier = earlier.prev_op
        return None

    def pair_with(self, first: "AllReduceOp", terms: PairedTerms, number: int) -> None:
        """Makes this the second reduction of a pair."""
        first.pair = self.pair = IntegerAttr(number, i64)
        self.terms_name = StringAttr(terms.value)

    def _verify_pair(self, terms: str) -> None:
        if terms not in list(PairedTerms):
            raise VerifyException(f"expected terms that are {', '.join(PairedTerms)}")
        first, kind = self.partner, PairedTerms(terms).first
        if first is None or first.terms_name is not None or first.combiner is not kind:
            raise VerifyException(f"a sum of {terms} needs an earlier {kind} of the same pair")
        if {*map(find_element, (first.result.type, self.result.type))} != {F32}:
            raise VerifyException("a pair must reduce f32")
        if self.combiner is not Combiner.SUM:
            raise VerifyException("the second reduction of a pair must be a sum")

    def verify_(self) -> None:
        if self.combiner_name.data not in list(Combiner):
            raise VerifyException(f"expected one of {', '.join(Combiner)}")
        types = self.source.type, self.result.type
        if not all(map(is_tensor, types)) or len({*map(element_type, types)}) > 1:
            raise VerifyException("expected two tensors of one element type")
        # `bcast-expand` builds a sum of i64 from sums of i32, which wrap.
        if (self.combiner, find_element(self.result.type)) != (Combiner.SUM, I32):
            verify_combiner(self.combiner, self.result.type)
        if self.terms_name is not None:
            self._verify_pair(self.terms_name.data)
