"""The host's runtime takes, refuses and frames a matmul's shapes just as the Python side does."""

import random
import re
import subprocess
from collections import Counter

import ml_dtypes
import numpy as np
import pytest
from helpers.matmul_signatures import formula_of, random_shapes, source_of
from helpers.projects import assert_same_answer
from helpers.samples import project_files

from bcast.backend.project.call import CallStruct
from bcast.backend.project.interface import Interface, dtype_constant
from bcast.backend.project.tables import print_tensor_checks
from bcast.backend.writer import Writer
from bcast.compiler import compile
from bcast.dialects.bcast.signature import read_signature
from bcast.shapes.binding import with_shapes
from bcast.shapes.elements import FP8, MATMUL_ONLY
from bcast.shapes.frame.dynamic import rank_tiers
from bcast.shapes.frame.static import factor_strides, frame_of
from bcast.shapes.matmul_types import scales_in_row
from bcast.sim.cpp.build import build
from bcast.support.errors import BcastError

MX = """op f {
  in a, b : f4e2m1fn[*]; in c : f32[*]; in sa, sb : e8m0[*]; out y : f32
  y = mx(a, sa) @ mx(b, sb).mT + c
}"""
SOURCES = [
    source_of("*", "*", "*"),
    source_of("*", "*", "*", "a.mT @ b.mT"),
    source_of("*, M, K", "*, N, K", "*", "a @ b.mT"),
    source_of("*, B, ?, M", "*, ?", "*", "a.mT @ b"),
    source_of("*", "*", "*").replace("+ c", "+ along(c, axis=0)"),
    source_of("*", "*", "*").replace("y = a @ b + c", "p, q = split(c, 2, -1); y = a @ b + p * q"),
    MX,
]
SIGNATURES = [read_signature(formula_of(each)) for each in SOURCES]

MAIN = """
#include <stdio.h>
#include "bcast/host.h"
#include "bcast/product.h"
#include "bcast/small_floats.h"

static void Show(int64_t number) { printf(" %lld", static_cast<long long>(number)); }
static void Show(const bcast::Axes<8>& axes) { for (int64_t each : axes.at) Show(each); }
static long long Read() { long long number = -1; return scanf("%lld", &number) == 1 ? number : -1; }

static bcast_tensor Next(bcast_dtype dtype)
{
    bcast_tensor tensor{reinterpret_cast<void*>(Read()), dtype, {static_cast<int32_t>(Read()), {}}};
    for (int axis = 0; axis < tensor.shape.rank; ++axis) tensor.shape.extents[axis] = Read();
    return tensor;
}

OPERATORS

int main(int argc, char**)
{
    for (bcast_dtype dtype = BCAST_F8E4M3FN; argc > 1 && dtype <= BCAST_E8M0; ++dtype) {
        for (int n = -300; n < 300; ++n) Show(bcast::NearestSmallFloat(dtype, n / 61.3));
    }
    for (long long op = Read(); op >= 0; op = Read()) {
        if (const bcast_status status = kOperators[op]()) {
            printf("%s: %s", bcast_status_name(status), bcast_last_error());
        }
        puts("");
    }
}
"""


def answering_function(signature):
    """It reads where each tensor lies and the inputs' shapes, and prints the frame."""
    out, interface = Writer(), Interface(signature)
    for tensor in signature.given_inputs:
        name, dtype = interface.names[tensor.name], dtype_constant(tensor.element)
        out.line(f"const auto {name}_ = Next({dtype}), *{name} = &{name}_;")
    out.line("bcast_tensor y = Next(BCAST_F32), *y_out = &y;")
    call = CallStruct(interface)
    call.print(out)
    call.print_use(out)
    out.line("y.shape = call.y.shape;")
    print_tensor_checks(out, interface, call, {})
    asked = ["Rank()", "Depth()", "Extents<8>()", "LhsStrides<8>()", "RhsStrides<8>()"]
    asked += [f"Strides<8>({call.tensor(p)})" for p in (*signature.operands, *signature.outputs)]
    out.lines("".join(f"Show(call.frame.{each});" for each in asked))
    return f"[]() -> bcast_status {{ {out.text()} return BCAST_OK; }}"


@pytest.fixture(scope="module")
def program():
    project = project_files(compile("op f { in x : f32[1]; out y : f32; y = x }"))
    table = ",\n".join(map(answering_function, SIGNATURES))
    main = MAIN.replace("OPERATORS", f"static bcast_status (*const kOperators[])() = {{{table}}};")
    return build({path: text for path, text in project.items() if "/" in path} | {"main.cpp": main})


def answers(program, calls):
    """A call is an operator's number, its inputs' shapes, and any addresses that matter."""
    numbers = []
    for number, shapes, addresses in calls:
        numbers.append(number)
        for position, tensor in enumerate(SIGNATURES[number].given, 1):
            shape = shapes.get(tensor.name, ())
            numbers += [addresses.get(tensor.name, position << 50), len(shape), *shape]
    text = " ".join(map(str, numbers))
    return subprocess.check_output([program], input=text, text=True).splitlines()


def answer_of_python(signature, shapes):
    try:
        frame = frame_of(call := with_shapes(signature, shapes))
    except BcastError as error:
        return f"BCAST_BAD_SHAPE: {error.cause}"
    rank = len(frame.shape)
    assert rank <= rank_tiers(signature)[0]
    numbers = [rank, *frame.reduced_shape, *[1] * (8 - rank), *frame.shape]
    factors = (factor_strides(frame, call, side) for side in (0, 1))
    for strides in *factors, *(frame.strides(p.name) for p in (*call.operands, *call.outputs)):
        numbers += [*[0] * (8 - rank), *strides]
    return "".join(f" {number}" for number in numbers)


def shapes_for(signature, rng):
    """Mostly ones that fit, with a slip now and then."""
    extents = rng.choice([(1, 2, 4), (2, 4), (0, 2, 66), (2, 3), (2, 2**11), (2, 2**31)])
    product = str(signature.product).replace("mx(b, sb)", "b")
    shapes = {name: list(each) for name, each in random_shapes(rng, product, extents).items()}
    for factor in (each for each in signature.product.factors if each.scale):
        *leading, depth = shapes[factor.tensor]
        shapes[factor.scale] = [*leading, scales_in_row(depth)]
    victim, slip = rng.choice([*shapes.values()]), rng.random()
    if slip < 0.2 and victim:
        victim[rng.randrange(len(victim))] = rng.choice([1, 3, 4])
    elif slip < 0.25:
        del victim[:1]
    return {name: tuple(each) for name, each in shapes.items()}


EDGES = [
    {"a": (2, 1, 2, 1, 2, 1, 2, 4), "b": (2, 1, 2, 1, 2, 4, 1), "c": (3,)},
    {"a": (2**16, 2**15, 2), "b": (2, 2), "c": ()},
    {"a": (2**31 - 1, 2), "b": (2, 2), "c": ()},
]
OUTCOMES = ["two axes", r"K is \d+ in", "even", "below 2", "the scale", "leading axes", "] with 'a"]
OUTCOMES += ["frame has 9", "rows in all", "stretch to", "'K' is", "^ 2", "^ 3", "^ 4", "^ 5"]


def test_the_runtime_agrees_with_python(program):
    rng = random.Random(0)
    calls = [(0, shapes, {}) for shapes in EDGES]
    calls += [(n, shapes_for(s, rng), {}) for n, s in enumerate(SIGNATURES) for _ in range(400)]
    found = answers(program, calls)
    for (number, shapes, _), answer in zip(calls, found, strict=True):
        expected = answer_of_python(SIGNATURES[number], shapes)
        assert_same_answer(answer.replace("BAD_ATTRIBUTE", "BAD_SHAPE"), expected, shapes)
    seen = Counter(each for each in OUTCOMES for answer in found if re.search(each, answer))
    assert seen.keys() == {*OUTCOMES}


def test_fp4_takes_half_a_byte_and_scales_start_on_a_pair(program):
    shapes = {"a": (4, 64), "b": (2, 64), "c": (), "sa": (4, 2), "sb": (2, 2)}
    places = [{"a": 1000, "y": 1128}, {"a": 1000, "y": 1124}, {"sb": 1001}]
    apart, overlapping, odd = answers(program, [(SOURCES.index(MX), shapes, p) for p in places])
    assert apart.startswith(" 2 64 ")
    assert overlapping == "BCAST_OVERLAP: the output 'y' overlaps the input 'a'"
    assert odd == "BCAST_MISALIGNED: 'sb' does not start on a multiple of 2 bytes"


def test_the_sample_makes_up_the_nearest_small_floats(program):
    printed = subprocess.check_output([program, "codes"], input="", text=True).split()
    values = np.arange(-300, 300) / 61.3
    small = *FP8, *MATMUL_ONLY.values()
    for element, codes in zip(small, np.uint8(printed).reshape(4, -1), strict=True):
        dtype, kept = getattr(ml_dtypes, element.numpy), (values > 0) | (element.name != "e8m0")
        assert np.array_equal(codes.view(dtype)[kept], values[kept].astype(dtype))
