"""A launch that the runtime refuses raises, and so hands PyTorch no unwritten output."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("torch.library")

PROGRAM = """
import torch, my_ops
for attempt in range(2):
    try:
        my_ops.decay(torch.ones(4), torch.ones(4), torch.tensor(2.0), shift=0)
        print("launched")
    except my_ops.OperatorError as error:
        print(error.status, "the launch of decay" in str(error))
"""


def test_a_refused_launch_raises(ops):
    """In a process of its own, because the model reads its settings once."""
    settings = {"BCAST_CPU_FAIL_LAUNCH": "1", "PYTHONPATH": str(Path(ops.__file__).parents[1])}
    printed = subprocess.check_output(
        [sys.executable, "-c", PROGRAM], env=os.environ | settings, text=True
    )
    assert printed.splitlines() == ["BCAST_ACL_FAILED True", "launched"]
