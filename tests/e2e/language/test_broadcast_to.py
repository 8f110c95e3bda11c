"""`broadcast_to` gives a value a shape, where a concat or a reduction needs one."""

import numpy as np
import pytest
from helpers.samples import run_once

from bcast.compiler import InputError, compile


def operator(formula, declared="x : f32[M, 1]"):
    return f"op f {{ in {declared}; out y : f32; y = {formula} }}"


def test_numbers_and_tensors_are_stretched():
    formula = "concat([x.expand(-1, 8), broadcast_to(0.5, [M, 8])], axis=1)"
    x = np.float32([[1], [2], [3]])
    y = run_once(compile(operator(formula)), {"x": x}, {})["y"]
    assert y.tolist() == [[n] * 8 + [0.5] * 8 for n in (1, 2, 3)]


def test_a_sum_counts_each_element_of_a_broadcast():
    kernel = compile(operator("sum(broadcast_to(x, [5, 2, 7]), axis=(0, 2))", "x : f32[2, 1]"))
    assert run_once(kernel, {"x": np.float32([[1], [2]])}, {})["y"].tolist() == [35, 70]


@pytest.mark.parametrize(
    ("declared", "formula", "message"),
    [
        ("x : f32[4, 2]", "broadcast_to(x, [4, 5])", r"cannot broadcast 'x' \[4, 2\] to"),
        ("x : f32[4, 1]", "x.expand(-1, 4, 5)", "axis -3 is out of range"),
        ("x : f32[4, 1]", "x.expand(4, -2)", "an extent cannot be -2"),
        ("x : f32[4, 1] = 1.0", "x.expand(4, 5)", "no shape when an optional input is absent"),
    ],
)
def test_a_shape_that_cannot_fit_is_refused(declared, formula, message):
    with pytest.raises(InputError, match=message):
        compile(operator(formula, declared))
