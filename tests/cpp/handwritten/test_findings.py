"""A deleted flag or barrier is caught and located, and a pass says what was not tested."""

import re

import pytest
from helpers.commands import bcast


def check(tiles, omitted=0):
    options = "--target", "ascend910b", "--no-auto-sync"
    return bcast("check", "double_buffer.asc", *options, "--", str(tiles), str(omitted))


@pytest.mark.parametrize(
    ("omitted", "missing"),
    list(enumerate(["V_MTE2", "MTE2_V", "MTE3_V", "PipeBarrier<PIPE_V>", "V_MTE3"], 1)),
)
def test_each_deletion_is_caught(omitted, missing):
    ended = check(5, omitted)
    assert ended.status == 3
    assert f"{missing} is missing" in ended.err


def test_a_race_gives_both_lines_the_buffer_and_where_the_event_goes():
    assert check(5, omitted=2).err.splitlines()[1:3] == [
        "  race: RAW on in of core 0: DataCopy at double_buffer.asc:15 writes it on MTE2, "
        "and Mul at double_buffer.asc:20 reads it on V. An event MTE2_V is missing",
        "    fix: put SetFlag<HardEvent::MTE2_V> after DataCopy at double_buffer.asc:15, "
        "and its WaitFlag before Mul at double_buffer.asc:20",
    ]


def test_only_the_spare_barrier_is_named_in_a_long_run():
    ended = check(5)
    assert ended.status == 0
    summary, note = ended.out.splitlines()
    assert re.fullmatch(r"no hazards in \d+ events, from 1 launch of Squares on .*", summary)
    assert note.endswith("no hazard without PipeBarrier at double_buffer.asc:16")


def test_a_run_that_is_too_short_to_show_a_race_says_so():
    ended = check(2, omitted=1)
    assert ended.status == 0
    assert "note: short run: no core refilled in and out" in ended.out
