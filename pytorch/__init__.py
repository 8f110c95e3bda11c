"""Provides the backend for `torch.compile`, and `explain`, which shows what it does to a model.

    model = torch.compile(model, backend="bcast")

Only this package needs PyTorch to be imported.
"""

from bcast.pytorch.explanation import ModelExplanation, explain
from bcast.pytorch.kernels import FallbackWarning
from bcast.pytorch.tracing import backend

__all__ = ["FallbackWarning", "ModelExplanation", "backend", "explain"]
