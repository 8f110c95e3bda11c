"""A seeded sample of `benchmarks/sync_deletions.py`."""

from contextlib import nullcontext
from random import Random

import pytest
from sync_deletions import LLM, PlainRun, in_ir

from bcast.compiler import compile


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("name", "target"), [("bias_gradient", "ascend950"), ("mse_loss", "ascend910b")]
)
def test_a_plain_run_catches_a_deleted_flag_barrier_or_meeting(name, target):
    kernel = compile(LLM / f"{name}.bcast", target=target, dtype="f32")
    plain, by_kind = PlainRun(kernel), {}
    for deletion in in_ir(kernel):
        by_kind.setdefault(deletion.kind, []).append(deletion)
    for kind in "flag", "set or wait", "SyncAll":
        sample = Random(0).sample(by_kind[kind], min(3, len(by_kind[kind])))
        assert [each.where for each in sample if not plain.catches(each)] == []
    # Some barriers are spare, since flags that are there for another reason keep the same order.
    fates = [plain.fate_of(each) for each in Random(0).sample(by_kind["barrier"], 3)]
    assert "caught" in fates and "missed" not in fates
    assert not plain.catches(by_kind["flag"][0]._replace(applied=nullcontext))
