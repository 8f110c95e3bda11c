"""`explain` shows the kernels as source, and counts the work beside eager mode's."""

import pytest
import torch
import torch.nn.functional as F

from bcast.compiler import compile
from bcast.pytorch import explain

ROWS, WIDTH = 512, 1024


def block(x, residual, weight, matrix):
    total = x + residual
    normal = total * total.pow(2).mean(-1, keepdim=True).add(1e-6).rsqrt() * weight
    return total, F.silu(normal @ matrix).cumsum(0)


def arguments():
    x, residual = torch.randn(2, ROWS, WIDTH)
    return x, residual, torch.randn(WIDTH), torch.randn(WIDTH, 8)


def test_the_counts_are_those_of_the_operands():
    report = explain(block, options={"target": "ascend910b"})(*arguments())
    full, column, row, product = 4 * ROWS * WIDTH, 4 * ROWS, 4 * WIDTH, 4 * ROWS * 8
    assert report.eager == (9, 10 * full + 6 * column + row + 4 * product)
    assert report.compiled == (3, 4 * full + row + 4 * product)
    assert report.coverage == 1 - 2 * product / report.eager.bytes
    assert [(each.name, each.reason) for each in report.left] == [
        ("aten.cumsum.default", "the language has no such operation"),
        ("aten.mm.default", "it is a matmul, a convolution or attention"),
    ]
    text = str(report)
    assert all(each.source in text for each in report.kernels) and "not speeds" in text


def test_saved_formulas_compile_to_the_kernels_that_were_estimated(tmp_path):
    def two_sizes(x, y):
        return x.softmax(-1), y.softmax(-1)

    report = explain(two_sizes)(torch.randn(8, 100), torch.randn(8, 5000, requires_grad=True))
    assert report.graphs == 2 and len({each.name for each in report.kernels}) == 3
    report.save(path := tmp_path / "model.bcast")
    for each in report.kernels:
        estimate = compile(path, op=each.name).report["estimate_us"]
        assert each.calls == 1 and each.estimate_us == pytest.approx(estimate)


def launches(function, *shapes, **options):
    with torch._subclasses.FakeTensorMode():
        report = explain(function, options=options)(*map(torch.empty, shapes))
    return [each.source for each in report.kernels for _ in range(each.work.launches)]


def test_reductions_over_the_same_axes_share_a_kernel_with_their_neighbours():
    def gradients(g, x):
        return (g * x).sum(0), g.sum(0), g * 2, (g - x).amax(1)

    columns, rows = sorted(launches(gradients, (4096, 512), (4096, 512)), key=len, reverse=True)
    assert columns.count("sum(") == 2 and "amax(" in rows


def test_a_cheap_value_is_computed_again_and_a_dear_one_is_stored():
    def used_twice(function):
        return lambda x: ((value := function(x)).sum(0), value.sum(1))

    cheap = launches(used_twice(lambda x: x * 3), (8192, 4096))
    dear = launches(used_twice(lambda x: x.lgamma().sin().tan()), (8192, 4096))
    assert sum("* 3.0" in each for each in cheap) == 2 == len(cheap)
    assert sum("lgamma(" in each for each in dear) == 1


def test_a_dear_value_is_not_computed_for_each_element_that_it_is_broadcast_to():
    def rotated(x, angles):
        return x * angles.lgamma().cos()

    assert len(launches(rotated, (4096, 32, 128), (4096, 1, 128))) == 2
    assert len(launches(rotated, (4, 2, 128), (4, 1, 128))) == 1


def test_a_type_that_the_chip_lacks_stays_with_pytorch():
    def quantised(x):
        return (x * 2).to(torch.float8_e4m3fn)

    assert explain(quantised)(torch.ones(4)).left == []
    (left,) = explain(quantised, options={"target": "ascend910b"})(torch.ones(4)).left
    assert left.name == "aten._to_copy.default" and "f8e4m3fn" in left.reason
