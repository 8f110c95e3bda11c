"""A call's matmul in f64, and how far from that a right kernel's sums may be."""

import math
from functools import cached_property

import numpy as np

from bcast.dialects.elements import Kind
from bcast.dialects.matmul_types import SCALE_GROUP
from bcast.dialects.product import Factor
from bcast.sim.arrays import Array
from bcast.sim.call import Call

_F32 = np.finfo(np.float32)
_DEVIATIONS = 8
"""The roundings of a long sum partly cancel, so that their total grows as the root of K."""


class ExactProduct:
    def __init__(self, call: Call):
        assert call.signature.product is not None
        self._call, self._product = call, call.signature.product

    @property
    def is_rounded(self) -> bool:
        return self._product.element.kind is Kind.FLOAT

    @cached_property
    @np.errstate(all="ignore")
    def values(self) -> Array:
        """Sums of i8 products are exact in f64, and then wrap in i32."""
        sums: Array = np.matmul(*map(self._matrices, self._product.factors))
        return sums if self.is_rounded else sums.astype(np.int64).astype(np.int32)

    @cached_property
    @np.errstate(all="ignore")
    def uncertainty(self) -> Array:
        """For each element, the error of adding its K terms in f32, in any order."""
        depth = int(self._call.signature.depth)
        error: Array = np.matmul(*(np.abs(self._matrices(f)) for f in self._product.factors))
        error *= min(depth, _DEVIATIONS * math.sqrt(depth)) * float(_F32.eps)
        error += depth * float(_F32.smallest_normal)
        return np.nan_to_num(error, copy=False, posinf=0)

    def _matrices(self, factor: Factor) -> Array:
        stored: Array = self._call.values[factor.tensor].astype(np.float64)
        if factor.scale is not None:
            scales = self._call.values[factor.scale].astype(np.float64)
            stored *= scales.repeat(SCALE_GROUP, axis=-1)[..., : stored.shape[-1]]
        return stored.swapaxes(-1, -2) if factor.transposed else stored
