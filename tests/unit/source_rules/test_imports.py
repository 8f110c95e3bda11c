"""The source is layered, has no import cycle, and gives each public class a name of its own."""

import ast
import tomllib
from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

import pytest
from helpers.samples import REPOSITORY

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
LAYERS = list(PROJECT["tool"]["setuptools"]["package-dir"].values())
TORCH_RUNTIME = "bcast.backend.torch.runtime"


@cache
def modules():
    """Returns the syntax tree of every module of the source, by the module's name."""
    trees = {}
    for path in (path for layer in LAYERS for path in (REPOSITORY / layer).rglob("*.py")):
        name = ".".join(["bcast", *path.relative_to(REPOSITORY).with_suffix("").parts])
        trees[name.removesuffix(".__init__")] = ast.parse(path.read_text(encoding="utf-8"))
    return trees


@cache
def imports_of(module):
    """Returns the dotted names that `module` imports, even inside functions or only for types."""
    names = set()
    for node in ast.walk(modules()[module]):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.level:
            is_sibling = node.level == 1 and module.startswith(TORCH_RUNTIME)
            assert is_sibling, f"{module} has a relative import"
            names |= {f".{node.module or alias.name}" for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def imports_under(package):
    inside = (module for module in modules() if f"{module}.".startswith(f"{package}."))
    return {name for module in inside for name in imports_of(module)}


def import_graph():
    """Returns the modules that each module of the source imports."""

    def module_of(name):
        name = resolve_name(name, TORCH_RUNTIME)
        return name if name in modules() else name.rpartition(".")[0]

    return {each: set(map(module_of, imports_of(each))) & modules().keys() for each in modules()}


def layers_used_by(package):
    return {name.split(".")[1] for name in imports_under(package) if name.startswith("bcast.")}


def between_siblings(graph):
    """Lifts each import to the two children of the innermost package that holds both modules."""
    lifted = defaultdict(set)
    for module, imported in graph.items():
        for other in imported:
            ours, theirs = module.split("."), other.split(".")
            for depth in range(1, min(len(ours), len(theirs)) + 1):
                if ours[:depth] != theirs[:depth]:
                    lifted[".".join(ours[:depth])].add(".".join(theirs[:depth]))
                    break
    return lifted


def cycle_in(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return []


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_those_above_it(layer):
    assert layers_used_by(f"bcast.{layer}") <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_what_judges_a_kernel_shares_no_logic_with_the_passes():
    assert "dialects" in layers_used_by("bcast.sim")
    assert layers_used_by("bcast.sim").isdisjoint({"passes", "scheduling"})


def test_the_modules_that_a_pytorch_package_copies_need_no_bcast():
    assert layers_used_by(TORCH_RUNTIME) == set()


def test_scheduling_knows_no_ir():
    assert [name for name in imports_under("bcast.scheduling") if name.startswith("xdsl")] == []


def test_shapes_takes_only_the_element_types_from_xdsl():
    from_xdsl = {name for name in imports_under("bcast.shapes") if name.startswith("xdsl")}
    assert from_xdsl == {"xdsl.dialects.builtin", "xdsl.ir.Attribute"}


def test_the_report_reads_the_ir_and_not_the_planners_models():
    used = imports_under("bcast.compiler.report") | imports_under("bcast.compiler.pictures")
    assert not [name for name in used if name.startswith(("bcast.sim", "bcast.analysis.tiles"))]
    passes = {name.rpartition(".")[0] for name in used if name.startswith("bcast.passes")}
    for_logical_peak = {
        f"bcast.passes.formula.{n}" for n in ("canonicalize_shapes", "form_kernels")
    }
    assert passes == {"bcast.passes.ub.specialize", *for_logical_peak}


def test_no_modules_import_each_other_in_a_cycle():
    graph = import_graph()
    assert "bcast.compiler.kernel" in graph["bcast.compiler.driver"]
    assert cycle_in(graph) == []


def test_no_sibling_packages_import_each_other_in_a_cycle():
    assert cycle_in(between_siblings(import_graph())) == []


def test_a_cycle_of_packages_is_found_where_the_modules_have_none():
    graph = {"top.a.x": {"top.b.x"}, "top.b.y": {"top.a.y"}}
    assert cycle_in(graph) == []
    assert set(cycle_in(between_siblings(graph))) == {"top.a", "top.b"}


def test_no_two_public_classes_share_a_name():
    homes = defaultdict(list)
    for module, tree in modules().items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(module)
    assert "Kernel" in homes
    assert {name: found for name, found in homes.items() if len(found) > 1} == {}
