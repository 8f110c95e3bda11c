"""What a kernel of tensor-level instructions must get right: masks, granules, UB and fusion."""

import math
import re

import numpy as np
import pytest
from helpers.commands import bcast_opt
from helpers.samples import EXAMPLES, PRESETS, assert_runs_correctly, failures, formula, kinds_in

from bcast.compiler import InputError, compile
from bcast.dialects import ub
from bcast.dialects.bcast.target import target_of

TARGET = "ascend910b"
WITHOUT_SELECT, WITH_SELECT = 196352, 188416
PICKING = formula("y = where(a < b, a, b)", a=[100], b=[100])


def calls(source, **options):
    kernel = compile(source, target=TARGET, **options)
    assert_runs_correctly(kernel)
    ops = (op for op in kernel.module.walk() if isinstance(op, ub.InstructionOp))
    return [op.instruction(target_of(op)).name for op in ops]


def final_ir(source):
    return bcast_opt("-p", f"bcast-pipeline{{target={TARGET} cores=1}}", stdin=source).text


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a - 2 * b", ["Axpy"]),
        ("a * b + c", ["MulAddDst"]),
        ("relu(a - b)", ["SubRelu"]),
        ("3 - 2 * a", ["Muls", "Adds"]),
        ("where(a != b, 0, c)", ["Compare", "Select"]),
        ("floor(a)", ["Cast", "Duplicate", "And", "Or"]),
        ("cast(floor(a) + b, i32)", ["Cast", "Add", "Cast", "Cast"]),
        ("sigmoid(a)", ["Mins", "Exp", "Adds", "Div"]),
    ],
)
def test_the_instructions_of_a_formula(expression, expected):
    source = formula(f"y = {expression}", a=[300], b=[300], c=[300])
    assert sorted(calls(source)) == sorted(expected)


@pytest.mark.parametrize(
    ("operator", "most"), [("gelu_erf", 24), ("gelu_tanh", 12), ("mish", 14), ("sigmoid", 5)]
)
def test_activations_stay_short(operator, most):
    path = EXAMPLES / "corpus" / f"{operator}.bcast"
    assert len(calls(path, dtype="f32", shapes={"x": (300,)})) <= most


def test_temporaries_in_one_buffer_share_a_variable_and_named_values_keep_theirs():
    source = formula("t2 = ((a * a + 1) * a + 2) * a", "y = exp(t2) + a", a=[300])
    text = compile(source, target=TARGET).ascendc
    assert re.findall(r"LocalTensor<float> (\w+)_ub", text) == ["a", "t1", "t2", "t3", "y"]
    assert "t1 -> t1" not in text and "t1 -> t2" in text


@pytest.mark.parametrize(
    ("operator", "dtype"), [("apply_ftrl", "f32"), ("gelu_erf", "f16"), ("mish", "bf16")]
)
def test_scratch_fits_at_the_largest_tile(operator, dtype):
    path = EXAMPLES / "corpus" / f"{operator}.bcast"
    names = re.findall(r"\w+", " ".join(re.findall(r"in +(.*?) *: T\[\*", path.read_text())))
    shapes = dict.fromkeys(names, (30_011 if operator == "apply_ftrl" else 200_003,))
    kernel = compile(path, target=TARGET, dtype=dtype, preset="paradigm", shapes=shapes, cores=1)
    assert 0.99 * WITH_SELECT < kernel.report["ub_bytes"] <= WITH_SELECT
    assert kernel.report["tiles"] > 1
    assert_runs_correctly(kernel)


@pytest.mark.parametrize("preset", PRESETS)
def test_only_a_select_takes_the_top_of_ub(preset):
    def needed(expression, ub_bytes=None):
        source = formula(f"y = {expression}", a=[1 << 24])
        return compile(source, target=TARGET, preset=preset, ub_bytes=ub_bytes).report["ub_bytes"]

    assert needed("where(a < 1, a, 0)", 196608) <= WITH_SELECT
    if preset == "paradigm":
        assert needed("a + 1") == WITHOUT_SELECT


def test_sim_loses_what_lies_in_selects_scratch():
    text = final_ir(PICKING)
    assert failures(text) == ""
    moved = re.sub(r"address = 0\b", f"address = {WITH_SELECT}", text)
    assert kinds_in(failures(moved)) == {"undefined data"}


def test_sim_skips_the_remainder_of_a_compare():
    text = final_ir(PICKING.replace("[100]", "[*S]"))
    unrounded = re.sub(r"(ub.compute \"lt\" .* count )%count_by\S+", r"\1%count", text)
    inputs = {name: np.arange(100, dtype=np.float32) for name in "ab"}
    assert failures(text, inputs) == ""
    assert unrounded != text and "undefined data" in kinds_in(failures(unrounded, inputs))


def test_a_mask_takes_a_bit_for_each_element_and_a_compare_whole_repeats():
    kernel = compile(PICKING, target=TARGET)
    (mask,) = {op.output.type for op in kernel.module.walk() if isinstance(op, ub.ComputeOp)} - {
        op.tile.type for op in kernel.module.walk() if isinstance(op, ub.CopyOutOp)
    }
    assert (mask.is_mask, mask.capacity.data, mask.bytes) == (True, 128, 16)
    assert re.search(r"Compare\(.*CMPMODE::LT, 128\)", kernel.ascendc)


@pytest.mark.parametrize("feature", ["ub.vector_function", "ub.nddma"])
def test_a_kernel_for_the_950_is_refused(feature):
    source = formula("y = tanh(a)" if "vector" in feature else "y = a + b", a=[64, 3], b=[64, 1])
    text = bcast_opt("-p", "bcast-pipeline{preset=paradigm ub-bytes=65536}", stdin=source).text
    assert feature in text
    with pytest.raises(InputError, match=r"ascend910b (has no vector functions|cannot broadcast)"):
        compile(text.replace('"ascend950"', f'"{TARGET}"'))


def test_an_instruction_that_only_the_950_has_is_refused():
    text = final_ir(formula("y = abs(a)", a=[64]))
    with pytest.raises(InputError, match=r"ascend910b.*'neg'"):
        compile(text.replace('ub.compute "abs"', 'ub.compute "neg"')).run()


@pytest.mark.parametrize("preset", PRESETS)
def test_the_chips_quirks_do_not_show(preset):
    source = """op f { in x : f32[6]; in m : bool[6]
        out differs : bool; out whole : f32; out narrow : f16; out byte : u8; out kept : bool
        differs = x != x; whole = trunc(x); narrow = x; byte = cast(x, u8); kept = m & (x < 1) }"""
    x = np.float32([math.nan, -0.0, -0.5, 1e6, -math.inf, 200.9])
    found = compile(source, target=TARGET, preset=preset).run({"x": x, "m": [1, 1, 0, 1, 1, 1]})
    assert {name: str(each.tolist()) for name, each in found.items()} == {
        "differs": "[True, False, False, False, False, False]",
        "whole": "[nan, -0.0, -0.0, 1000000.0, -inf, 200.0]",
        "narrow": "[nan, -0.0, -0.5, inf, -inf, 200.875]",
        "byte": "[0, 0, 0, 255, 0, 200]",
        "kept": "[False, True, False, False, True, False]",
    }


@pytest.mark.parametrize("preset", PRESETS)
def test_a_bool_of_one_element(preset):
    source = "op f { in x : f32[9]; in m : scalar bool; out y : f32; y = where(m, x, -x) }"
    kernel = compile(source, target=TARGET, preset=preset)
    assert [kernel.run({"x": np.ones(9, "f4"), "m": m})["y"][8] for m in (True, False)] == [1, -1]


@pytest.mark.parametrize("preset", PRESETS)
def test_expanded_ops_are_not_expanded_again(preset):
    source = """op f { in a : f32[8, 70]; in u : u8[70]; in s : scalar f32; out y : i32
        y = cast(floor(a / s), i32) + u }"""
    early = f"bcast-set-target{{target={TARGET}}}," + "bcast-simplify," * (preset == "tuned")
    saved = bcast_opt("-p", f"{early}bcast-expand", stdin=source).text
    assert calls(saved, preset=preset) == calls(source, preset=preset)
    # Each correction of a quotient starts with the lesser of its operands.
    assert calls(source, preset=preset).count("Min") == 1


def test_a_multiply_add_rounds_twice():
    a = np.float32([1 + 2**-12] * 2)
    source, inputs = formula("y = a * a + b", a=[2], b=[2]), {"a": a, "b": -(a * a)}
    assert calls(source) == ["MulAddDst"]
    assert compile(source, target=TARGET).run(inputs)["y"].tolist() == [0, 0]
    assert compile(source).run(inputs)["y"].tolist() == [2**-24] * 2


def test_a_quotient_that_is_floored_is_correctly_rounded():
    rng = np.random.default_rng(0)
    b = np.float32(2 ** rng.uniform(-140, 100, 4000))
    multiples = b * np.float32(np.rint(2 ** rng.uniform(0, 25, b.size)))
    a = (multiples.view(np.int32) + rng.integers(-1, 2, b.size, np.int32)).view(np.float32)
    kernel = compile(formula("y = floor(a / b)", a=[b.size], b=[b.size]), target=TARGET)
    np.testing.assert_array_equal(kernel.run({"a": a, "b": b})["y"], np.floor(a / b))


def test_one_tile_may_be_stored_as_two_types():
    source = """func.func @f(%x: tensor<40xf32>)
        -> (tensor<40xi32>, tensor<40xf32>, tensor<40xi32>) {
      %twice = bcast.add %x, %x : tensor<40xf32>
      %bits = bcast.bitcast %twice : (tensor<40xf32>) -> tensor<40xi32>
      %input = bcast.bitcast %x : (tensor<40xf32>) -> tensor<40xi32>
      func.return %bits, %twice, %input : tensor<40xi32>, tensor<40xf32>, tensor<40xi32>
    }"""
    x = np.arange(40, dtype=np.float32)
    bits, twice, of_input = compile(source, target=TARGET).run({"arg0": x}).values()
    assert np.array_equal(bits, twice.view(np.int32)) and np.array_equal(twice, 2 * x)
    assert np.array_equal(of_input, x.view(np.int32))
