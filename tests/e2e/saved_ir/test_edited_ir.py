"""Lowered IR that was edited by hand is taken, or refused at the edit."""

import re

import pytest
from helpers.commands import bcast, bcast_opt
from helpers.edited_ir import assert_located, edited
from helpers.samples import failures, kinds_in

from bcast.compiler import compile
from bcast.dialects import ub
from bcast.dialects.utils.indices import known_divisor, largest_size

IN_KERNEL, IN_HOST, IN_TILING = r"(?=pipe.set %f0)", r"(?=%cores = ub)", r"(?=%c64 =)"
COUNT = r"%count = arith.minsi %left, %tile_shape : index"
BRANCH = "cf.br ^next\n^next:\n"
RETILING = "%r:4 = func.call @step.rank1.tiling(%cores, %cores) : (index, index) -> "
RETILING += "(index, index, index, index)\n"


def run_on(command, text, tmp_path, *options):
    (path := tmp_path / "f.mlir").write_text(text)
    return bcast(command, path, *options)


def count_after(first, step, length):
    steps = (f"%z{n + 1} = arith.{step.format(z=f'%z{n}')} : index\n" for n in range(length))
    chain = f"%z0 = arith.{first} : index\n{''.join(steps)}"
    return edited("step.final", COUNT, f"{chain}%count = arith.addi %z{length}, %c0 : index")


@pytest.mark.parametrize(
    ("step", "length", "size", "divisor"),
    [
        ("addi {z}, %c2", 1100, 2206, 2),
        ("minsi {z}, {z}", 60, 6, 6),
        ("muli {z}, {z}", 40, None, 1),
        ("select %is_main, {z}, %c3", 1100, None, 3),
    ],
)
def test_index_arithmetic_of_any_depth(step, length, size, divisor):
    module = compile(count_after("constant 6", step, length)).module
    count = next(op.count for op in module.walk() if isinstance(op, ub.CopyInOp))
    assert (largest_size(count), known_divisor(count)) == (size, divisor)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ((IN_KERNEL, BRANCH), "@step.rank1.kernel has branches"),
        ((IN_HOST, BRANCH), "@step has branches"),
        ((IN_TILING, BRANCH), "@step.rank1.tiling has branches"),
        ((IN_TILING, RETILING), "is recursive"),
        ((r"distance 3", "distance -1"), "the distance cannot be negative"),
        ((r"tile = array<i64: \d+>", "tile = array<i64>"), "a 'tile' of positive extents"),
        ((r"tile = array<i64: \d+>", "tile = array<i64: 0>"), "a 'tile' of positive extents"),
        ((r"frame = array<i64: -1>", "frame = array<i64: 5, 5>"), "for each axis of its 'tile'"),
        ((r"tiles = 7944", "groups = 0, tiles = 7944"), "a tile in each of its 'groups'"),
        ((r"read = \d+", "read = -1"), "needs 0 or more for 'read'"),
        ((r"start = 0", f"stage = {2**40}, start = 0"), "simulates at most 262,144 iterations"),
    ],
)
def test_what_no_report_can_describe(edit, cause, tmp_path):
    assert_located(run_on("explain", edited("step.final", *edit), tmp_path), cause)


def test_a_report_at_given_shapes_needs_the_names_of_the_tilings_results(tmp_path):
    text = edited("step.final", IN_KERNEL, " ").replace('"tile_shape"', '"piece"')
    assert run_on("explain", text, tmp_path).text
    assert_located(run_on("explain", text, tmp_path, "--shape", "S=64"), "positive 'tile_shape'")


def test_a_kernel_with_no_body():
    declared = "func.func private @k() attributes {ub.kernel}\n"
    text = edited("step.final", r"(?=func.func @step\()", declared)
    assert_located(bcast_opt("-t", "ascendc", stdin=text), "@k has no body")


def test_host_calls_that_are_nested_too_deep(tmp_path):
    chain = "".join(
        f"func.func private @g{n + 1}() {{ func.call @g{n}() : () -> ()\n return }}\n"
        for n in range(500)
    )
    text = edited("step.final", IN_HOST, "func.call @g500() : () -> ()\n")
    text = text.replace("func.func", f"func.func private @g0() {{ return }}\n{chain}func.func", 1)
    assert_located(run_on("run", text, tmp_path), "calls are nested more than 80 deep")


def test_a_register_from_outside_its_vector_function():
    splat = "%outer = bcast.splat %beta : (f32) -> vector<64xf32>\n"
    text = edited("step.final", IN_KERNEL, splat).replace("sqrt %v_new_3", "sqrt %outer")
    assert_located(bcast_opt(stdin=text), "reads a register from outside")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("scf.for %j = %c0 to %c3 step %c0 {}", "has a step of 0"),
        (f"%n = arith.constant {2**62} : index\nscf.for %j = %c0 to %n step %c1 {{}}", "at most"),
        (f"%n = arith.constant {2**62} : index\n%m = arith.muli %n, %n : index", "overflows"),
    ],
)
def test_what_no_run_can_finish(code, cause, tmp_path):
    assert_located(run_on("run", edited("step.final", IN_KERNEL, f"{code}\n"), tmp_path), cause)


@pytest.mark.parametrize("field", ["rows", "columns"])
@pytest.mark.parametrize(("op", "body"), [("repeat", "b"), ("compute_rows", "x + b")])
def test_a_repeat_that_is_larger_than_any_memory(op, body, field):
    source = f"op f {{ in x : f32[40, 72]; in b : f32[72]; out y : f32; y = {body} }}"
    text = bcast_opt("-p", "bcast-pipeline{target=ascend910b cores=1}", stdin=source).text
    huge = f"%n = arith.constant {2**40} : index\n%huge = arith.maxsi %n, %n : index\n"
    text = re.sub(rf"(ub.{op} .*?{field}) %[\w.]+", rf"{huge}\1 %huge", text, count=1)
    assert "out of bounds" in kinds_in(failures(text))
