"""Each program has right and wrong kernels for a group of calls, and gets just its marked findings.

The programs check their own results, and exit with an error if one is wrong.
"""

import json
import re
from pathlib import Path

import pytest
from helpers.commands import bcast

RUNS = [
    ("queues.asc", "ascend910b"),
    ("queues.asc", "ascend950"),
    ("auto_sync.asc", "ascend910b"),
    ("auto_sync.asc", "ascend910b --no-auto-sync"),
    ("copies.asc", "ascend950"),
    ("vectors.asc", "ascend910b"),
    ("vectors.asc", "ascend950"),
    ("reductions.asc", "ascend910b"),
    ("reductions.asc", "ascend950"),
    ("grid.asc", "ascend910b --no-auto-sync"),
    ("registers.asc", "ascend950"),
]


def marks(file, target, has_auto_sync):
    """Yields the place, the kind and a part of the message of each finding that the file marks."""
    for number, line in enumerate(Path(file).read_text().splitlines(), 1):
        if found := re.search(rf"// (?:on {target} )?finds ([\w ]+): (.*)", line):
            yield f"{file}:{number}", *found.groups()
        elif (found := re.search(r"// needs auto-sync: (.*)", line)) and not has_auto_sync:
            yield f"{file}:{number}", "race", found[1]


def is_at(finding, place, kind):
    return finding["kind"] == kind and any(c.endswith(f" at {place}") for c in finding["calls"])


@pytest.mark.parametrize(("file", "options"), RUNS)
def test_a_program_gets_exactly_the_findings_that_it_marks(file, options):
    ended = bcast("check", file, "--json", "--target", *options.split())
    assert ended.status == 3, ended.err
    verdict = json.loads(ended.out)
    findings, expected = (
        verdict["findings"],
        list(marks(file, verdict["target"], verdict["auto_sync"])),
    )
    unmarked = [f for f in findings if not any(is_at(f, *mark[:2]) for mark in expected)]
    missed = [
        (place, kind, text)
        for place, kind, text in expected
        if not any(is_at(f, place, kind) and text in f["message"] for f in findings)
    ]
    assert (unmarked, missed) == ([], [])
