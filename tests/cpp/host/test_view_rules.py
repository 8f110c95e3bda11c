"""The host code derives, refuses and frames views just as the Python side does.

All operators are in one program, which runs no kernel.
"""

import random
import re
import subprocess
from collections import Counter
from contextlib import suppress

import pytest
from helpers.projects import SANITIZED, assert_same_answer
from helpers.random_bounds import written_operators
from helpers.random_views import RandomViews
from helpers.samples import project_files

from bcast.backend.project.call import CallStruct
from bcast.backend.project.interface import Interface
from bcast.backend.writer import Writer
from bcast.compiler import BcastError, compile
from bcast.compiler.loading import operators
from bcast.dialects import ub
from bcast.dialects.bcast.signature import parameter_values, read_signature
from bcast.dialects.registry import full_context
from bcast.passes.formula.form_kernels import FormKernels
from bcast.shapes import views
from bcast.shapes.binding import with_shapes, with_view_shapes
from bcast.shapes.elements import I64
from bcast.shapes.extent_text import parse_extent
from bcast.shapes.signature import Attr, Input, Output, Signature
from bcast.sim.cpp.build import build
from bcast.sim.engine.frame import LaunchFrame

MAIN = """
#include <stdio.h>
#include "bcast/parts.h"
#include "bcast/reductions.h"
#include "bcast/workspace.h"

static void Show(int64_t number) { printf(" %lld", static_cast<long long>(number)); }
static long long Read() { long long number = -1; return scanf("%lld", &number) == 1 ? number : -1; }

static const bcast_tensor* Next(bcast_tensor& tensor)
{
    tensor = {nullptr, BCAST_I64, {static_cast<int32_t>(Read()), {}}};
    for (int axis = 0; axis < tensor.shape.rank; ++axis) tensor.shape.extents[axis] = Read();
    return tensor.shape.rank < 0 ? nullptr : &tensor;
}

static void ShowFrame(bcast::Tensors tensors)
{
    bcast::Frame frame;
    printf(" |");
    if (frame.Find(tensors) != BCAST_OK) return (void)printf(" %.12s", bcast_last_error());
    for (int64_t each : frame.Extents<8>().at) Show(each);
    const bool isEmpty = bcast::IsEmpty(tensors.end()[-1]->shape);
    for (const bcast::Tensor* tensor : tensors) {
        Show(isEmpty ? 0 : tensor->Offset());
        for (int64_t each : frame.Strides<8>(*tensor).at) Show(each);
    }
}

OPERATORS

int main()
{
    for (long long op = Read(); op >= 0; op = Read()) {
        if (kOperators[op]() != BCAST_OK) printf("BCAST_BAD_SHAPE: %s", bcast_last_error());
        puts("");
    }
}
"""


class Operator:
    """Holds a host function's signature, and the names of the tensors in each of its frames."""

    def __init__(self, signature, frames):
        self.signature, self.frames = signature, frames

    def cpp(self):
        """Returns a lambda that reads shapes and attributes, and prints each frame."""
        out, signature = Writer(), self.signature
        call = CallStruct(interface := Interface(signature))
        for p in interface.operands:
            name, is_attr = interface.names[p.name], isinstance(p, Attr)
            out.line(f"[[maybe_unused]] bcast_tensor {name}_;")
            out.line(f"[[maybe_unused]] auto {name} = {'Read()' if is_attr else f'Next({name}_)'};")
        call.print(out)
        call.print_use(out)
        for names in self.frames:
            tensors = (f"&{call.tensor(signature.input_named[name])}" for name in names)
            out.line(f"ShowFrame({{{', '.join(tensors)}}});")
        return f"[]() -> bcast_status {{ {out.text()} return BCAST_OK; }}"

    def numbers(self, shapes, attrs):
        for tensor in self.signature.given_inputs:
            yield from (len(own), *own) if (own := shapes.get(tensor.name)) is not None else (-1,)
        yield from (attrs[attr.name] for attr in self.signature.given_attrs)

    def answer(self, shapes, attrs):
        absent = {*self.signature.optional} - {*shapes}
        try:
            call = with_shapes(self.signature, shapes, attrs, absent)
        except BcastError as error:
            return f"BCAST_BAD_SHAPE: {error.cause}"
        return "".join(f" | {frame_in(call, names)}" for names in self.frames)


def frame_in(call, names):
    try:
        frame = LaunchFrame.of(call, names)
    except BcastError as error:
        return "the frame of" if "the frame has" in error.cause else "no strides w"
    numbers = [*[1] * 8, *frame.extents][-8:]
    for name in names:
        numbers += [0 if 0 in frame.extents else frame.offsets[name]]
        numbers += [*[0] * 8, *frame.strides[name]][-8:]
    return " ".join(map(str, numbers))


def formed_operators(rng, count):
    """Yields random formulas as `bcast-form-kernels` leaves them, each with its calls."""
    for seed in range(count):
        case = RandomViews(seed, ["named", "open", "unranked"][seed % 3], 6, reduces=seed % 2)
        with suppress(BcastError):
            FormKernels().apply(full_context(), case.module)
            (host,) = operators(case.module)
            named = parameter_values(host, signature := read_signature(host))
            frames = (op for op in host.walk() if isinstance(op, ub.InFrameOp))
            names = [[named[each].name for each in op.tensors] for op in frames]
            own = {name: array.shape for name, array in case.inputs.items()}
            calls = [(own, {}), *((changed(own, rng), {}) for _ in range(7))]
            yield Operator(signature, names), calls


def changed(shapes, rng):
    """Returns the shapes with another number for one extent, mostly wherever it stands."""
    old = rng.choice([extent for shape in shapes.values() for extent in shape])
    new = rng.choice([0, 0, 1, 2 * old, 3 * old, 5 * old, old + 1, old + 2, 2**20 * old])
    return {
        name: tuple(new if n == old and rng.random() < 0.95 else n for n in shape)
        for name, shape in shapes.items()
    }


def rare_operators():
    """Yields operators with calls that few random ones are like."""

    def operator(given, derived, frame):
        inputs = [Input(name, I64, shape, is_viewed=True) for name, shape in given.items()]
        for name, how in derived.items():
            key = "view" if isinstance(how, views.View) else "virtual"
            inputs.append(Input(name, I64, ("*",), is_viewed=True, **{key: how}))
        return Operator(with_view_shapes(Signature("f", (*inputs, Output("y", I64)))), [frame])

    def calls(*pairs):
        return [({"x": x, "z": z}, {}) for x, z in pairs]

    flat, any_shapes = views.Reshape((-1,)), {"x": ("*",), "z": ("*",)}
    derived = {
        "a": views.View("x", views.Permute(tuple(range(7, -1, -1)))),
        "b": views.View("z", views.Transpose(0, 1)),
        "c": views.View("a", flat),
        "d": views.View("b", flat),
    }
    # The frame has eight axes, nine, and none.
    pairs = (
        ((last, *[2] * 7), (first, 128 * last // first)) for last, first in [(2, 2), (4, 2), (3, 3)]
    )
    yield operator(any_shapes, derived, ["c", "d"]), calls(*pairs, ((3, *[2] * 7), (4, 96)))
    derived = {"j": views.Concat(("x", "z"), 0), "m": views.Reduce(views.Combiner.MAX, "j", (1,))}
    pairs = ((2, 3), (4, 3)), ((2, 3), (2, 4)), ((2, 3), (3,)), ((2, 0), (1, 0))
    yield operator(any_shapes, derived, ["x"]), calls(*pairs)
    derived = {
        "a": views.View("x", views.Slice(0, parse_extent("H - R"))),
        "b": views.View("x", views.Select(0, parse_extent("-R"))),
    }
    pairs = ((3,), (2,)), ((3,), (4,)), ((3,), (0,))
    yield operator({"x": ("H",), "z": ("R",)}, derived, ["b", "a"]), calls(*pairs)


def answers_of_the_host_code(cases):
    table = ",\n".join(operator.cpp() for operator, _ in cases)
    main = MAIN.replace("OPERATORS", f"static bcast_status (*const kOperators[])() = {{{table}}};")
    project = project_files(compile("op f { in x : f32[1]; out y : f32; y = x }"))
    runtime = {path: text for path, text in project.items() if "/" in path}
    # The operators' own code takes long to optimize, and only calls the runtime.
    program = build(runtime | {"main.cpp": f'#pragma GCC optimize ("O0")\n{main}'})
    numbers = (
        each
        for number, (operator, calls) in enumerate(cases)
        for call in calls
        for each in (number, *operator.numbers(*call))
    )
    text = " ".join(map(str, numbers))
    return subprocess.check_output([program], input=text, text=True).splitlines()


OUTCOMES = [
    *("is declared", "cannot broadcast '.*' .* with", "cannot broadcast .* to", "would stretch"),
    *("the slice", "the index .* out of", "past the end", "below 0", "divides by 0", "add up to"),
    *("equal parts", "cannot squeeze", "cannot reshape", "cannot be", "name each axis", "rank is"),
    *("cannot concatenate", "overlap", "leave a gap", "axis .* out of range", "more than 2"),
    *("no strides", "the frame of", "has no elements", r"\| \d"),
]


def compare(cases):
    found = iter(answers := answers_of_the_host_code(cases))
    for operator, calls in cases:
        for call in calls:
            answer, expected = next(found), operator.answer(*call)
            if "is declared H + R" in answer:
                assert "'w' is declared [?, H + R]" in expected
            elif not may_be_worded_otherwise(answer, expected):
                assert_same_answer(answer, expected, (operator.signature, call))
    return Counter(each for each in OUTCOMES for answer in answers if re.search(each, answer))


def may_be_worded_otherwise(answer, expected):
    """Tells whether both refuse a call that may have two faults, and name different ones.

    Python checks the signs of bounds first, and the rank and the stretching of names last.
    """
    is_first = re.search("which is below 0|past the end|divides by 0", expected)
    is_refused = all(each.startswith("BCAST_BAD_SHAPE") for each in (answer, expected))
    return is_refused and (is_first or re.search("would stretch|the rank is", answer))


@pytest.fixture(autouse=True)
def sanitized(monkeypatch):
    monkeypatch.setenv("CXXFLAGS", SANITIZED)


def test_host_code_agrees_with_python():
    rng = random.Random(0)
    cases = [*formed_operators(rng, 30), *rare_operators()]
    cases += [(Operator(*operator), calls) for *operator, calls in written_operators(rng, 60)]
    assert compare(cases).keys() == {*OUTCOMES}
