"""What keeps compiling quick, held by counting imports and work. Nothing here is timed."""

import json
import subprocess
import sys

import lark
import pytest
from helpers.large_formulas import KINDS
from helpers.model_kernels import MODEL_KERNELS
from helpers.profiling import python_calls
from helpers.samples import EXAMPLES, project_files

from bcast.compiler import compile
from bcast.frontend.language import tables

_ADAM_IN_A_NEW_PROCESS = """
import gc, sys
from bcast.tools import cli
collections = []
gc.collect()
gc.callbacks.append(lambda phase, info: collections.append(phase))
assert cli.main(["compile", sys.argv[1], "-o", sys.argv[2]]) == 0
print(len(collections), *sys.modules)
"""


def test_start_up(tmp_path):
    command = [sys.executable, "-c", _ADAM_IN_A_NEW_PROCESS, EXAMPLES / "adam.bcast", tmp_path]
    collections, *modules = subprocess.check_output(command, text=True).splitlines()[-1].split()
    assert int(collections) == 0
    unneeded = (
        *(
            "bcast.sim",
            "bcast.backend.torch",
            "bcast.scheduling.reader",
            "bcast.frontend.mlir.loading",
        ),
        *("bcast.targets.files", "bcast.targets.changes"),
        *(
            "bcast.passes.plan.matmul",
            "bcast.passes.convert.matmul",
            "bcast.passes.convert.reducing",
        ),
        *("bcast.passes.import_linalg.", "xdsl.dialects.linalg", "xdsl.dialects.memref"),
    )
    assert [name for name in modules if name.startswith(unneeded)] == []


def test_compiling_and_explaining_do_not_import_numpy(tmp_path):
    calls = [
        "adam.bcast",
        "torch/gelu.bcast --dtype f16",
        "torch/adamw.bcast --dtype f32",
        "torch/prelu.bcast --dtype f32 --dynamic --shape x=8,4,9 --shape weight=4",
        "matmul/linear_relu.bcast --dynamic --shape M=96 --shape N=96 --shape K=96",
    ]
    script = """
import sys
from bcast.tools import cli, opt
_, examples, folder, *calls = sys.argv
for number, (name, *options) in enumerate(map(str.split, calls)):
    file, out = f"{examples}/{name}", f"{folder}/{number}"
    assert cli.main(["compile", file, *options, "-o", out]) == 0
assert cli.main(["explain", file, *options]) == 0
assert cli.main(["explain", file, *options, "--html", f"{out}.html", "--trace", f"{out}.json"]) == 0
assert opt.main([file, "-p", "bcast-pipeline", "-t", "ascendc"]) == 0
print(sorted({"numpy", "ortools", "xdsl"} & sys.modules.keys()))
"""
    command = [sys.executable, "-c", script, EXAMPLES, tmp_path, *calls]
    assert subprocess.check_output(command, text=True).endswith("['xdsl']\n")
    # Compiling has written what `explain` prints, for each of them.
    assert len(list(tmp_path.glob("*/report.txt"))) == len(calls)


def calls_to_compile(text, **options):
    return python_calls(lambda: project_files(compile(text, **options)))


@pytest.mark.parametrize(
    ("name", "options", "most"),
    [
        ("swiglu_backward", {"target": "ascend910b"}, 680_000),
        ("rope", {"target": "ascend910b"}, 900_000),
        ("add_rms_norm", {}, 600_000),
        ("adam", {"strided": True}, 1_950_000),
    ],
)
def test_the_work_for_a_kernel_of_a_model(name, options, most):
    """Each limit is about a quarter above today's count. docs/compile-time.md has the times."""
    compile(MODEL_KERNELS[name], **options)
    assert python_calls(compile, MODEL_KERNELS[name], **options) < most


def test_the_stored_tables_of_the_parser_are_used(monkeypatch):
    stored = json.loads(tables.TABLES.read_text())
    assert stored["grammar"] == tables.grammar_digest(), "run scripts/write_parser_tables.py"
    monkeypatch.setattr(lark, "__version__", "another")
    derived = tables.load_parser()
    monkeypatch.setattr(lark, "__version__", stored["lark"])
    monkeypatch.delattr(tables, "derive_parser")
    text = f"{MODEL_KERNELS['rope']}\n{MODEL_KERNELS['layer_norm']}"
    assert repr(tables.load_parser().parse(text)) == repr(derived.parse(text))


@pytest.mark.parametrize(("kind", "preset"), [("chain", "tuned"), ("many outputs", "paradigm")])
def test_work_grows_in_step_with_the_formula(kind, preset):
    compile(KINDS[kind](10), preset=preset)
    small, middle, large = (calls_to_compile(KINDS[kind](n), preset=preset) for n in (20, 100, 180))
    assert large - middle < 1.15 * (middle - small)


def test_work_grows_in_step_with_one_long_vector_function():
    def calls(terms):
        return calls_to_compile(f"op f {{ in x : f32[4096]; out y : f32; y = x{' + x' * terms} }}")

    _, small, middle, large = map(calls, (2, 20, 420, 820))
    assert large - middle < 1.05 * (middle - small)


def test_a_hopeless_search_for_an_order_ends_early():
    wide, narrow = (calls_to_compile(KINDS[kind](100)) for kind in ("sum over few", "chain"))
    assert wide < 2 * narrow


def test_fusion_pays_for_the_length_of_the_chains_that_it_weighs():
    source = KINDS["functions"](18)
    assert calls_to_compile(source, preset="paradigm") < 2 * calls_to_compile(source)


def test_a_chain_is_split_only_if_no_frugal_order_fits_the_registers():
    terms = [f"t{n} = x * {n}.5 + 1" for n in range(60)]
    product = " * ".join(f"t{n}" for n in range(60))
    source = f"op f {{ in x : f32[4096]; out y : f32; {'; '.join(terms)}; y = {product} }}"
    report = compile(source).report
    assert (report["compute_steps"], report["peak_proven"]) == (1, True)
