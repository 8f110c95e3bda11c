"""The host's tiling has names, named constants and comments, for every kind of kernel."""

import re

import pytest
from helpers.samples import project_files

from bcast.backend.writer import LINE_WIDTH, Writer
from bcast.compiler import compile

OPEN = "op f { in x : f16[M, 8192]; out y : f16; a, b = split(x, 2, axis=-1); y = a * b }"
SOURCES = {
    "static": "op f { in x : f32[4000, 30000]; in w : f32[30000]; out y : f32; y = x * w }",
    "open": OPEN,
    "dynamic": "op f { in x, w : f32[?, ?]; out y : f32; y = x * w }",
    "image": "op f { in x : f16[?, ?, ?]; out y : f16; y = -permute(x, [0, 2, 1]) }",
    "list": "op f { in x : list[f32[*]]; out y : list[f32]; y = -x }",
    "reducing": "op f { in x : f32[M, H]; out y : f32; y = sum(x, axis=-1) }",
    "matmul": "op f { in a : f16[M, K]; in b : f16[K, N]; out y : f32; y = a @ b }",
}


@pytest.mark.parametrize("kind", SOURCES)
def test_a_tiling_function_explains_itself(kind):
    kernel = compile(SOURCES[kind])
    host = project_files(kernel)["f_host.cpp"]
    assert project_files(compile(str(kernel.module)))["f_host.cpp"] == host
    assert not re.findall(r"\bindex(?:_\d+)?\b", host)
    assert max(map(len, host.splitlines())) <= LINE_WIDTH
    functions = re.findall(r"(?ms)^([^\n]*)\nstatic \w+ compute_\w+\(.*?^{(.*?)^}", host)
    assert functions and all(heading.startswith("// ") for heading, _ in functions)
    code = "".join(body for _, body in functions)
    assert "    // Use no more " in code
    assert not re.findall(r"\b\d{2,}\b", re.sub(r"constexpr .*|//.*", "", code))


def test_the_formula_names_an_extent_and_a_comment_stays_text():
    kernel = compile(OPEN)
    host = project_files(kernel)["f_host.cpp"]
    assert "// Cuts the frame [M, 4096] into" in host
    assert "const int64_t total = M_extent * kExtent1;" in host
    edited = str(kernel.module).replace("Count the tiles.", r"Count\0A#error ??/")
    assert "// Count\\n#error ? ?/ An empty" in project_files(compile(edited))["f_host.cpp"]


def test_long_arithmetic_breaks_after_its_outermost_operator():
    out = Writer(width=30)
    out.statement("x = Min(first, second) + Max(third, fourth);")
    assert out.text() == "x = Min(first, second) +\n    Max(third, fourth);\n"
