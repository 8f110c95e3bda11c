"""A second file drives a kernel with no main, and each way that a program ends is reported."""

import json

import pytest
from helpers.commands import bcast

from bcast.support import limits

FILES = "operator_kernel.cpp", "operator_driver.cpp"
OPTIONS = "--target", "ascend910b", "-I", "include", "-D", "DTYPE_X=int32_t"


def check(*arguments, options=()):
    return bcast("check", *FILES, *OPTIONS, *options, "--", *map(str, arguments))


def test_the_output_passes_through_and_unreached_code_may_use_anything(capfd):
    assert check(1, 16).status == 0
    assert capfd.readouterr().out == "block 0 wrote 1.0\nblock 1 wrote 2.0\nthe last element is 2\n"


def test_json_has_the_standard_output_to_itself(capfd):
    ended = check(1, 8, options=["--json"])
    verdict, passed_through = json.loads(ended.out), capfd.readouterr()
    assert (ended.status, verdict["passed"], passed_through.out) == (3, False, "")
    assert "the last element" in passed_through.err
    assert [(each["kernel"], each["blocks"]) for each in verdict["launches"]] == [("fill", 2)]
    assert "WAW on 'yGm' in GM" in verdict["findings"][0]["message"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ((2, 16), 1, "operator_kernel.cpp:13:14: error: 'Mmad' is not declared"),
        ((3, 16), 3, "crashed in a kernel, after GetValue at operator_kernel.cpp:29"),
        ((9, 16), 3, "ascendc_assert at operator_kernel.cpp:38 stops the kernel: data.count == 0"),
        ((), 3, "the program launched no kernel"),
        (("one",), 3, "the program exited in host code, with status 1"),
    ],
)
def test_endings(arguments, status, message):
    ended = check(*arguments)
    assert ended.status == status
    assert message in ended.err


@pytest.mark.parametrize(
    ("limit", "value", "key", "message"),
    [
        ("TRACE_BYTES", 1 << 20, 4, "kernel.cpp:32, because it recorded a trace of over 1 MiB"),
        ("SECONDS", 0.2, 5, "fill at operator_driver.cpp:21, because it ran for 0.2 seconds"),
        ("MEMORY_BYTES", 1 << 28, "memory", "with status 7"),
    ],
)
def test_limits(limit, value, key, message, monkeypatch):
    monkeypatch.setattr(limits, f"MOST_HANDWRITTEN_{limit}", value)
    assert message in check(key, 16).err


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("void f() {}", "the program has no main function"),
        ("void f();\nint main() { f(); }", "'f()' is declared, but no file defines it"),
        ('#include "tiling/tiling_api.h"', "f.asc:1:10: error: the header 'tiling/tiling_api.h'"),
        ("\nint main() { aclopExecute(); }", "f.asc:2:14: error: 'aclopExecute' is not declared"),
        ("\n#if TILING_KEY_VAR == 1\n#endif", "f.asc:2:5: error: an #if tests the tiling key"),
        (
            "__global__ void f(GM_ADDR t) { GET_TILING_DATA(d, t); }\n"
            "int main() { f<<<1>>>(nullptr); }",
            "put REGISTER_TILING_DEFAULT(YourTilingData) before the kernel",
        ),
        ("__cube__ void f() {}\nint main() { f<<<1>>>(); }", "f.asc:1:1: error: '__cube__' is not"),
    ],
)
def test_what_does_not_build_is_a_short_error(source, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.asc").write_text(source)
    ended = bcast("check", "f.asc", "--target", "ascend910b")
    assert ended.status == 1
    assert message in ended.err
    assert len(ended.err.splitlines()) <= 2


@pytest.mark.parametrize(("file", "message"), [("f.bcast", "bcast run"), ("f.asc", "no such file")])
def test_a_wrong_file(file, message):
    ended = bcast("check", file)
    assert ended.status == 1
    assert message in ended.err
