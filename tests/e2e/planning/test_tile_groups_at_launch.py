"""A kernel for dynamic shapes orders its tiles so that a broadcast input is loaded seldom."""

import numpy as np
import pytest
from helpers.samples import run_once

from bcast.compiler import Kernel, compile

SOURCE = "op f { in a, b : f32[*]; out y : f32; y = a - b }"


@pytest.fixture(scope="module", params=["ascend950", "ascend910b"])
def kernel(request):
    return compile(SOURCE, target=request.param, cores=3, ub_bytes=32768)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((121, 1, 300), (1, 7, 300)),
        ((2, 201, 1100), (2, 1, 1100)),
        ((2, 41, 5, 7, 41), (2, 1, 5, 1, 41)),
    ],
)
def test_a_core_loads_an_input_once_in_each_group(kernel, a, b):
    shapes, rng = {"a": a, "b": b}, np.random.default_rng(0)
    run_once(kernel, {name: rng.random(shape, np.float32) for name, shape in shapes.items()})
    summary = Kernel(kernel.module, None, shapes)._analysis.launch_summary
    assert summary.groups > 1
    assert summary.reread < summary.written / 2
