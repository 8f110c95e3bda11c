"""Cases that other Ascend compilers have got wrong. `run` also checks each for hazards."""

import re

import numpy as np
import pytest
from helpers.plans import compile_with
from helpers.samples import PRESETS, formula

from bcast.compiler import InputError, compile

pytestmark = pytest.mark.parametrize("preset", PRESETS)


def draw(**shapes):
    rng = np.random.default_rng(0)
    return {name: rng.uniform(-1, 1, shape).astype(np.float32) for name, shape in shapes.items()}


def test_an_input_is_stored_unchanged_and_used(preset):
    source, inputs = formula("y0 = x", "y1 = x * x", x=[4097]), draw(x=4097)
    for options in {}, {"ub_bytes": 4096, "cores": 1}:
        outputs = compile(source, preset=preset, **options).run(inputs)
        np.testing.assert_array_equal(outputs["y0"], inputs["x"])
        np.testing.assert_array_equal(outputs["y1"], inputs["x"] * inputs["x"])


@pytest.mark.parametrize("tiles", range(6))
def test_few_tiles_on_a_core(preset, tiles):
    # This UB holds one register's worth of each buffer, which fixes the tile at 64 elements.
    size = 64 * tiles
    source, inputs = formula("y = a + b", a=[size], b=[size]), draw(a=size, b=size)
    kernel = compile(source, preset=preset, cores=1, ub_bytes=768, max_buffers=3)
    assert kernel.report["tiles"] == tiles
    np.testing.assert_array_equal(kernel.run(inputs)["y"], inputs["a"] + inputs["b"])


def test_one_kernel_with_fewer_and_fewer_tiles_on_a_core(preset):
    source, inputs = formula("y = a + b", a=[20000], b=[20000]), draw(a=20000, b=20000)
    kernel = compile(source, preset=preset, cores=1, ub_bytes=32768)
    tiles = kernel.report["tiles"]
    assert tiles >= 5
    for cores in {tiles + 1, *(-(-tiles // each) for each in range(1, 6))}:
        result = kernel.run(inputs, cores=cores)["y"]
        np.testing.assert_array_equal(result, inputs["a"] + inputs["b"])


@pytest.mark.parametrize(
    ("a", "b"), [*(((rows, 64), (rows, 1)) for rows in (1, 2, 9, 4097)), ((5000, 3), (3,))], ids=str
)
@pytest.mark.parametrize("cores", [1, None])
def test_a_broadcast_product(preset, a, b, cores):
    inputs = draw(a=a, b=b)
    outputs = compile(formula("y = a * b", a=a, b=b), preset=preset, cores=cores).run(inputs)
    np.testing.assert_array_equal(outputs["y"], inputs["a"] * inputs["b"])


@pytest.mark.parametrize("declared", ["scalar f32", "f32[]", "f32[1]"])
def test_a_scalar_operand_on_less_than_a_tile(preset, declared):
    source = f"op f {{ in x : f32[*]; in s : {declared}; out y : f32; y = s - x }}"

    def kernel(size):
        return compile(source, preset=preset, shapes={"x": [size]}, cores=1, ub_bytes=8192)

    for size in 1, 7, kernel(100_000).report["tile_elems"] - 1:
        inputs = draw(x=size, s=(1,) if declared == "f32[1]" else ())
        np.testing.assert_array_equal(kernel(size).run(inputs)["y"], inputs["s"] - inputs["x"])


@pytest.mark.parametrize("max_buffers", [None, 4])
def test_thirteen_inputs_stay_within_the_event_ids(preset, max_buffers):
    shapes = {f"x{n}": (30000,) for n in range(13)}
    source, inputs = formula(f"y = {' + '.join(shapes)}", **shapes), draw(**shapes)

    def with_most_versions(plans):
        return max(plans, key=lambda each: each.plan.versions)

    kernel = compile_with(
        with_most_versions, source, preset=preset, cores=1, max_buffers=max_buffers
    )
    if preset == "tuned":
        assert max(kernel.report["versions"]) >= 2
    assert not re.search("EVENT_ID[67]", kernel.ascendc)
    # The checker refuses an id past the limit, however it is computed.
    np.testing.assert_array_equal(kernel.run(inputs)["y"], sum(inputs.values()))


def test_a_small_ub_gives_an_error_that_lists_the_buffers(preset):
    source = formula("y = left / right", left=[1000], right=[1000])
    with pytest.raises(InputError, match=r"the plan needs \d+ bytes of UB") as raised:
        compile(source, preset=preset, ub_bytes=40)
    listed = re.findall(r"^  b\d: \d+ bytes, for (.*)$", raised.value.cause, re.MULTILINE)
    assert sorted(", ".join(listed).split(", ")) == ["left", "right", "y"]
    assert "--ub-bytes" in raised.value.fix
