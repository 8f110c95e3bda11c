"""`bcast compile`: what it writes, what it refuses to replace, and the names that it must keep."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers.projects import STEP, assert_engines_agree, run_program
from helpers.samples import project_files

from bcast.compiler import InputError, compile
from bcast.support.folders import MANIFEST, write_folder
from bcast.tools.cli import main

NAMES = ["float", "class", "tiling", "main", "Add", "add", "梯度", "_X", "x", "X", "stream", "NULL"]
needs_cmake = pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")


def op(name, shape="[100]"):
    return f"op {name} {{\nin a : f32{shape}\nout y : f32\ny = a + a\n}}\n"


def contents(folder):
    """With None for each folder."""
    return {
        p.relative_to(folder): p.read_bytes() if p.is_file() else None for p in folder.rglob("*")
    }


@pytest.fixture
def bcast(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that has step.bcast. Gives its status and its errors."""
    monkeypatch.chdir(tmp_path)
    Path("step.bcast").write_text(STEP)
    return lambda *words: (main(words), capsys.readouterr().err)


def test_the_output_is_the_same_on_every_run(bcast):
    for seed in "12":
        program = "import sys; from bcast.tools.cli import main; sys.exit(main())"
        command = [sys.executable, "-c", program, "compile", "step.bcast", "-o", seed]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
    assert contents(Path("1")) == contents(Path("2"))
    top = {"step.asc", "step_api.h", "step_host.cpp", "main.cpp", "CMakeLists.txt", "report.json"}
    assert top <= {path.name for path in Path("1").iterdir()}


def test_recompiling_replaces_only_our_own_files(bcast):
    assert bcast("compile", "step.bcast", "-o", "out")[0] == 0
    Path("out/notes.txt").write_text("mine")
    Path("out/step_host.cpp").write_text("edited")
    Path("other.bcast").write_text(op("other"))
    assert bcast("compile", "other.bcast", "-o", "out")[0] == 0
    assert "other_launch" in Path("out/main.cpp").read_text()
    assert not Path("out/step.asc").exists()
    assert Path("out/notes.txt").read_text() == "mine"
    assert Path("out/step_host.cpp").read_text() == "edited"


@pytest.mark.parametrize("obstacle", ["foreign", "edited", "link", "folder", "file", "manifest"])
def test_nothing_is_written_past_an_obstacle(obstacle, bcast, tmp_path):
    Path("out").mkdir()
    if obstacle == "edited":
        bcast("compile", "step.bcast", "-o", "out", "--preset", "paradigm")
    if obstacle == "link":
        Path("out/main.cpp").symlink_to("../elsewhere")
    elif obstacle == "folder":
        Path("out/main.cpp").mkdir()
    else:
        Path("out", {"file": "cpu", "manifest": MANIFEST}.get(obstacle, "main.cpp")).write_text(
            "mine"
        )
    before = contents(tmp_path)
    status, error = bcast("compile", "step.bcast", "-o", "out")
    assert status == 1
    assert error.startswith("error: ") and "out" in error
    assert contents(tmp_path) == before


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    write_folder(tmp_path, {"outside": "text"})
    manifest = json.loads((tmp_path / MANIFEST).read_text())
    manifest["files"] = {"../outside": manifest["files"]["outside"]}
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="not a manifest"):
        write_folder(tmp_path / "out", {"new": ""})
    assert (tmp_path / "outside").exists()


@pytest.mark.parametrize("failing", range(6))
def test_a_failure_midway_is_undone(failing, tmp_path, monkeypatch):
    write_folder(tmp_path, {"changed": "old", "stale/file": "old"})
    before, rename, renames = contents(tmp_path), Path.rename, iter(range(100))

    def faulty(source, destination):
        if next(renames) == failing:
            raise OSError(28, "No space left on device")
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", faulty)
    with pytest.raises(InputError, match="No space"):
        write_folder(tmp_path, {"changed": "new", "new/file": "new"})
    assert contents(tmp_path) == before


def test_several_ops_share_one_folder(bcast):
    Path("two.bcast").write_text(op("Add") + op("add"))
    assert bcast("compile", "two.bcast", "step.bcast", "--strided", "-o", "out")[0] == 0
    kernels = sorted(path.as_posix() for path in Path("out").rglob("*.asc"))
    stems = "Add", "add__2", "step"
    assert kernels == [f"out/{stem}{end}.asc" for stem in stems for end in ("", "__strided")]
    assert bcast("run", "step.bcast", "--engine", "cpp", "--project", "out")[0] == 0

    assert bcast("compile", "two.bcast", "step.bcast", "--op", "add", "-o", "out")[0] == 0
    left = sorted(path.as_posix() for path in Path("out").rglob("*.asc"))
    assert left == ["out/add.asc"]
    assert not Path("out/step_api.h").exists()


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (op("step"), "both have an op 'step'"),
        (op("step_"), "both need the name step_launch"),
        ("op f {", "second.bcast:1"),
    ],
)
def test_one_bad_file_stops_them_all(second, expected, bcast):
    Path("second.bcast").write_text(second)
    assert expected in bcast("compile", "step.bcast", "second.bcast", "-o", "out")[1]
    assert not Path("out").exists()


def test_run_takes_an_edited_project(bcast):
    bcast("compile", "step.bcast", "-o", "out")
    run, kernel = ("run", "step.bcast", "--project", "out"), Path("out/step.asc")
    assert bcast(*run, "--engine", "cpp") == (0, "")
    assert bcast(*run)[0] == 2
    kernel.write_text(kernel.read_text().replace("Reg::Sub(", "Reg::Add("))
    status, error = bcast(*run, "--engine", "cpp")
    assert status == 3 and "wrong result: in 'y'" in error
    kernel.write_text(kernel.read_text().replace("Reg::Add(", "Reg::Sum("))
    status, error = bcast(*run, "--engine", "cpp")
    assert status == 1 and "step.asc:" in error and "Sum" in error


@pytest.mark.parametrize(("ub_bytes", "freed"), [(253952, 0), (253953, 2)])
def test_reserved_ub_is_freed_only_when_asked_for(ub_bytes, freed):
    cmake = project_files(compile(STEP, ub_bytes=ub_bytes))["CMakeLists.txt"]
    assert cmake.count("-reserved-ubuf") == freed


@pytest.mark.parametrize("preset", ["tuned", "paradigm"])
@pytest.mark.parametrize("role", ["in {} : f32[3, 5]", "attr {} : float = 0.5", "out {} : f32", ""])
def test_a_value_may_have_any_name(role, preset):
    lines = ["in source : f32[5]", "out total : f32", *(role.format(name) for name in NAMES)]
    if not role.startswith(("in", "attr")):
        lines += [f"{name} = source * {number}" for number, name in enumerate(NAMES, 2)]
    lines.append("total = source" + "".join(f" - {name} * {name}" for name in NAMES))
    assert_engines_agree(compile("op f {\n" + "\n".join(lines) + "\n}", preset=preset))


@pytest.mark.parametrize("name", [*NAMES[:5], "梯度", "_X", "stdint", "kernel_operator", "bcast"])
def test_an_op_may_have_any_name(name):
    assert_engines_agree(compile(op(name)))


def test_names_from_mlir_stay_text():
    name = r"a\22);\0A#error ??/ */ %s \5C"
    source = f"""func.func @"{name}"(%x: tensor<4xf32> {{bcast.name = "in {name}"}})
        -> (tensor<4xf32> {{bcast.name = "{name}"}}) {{
      func.return %x : tensor<4xf32>
    }}"""
    printed = run_program(project_files(compile(source))).stdout
    assert printed.startswith('a");\n#error ??/ */ %s \\: ')


@needs_cmake
def test_the_cpu_build_with_cmake(bcast):
    file = Path('an "odd" $name;\n.bcast')
    file.write_text(op("main"))
    assert bcast("compile", str(file), "-o", "a folder")[0] == 0
    subprocess.run(["cmake", "-S", "a folder", "-B", "build", "-DBCAST_CPU=ON"], check=True)
    subprocess.run(["cmake", "--build", "build"], check=True)
    printed = subprocess.run(["build/main_sample"], check=True, capture_output=True, text=True)
    # The first made-up input is -1 + 1 / 101.
    assert printed.stdout.startswith("y: -1.9802 ")


@needs_cmake
@pytest.mark.parametrize("name", ["class", "梯度", "_X", "all", "test"])
def test_cmake_takes_any_name(name, tmp_path):
    write_folder(tmp_path, project_files(compile(op(name))))
    subprocess.run(["cmake", "-B", "build", "-DBCAST_CPU=ON"], cwd=tmp_path, check=True)
