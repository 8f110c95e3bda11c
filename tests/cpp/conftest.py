import os

import pytest


@pytest.fixture(scope="session")
def build_cache(tmp_path_factory):
    """One for the whole test run, so that its workers compile the runtime once."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "builds"


@pytest.fixture(autouse=True)
def strict_compiler(build_cache, monkeypatch):
    monkeypatch.setenv("BCAST_CACHE_DIR", str(build_cache))
    monkeypatch.setenv("CXXFLAGS", "-Wall -Wextra -Werror")
