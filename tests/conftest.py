"""What every test shares: one cache of builds, a strict compiler, and few garbage collections."""

import gc
import os

import pytest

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
