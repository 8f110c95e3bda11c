"""Gives each test a Dynamo that has compiled nothing."""

import pytest

pytest.importorskip("torch.library")

import torch


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch.compiler.reset()
    torch.manual_seed(0)
