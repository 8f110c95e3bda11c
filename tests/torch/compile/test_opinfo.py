"""A seeded sample of PyTorch's own OpInfo entries. benchmarks/torch_opinfo.py runs them all."""

import warnings

import pytest
import torch

# PyTorch's testing package uses much that it has deprecated.
with warnings.catch_warnings(action="ignore"), torch.backends.__allow_nonbracketed_mutation():
    from torch_opinfo import ENTRIES, differences, run_entry

pytestmark = pytest.mark.filterwarnings("ignore", "error:bcast leaves")

OF_FLOATS = """
    abs acos add asinh atan2 ceil clamp_max copysign cos deg2rad digamma div.floor_rounding
    div.trunc_rounding eq erfc erfinv exp2 expm1 fmax fmod frac heaviside hypot i0 isinf ldexp
    lgamma log1p logaddexp2 logical_xor logit maximum nan_to_num nn.functional.elu
    nn.functional.hardshrink nn.functional.logsigmoid nn.functional.softplus polygamma.polygamma_n_2
    pow remainder round.decimals_3 rsub sigmoid sign signbit sinc special.entr special.erfcx
    special.i1e special.log_ndtr special.xlog1py tan xlogy
    all amax count_nonzero linalg.vector_norm masked.mean mean nansum std sum var
"""
OF_INTEGERS = "bitwise_left_shift bitwise_xor div.trunc_rounding floor_divide ge mul pow sign sum"
CASES = [
    *((name, each) for name in OF_FLOATS.split() for each in (torch.float32, torch.bfloat16)),
    *((name, each) for name in OF_INTEGERS.split() for each in (torch.int64, torch.uint8)),
]


@pytest.mark.sweep(12)
@pytest.mark.parametrize(("name", "dtype"), CASES, ids=str)
def test_an_entry_agrees_with_eager_mode(name, dtype):
    if not ENTRIES[name].supports_dtype(dtype, "cpu"):
        dtype = torch.float32
    outcome = run_entry(name, dtype, "sim", 1, target="ascend950")
    assert outcome.in_kernels == 1 and "WRONG" not in outcome.differences, outcome


def test_a_difference_is_excused_only_if_it_is_closer_to_f64():
    call = (x := torch.tensor([1.0, 2.0]),), {}
    right, wrong = x.exp(), x.exp() + 1e-3
    assert [each[:2] for each in differences(ENTRIES["exp"], call, wrong, right)] == [("WRONG", 2)]
    ((verdict, _, _),) = differences(ENTRIES["exp"], call, right, wrong)
    assert verdict == "PyTorch is further from f64"
