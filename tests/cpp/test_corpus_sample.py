"""The printed C++ of corpus operators, picked anew each day. BCAST_SAMPLE=N repeats a choice."""

import pytest
from corpus_sweep import CASES, check, runs_of, sample


@pytest.mark.parametrize("dynamic", [False, True])
def test_an_operator(dynamic):
    runs = [run for operator in CASES for run in runs_of(operator) if run.dynamic == dynamic]
    check(sample(runs), engine="cpp")
