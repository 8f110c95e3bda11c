"""The printed calls that broadcast inside UB, and the barriers among them."""

import numpy as np
import pytest
from helpers.plans import with_plan
from helpers.projects import assert_engines_agree, edited, failure_of, run_program
from helpers.samples import project_files

from bcast.compiler import compile

ADD = "op add { in a, b : f32[*]; out y : f32; y = a + b }"
# A comparison takes no strides, so its operand fills a tile.
LESS = "op add { in a, b : f32[*]; out y : bool; y = a < b }"
NARROW = "op add { in a, b : f16[*]; out y : f16; y = b }"


def add(layout, a, b, source=ADD):
    return with_plan(layout, source, shapes={"a": a, "b": b}, cores=1, target="ascend910b")


@pytest.mark.parametrize(
    ("layout", "a", "b"),
    [
        ("rows", (8, 2048), (8, 1)),
        ("rows", (300, 64), (64,)),
        ("rows", (64, 126), (126,)),
        ("rows", (2100, 5), (2100, 1)),
        ("flat", (2100, 9), (2100, 1)),
        ("flat", (67, 126), (126,)),
        ("flat", (7, 3, 41, 5), (3, 1, 5)),
    ],
)
def test_engines_agree(layout, a, b):
    assert_engines_agree(add(layout, a, b))


@pytest.mark.parametrize(("source", "dtype"), [(ADD, np.float32), (NARROW, np.float16)])
def test_one_binary_serves_every_layout(source, dtype):
    kernel = add("dynamic", (1,), (1,), source)
    rng = np.random.default_rng(0)
    for shapes in (
        [(70_000,), ()],
        [(9, 4000), (9, 1)],
        [(300, 37), (37,)],
        [(300, 101), (300, 1)],
        [(50, 1, 3), (7, 1)],
        [(301, 16), (301, 1)],
        [(9, 5, 32), (9, 1, 32)],
        [(9, 5, 32), (5, 1)],
    ):
        inputs = dict(zip("ab", (rng.random(each).astype(dtype) for each in shapes), strict=True))
        assert_engines_agree(kernel, inputs)


@pytest.mark.parametrize(("layout", "b"), [("rows", (60, 1)), ("flat", (5,))])
def test_every_printed_barrier_is_needed(layout, b, tmp_path):
    kernel = add(layout, (60, 5), b, ADD.replace("a + b", "abs(a + b)"))
    files, lines = project_files(kernel), kernel.ascendc.split("\n")
    found = [number for number, line in enumerate(lines) if "PipeBarrier<PIPE_V>" in line]
    assert len(found) >= 2
    for number in found:
        text = "\n".join([*lines[:number], "", *lines[number + 1 :]])
        message = failure_of(kernel, files | {"add.asc": text}, tmp_path)
        assert "A PipeBarrier<PIPE_V> is missing" in message


@pytest.fixture
def roomy(tmp_path):
    sizes = "physical_ub_bytes = 1048576\nub_bytes = 1000000"
    (target := tmp_path / "roomy.toml").write_text(f'extends = "ascend910b"\n{sizes}')
    return target


def test_a_gather_of_more_than_255_repeats_is_split(tmp_path):
    options = {"target": "ascend910b", "preset": "paradigm", "ub_bytes": 196608, "cores": 1}
    kernel = compile(ADD, shapes={"a": (2048, 4, 4), "b": (4, 1)}, **options)
    assert kernel.report["tile_elems"] == 16384
    assert_engines_agree(kernel)
    in_one_call = edited(kernel, "add.asc", r"most = 255 \* 64", "most = INT32_MAX / 2")
    assert "count = 16384, outside 1 to 16383" in failure_of(kernel, in_one_call, tmp_path)


def test_a_long_gather_in_a_kernel_for_any_shape(roomy):
    shapes = {"a": (6000, 4, 4), "b": (4, 1)}
    kernel = compile(ADD, shapes=shapes, target=roomy, preset="paradigm", cores=1, dynamic=True)
    assert kernel.report["tile_elems"] > 2 * 16384
    assert_engines_agree(kernel)


def test_a_short_last_piece_of_rows_too_far_apart_for_the_stride_field(roomy):
    kernel = with_plan("rows", LESS, shapes={"a": (2, 64), "b": (64,)}, cores=1, target=roomy)
    tile = "LocalTensor<float>(TPosition::VECCALC, {}, 40000)"
    call = f"bcast::RepeatRow({tile.format(8192)}, {tile.format(4096)}, 2, 8, 32768, false);"
    files = edited(kernel, "add.asc", r"InitSocState\(\);", rf"\g<0> {call}")
    ended = run_program(files)
    assert ended.returncode == 0, ended.stderr


def test_rows_too_long_for_the_stride_field_on_a_chip_with_more_ub(roomy):
    kernel = with_plan("flat", ADD, shapes={"a": (9, 4099), "b": (9, 1)}, cores=1, target=roomy)
    assert "PackColumn(" in kernel.ascendc and kernel.report["tiles"] == 1
    assert_engines_agree(kernel)


def test_a_repeat_count_past_its_field_is_caught(tmp_path):
    kernel = add("rows", (300, 64), (64,), NARROW)
    files = edited(kernel, "add.asc", r"wanted < 255 \? wanted : 255", "wanted")
    assert "undefined data" in failure_of(kernel, files, tmp_path)


@pytest.mark.parametrize("a", [(300, 64), (2100, 8), (2, 16500)])
def test_an_instruction_of_more_than_255_repeats_is_split(a, roomy):
    kernel = with_plan("rows", ADD, shapes={"a": a, "b": (a[0], 1)}, cores=1, target=roomy)
    assert "AddRows(" in kernel.ascendc and kernel.report["tiles"] == 1
    assert_engines_agree(kernel)


def test_a_result_over_a_broadcast_source_is_caught(tmp_path):
    kernel = add("rows", (20, 64), (64,))
    files = edited(kernel, "add.asc", r"AddRows\(y_ub,", "AddRows(b_ub,")
    assert "writes over a part of a source" in failure_of(kernel, files, tmp_path)
