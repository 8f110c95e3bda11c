"""Models from `transformers` match eager mode. benchmarks/torch_models.py builds all of them."""

import pytest
import torch
from helpers.formula_backend import FormulaBackend
from helpers.small_models import errors_of, is_as_good, losses_in_training, small_model

# Dynamo causes both of these itself.
pytestmark = pytest.mark.filterwarnings("ignore:The .grad attribute", "ignore:`torch.jit.script")


def assert_as_good(errors):
    assert {kind: pair for kind, pair in errors.items() if not is_as_good(*pair)} == {}


def test_the_kernels_of_a_llama_match_eager_mode():
    model = small_model("llama", torch.bfloat16, num_hidden_layers=1)
    assert_as_good(errors_of(model, backend="bcast", options={"target": "ascend910b"}))


@pytest.mark.parametrize(
    ("name", "dtype", "changes"),
    [
        ("gpt2", torch.float32, {"n_layer": 1}),
        ("vit", torch.bfloat16, {"num_hidden_layers": 1}),
        ("resnet", torch.float32, {"depths": [1], "hidden_sizes": [16]}),
    ],
    ids=["gpt2", "vit", "resnet"],
)
def test_the_formulas_of_a_model_match_eager_mode(name, dtype, changes):
    assert_as_good(
        errors_of(small_model(name, dtype, **changes), backend=(own := FormulaBackend()))
    )
    assert len(own.sources) > 6


def test_training_with_a_compiled_optimizer_tracks_eager_mode():
    model, backend = small_model("llama", num_hidden_layers=1), FormulaBackend()
    ours, theirs = losses_in_training(model, 8, backend=backend)
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=0)
    assert theirs[4:].sum() < theirs[:4].sum() - 1
    # Each parameter, its two moments and its count of steps are updated in place.
    assert len(backend.plans[-1].in_place) == 4 * len([*model.parameters()])
