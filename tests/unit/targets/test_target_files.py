"""Target files: what they may say, how they travel, and what a wrong one is told."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from helpers.commands import bcast, bcast_opt
from helpers.samples import EXAMPLES, REPOSITORY, project_files

from bcast.compiler import BcastError, compile
from bcast.dialects.bcast.target import target_of
from bcast.targets import keys
from bcast.targets.built_in import FOLDER, built_in, built_in_names
from bcast.targets.keys import OPTIONAL_FIGURES
from bcast.targets.load import load_target
from bcast.targets.model import Level

ADD = "op add { in a, b : f32[4096]; out y : f32; y = a + b }"
ON_950, ON_910B = 'extends = "ascend950"\n', 'extends = "ascend910b"\n'
MANUAL = (REPOSITORY / "docs" / "targets.md").read_text()

EVERY_KIND_OF_CHANGE = """
extends = "ascend950"
cores = 5
ub_bytes = 65_536
in_order_pipes = ["V", "S"]
other_memories.L1 = 1024
[timing]
launch_us = 5
nddma_bytes_per_cycle = [1, 2.5, 0.1, 1e3]
[timing.measured]
clock_ghz = 1.65
[[instructions.register]]
name = "Add"
issue = 3
integer_issue = 5
[[instructions.register]]
computes = "mul_add"
remove = true
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("add.bcast").write_text(ADD)


def saved(text, name="my.toml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def text_of(name):
    return (FOLDER / f"{name}.toml").read_text()


def refusal(text):
    with pytest.raises(BcastError) as raised:
        load_target(saved(text))
    return raised.value


@pytest.mark.parametrize("name", built_in_names())
@pytest.mark.parametrize("heading", ["", 'extends = "{}"\n'])
def test_a_copy_of_a_built_in_file_passes_every_check(name, heading):
    copy = load_target(saved(heading.format(name) + text_of(name)))
    assert copy == replace(built_in(name), name="my")


@pytest.mark.parametrize("name", built_in_names())
def test_a_copy_from_before_some_figures_existed_takes_its_architectures(name):
    lines = text_of(name).splitlines(keepends=True)
    old = [line for line in lines if not line.startswith(OPTIONAL_FIGURES)]
    assert len(old) < len(lines)
    assert load_target(saved("".join(old))) == replace(built_in(name), name="my")


def test_a_file_changes_only_what_it_gives():
    target, base = load_target(saved(EVERY_KIND_OF_CHANGE)), built_in("ascend950")
    assert (target.cores, target.ub_bytes, target.l2_bytes) == (5, 65536, base.l2_bytes)
    assert target.memories == base.memories | {"UB": 65536, "L1": 1024}
    assert (target.timing.launch_us, target.timing.gm_tb_per_s) == (5, base.timing.gm_tb_per_s)
    assert target.timing.basis == base.timing.basis | {
        "launch_us": "guessed",
        "nddma_bytes_per_cycle": "guessed",
        "clock_ghz": "measured",
    }
    issues = [
        [row.issue for row in target.rows(Level.REGISTER, "add", of)] for of in ("f32", "i32")
    ]
    assert issues == [[3, 1], [5, 2]]
    assert target.rows(Level.REGISTER, "mul_add", "f32") == []
    assert target.rows(Level.TENSOR, "mul_add", "f32") == base.rows(Level.TENSOR, "mul_add", "f32")


def test_changes_reach_the_kernel_and_the_estimate():
    source = "op f { in a, b, c : f32[4096]; out y : f32; y = maximum(a * b + c, b) }"
    usual, mine = compile(source), compile(source, target=saved(EVERY_KIND_OF_CHANGE))
    assert re.search("MulAddDst|MulDstAdd", usual.ascendc)
    assert not re.search("MulAddDst|MulDstAdd", mine.ascendc)
    assert mine.report["bound_us"] == pytest.approx(usual.report["bound_us"] + 5 - 2.7, abs=0.01)
    assert mine.report["cores"] <= 5 and set(mine.run()) == {"y"}


def test_a_path_starts_from_the_file_that_has_it():
    saved(ON_950 + "cores = 7\nevent_ids = 2", "chips/base.toml")
    saved('extends = "base.toml"\nevent_ids = 4', "chips/middle.toml")
    target = load_target(saved('extends = "../chips/middle.toml"', "mine/top.toml"), ub_bytes=4096)
    assert (target.name, target.cores, target.event_ids, target.ub_bytes) == ("top", 7, 4, 4096)


def test_an_error_is_shown_in_the_file_that_has_it():
    saved(ON_950 + "cores = 0", "base.toml")
    assert str(refusal('extends = "base.toml"\ncores = 1')).splitlines() == [
        "base.toml:2:9: error: cores must be 1 to 65535, not 0",
        "  cores = 0",
        "          ^",
    ]


def test_a_cycle_is_refused():
    saved('extends = "./my.toml"', "other.toml")
    error = refusal('extends = "other.toml"')
    assert error.cause == "a target extends itself: my.toml extends other.toml extends my.toml"


def rows(level, row):
    return f"[instructions]\n{level} = [\n  {{ {row} }},\n]"


# The sign » stands where the error must point.
WRONG = {
    ON_950 + "»ub_byte = 4096": "did you mean 'ub_bytes'?",
    '»extend = "ascend950"': "did you mean 'extends'?",
    'extends = »"ascend905"': "did you mean 'ascend950'?",
    'extends = »"gone.toml"': "cannot read gone.toml",
    "extends = »ascend950": "put text in plain quotes",
    "extends = »950": "must be text in quotes",
    "»": 'start with extends = "ascend910b" or',
    "format_version = »2\nnovelty = 1": "upgrade bcast",
    "format_version = »0": "must be 1, not 0",
    'npu_arch = »"dav-3510\\")\\nmessage(FATAL_ERROR"': "unknown architecture",
    '»npu_arch = "dav-3510"': "lacks the key cores",
    ON_950 + 'npu_arch = »"dav-2201"': "extend a target of the other architecture",
    ON_950 + 'name = »"a\\n#error"': "one line of text",
    ON_950 + "cores =»\xa08": "replace the no-break space",
    "»```toml\n" + ON_950: "remove the Markdown fence",
    ON_950 + "cores = »0": "must be 1 to 65535, not 0",
    ON_950 + "cores = »true": "must be an integer, not true",
    ON_950 + "cores = »2.5": "must be an integer, not 2.5",
    ON_950 + 'cores = »"8"': "remove the quotes",
    ON_950 + "cores = »0x" + "f" * 5000: "not so large a number",
    ON_950 + "cores = 8\ncores = 9»": "already given",
    ON_950 + "ub_bytes = 124»KiB": "with no unit",
    ON_950 + "ub_bytes = »300000": "must be 1 to 262144",
    ON_950 + "physical_ub_bytes = »131072": "lower ub_bytes too",
    ON_950 + "physical_ub_bytes = »262145": "a multiple of 256",
    ON_950 + "block_bytes = »64": "must be 32 on dav-3510",
    ON_950 + "event_ids = »8": "must be 1 to 6 on dav-3510",
    ON_950 + "cast_in_place = »true": "remove this key",
    ON_950 + "register_chains = »0": "must be true or false",
    ON_950 + "register_chains = »False": "write true or false",
    ON_910B + "register_chains = »true": "cannot be true on dav-2201",
    ON_910B + "broadcast_in_transfer = »true": "cannot be true on dav-2201",
    ON_910B + 'in_order_pipes = ["S", »"V"]': "V does not run in order on dav-2201",
    ON_950 + 'in_order_pipes = ["S", »"W"]': "unknown pipe",
    ON_950 + "in_order_pipes = »[]": 'add "S"',
    ON_950 + "[other_memories]\n»L9 = 1": "choose from L1, L0A",
    ON_950 + "»launch_us = 3": "put it under [timing]",
    ON_950 + "[timing]\n»cores = 3": "move it above the first [header]",
    ON_950 + "[constants]\n»max_chain_ops = 3": "move it above the first [header]",
    ON_950 + "[timing.»mesured]\nlaunch_us = 3": "did you mean 'measured'?",
    ON_950 + "timing = »3": "must be a table",
    ON_950 + "timing.gm_tb_per_s = »nan": "must be 0.001 to 1000000, not nan",
    ON_950 + "timing.clock_ghz = »0": "must be 0.001 to",
    ON_950 + "timing.launch_us = »-1.5": "must be 0 to",
    ON_950 + "timing.launch_us = »inf": "not inf",
    ON_950 + "timing.issue_width = »0": "must be 1 to",
    ON_950 + "timing.nddma_bytes_per_cycle = »[1, 2]": "must have 4 entries",
    ON_950 + "timing.nddma_bytes_per_cycle = [1, 2, »0, 4]": "timing.nddma_bytes_per_cycle[2] must",
    ON_950 + "[timing]\nlaunch_us = 3\nfitted.»launch_us = 4": "already given, as guessed",
    ON_950 + rows("register", 'name = »"Tanh", computes = "tanh"'): "no engine models",
    ON_950 + rows("register", 'name = »"Exp(); //", issue = 1'): "no engine models",
    ON_950 + rows("register", 'name = "Exp", types = »"f32 f16"'): 'types = "f16"',
    ON_950 + rows("register", 'name = "Exp", computes = »"log"'): "choose from exp",
    ON_950 + rows("register", 'name = "Exp", template = »"{0.x}"'): "leave template out",
    ON_950 + rows("register", 'name = "Exp", issue = »-1'): "must be 0 to",
    ON_950 + rows("register", 'name = "Exp", »isue = 1'): "did you mean 'issue'?",
    ON_950 + "[instructions]\ntensor = [»{ issue = 2 }]": "give name or computes",
    ON_950 + 'instructions = »{tensor = [{name = "Duplicate", remove = true}]}': "lack Duplicate",
    ON_910B + "[timing]\n»nddma_latency = 1": "that dav-2201 does not have",
    ON_950 + "spread_bytes = »[1]": "must be [4, 8] on dav-3510",
    ON_950 + "[instructions]\n»vector = []": "choose from register, tensor, scalar",
    ON_910B + '[instructions]\nregister = [»{ name = "Add" }]': "has no register instructions",
    ON_950 + '[constants]\nkWiden = »"0; evil()"': "no engine models this value",
}


@pytest.mark.parametrize("text", WRONG, ids=WRONG.values())
def test_a_wrong_file_is_told_where_and_why(text):
    error, before = refusal(text.replace("»", "")), text.partition("»")[0].split("\n")
    assert error.location == ("my.toml", len(before), len(before[-1]) + 1)
    assert WRONG[text] in str(error) and error.source_line is not None


def test_a_file_that_extends_none_inherits_no_figure():
    error = refusal(re.sub(r"launch_us = .*\n", "", text_of("ascend950")))
    assert error.cause == "[timing] lacks the figure launch_us"
    assert error.source_line.startswith("[timing")


@pytest.mark.parametrize("name", built_in_names())
def test_a_file_of_the_first_release_loses_cast_in_place(name):
    stored = text_of(name).replace("compute_bytes =", "cast_in_place = false\ncompute_bytes =")
    assert "cast_in_place" in stored
    for text in stored, f'extends = "{name}"\ncast_in_place = false':
        assert load_target(saved(text)) == replace(built_in(name), name="my")


@pytest.mark.parametrize(
    "stored",
    [
        'name = "ascend950", cast_in_place = false',
        'name = "ascend950", definition = {extends = "ascend950", cast_in_place = false}',
    ],
    ids=["setting", "definition"],
)
def test_ir_of_the_first_release_loses_cast_in_place(stored):
    heading = f"builtin.module attributes {{bcast.target = {{{stored}}}}} {{"
    _, *body = bcast_opt("add.bcast").text.splitlines()
    saved("\n".join([heading, *body]), "add.mlir")
    assert compile(Path("add.mlir")).ascendc == compile(ADD).ascendc


@pytest.mark.parametrize("text", [EVERY_KIND_OF_CHANGE, text_of("ascend910b")], ids=["950", "910b"])
def test_ir_resumes_without_the_file(text):
    path = saved(text, "lab 1/my-chip.v2.toml")
    target = load_target(path, cores=3)
    options = f'target="{path}" cores=3'
    whole = bcast_opt("add.bcast", "-p", f"bcast-pipeline{{{options}}}", "-t", "ascendc").text
    saved(bcast_opt("add.bcast", "-p", f"bcast-set-target{{{options}}}").text, "add.mlir")
    Path(path).unlink()
    kernel = compile(Path("add.mlir"))
    assert target_of(kernel.module) == target and kernel.ascendc == whole
    assert "matches the reference" in bcast("run", "add.mlir").text


def test_a_file_is_not_taken_for_the_built_in_target_of_its_name():
    saved(ON_950 + "cores = 2", "ascend950")
    assert compile(ADD, target="ascend950").report["cores"] > 2
    assert compile(ADD, target=Path("ascend950")).report["cores"] == 2


def test_a_pipeline_takes_a_path_with_no_quotes():
    printed = bcast_opt("add.bcast", "-p", f"bcast-set-target{{target=./{saved(ON_910B)} cores=2}}")
    definition = 'definition = {format_version = 1, extends = "ascend910b"}'
    assert f'<name = "my", {definition}, cores = 2>' in printed.text


def test_exit_statuses():
    assert bcast("explain", "add.bcast", "--target", "ascend910").status == 2
    assert bcast("explain", "add.bcast", "--target", "gone.toml").status == 1
    assert bcast("compile", "add.bcast", "-o", "out", "--target", saved("cores = 1")).status == 1
    assert not Path("out").exists()


def test_a_name_stays_in_comments():
    name = '昇腾\xa0"); */ ${x} ??/ {0} \\'
    kernel = compile(ADD, target=saved(ON_950 + f"name = {json.dumps(name)}"))
    files = {path: text for path, text in project_files(kernel).items() if "report" not in path}
    lines = [line for text in files.values() for line in text.splitlines() if "${x}" in line]
    assert len(lines) == 2
    assert all(line.startswith("// ") and "??" not in line and line[-1] != "\\" for line in lines)


def test_the_manual_has_every_key_and_working_examples(monkeypatch):
    names = (*keys.HEADING, *keys.SETTINGS, *keys.FIGURES)
    assert [name for name in names if not re.search(rf"`\[?{name}\]?`", MANUAL)] == []
    first, second = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)
    example = load_target(str(EXAMPLES / "targets" / "no_nddma.toml"))
    assert load_target(saved(first, "no_nddma.toml")) == example
    assert load_target(saved(second)).timing.basis["gm_tb_per_s"] == "guessed"
    assert str(refusal(ON_950 + "ub_bytes = 300000")) in MANUAL
    for module in re.findall(r"```mlir\n(.*?)```", MANUAL, re.DOTALL):
        assert bcast_opt("-p", "bcast-set-target", stdin=module).err == ""


def test_a_lowered_kernel_does_not_move_to_a_chip_that_needs_barriers():
    saved(bcast_opt("add.bcast", "-p", "bcast-pipeline{preset=paradigm}").text, "add.mlir")
    assert "already lowered for ascend950" in bcast("run", "add.mlir", "--target", "ascend910b").err
    assert bcast("explain", "add.mlir", "--target", saved(ON_950 + "cores = 2")).status == 0
