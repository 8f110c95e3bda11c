"""An instruction reads a row, a column or one element in place, so that those fill no tile."""

import re

import numpy as np
import pytest
from helpers.plans import with_plan
from helpers.samples import formula, run_once

from bcast.compiler import Kernel, compile
from bcast.dialects import ub

CHIP = {"target": "ascend910b"}
AFFINE = """op f {
  in x, row, column : f32[*]; in s : f32[1]; out y : f32
  y = (row - x) / column * exp(s) + row
}"""


def find(kernel, kind):
    return [op for op in kernel.module.walk() if isinstance(op, kind)]


@pytest.mark.parametrize(
    ("layout", "rows", "columns"),
    [("rows", 301, 13), ("rows", 300, 70), ("rows", 3, 2100), ("flat", 77, 24)],
)
def test_a_row_a_column_and_an_element_fill_no_tile(layout, rows, columns):
    shapes = {"x": (rows, columns), "row": (columns,), "column": (rows, 1)}
    kernel = with_plan(layout, AFFINE, shapes=shapes, cores=2, **CHIP)
    run_once(kernel)
    assert all(op.fills_only_blocks for op in find(kernel, ub.RepeatOp))
    assert not find(kernel, ub.GatherOp)
    assert set(re.findall(r"bcast::(One\w+)\(", kernel.ascendc)) == {
        "OneRow",
        "OneColumn",
        "OneElement",
    }


def test_a_flat_tile_has_rows_of_one_length():
    source = formula("y = a * b + x", a=(40, 1, 1), b=(1, 1, 16), x=(40, 3, 16))
    run_once(with_plan("flat", source, cores=1, **CHIP))


def test_an_outer_sum_takes_one_step():
    kernel = compile(formula("y = a + b", a=(64, 1, 1000), b=(1, 128, 1000)), **CHIP)
    assert kernel.report["compute_steps"] == 1


@pytest.mark.parametrize("b", [(64, 1, 32), (8, 1)])
def test_rows_of_whole_blocks_need_no_gather(b):
    kernel = with_plan("flat", formula("y = a + b", a=(64, 8, 32), b=b), cores=1, **CHIP)
    run_once(kernel)
    assert [op.copies_blocks for op in find(kernel, ub.GatherOp)] == [True]


def test_a_norm_expands_neither_its_scale_nor_its_weight():
    source = """op f {
      in x : bf16[M, 1000]; in gamma : bf16[1000]; out y : bf16
      y = x * rsqrt(mean(x * x, axis=-1, keepdims=True) + 1e-6) * gamma
    }"""
    kernel = compile(source, shapes={"x": (37, 1000)}, dynamic=True, cores=2, **CHIP)
    run_once(kernel)
    assert [op.fills_only_blocks for op in find(kernel, ub.RepeatOp)] == [True]


def test_a_reduction_spreads_a_value_of_scalars_alone():
    source = (
        "op f { in x : f16[300]; attr p : float; out y : f16; y = sum(abs(x) ** p) ** (1 / p) }"
    )
    x = np.linspace(-1, 1, 300, dtype=np.float16)
    found = run_once(compile(source, **CHIP), {"x": x}, {"p": 3.0})["y"]
    np.testing.assert_allclose(found, np.linalg.norm(np.float64(x), 3), rtol=1e-3)


@pytest.fixture(scope="module")
def any_shape():
    return compile("op f { in a, b : f16[*]; out y : f16; y = a - exp(b) }", cores=3, **CHIP)


@pytest.mark.parametrize(
    ("a", "b", "spreads"),
    [((9000,), (9000,), 0), ((300, 64), (64,), 0), ((301, 16), (301, 1), 1), ((90, 5), (5,), 1)],
)
def test_a_launch_spreads_only_what_strides_cannot_repeat(any_shape, a, b, spreads):
    rng = np.random.default_rng(0)
    run_once(any_shape, {"a": np.float16(rng.random(a)), "b": np.float16(rng.random(b))})
    work = Kernel(any_shape.module, None, {"a": a, "b": b})._analysis.work
    assert sum(isinstance(op, ub.SpreadOp) for op in work) == spreads
