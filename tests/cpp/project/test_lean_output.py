"""`--emit kernel`, the installed runtime, and how little of the runtime a whole project holds."""

import os
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from helpers.commands import bcast
from helpers.samples import REPOSITORY, project_files

from bcast.backend.project.cmake import CPU_FLAGS
from bcast.backend.project.runtime import RUNTIME_FOLDER, runtime_version
from bcast.compiler import compile
from bcast.compiler.kernel import sources_for
from bcast.compiler.library import Operator
from bcast.sim.cpp.build import objects_of
from bcast.support.folders import MANIFEST

needs_cmake = pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")

SWIGLU = """op swiglu<T: f16 | bf16> {
  in  x : T[M, 8192]
  out y : T
  gate, up = split(x, 2, axis=-1)
  y = silu(gate) * up
}
"""
DOUBLE = "op double {\n  in x : f16[M, 4096]\n  out y : f16 inplace x\n  y = x + x\n}\n"
NEGATE = "op f {\n  in x : f32[100]\n  out y : f32\n  y = -x\n}\n"
PARENT = """cmake_minimum_required(VERSION 3.16)
project(program LANGUAGES C CXX)
add_subdirectory(swiglu)
add_subdirectory(double)
add_executable(program two_operators.c)
target_link_libraries(program PRIVATE swiglu_op double_op)
"""


def texts(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def command_in(text):
    return shlex.split(re.search(r"(?m)^(?://|#) Version .*? as: bcast (.*)", text)[1])


def configure(folder, runtime=RUNTIME_FOLDER):
    command = ["cmake", "-B", "build", "-DBCAST_CPU=ON", f"-Dbcast_DIR={runtime}"]
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return ended.returncode, " ".join(ended.stderr.split())


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("f.bcast").write_text(NEGATE)


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    """Returns a folder with two operators for the 910B, and a C program that calls both."""
    root = tmp_path_factory.mktemp("a [parent]")
    for name, source, more in ("swiglu", SWIGLU, ()), ("double", DOUBLE, ("--ub-bytes", 65536)):
        (root / "formula").write_text(source)
        options = "--emit", "kernel", "--target", "ascend910b", *more
        assert bcast("compile", root / "formula", "-o", root / name, *options).status == 0
    (root / "CMakeLists.txt").write_text(PARENT)
    shutil.copy(Path(__file__).with_name("two_operators.c"), root)
    return root


def test_a_team_commits_six_short_files(parent):
    files = texts(parent / "swiglu")
    own = {f"swiglu{end}" for end in (".asc", "_api.h", "_host.cpp", ".bcast")}
    assert files.keys() == own | {"CMakeLists.txt", MANIFEST}
    assert files["swiglu.bcast"] == SWIGLU
    assert sum(text.count("\n") for text in files.values()) <= 500
    assert str(parent) not in "".join(files.values())


@needs_cmake
def test_two_operators_link_into_one_c_program(parent):
    assert configure(parent, bcast("--runtime-dir").text.strip()) == (0, "")
    subprocess.run(["cmake", "--build", "build"], cwd=parent, check=True)
    ended = subprocess.run([parent / "build/program"], capture_output=True, text=True)
    # These are 64 and 192 in f16.
    printed = "5400 5a00\nBCAST_BAD_SHAPE: 'x' is declared [M, 4096], but is given [2, 8192]\n"
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, printed, "")


@needs_cmake
def test_one_build_is_for_one_chip(parent):
    shutil.copytree(parent, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("build"))
    assert bcast("compile", "double/double.bcast", "-o", "double", "--emit", "kernel").status == 0
    status, errors = configure(".")
    assert status != 0 and "swiglu_op and double_op are for different chips" in errors


@needs_cmake
def test_another_version_of_the_runtime_is_refused(parent):
    shutil.copytree(parent / "swiglu", "op")
    header = Path(shutil.copytree(RUNTIME_FOLDER, "runtime"), "bcast/version.h")
    header.write_text(re.sub(r"PATCH \d+", "PATCH 99", header.read_text()))
    status, errors = configure("op", Path("runtime").resolve())
    assert status != 0 and f"bcast {runtime_version()} generated swiglu_op, but" in errors
    command = ["cc", "-fsyntax-only", "-Iruntime", "op/swiglu_api.h"]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    assert f"needs the runtime of bcast {runtime_version()}" in errors


def test_the_runtime_agrees_with_the_python_package():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    assert runtime_version() == project["version"]
    assert f"(option {' '.join(CPU_FLAGS)})" in (RUNTIME_FOLDER / "bcast/library.cmake").read_text()


@pytest.mark.parametrize("form", [[], ["--emit=kernel"], ["--emit=torch", "--no-strided"]])
def test_the_command_in_each_file_makes_the_same_files(form, monkeypatch):
    Path(source := "-an 'odd' $name; coding=x.bcast").write_text(NEGATE.replace("100", "M, 8"))
    Path("chip.toml").write_text('extends = "ascend950"\ncores = 7')
    options = "--target", "chip.toml", "--shape", "x=5,8", "--dynamic", "--name", "mine", *form
    assert bcast("compile", f"./{source}", "-o", "a/b", *options).status == 0
    before = texts("a/b")
    copied = re.compile(r"bcast/|cpu/(?!model/chip)|python/mine/_runtime|report|f.bcast|\.bcast-")
    commands = {tuple(command_in(text)) for name, text in before.items() if not copied.match(name)}
    assert len(commands) == 1 and str(Path.cwd()) not in "".join(before.values())
    monkeypatch.chdir("a/b")
    Path("f.asc").unlink()
    assert bcast(*commands.pop()).status == 0
    assert texts(".") == before


def test_the_command_names_no_folder_that_the_user_did_not_give(tmp_path, monkeypatch):
    Path("private").mkdir()
    monkeypatch.chdir("private")
    Path("f\n#error.bcast").write_text(NEGATE)
    assert bcast("compile", "f\n#error.bcast", "-o", "../out").status == 0
    text = "".join(texts("../out").values())
    assert "run as: bcast compile 'f\\n#error.bcast' -o ../out\n" in text
    assert "private/" not in text and "\n#error.bcast" not in text


def test_recompiling_keeps_the_users_formula_and_gitignore():
    assert bcast("compile", "f.bcast", "-o", "out").status == 0
    assert "/build/" in Path("out/.gitignore").read_text()
    Path("out/.gitignore").write_text("mine")
    for form in ["--name=other"], ["--emit=kernel"], []:
        assert bcast("compile", "f.bcast", "-o", "out", *form).status == 0
        assert Path("out/.gitignore").read_text() == "mine"
        assert Path("out/cpu").exists() != (form == ["--emit=kernel"])
    assert Path("out/f.bcast").read_text() == NEGATE

    Path("out/f.bcast").write_text(edited := NEGATE.replace("-x", "x * x"))
    assert bcast("compile", "out/f.bcast", "-o", "out", "--emit=kernel").status == 0
    assert bcast("compile", "f.bcast", "-o", "out", "--emit=kernel").status == 1
    assert Path("out/f.bcast").read_text() == edited


@pytest.mark.parametrize("form", [[], ["--emit=kernel"]])
def test_a_written_folder_shares_every_object_with_the_engine(form):
    assert bcast("compile", "f.bcast", "-o", "out", *form).status == 0
    instantiations = Operator.of(compile(NEGATE)).instantiations
    written, printed = (
        {name: step.key for name, step in objects_of(sources()).items()}
        for sources in (sources_for(instantiations, "cpp", each) for each in (Path("out"), None))
    )
    assert written == printed and len(written) == 6


OPTIONAL = {"product", "cube_loads", "lists", "reductions", "tensor_reductions", "overlap", "ring"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (NEGATE, set()),
        ("op f { in x : list[f32[*]]; out y : list[f32]; y = -x }", {"lists"}),
        (
            "op f { in x : f32[8, 64]; out y : f32; y = sum(x) }",
            {"reductions", "tensor_reductions"},
        ),
        ("op f { in a, b : f16[32, 32]; out y : f32; y = a @ b }", {"product", "cube_loads"}),
        ("op f { in x : f32[8, 64]; out y : f32; y = concat([x, -x], axis=0) }", {"overlap"}),
    ],
)
def test_a_project_holds_what_it_includes_and_no_other_part(source, expected):
    files = project_files(compile(source))
    assert {Path(name).stem for name in files} & OPTIONAL == expected
    for name in (name for name in files if name != "cpu/kernel_operator.h"):
        for header in re.findall(r'(?m)^#include "(.*)"', files[name]):
            places = (os.path.normpath(Path(each, header)) for each in (Path(name).parent, "cpu"))
            assert not files.keys().isdisjoint(places), (name, header)
