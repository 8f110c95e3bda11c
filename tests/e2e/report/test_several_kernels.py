"""Checks the report on an operator that runs several kernels, and on views that overlap."""

import json
from functools import cache

import pytest

from bcast.compiler import compile
from bcast.dialects import ub
from bcast.passes.ub.specialize import Specialize

ROWS, COLUMNS = 64, 256
SOURCE = """
func.func @join(%x: tensor<?x256xf32> {bcast.param = #bcast.param<name = "x", shape = ["M", 256]>},
                %w: tensor<256xf32> {bcast.param = #bcast.param<name = "w">})
    -> (tensor<?x256xf32> {bcast.param = #bcast.param<name = "y">}) {
  %head = bcast.slice "head" %x to 8 axis 0 : tensor<?x256xf32> to tensor<8x256xf32>
  %0 = bcast.mul %head, %w : (tensor<8x256xf32>, tensor<256xf32>) -> tensor<8x256xf32>
  %scaled = bcast.computed "scaled" %0 like(%head, %w : tensor<8x256xf32>, tensor<256xf32>)
      : tensor<8x256xf32> to tensor<8x256xf32>
  %j = bcast.concat "j" of(%scaled, %x : tensor<8x256xf32>, tensor<?x256xf32>) axis 0
      : tensor<?x256xf32>
  %y = bcast.computed "y_value" %j like(%j : tensor<?x256xf32>)
      : tensor<?x256xf32> to tensor<?x256xf32>
  bcast.elementwise_operands()
  bcast.output "y" into %y : tensor<?x256xf32>
  func.return %y : tensor<?x256xf32>
}
"""


@cache
def joined(**options):
    return compile(SOURCE, shapes={"x": (ROWS, COLUMNS)}, **options)


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_totals_are_those_of_the_kernels(dynamic):
    report = joined(dynamic=dynamic).report
    first, second = json.loads(json.dumps(report))["kernels"]
    assert (first["writes"], second["writes"]) == (["y[:8, :]"], ["y[8:, :]"])
    assert (first["frame"], second["frame"]) == ([8, COLUMNS], [ROWS * COLUMNS])
    assert second["gm_bytes"] == 2 * 4 * ROWS * COLUMNS
    assert report["launches"] == 2
    for key in "gm_bytes", "tiles", "estimate_us":
        assert report[key] == pytest.approx(first[key] + second[key], abs=0.002)


@pytest.mark.parametrize("dynamic", [False, True])
def test_rows_that_two_kernels_read_must_move_once(dynamic):
    text = joined(dynamic=dynamic).explain()
    assert f"{4 * (ROWS + 1) * COLUMNS} bytes read, " in text
    assert f"and {4 * (ROWS + 8) * COLUMNS} written" in text


def test_the_text_and_the_page_describe_each_kernel():
    kernel = joined(dynamic=False)
    for text in kernel.explain(), kernel.html():
        assert "differ in shape" in text
        assert "Kernel 1 of 2: join.y" in text and "Kernel 2 of 2: join.y.2" in text
    assert "x[:8, :]" in kernel.explain() and "y_value" not in kernel.explain()
    assert kernel.html().count("<h2>Timeline") == 2


def test_without_shapes_the_kernels_are_listed_with_no_estimate():
    kernel = compile(SOURCE)
    assert (kernel.report["launches"], kernel.report["estimate_us"]) == (2, None)
    assert [each["writes"] for each in kernel.report["kernels"]] == [["part of y"]] * 2
    assert "Kernel 2 of 2" in kernel.html()


def test_specializing_keeps_a_kernel_for_each_launch():
    module = joined(dynamic=True).module.clone()
    Specialize(shapes=(f"x={ROWS}x{COLUMNS}",)).run_on_module(module)
    module.verify()
    assert len(list(ub.kernels(module))) == len(module.body.block.ops) == 2


@pytest.mark.parametrize("target", ["ascend950", "ascend910b"])
def test_the_bound_counts_every_part_that_is_used_and_no_other(target):
    source = """op f {
      in x : f16[4096, 24]
      out y : f16
      a, b, c = split(x, 3, axis=-1)
      y = a * c
    }"""
    text = compile(source, target=target).explain()
    assert f" {4096 * 16 * 2} bytes read, " in text
    assert "x[:, 16:]" in text


def test_the_workspace_is_explained_and_is_no_part_of_the_bound():
    source = """op f {
      in x : f32[4, 6]
      in z : f32[6, 4]
      out y : f32[*]
      y = reshape(transpose(x, 0, 1), [-1]) + reshape(transpose(z, 0, 1), [-1])
    }"""
    text = compile(source).explain()
    assert "transpose(x, 0, 1) goes through the workspace, since no strides" in text
    assert "192 bytes read, 96 read again and 192 written, 96 of them to the workspace" in text


def test_each_kernel_is_reported_with_the_axis_that_it_reduces():
    source = """op f {
      in x : f32[4, 100000]
      out y, total : f32
      y = x / sum(x, axis=1, keepdims=True)
      total = sum(x, axis=0)
    }"""
    kernel = compile(source)
    assert [each["reduced_axes"] for each in kernel.report["kernels"]] == [[1], [0]]
    text = kernel.explain()
    assert "Their reductions run over different axes" in text
    assert "The kernel reduces axis 0, for sum(x, axis=0)." in text
    assert "sweeps those 2 times" in text and "partial results through the workspace" in text
    assert f" {4 * 400000} bytes read, " in text
    assert text.count("L = ") == 2 and kernel.report["logical_peak"] == 3

    events = json.loads(kernel.trace())["traceEvents"]
    names = {each["pid"]: each["args"]["name"] for each in events if each["name"] == "process_name"}
    kernels = kernel.report["kernels"]
    assert [name.partition(":")[0] for name in names.values()] == [k["name"] for k in kernels]
    start = min(each["ts"] for each in events if each["ph"] == "X" and each["pid"] == max(names))
    assert start == pytest.approx(kernels[0]["estimate_us"], abs=0.01)


def test_an_empty_axis_is_still_reported_as_reduced():
    kernel = compile("op f { in x : f32[7, 0]; out y : f32; y = sum(x, axis=1) }")
    assert "The kernel reduces axis 0, for sum(x, axis=1)." in kernel.explain()
