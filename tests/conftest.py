"""What every test shares: a cache of builds, a strict compiler, no clock, few collections."""

import gc
import os

import pytest

from bcast.tools import progress

_NEW_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def pytest_collection_finish():
    """Scanning the imported modules again and again would take a seventh of the time."""
    gc.freeze()
    gc.set_threshold(_NEW_OBJECTS_BETWEEN_COLLECTIONS)


@pytest.fixture(scope="session")
def build_cache(tmp_path_factory):
    """One for the whole test run, so that its workers compile the runtime once."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "builds"


@pytest.fixture(autouse=True)
def strict_compiler(build_cache, monkeypatch):
    """Optimising takes longer than most programs here run. `projects.SANITIZED` turns it on."""
    monkeypatch.setenv("BCAST_CACHE_DIR", str(build_cache))
    monkeypatch.setenv("CXXFLAGS", "-O0 -Wall -Wextra -Werror")


@pytest.fixture(autouse=True)
def no_progress_lines(monkeypatch):
    """What a command prints must not depend on how busy the machine is."""
    monkeypatch.setattr(progress, "_QUIET_SECONDS", float("inf"))
