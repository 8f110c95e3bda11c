"""The layers of the source, what compiling imports, and the wheel."""

import ast
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import xdsl
from invoke import bcast, bcast_opt
from samples import EXAMPLES, REPOSITORY

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
LAYERS = list(PROJECT["tool"]["setuptools"]["package-dir"].values())


def imports_of(folder):
    names = set()
    for path in (REPOSITORY / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def layers_used_by(folder):
    return {name.split(".")[1] for name in imports_of(folder) if name.startswith("bcast.")}


def python(*args, **options):
    done = subprocess.run(
        [sys.executable, *args], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("folder", LAYERS)
def test_a_folder_imports_only_those_above_it(folder):
    assert layers_used_by(folder) <= set(LAYERS[: LAYERS.index(folder) + 1])


def test_what_judges_a_kernel_shares_no_logic_with_the_passes():
    assert "dialects" in layers_used_by("sim")
    assert layers_used_by("sim").isdisjoint({"passes", "scheduling"})


def test_scheduling_knows_no_ir():
    assert [name for name in imports_of("scheduling") if name.startswith("xdsl")] == []


def test_compiling_does_not_import_numpy(tmp_path):
    script = """
import sys
from bcast.tools import cli, opt
assert cli.main(["compile", sys.argv[1], "-o", sys.argv[2]]) == 0
assert cli.main(["explain", sys.argv[1]]) == 0
assert opt.main([sys.argv[1], "-p", "bcast-pipeline", "-t", "ascendc"]) == 0
print(sorted({"numpy", "ortools", "xdsl"} & sys.modules.keys()))
"""
    assert python("-c", script, EXAMPLES / "adam.bcast", tmp_path).endswith("['xdsl']\n")


def test_a_wheel_from_the_sdist_works_outside_the_checkout(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    for folder in LAYERS:
        shutil.copytree(REPOSITORY / folder, source / folder)
    for name in "pyproject.toml", "README.md", "LICENSE", "MANIFEST.in":
        shutil.copy(REPOSITORY / name, source)
    python("-c", "from setuptools import build_meta; build_meta.build_sdist('..')", cwd=source)
    (sdist,) = tmp_path.glob("*.tar.gz")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
    python("-m", "pip", "install", *offline, "--target", installed, sdist)

    def files(root):
        paths = (path for folder in LAYERS for path in (root / folder).rglob("*"))
        return {p.relative_to(root) for p in paths if p.is_file() and p.suffix != ".pyc"}

    assert files(installed / "bcast") == files(source)
    assert list(installed.glob("*.dist-info/licenses/LICENSE"))
    shutil.rmtree(source)
    # Without `site`, the editable install's import hook cannot lead back to the checkout.
    path = os.pathsep.join([str(installed), str(Path(xdsl.__file__).parents[1])])
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path}}
    command, example = installed / "bin" / "bcast", EXAMPLES / "momentum.bcast"
    assert "matches the reference" in python("-S", command, "run", example, **elsewhere)
    assert "wrote" in python("-S", command, "compile", example, "-o", "out", **elsewhere)
    stock = ["-S", "-m", "xdsl.tools.xdsl_opt", example, "-p", "bcast-pipeline", "-t", "ascendc"]
    assert "momentum_kernel" in python(*stock, **elsewhere)


@pytest.mark.parametrize(("command", "name"), [(bcast, "bcast"), (bcast_opt, "bcast-opt")])
def test_a_command_tells_its_version(command, name):
    assert command("--version").text.startswith(f"{name} {PROJECT['project']['version']} (xDSL ")
