"""Builds a project's shared library for PyTorch, with the CPU model or with CANN."""

import os
import shutil
from pathlib import Path

from bcast.backend.project import Project
from bcast.backend.project.cmake import is_for_samples
from bcast.backend.templates import fill_template
from bcast.backend.torch.runtime.building import CPU_LINKER_FLAGS, cmake_commands
from bcast.sim.cpp.build import objects_of
from bcast.sim.cpp.toolchain import BuildStep, CachedStep
from bcast.support.errors import InputError


def _build_for_cpu(project: Project) -> Path:
    """Links the objects that the `cpp` engine uses too, but for those of the sample programs."""
    mains = {project.own_file(each, "main.cpp") for each in project.operators}
    objects = objects_of(project.sources())
    needed = [step for name, step in objects.items() if not (name in mains or is_for_samples(name))]
    exports = {"exports.map": fill_template("torch/packaging/exports.map.template")}
    return BuildStep.linking(needed, ["-shared", *CPU_LINKER_FLAGS], exports).product()


def _build_for_npu(project: Project) -> Path:
    """Runs CMake as `pip install` does for a package."""
    if not os.environ.get("ASCEND_HOME_PATH"):
        raise InputError("npu tensors need CANN's compiler", fix="source CANN's set_env.sh first")
    if (cmake := shutil.which("cmake")) is None:
        raise InputError("npu tensors need CMake, and it was not found", fix="pip install cmake")
    commands = [[cmake, *rest] for _, *rest in cmake_commands(".", "build", project.name, "npu")]
    # The variable often names a link such as `latest`, which an upgrade of CANN redirects.
    cann = Path(os.environ["ASCEND_HOME_PATH"]).resolve()
    made = f"build/lib{project.name}.so"
    return CachedStep(commands, made, project.sources(), installed=[cann]).product()


BUILDS = {"cpu": _build_for_cpu, "npu": _build_for_npu}
"""For each device type, this has the function that returns a project's library in the cache."""
