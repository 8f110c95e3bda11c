"""Each row of the target's tables, and each host function, gives the same bits on both engines."""

import re

import numpy as np
import pytest
from helpers.projects import assert_same
from helpers.samples import with_target

from bcast.compiler import compile
from bcast.compiler.kernel import run_and_judge
from bcast.compiler.loading import operators
from bcast.dialects.bcast.signature import read_signature
from bcast.shapes.elements import ELEMENTS, FP8, Kind
from bcast.sim.conversions import convert
from bcast.targets.load import load_target

# Subnormals, signed zeros, ties of each narrow type, and a square that two roundings get wrong.
FLOATS = [0.0, -0.0, 1e-40, 2e-38, 6e-8, 1 + 2**-12, 1 + 2**-11, 1 + 3 * 2**-8, -1.0, 2.5, -100.5]
FLOATS += [65520.0, 2.0**31, -1e19, np.inf, np.nan]
INTEGERS = [0, 1, -1, 2, 7, -7, 31, 32, 63, 64, 200, 2**24 + 1, -(2**31), 2**63 - 1, -(2**63)]

# The only instructions on fp8 are its casts, and test_fp8_casts.py gives those every value.
OPERAND_TYPES = {name: each for name, each in ELEMENTS.items() if each not in FP8}

COMPARISONS = [f"a {sign} {other}" for sign in ("<", "<=", ">", ">=", "==", "!=") for other in "b2"]
ARITHMETIC = ["a + b", "a + 2", "a - b", "a * b", "a * 3", "-a", "abs(a)", "relu(a)", "a // b"]
ARITHMETIC += ["a % b", "maximum(a, b)", "maximum(a, 2)", "minimum(a, b)", "minimum(a, 2)"]
ARITHMETIC += ["where(a < b, a, b)", "a * s"]
FUNCTIONS = [f"{name}(a)" for name in ("sqrt", "floor", "ceil", "trunc", "round")]
BITS = ["a & b", "a | b", "a ^ b", "~a"]
SHIFTS = ["a << b", "a << 3", "a >> b", "a >> 3"]
OF_KIND = {
    Kind.FLOAT: [*ARITHMETIC, *FUNCTIONS, "a / b", "a * b + a", "a * 3 + b", "a * b + 3"],
    Kind.INT: [*ARITHMETIC, *BITS, *SHIFTS],
    Kind.BOOL: [*BITS, "where(a, b, ~b)", "a & s"],
}
ALONE = {
    "plain": ["a + b", "a + 2", "a - b", "a * b", "a * 3", "relu(a)", "abs(a)", "2"],
    "approximate": ["a / b", "sqrt(a)", "exp(a)", "log(a)"],
}
FUSED = ["a * b + c", "a * b + a", "relu(a * b + c)", "relu(a + b)", "relu(a - b)"]
FUSED += ["log(exp(a) + b)", "sin(a)"]


def source_of(dtype, outputs):
    """`outputs` are pairs of a type and an expression."""
    tensors = sorted(set(re.findall(r"\b[abc]\d*\b", " ".join(each for _, each in outputs))))
    lines = [f"in {', '.join(tensors)} : {dtype}[{len(FLOATS) ** 2 + 3}]", f"in s : scalar {dtype}"]
    lines += [f"out y{number} : {of}" for number, (of, _) in enumerate(outputs)]
    lines += [f"y{number} = {expression}" for number, (_, expression) in enumerate(outputs)]
    return "op f {\n" + "\n".join(lines) + "\n}"


def operator(dtype, outputs, **options):
    return compile(source_of(dtype, outputs), cores=2, **options)


def each_alone(expressions):
    """With no chains, and inputs of its own, each becomes one tensor-level instruction."""
    apart = [re.sub(r"\b[abc]\b", rf"\g<0>{n}", each) for n, each in enumerate(expressions)]
    source = with_target(source_of("f32", [("f32", each) for each in apart]), max_chain_ops=1)
    return compile(source, cores=2, preset="paradigm", flush_subnormals=True)


@pytest.fixture(scope="module")
def kernels():
    found = {("f32", group): each_alone(expressions) for group, expressions in ALONE.items()}
    found |= {("f32", each): operator("f32", [("f32", each)], preset="paradigm") for each in FUSED}
    addend_kept = [("f32", "a * b + c"), ("f32", "c")]
    for preset in "tuned", "paradigm":
        found["f32", f"addend kept, {preset}"] = operator("f32", addend_kept, preset=preset)
    for name, element in OPERAND_TYPES.items():
        outputs = [(name, each) for each in OF_KIND[element.kind]]
        for start in range(0, len(outputs), 12):
            found[name, start] = operator(name, outputs[start : start + 12])
        found[name, "casts"] = operator(name, [(to, f"cast(a, {to})") for to in ELEMENTS])
    found["f32", "rounded"] = operator("f32", [("i8", "cast(round(a), i8)")])
    for name in ("f32", "i32", "i64"):
        found[name, "comparisons"] = operator(name, [("bool", each) for each in COMPARISONS])
    return found


def assert_same_runs(kernel, inputs, attrs):
    sim, cpp = (run_and_judge(kernel, inputs, attrs, engine) for engine in ("sim", "cpp"))
    assert cpp.findings == []
    assert_same(kernel, cpp.execution.outputs, sim.execution.outputs)


@pytest.mark.parametrize("dtype", OPERAND_TYPES)
def test_special_values(dtype, kernels):
    element = ELEMENTS[dtype]
    values = convert(np.array(FLOATS if element.kind is Kind.FLOAT else INTEGERS), element)
    a, b = (np.resize(each, len(FLOATS) ** 2 + 3) for each in np.meshgrid(values, values))
    by_letter = {"a": a, "b": b, "c": np.roll(a, 3), "s": values[4]}
    for (name, _), kernel in kernels.items():
        if name == dtype:
            inputs = read_signature(operators(kernel.module)[0]).inputs
            assert_same_runs(kernel, {each.name: by_letter[each.name[0]] for each in inputs}, {})


@pytest.mark.parametrize("engine", ["sim", "cpp"])
def test_max_and_min_keep_a_nan_and_order_the_zeros(engine):
    source = "op f {\nin a, b : f32[4]\nout hi, lo : f32\nhi = maximum(a, b)\nlo = minimum(a, b)\n}"
    inputs = {"a": [0.0, -0.0, np.nan, 1], "b": [-0.0, 0.0, 1, np.nan]}
    found = compile(source).run(inputs, engine=engine)
    assert str(found["hi"].tolist()) == "[0.0, 0.0, nan, nan]"
    assert str(found["lo"].tolist()) == "[-0.0, -0.0, nan, nan]"


def test_those_kernels_call_every_instruction(kernels):
    text = "".join(kernel.ascendc for kernel in kernels.values())
    called = set(re.findall(r"^ *((?:Reg::)?\w+)[(<]", text, re.MULTILINE))
    rows = [row for row in load_target("ascend950").instructions if row.level != "scalar"]
    wanted = {"Reg::" * (row.level == "register") + row.name for row in rows if row.name}
    assert wanted - called == set()


ON_HOST = ["a // b", "a % b", "fmod(a, b)", "abs(a)", "sign(a)", "relu(a)", "maximum(a, b)"]
ON_HOST += ["minimum(a, b)", "where(~((a < b) & yes), a, b)"]


@pytest.mark.parametrize(
    ("kind", "dtype", "extra", "pairs"),
    [
        (
            "float",
            "f32",
            ["a ** b"],
            [(7.5, -2), (-1, 0), (1, 0.1), (np.nan, 1), (2, np.nan), (-6, 3)],
        ),
        ("int", "i64", ["~a", *SHIFTS], [(7, -2), (-7, 0), (-(2**63), -1), (3, 64), (-3, 39)]),
    ],
)
def test_functions_of_attributes(kind, dtype, extra, pairs):
    expressions = [*ON_HOST, *extra]
    lines = ["in x : f32[2]", f"attr a, b : {kind}", "attr yes : bool = true"]
    lines += [f"out y{number} : {dtype}" for number in range(len(expressions))]
    lines += [f"y{number} = {expression}" for number, expression in enumerate(expressions)]
    kernel = compile("op f {\n" + "\n".join(lines) + "\n}")
    for a, b in pairs:
        assert_same_runs(kernel, None, {"a": a, "b": b})
