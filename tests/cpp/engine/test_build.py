"""Finding the compiler, and the cache of builds."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers.samples import formula, project_files

from bcast.compiler import InputError, compile
from bcast.sim.cpp import cache
from bcast.sim.cpp.build import build
from bcast.sim.cpp.toolchain import words_of
from bcast.support.workspace import Workspace


def program(status):
    return {
        "main.cpp": '#include "a/b.h"\nint main() { return B; }',
        "a/b.h": f"#define B {status}",
        "a/c.cpp": "",
    }


def status_of(sources):
    return subprocess.run([build(sources)]).returncode


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Starts with an empty cache, and counts the calls of the compiler."""
    log, compiler = tmp_path / "log", tmp_path / "counting c++"
    log.touch()
    compiler.write_text(f'#!/bin/sh\necho >> "{log}"\nexec c++ "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", f"'{compiler}' -pipe")
    monkeypatch.setenv("BCAST_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: len(log.read_text())


def test_builds_are_cached_by_content(compilations, monkeypatch):
    # The runtime, the one unit, and the link.
    assert (status_of(program(5)), compilations()) == (5, 3)
    assert (status_of(program(5)), compilations()) == (5, 3)
    assert (status_of(program(5) | {"main.cpp": "int main() {}"}), compilations()) == (0, 5)
    assert (status_of(program(5) | {"kernel.asc": "int added;"}), compilations()) == (5, 7)
    assert status_of(program(6)) == 6
    for value in (7, 8):
        monkeypatch.setenv("CXXFLAGS", f"-DFROM_FLAGS={value}")
        assert status_of(program("FROM_FLAGS")) == value


def test_each_printed_file_uses_a_precompiled_header(monkeypatch, tmp_path):
    """The compiler's -H marks such a header with `!`. The first build leaves the runtime built."""
    build(files := project_files(compile(formula("y = -x", x=[100]))))
    version = subprocess.check_output([*(words_of("CXX") or ["c++"]), "--version"], text=True)
    if "Free Software Foundation" not in version:
        pytest.skip("only GCC looks for precompiled headers")
    run, log = Workspace.running, tmp_path / "headers"

    def listing_headers(self, command, environment, **options):
        script = ["sh", "-c", f'"$@" -H 2>> "{log}"', "sh", *command]
        return run(self, script, environment, **options)

    monkeypatch.setattr(Workspace, "running", listing_headers)
    units = "f.asc", "f_host.cpp", "main.cpp"
    build(files | {name: f"{files[name]}// Edited.\n" for name in units})
    assert len(re.findall(r"^! .*\.gch$", log.read_text(), re.MULTILINE)) == len(units)


def test_concurrent_builds(compilations, tmp_path):
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(status_of, map(program, [1, 2] * 3))) == [1, 2] * 3
    # No step is made twice, and no lock is left.
    assert len(list((tmp_path / "cache/cpp").iterdir())) == compilations() == 6


def test_the_cache_forgets_its_oldest_builds(compilations, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_ENTRIES", 6)
    assert [status_of(program(status)) for status in range(5)] == list(range(5))
    assert len(list((tmp_path / "cache/cpp").iterdir())) <= 6


DAMAGE = {
    "cut short": lambda entry: entry.write_bytes(entry.read_bytes()[:100]),
    "one byte longer": lambda entry: entry.write_bytes(entry.read_bytes() + b"0"),
    "not executable": lambda entry: entry.chmod(0o600),
    "writable by others": lambda entry: entry.chmod(0o777),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damaged_builds_are_made_again(damage, compilations, tmp_path):
    build(program(5))
    for entry in (tmp_path / "cache/cpp").iterdir():
        damage(entry)
    assert (status_of(program(5)), status_of(program(5)), compilations()) == (5, 5, 6)


def test_a_cache_that_others_can_write_is_not_used(compilations, tmp_path, caplog):
    kept = build(program(5))
    kept.parent.chmod(0o777)
    assert tmp_path not in build(program(5)).parents
    assert (status_of(program(5)), compilations()) == (5, 6)
    assert caplog.text.count(f"builds are not kept: other users can write {kept.parent}") == 1


def test_no_compiler(monkeypatch, tmp_path):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"'c\+\+' was not found\nfix: install g\+\+ or clang"):
        build(program(0))
