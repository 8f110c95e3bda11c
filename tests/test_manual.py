"""The manual's examples work, and its tables leave nothing out."""

import json
import re
import shlex

import pytest
from invoke import bcast, bcast_opt
from samples import EXAMPLES, REPOSITORY, VENDOR_ADAM, adam_shapes

from bcast.compiler import compile
from bcast.compiler.pipeline import PASSES
from bcast.dialects.bcast import PrimitiveOp, bcast_dialect
from bcast.dialects.pipe import PipeDialect
from bcast.dialects.ub import UB
from bcast.frontend.calls import ALIASES, ARITIES


def page(name):
    return (REPOSITORY / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(text, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return [body for found, body in fenced if found == language]


def commands(text, program):
    lines = (line for block in blocks(text, "sh") for line in block.splitlines())
    return [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith(f"{program} ")
    ]


def missing(names, text):
    return [name for name in names if f"`{name}`" not in text]


def test_the_readme_gets_to_a_kernel(tmp_path, monkeypatch):
    readme = (REPOSITORY / "README.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scale_shift.bcast").write_text(blocks(readme, "")[0])
    outcomes = [bcast(*arguments) for arguments in commands(readme, "bcast")[:3]]
    assert [outcome.status for outcome in outcomes] == [0, 0, 0]
    assert "__global__" in "".join(path.read_text() for path in tmp_path.rglob("*.asc"))


@pytest.mark.parametrize("name", ["commands", "passes"])
def test_the_examples_of_bcast_opt_run(name, monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    assert {bcast_opt(*each).status for each in commands(page(name), "bcast-opt")} == {0}


def test_the_examples_of_ir_parse():
    assert {bcast_opt(stdin=text).err for text in blocks(page("dialects"), "mlir")} == {""}


def test_the_language_page_has_a_working_example_and_every_function():
    assert set(compile(blocks(page("language"), "")[0]).run()) == {"m_new", "v_new", "w_new"}
    assert missing([*ARITIES, *ALIASES], page("language")) == []


def test_every_key_of_the_report_is_defined():
    report = json.loads(bcast("explain", EXAMPLES / "momentum.bcast", "--json").text)
    assert missing(report, page("commands")) == []


def test_every_pass_and_op_is_listed():
    assert missing(PASSES, page("passes")) == []
    ops = (op for dialect in (bcast_dialect(), UB, PipeDialect) for op in dialect.operations)
    names = (op.name for op in ops if not issubclass(op, PrimitiveOp))
    assert missing(names, page("dialects")) == []


def test_adams_figures_are_current():
    vendor = {"preset": "paradigm", "ub_bytes": 262144, "shapes": adam_shapes((256, 128, 64))}
    kernels = {
        "--preset paradigm": compile(VENDOR_ADAM, **vendor),
        "--preset paradigm --early-stores": compile(VENDOR_ADAM, early_stores=True, **vendor),
        "--preset tuned": compile(EXAMPLES / "adam.bcast"),
    }
    keys = ["logical_peak", "physical_peak", "compute_steps", "flag_pairs"]
    for options, kernel in kernels.items():
        figures = " | ".join(str(kernel.report[key]) for key in keys)
        assert f"| `{options}` | {figures} |" in page("passes")
